//! Taking tensors apart and joining them.

use tenon_ir::op::{PadMode, Span};
use tenon_ir::{Builder, Dim, Op, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![
    exact(gather_as_slice),
    exact(merge_slices),
    exact(slice_of_concat),
    exact_all(split_of_concat),
    exact(concat_of_split),
    exact(flatten_concats),
    exact(default_fill),
    exact(merge_pads),
];

/// Flattening without a bound would be quadratic in a chain of concatenations.
const MAX_FLATTENED: usize = 32;

/// Constant indices in a row.
fn gather_as_slice(b: &mut Builder, at: At) -> Match {
    let (&Op::Gather { axis, batch_dims: 0 }, &[x, indices]) = (at.op, at.inputs) else { return Err(Miss) };
    let positions = match b.as_constant(indices) {
        Some(tensor) => tensor.to_i64s().into_iter().map(Dim::Known).collect(),
        None => b.known_dims(indices).ok_or(Miss)?,
    };
    let first = positions.first().ok_or(Miss)?;
    require(positions.iter().enumerate().all(|(offset, position)| *position == first + offset))?;
    let slice = b.slice_axis(x, axis, first, positions.len())?;
    Ok(b.reshape(slice, at.shape())?)
}

fn merge_slices(b: &mut Builder, at: At) -> Match {
    let Op::Slice(outer) = at.op else { return Err(Miss) };
    let inner = single_use(b, at.inputs[0])?;
    let Op::Slice(spans) = &inner.op else { return Err(Miss) };
    let merged = spans.iter().zip(outer).map(|(first, second)| {
        let step = first.step.checked_mul(second.step).ok_or(Miss)?;
        Ok(Span { start: &first.start + &second.start * first.step, len: second.len.clone(), step })
    });
    let merged = merged.collect::<Match<_>>()?;
    Ok(b.emit(Op::Slice(merged), &inner.inputs)?)
}

/// A slice that lies inside one of the parts.
fn slice_of_concat(b: &mut Builder, at: At) -> Match {
    let Op::Slice(spans) = at.op else { return Err(Miss) };
    let joined = b.producer(at.inputs[0]).filter(|node| node.inputs.len() <= MAX_FLATTENED).ok_or(Miss)?;
    let Op::Concat { axis } = joined.op else { return Err(Miss) };
    require(spans[axis].step == 1)?;
    let mut spans = spans.clone();
    for part in joined.inputs.clone() {
        let (span, size) = (&mut spans[axis], b.dim(part, axis)?);
        if span.start.is_at_least(0) && size.is_at_least(&span.start + &span.len) {
            return Ok(b.emit(Op::Slice(spans), &[part])?);
        }
        span.start = &span.start - size;
    }
    Err(Miss)
}

fn split_of_concat(b: &mut Builder, at: At) -> Match<Vec<Value>> {
    let &Op::Split { axis, .. } = at.op else { return Err(Miss) };
    let joined = producer(b, at.inputs[0])?;
    require(joined.op == Op::Concat { axis })?;
    Ok(joined.inputs.into_vec())
}

fn concat_of_split(b: &mut Builder, at: At) -> Match {
    let &Op::Concat { axis } = at.op else { return Err(Miss) };
    let split = b.producer(at.inputs[0]).filter(|node| *node.outputs == *at.inputs).ok_or(Miss)?;
    require(matches!(split.op, Op::Split { axis: split_axis, .. } if split_axis == axis))?;
    Ok(split.inputs[0])
}

fn flatten_concats(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::Concat { .. }) && !at.ty().is_quantized())?;
    let parts_of = |&part| {
        single_use(b, part).ok().filter(|node| node.op == *at.op).map_or(vec![part], |node| node.inputs.into_vec())
    };
    let parts: Vec<Value> = at.inputs.iter().flat_map(parts_of).collect();
    require((at.inputs.len() + 1..=MAX_FLATTENED).contains(&parts.len()))?;
    at.on(b, &parts)
}

fn default_fill(b: &mut Builder, at: At) -> Match {
    let (Op::Pad { .. }, &[x, fill]) = (at.op, at.inputs) else { return Err(Miss) };
    require(!at.ty().is_quantized() && number(b, fill)? == 0.0)?;
    at.on(b, &[x])
}

fn merge_pads(b: &mut Builder, at: At) -> Match {
    let (Op::Pad { mode: PadMode::Constant, widths: outer }, &[padded]) = (at.op, at.inputs) else { return Err(Miss) };
    let inner = single_use(b, padded)?;
    let (Op::Pad { mode: PadMode::Constant, widths }, &[x]) = (&inner.op, inner.inputs.as_slice()) else {
        return Err(Miss);
    };
    Ok(b.pad(x, widths.iter().zip(outer).map(|(a, b)| [&a[0] + &b[0], &a[1] + &b[1]]).collect())?)
}
