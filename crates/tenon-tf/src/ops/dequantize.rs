//! TensorFlow's own quantization, in which a range comes as two more operands. Both ops are computed in floats.

use tenon_ir::op::{Compare, Reduce, Unary};
use tenon_ir::{Builder, DType, Op, Result, Value, bail, ensure, error, resolve_axis};
use tenon_ops::Shorthands;

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Dequantize", dequantize),
    one("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", quantize_and_dequantize),
];

/// The axis that has one range for each position.
fn range_axis(b: &Builder, node: &Node) -> Result<Option<usize>> {
    match node.int("axis", -1)? {
        -1 => Ok(None),
        axis => resolve_axis(axis, b.rank(node.input(0)?)).map(Some),
    }
}

fn given_range(b: &mut Builder, node: &Node) -> Result<[Value; 2]> {
    let (axis, rank) = (range_axis(b, node)?, b.rank(node.input(0)?));
    let mut bound = |given| match axis {
        Some(axis) => b.along(given, axis, rank),
        None => b.scalar(given),
    };
    Ok([bound(node.input(1)?)?, bound(node.input(2)?)?])
}

/// This is how graphs with 8-bit weights store them.
fn dequantize(b: &mut Builder, node: &Node) -> Result<Value> {
    let (stored, [min, max]) = (node.input(0)?, given_range(b, node)?);
    let q_values = b.dtype(stored).range().ok_or_else(|| error!("expected integers, not {}", b.ty(stored)))?;
    let (first, last, narrow) = (*q_values.start() as f64, *q_values.end() as f64, node.flag("narrow_range", false)?);
    let (x, step) =
        (b.emit_now(Op::Cast(DType::F32), &[stored])?, b.sub(max, min).and_then(|span| b.div(span, last - first))?);
    let real = match node.text("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => b.sub(x, first).and_then(|q| b.mul_add(q, step, min))?,
        "MIN_FIRST" => {
            // The range is shifted so that zero is one of its quantized values.
            let shifted =
                b.div(min, step).and_then(|steps| b.unary(Unary::Round, steps)).and_then(|steps| b.mul(steps, step))?;
            let origin = b.choose((min, Compare::Equal, max), min, shifted)?;
            b.sub(x, first).and_then(|q| b.mul_add(q, step, origin))?
        }
        "SCALED" => {
            let mut step = b.div(max, last)?;
            if first < 0.0 {
                step = b.div(min, first + f64::from(narrow)).and_then(|below| b.max(step, below))?;
            }
            b.mul(x, step)?
        }
        other => bail!("the mode {other:?} is not valid"),
    };
    b.cast(real, node.dtype("dtype", DType::F32)?)
}

/// Rounds to quantized values that are symmetric about zero, and as far apart as they may be to stay inside the range.
fn quantize_and_dequantize(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, is_third_version) = (node.input(0)?, node.op().ends_with('3'));
    let bits = if is_third_version { b.known_int(node.input(3)?, "num_bits")? } else { node.int("num_bits", 8)? };
    ensure!((2..=24).contains(&bits), "num_bits must be from 2 to 24, and is {bits}");
    let (first, last) = match (node.flag("signed_input", true)?, node.flag("narrow_range", false)?) {
        (true, narrow) => (i64::from(narrow) - (1 << (bits - 1)), (1 << (bits - 1)) - 1),
        (false, _) => (0, (1 << bits) - 1),
    };
    let (is_given, axis) = (node.flag("range_given", is_third_version)?, range_axis(b, node)?);
    let others: Vec<usize> = (0..b.rank(x)).filter(|&other| Some(other) != axis).collect();
    let [min, max] = match is_given {
        true => given_range(b, node)?,
        false => [b.reduce(Reduce::Min, x, &others, true)?, b.reduce(Reduce::Max, x, &others, true)?],
    };
    let mut scale_for = |q: i64, bound: Value| {
        let (agreement, scale) = (b.mul(bound, q)?, b.div(q, bound)?);
        b.choose((agreement, Compare::Greater, 0), scale, f32::MAX)
    };
    let (below, above) = (scale_for(first, min)?, scale_for(last, max)?);
    let scale = b.min(below, above)?;
    let mut scaled = b.mul(x, scale)?;
    if is_given {
        scaled = b.clamp(scaled, first as f32, last as f32)?;
    }
    let q = match node.text("round_mode", "HALF_TO_EVEN")? {
        "HALF_TO_EVEN" => b.unary(Unary::Round, scaled)?,
        "HALF_UP" => b.add(scaled, 0.5).and_then(|raised| b.floor(raised))?,
        other => bail!("the round_mode {other:?} is not valid"),
    };
    b.div(q, scale)
}
