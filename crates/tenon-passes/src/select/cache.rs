//! Writes of neighbouring rows into a cache, which exporters spell as a scatter between transposes.

use tenon_ir::op::{Binary, Combine, Compare};
use tenon_ir::{Builder, DType, Dim, Op, Value, permutation};

use crate::rewrite::along;
use crate::rules::*;

/// For a target that can write at a position that is computed at run time.
pub const IN_PLACE: &[Rule] = rules![exact(update_slice)];
/// For one that cannot.
pub const BY_MASK: &[Rule] = rules![exact(select_rows)];

/// `update` goes into `cache` along `axis`, from the position in the vector `start`.
struct Write {
    cache: Value,
    update: Value,
    axis: usize,
    start: Value,
}

fn update_slice(b: &mut Builder, at: At) -> Match {
    rewrite(b, at, |b, Write { cache, update, axis, start }| {
        let mut starts = vec![Dim::ZERO; b.rank(cache)];
        starts[axis] = b.as_dims(start)?.remove(0);
        Ok(b.emit(Op::UpdateSlice { starts }, &[cache, update])?)
    })
}

fn select_rows(b: &mut Builder, at: At) -> Match {
    rewrite(b, at, |b, Write { cache, update, axis, start }| {
        let (capacity, count) = (b.dim(cache, axis)?, b.dim(update, axis)?.known().ok_or(Miss)?);
        let positions = b.iota(DType::I32, &capacity)?;
        let start = b.cast(start, DType::I32)?;
        let offsets = b.sub(positions, start)?;
        let from_first = b.max(offsets, 0)?;
        let nearest = b.min(from_first, count - 1)?;
        let is_written = b.compare(Compare::Equal, offsets, nearest)?;
        let is_written = b.reshape(is_written, along(b.rank(cache), axis, capacity))?;
        let rows = if count == 1 { update } else { b.gather(update, nearest, axis)? };
        Ok(b.select(is_written, rows, cache)?)
    })
}

/// Has `write` work on the cache as it lay before a transpose brought its rows to the front.
fn rewrite(b: &mut Builder, at: At, write: fn(&mut Builder, Write) -> Match) -> Match {
    let (Op::ScatterNd(Combine::Replace), &[rows, indices, updates]) = (at.op, at.inputs) else { return Err(Miss) };
    require(!at.ty().is_quantized() && b.as_constant(indices).is_none())?;
    require(b.shape(indices).last() == Some(&Dim::ONE))?;
    let start = first_of_run(b, indices)?;
    let start = b.reshape(start, [1])?;
    let update = b.reshape(updates, b.shape(rows).with(0, b.shape(indices).elements()))?;
    let (cache, perm) = match producer(b, rows).map(|node| (node.op, node.inputs[0])) {
        Ok((Op::Transpose(perm), cache)) => (cache, perm),
        _ => (rows, (0..b.rank(rows)).collect()),
    };
    let update = b.transpose(update, &permutation::inverse(&perm))?;
    let written = write(b, Write { cache, update, axis: perm[0], start })?;
    Ok(b.transpose(written, &perm)?)
}

/// The first of the indices, if each is one more than the one before.
fn first_of_run(b: &Builder, indices: Value) -> Match {
    if b.shape(indices).elements() == 1 {
        return Ok(indices);
    }
    let node = producer(b, indices)?;
    match (node.op, &node.inputs[..]) {
        (Op::Reshape(_), &[indices]) => first_of_run(b, indices),
        (Op::Binary(Binary::Add), &[left, right]) => either_order([left, right], |start, steps| {
            require(b.shape(start).elements() == 1 && counts_from_zero(b, steps)).map(|()| start)
        }),
        _ => Err(Miss),
    }
}

fn counts_from_zero(b: &Builder, value: Value) -> bool {
    b.producer(value).is_some_and(|node| match &node.op {
        Op::Constant(tensor) => tensor.to_i64s().into_iter().eq(0..tensor.len() as i64),
        Op::Reshape(_) => counts_from_zero(b, node.inputs[0]),
        op => matches!(op, Op::Iota { .. }),
    })
}
