//! Conversions to and from quantized values, as arithmetic.

use tenon_ir::op::Unary;
use tenon_ir::{Builder, DType, Element, Op, Quant, Result, Tensor, Value, error};

use crate::rewrite::along;

/// The scales and the zero points, as floats that broadcast against a tensor of `rank`.
fn parameters(b: &mut Builder, quant: &Quant, rank: usize) -> Result<[Value; 2]> {
    let shape = quant.axis.map_or_else(Default::default, |axis| along(rank, axis, quant.scales.len()));
    let mut spread = |numbers: Vec<f32>| {
        let vector = b.constant(Tensor::vector(numbers));
        b.reshape(vector, &shape)
    };
    Ok([spread(quant.scales.clone())?, spread(quant.zero_points.iter().map(|&zero| zero as f32).collect())?])
}

pub(super) fn dequantize(b: &mut Builder, x: Value) -> Result<Value> {
    if b.as_constant(x).is_some() {
        return Ok(b.emit_folded(Op::Dequantize, &[x])?[0]);
    }
    let Some(quant) = b.ty(x).quant.clone() else { return b.cast(x, DType::F32) };
    let [scales, zero_points] = parameters(b, &quant, b.rank(x))?;
    let stored = b.emit(Op::Retype(b.dtype(x).into()), &[x])?;
    let q_values = b.cast(stored, DType::F32)?;
    let steps = b.sub(q_values, zero_points)?;
    b.mul(steps, scales)
}

pub(super) fn quantize(b: &mut Builder, x: Value, element: &Element) -> Result<Value> {
    if b.ty(x).is_quantized() {
        let real = b.emit(Op::Dequantize, &[x])?;
        return b.emit(Op::Quantize(element.clone()), &[real]);
    }
    let (quant, range) =
        element.quant.as_ref().zip(element.dtype.range()).ok_or_else(|| error!("{element} has no scale"))?;
    let [scales, zero_points] = parameters(b, quant, b.rank(x))?;
    let real = b.cast(x, DType::F32)?;
    let steps = b.div(real, scales)?;
    // Halves go away from zero. Adding just under a half leaves smaller fractions below the next whole number.
    let (sign, magnitude) = (b.unary(Unary::Sign, steps)?, b.abs(steps)?);
    let raised = b.add(magnitude, 0.5f32.next_down())?;
    let whole = b.floor(raised)?;
    let rounded = b.mul(whole, sign)?;
    let q_values = b.add(rounded, zero_points)?;
    let highest = *range.end() as f32;
    let highest = if highest as i64 > *range.end() { highest.next_down() } else { highest };
    let bounded = b.clamp(q_values, *range.start() as f32, highest)?;
    let stored = b.cast(bounded, element.dtype)?;
    b.emit(Op::Retype(element.clone()), &[stored])
}
