//! Layers with quantized weights: gathering their parts into one node, and the operands of its integer form.

use tenon_ir::{Affine, Builder, DType, Dim, Element, Op, Result, Value, infer};

use super::convert::{activation, dequantized_from, in_dtype, requantize};
use super::spec::{Scaling, quantize_bias, scaling};

/// A product with one quantized matrix as a fully connected layer, which takes a bias and a scale for each column.
pub(super) fn as_fully_connected(
    b: &mut Builder,
    [x, matrix]: [Value; 2],
    is_transposed: bool,
) -> Result<Option<Value>> {
    let Some(q_values) = quantized_constant(b, matrix) else { return Ok(None) };
    let flatten = Op::Reshape(b.shape(q_values)[b.rank(q_values) - 2..].into());
    if infer(&flatten, &[b.ty(q_values)]).is_err() {
        return Ok(None);
    }
    let matrix = b.emit(flatten, &[q_values])?;
    let weights = if is_transposed { matrix } else { b.transpose(matrix, &[1, 0])? };
    let weights = b.emit(Op::Dequantize, &[weights])?;
    b.emit(Op::FULLY_CONNECTED, &[x, weights]).map(Some)
}

/// The sum of a layer with quantized weights and a constant for each channel, as the layer with a bias.
pub(super) fn with_bias(b: &mut Builder, [sums, addend]: [Value; 2]) -> Result<Option<Value>> {
    let Some(layer) = b.producer(sums).filter(|_| b.uses(sums) == 1).cloned() else { return Ok(None) };
    let is_layer = scaling(&layer.op, DType::I8) == Some(Scaling::Weighted) && layer.inputs.len() == 2;
    let Some(channels) = b.shape(sums).last().cloned() else { return Ok(None) };
    let is_vector = b.shape(addend).last() == Some(&channels) && b.shape(addend).elements() == channels;
    let is_number = b.as_constant(addend).is_some_and(|tensor| tensor.len() == 1);
    if !is_layer || !(is_vector || is_number) || quantized_constant(b, layer.inputs[1]).is_none() {
        return Ok(None);
    }
    let bias = match quantized_constant(b, addend) {
        Some(q_values) if b.ty(q_values).quantized_axis().is_none_or(|axis| axis + 1 == b.rank(q_values)) => {
            let vector = b.reshape(q_values, [channels])?;
            b.emit(Op::Dequantize, &[vector])?
        }
        None if is_number => {
            let number = b.reshape(addend, [Dim::ONE])?;
            b.emit_folded(Op::Broadcast([channels].into()), &[number])?[0]
        }
        None if b.as_constant(addend).is_some() => b.reshape(addend, [channels])?,
        _ => return Ok(None),
    };
    b.emit(layer.op, &[layer.inputs[0], layer.inputs[1], bias]).map(Some)
}

fn quantized_constant(b: &Builder, x: Value) -> Option<Value> {
    dequantized_from(b, x).filter(|&q_values| b.as_constant(q_values).is_some())
}

/// The input, weights and bias for a kernel whose activations are `dtype`, if that kernel can take them unchanged.
pub(super) fn integer_operands(b: &mut Builder, operands: &[Value], dtype: DType) -> Result<Option<Vec<Value>>> {
    let [Some(x), Some(weights)] = [0, 1].map(|position| dequantized_from(b, operands[position])) else {
        return Ok(None);
    };
    let input = in_dtype(&b.ty(x).element(), dtype).as_ref().and_then(activation);
    let (Some(input), Some(element)) = (input, weight_element(&b.ty(weights).element(), dtype)) else {
        return Ok(None);
    };
    let mut integers = vec![requantize(b, x, &input.into())?, requantize(b, weights, &element)?];
    if let Some(&bias) = operands.get(2) {
        let quantized =
            constant_reals(b, bias).zip(element.quant).and_then(|(reals, quant)| quantize_bias(&reals, input, &quant));
        let Some(bias) = quantized else { return Ok(None) };
        integers.push(b.constant(bias));
    }
    Ok(Some(integers))
}

/// Signed kernels take symmetric weights with a scale for each output channel. Unsigned ones take any single scale.
pub(super) fn weight_element(stored: &Element, activations: DType) -> Option<Element> {
    let element = in_dtype(stored, if activations == DType::U8 { DType::U8 } else { DType::I8 })?;
    let quant = element.quant.as_deref()?;
    let fits = match activations {
        DType::U8 => quant.axis.is_none(),
        _ => quant.axis.is_none_or(|axis| axis == 0) && quant.zero_points.iter().all(|&zero_point| zero_point == 0),
    };
    (fits && quant.scales.iter().all(|scale| scale.is_normal() && *scale > 0.0)).then_some(element)
}

/// The elements of a constant vector. Quantized values of 32 bits do not fit an `f32`.
pub(super) fn constant_reals(b: &Builder, vector: Value) -> Option<Vec<f64>> {
    let Some(q_values) = dequantized_from(b, vector) else {
        return Some(b.as_constant(vector)?.to_f32s().into_iter().map(f64::from).collect());
    };
    let tensor = b.as_constant(q_values)?;
    let channels: Vec<Affine> = Affine::channels(tensor.element()).collect();
    let real = |(q, of): (i64, &Affine)| (q as f64 - f64::from(of.zero_point)) * f64::from(of.scale);
    Some(tensor.to_i64s().into_iter().zip(channels.iter().cycle()).map(real).collect())
}
