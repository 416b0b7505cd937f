//! Operators that select elements by their values.

use tenon_ir::op::Combine;
use tenon_ops::repeat;

use super::prelude::*;

pub(super) const OPERATORS: Table =
    &[("Compress", One(compress)), ("NonZero", One(non_zero)), ("TopK", Many(top_k)), ("Unique", Many(unique))];

fn non_zero(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let elements = b.expand_rank(x, 1)?;
    let found = b.emit(Op::NonZero, &[elements])?;
    let by_axis = b.transpose(found, &[1, 0])?;
    b.slice_axis(by_axis, 0, 0, b.rank(x))
}

/// The `i64` positions in a vector that are true.
fn true_positions(b: &mut Builder, vector: Value) -> Result<Value> {
    let found = b.emit(Op::NonZero, &[vector])?;
    b.squeeze(found, &[1])
}

/// The input and its `axis`, or without one the flattened input.
fn input_and_axis(b: &mut Builder, node: &Node) -> Result<(Value, usize)> {
    let x = node.input(0)?;
    if node.get::<i64>("axis")?.is_some() { Ok((x, node.axis(0, b.rank(x))?)) } else { Ok((b.flatten(x)?, 0)) }
}

fn compress(b: &mut Builder, node: &Node) -> Result<Value> {
    let ((x, axis), condition) = (input_and_axis(b, node)?, b.flatten(node.input(1)?)?);
    let relevant = b.slice_axis(condition, 0, 0, b.dim(condition, 0)?.min(b.dim(x, axis)?))?;
    let kept = true_positions(b, relevant)?;
    b.gather(x, kept, axis)
}

/// Reverses the order of numbers, and undoes that. For integers it is `-1 - x`, which cannot overflow.
fn mirror(b: &mut Builder, x: Value) -> Result<Value> {
    if b.dtype(x).is_float() { b.neg(x) } else { b.sub(-1, x) }
}

fn top_k(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    // Sorted results also serve where any order will do.
    node.irrelevant(&["sorted"]);
    let x = node.input(0)?;
    let (axis, largest) = (node.axis(-1, b.rank(x))?, node.flag("largest", true)?);
    let k = if node.opset < 10 { node.required::<usize>("k")?.into() } else { b.as_size(node.input(1)?)? };
    let (last, oriented) = (b.rank(x) - 1, |b: &mut Builder, x| if largest { Ok(x) } else { mirror(b, x) });
    let rows = b.move_axis(x, axis, last).and_then(|rows| oriented(b, rows))?;
    let best = b.emit_all(Op::TopK { k }, &[rows])?;
    let results = [oriented(b, best[0])?, b.cast(best[1], DType::I64)?];
    results.into_iter().map(|result| b.move_axis(result, last, axis)).collect()
}

/// The `i32` positions that sort a vector upwards, with equal elements in their own order.
fn sorting_order(b: &mut Builder, vector: Value) -> Result<Value> {
    let keys = if b.dtype(vector) == DType::Bool { b.cast(vector, DType::I32)? } else { vector };
    let mirrored = mirror(b, keys)?;
    Ok(b.emit_all(Op::TopK { k: b.dim(vector, 0)? }, &[mirrored])?[1])
}

/// A vector with `values[i]` at `order[i]`, where `order` holds each position once.
fn unsort(b: &mut Builder, values: Value, order: Value) -> Result<Value> {
    let (zeros, positions) = (b.full(b.dtype(values), b.shape(values).clone(), 0)?, b.unsqueeze(order, &[1])?);
    b.emit(Op::ScatterNd(Combine::Add), &[zeros, positions, values])
}

/// Sorts the slices, so that equal ones form runs.
fn unique(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let (x, axis) = input_and_axis(b, node)?;
    let slices = b.move_axis(x, axis, 0)?;
    let rows = b.merge_axes(slices, 1..b.rank(x))?;
    let [count, width] = b.dims_of(rows, "the slices")?;

    // Stable sorts by each column, the last one first, give the order of a dictionary.
    let (columns, positions) = (b.reverse(rows, 1)?, b.iota(DType::I32, &count)?);
    let order = repeat(b, &width, &[positions], |b, column, order| {
        let keys = b.take(columns, column, 1).and_then(|keys| b.gather(keys, order[0], 0))?;
        let refinement = sorting_order(b, keys)?;
        Ok(vec![b.gather(order[0], refinement, 0)?])
    })?[0];

    let sorted = b.gather(rows, order, 0)?;
    let previous = b.sub(positions, 1).and_then(|before| b.max(before, 0)).and_then(|it| b.gather(sorted, it, 0))?;
    let differs =
        b.compare(Compare::NotEqual, sorted, previous).and_then(|it| b.reduce(Reduce::Any, it, &[1], false))?;
    let is_first = b.compare(Compare::Equal, positions, 0)?;
    let starts_run = b.or(differs, is_first)?;
    let starts = true_positions(b, starts_run)?;
    let (runs, total) = (b.dim(starts, 0)?, b.dim_scalar(DType::I64, count)?);
    let borders = b.pad_axis_with(starts, 0, [Dim::ZERO, Dim::ONE], total)?;
    let ends = b.slice_axis(borders, 0, 1, &runs)?;
    let steps = b.cast(differs, DType::I32)?;
    let run_numbers = b.emit(Op::CumSum { axis: 0, exclusive: false, reverse: false }, &[steps])?;

    let (mut firsts, mut counts) = (b.gather(order, starts, 0)?, b.sub(ends, starts)?);
    let mut inverse = unsort(b, run_numbers, order)?;
    if !node.flag("sorted", true)? {
        let (by_appearance, numbers) = (sorting_order(b, firsts)?, b.iota(DType::I32, runs)?);
        let renumbered = unsort(b, numbers, by_appearance)?;
        (firsts, counts) = (b.gather(firsts, by_appearance, 0)?, b.gather(counts, by_appearance, 0)?);
        inverse = b.gather(renumbered, inverse, 0)?;
    }
    Ok(vec![b.gather(x, firsts, axis)?, b.cast(firsts, DType::I64)?, b.cast(inverse, DType::I64)?, counts])
}
