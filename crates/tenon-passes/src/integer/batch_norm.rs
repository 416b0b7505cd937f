//! Scales and shifts after a layer with quantized weights, as training leaves a batch norm that it did not fold.
//!
//! The quantized values stay as they were trained. Each channel's scale takes on its factor, and the bias the shift.

use tenon_ir::op::Binary;
use tenon_ir::{Builder, DType, Element, Node, Op, Quant, Result, Tensor, Value, permutation};

use super::convert::{dequantized_from, requantize};
use super::layer::{constant_reals, weight_element};
use crate::rules::per_channel;

/// `kind` of a layer's result and a float constant for each channel, as the layer alone.
pub(crate) fn into_layer(b: &mut Builder, kind: Binary, [sums, constant]: [Value; 2]) -> Result<Option<Value>> {
    let is_private = b.uses(sums) == 1 && b.dtype(sums) == DType::F32 && b.as_constant(constant).is_some();
    let Some(node) = b.producer(sums).filter(|_| is_private).cloned() else { return Ok(None) };
    // A channels-first source has a transpose in between.
    if let Op::Transpose(perm) = &node.op {
        if !b.producer(node.inputs[0]).is_some_and(|layer| layer.op.is_weighted()) {
            return Ok(None);
        }
        let constant = b.transpose(constant, &permutation::inverse(perm))?;
        return into_layer(b, kind, [node.inputs[0], constant])?.map(|folded| b.transpose(folded, perm)).transpose();
    }
    if let Op::Reshape(shape) = &node.op {
        let (inner, length) = (node.inputs[0], b.shape(constant).elements());
        let is_layer = b.producer(inner).is_some_and(|layer| layer.op.is_weighted());
        let is_vector = b.shape(constant).last().is_none_or(|last| *last == length);
        if !is_layer || !is_vector || b.shape(inner).last() != shape.last() {
            return Ok(None);
        }
        let constant = b.reshape(constant, [length])?;
        return into_layer(b, kind, [inner, constant])?.map(|folded| b.reshape(folded, shape)).transpose();
    }
    let Some(&weights) = node.inputs.get(1).filter(|_| node.op.is_weighted()) else { return Ok(None) };
    let q_values = dequantized_from(b, weights).unwrap_or(weights);
    let Some(channels) =
        b.as_constant(q_values).filter(|it| it.quant().is_some() && !it.is_empty()).map(|it| it.shape()[0])
    else {
        return Ok(None);
    };
    let bias = node.inputs.get(2).map_or(Some(vec![0.0; channels]), |&bias| constant_reals(b, bias));
    let (Ok(numbers), Some(bias)) = (per_channel(b, constant, channels), bias) else { return Ok(None) };

    let weights = match kind {
        Binary::Mul => scaled_weights(b, &node, q_values, &numbers)?,
        _ => Some(weights),
    };
    let Some(weights) = weights else { return Ok(None) };
    let apply = |(bias, &number): (&f64, &f32)| {
        if kind == Binary::Mul { bias * f64::from(number) } else { bias + f64::from(number) }
    };
    let bias = b.constant(Tensor::from_f64s(DType::F32, [channels], bias.iter().zip(&numbers).map(apply)));
    b.emit(node.op, &[node.inputs[0], weights, bias]).map(Some)
}

/// The layer's weights times a factor for each filter, if they are its own and symmetric.
fn scaled_weights(b: &mut Builder, layer: &Node, q_values: Value, factors: &[f32]) -> Result<Option<Value>> {
    let is_hybrid = q_values == layer.inputs[1];
    // How a hybrid convolution rounds its input depends on whether its scales are equal.
    let is_free = !is_hybrid || (matches!(layer.op, Op::FullyConnected { .. }) && b.ty(q_values).blocks().is_none());
    let is_own = b.uses(q_values) == 1 && b.uses(layer.inputs[1]) == 1 && is_free;
    let Some(signed) = weight_element(&b.ty(q_values).element(), DType::I8).filter(|_| is_own) else { return Ok(None) };
    let signed = requantize(b, q_values, &signed)?;
    let Some((stored, quant)) = b.as_constant(signed).and_then(|stored| Some((stored, stored.quant()?))) else {
        return Ok(None);
    };

    let signs = factors.iter().flat_map(|&factor| {
        std::iter::repeat_n(factor.signum() as i8 * i8::from(factor != 0.0), stored.len() / factors.len())
    });
    let flipped: Option<Vec<i8>> = stored.iter::<i8>().zip(signs).map(|(q, sign)| q.checked_mul(sign)).collect();
    let scale = |(&factor, scale): (&f32, &f32)| if factor == 0.0 { *scale } else { scale * factor.abs() };
    let scales: Vec<f32> = factors.iter().zip(quant.scales.iter().cycle()).map(scale).collect();
    let Some(flipped) = flipped.filter(|_| scales.iter().all(|scale| scale.is_normal())) else { return Ok(None) };

    let element = Element::quantized(DType::I8, Quant::per_axis(scales, vec![0; factors.len()], 0));
    let scaled = Tensor::new(stored.shape(), flipped).retyped(element)?;
    let scaled = b.constant(scaled);
    if is_hybrid { Ok(scaled) } else { b.emit(Op::Dequantize, &[scaled]) }.map(Some)
}
