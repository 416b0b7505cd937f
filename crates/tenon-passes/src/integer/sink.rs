//! Ops that give the same on quantized values as on the reals that those stand for are done on the quantized values.

use tenon_ir::op::Pool;
use tenon_ir::{Builder, DType, Element, Op, Result, Site, Value, infer};

use super::convert::{activation, in_dtype, requantize};
use super::spec::{Scaling, has_kernel, scaling};
use crate::target::Target;

/// Swaps an op with the `Dequantize` before it, or with a `Retype` that only drops the scale.
pub(super) fn sink_decoding(
    b: &mut Builder,
    target: &dyn Target,
    site: Site,
    dtype: DType,
) -> Result<Option<Vec<Value>>> {
    let Some(decoder) = site.inputs.first().and_then(|&x| b.producer(x)) else { return Ok(None) };
    let (decode, &[q_values]) = (decoder.op.clone(), decoder.inputs.as_slice()) else { return Ok(None) };
    let only_moves = site.op.is_movement() || matches!(site.op, Op::Pool { kind: Pool::Max, .. });
    let commutes = match &decode {
        Op::Dequantize => only_moves || keeps_grid(b, site, q_values),
        Op::Retype(plain) => only_moves && *plain == b.dtype(q_values).into(),
        _ => false,
    };
    if !commutes || !b.ty(q_values).is_quantized() {
        return Ok(None);
    }

    let (element, is_constant) = (b.ty(q_values).element(), b.as_constant(q_values).is_some());
    let mut operands = site.inputs.to_vec();
    operands[0] =
        requantize(b, q_values, &in_dtype(&element, dtype).filter(|_| !is_constant).unwrap_or(element.clone()))?;
    let results = if operands.iter().all(|&operand| b.as_constant(operand).is_some()) {
        if !only_moves || infer(site.op, &b.types(&operands)).is_err() {
            return Ok(None);
        }
        b.emit_all(site.op.clone(), &operands)?
    } else if activation(&element).is_some() && has_kernel(target, b, site.op, &operands, None) {
        b.emit_all(site.op.clone(), &operands)?
    } else {
        return Ok(None);
    };
    let decoded = |b: &mut Builder, result| {
        let is_retyped = !is_constant && decode != Op::Dequantize;
        let result = if is_retyped { requantize(b, result, &element)? } else { result };
        b.emit(decode.clone(), &[result])
    };
    results.into_iter().map(|result| decoded(b, result)).collect::<Result<_>>().map(Some)
}

/// Whether the op, on one operand, gives only reals that the operand's quantized values stand for.
fn keeps_grid(b: &Builder, site: Site, q_values: Value) -> bool {
    let Some(affine) = activation(&b.ty(q_values).element()) else { return false };
    let is_on_grid = |real: f32| real.is_infinite() || affine.dequantize(affine.quantize(real)) == real;
    match *site.op {
        Op::Clamp { min, max } => is_on_grid(min) && is_on_grid(max),
        _ => site.inputs.len() == 1 && scaling(site.op, affine.dtype) == Some(Scaling::Selecting),
    }
}

/// Reads bits that were only retyped from the value that they came from.
pub(super) fn merge_retypes(b: &mut Builder, x: Value, element: &Element) -> Result<Option<Value>> {
    match b.producer(x).map(|node| (&node.op, node.inputs.as_slice())) {
        Some((Op::Retype(_), &[source])) => b.emit(Op::Retype(element.clone()), &[source]).map(Some),
        _ => Ok(None),
    }
}
