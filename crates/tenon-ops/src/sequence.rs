//! Steps along one axis.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, Dim, Op, Result, Value, permutation};

use crate::{Shorthands, repeat};

pub fn cumulative_product(b: &mut Builder, x: Value, axis: usize, exclusive: bool, reverse: bool) -> Result<Value> {
    let oriented = |b: &mut Builder, x| if reverse { b.reverse(x, axis) } else { Ok(x) };
    let mut factors = oriented(b, x)?;
    if exclusive {
        let shifted = b.pad_axis_with(factors, axis, [Dim::ONE, Dim::ZERO], 1)?;
        factors = b.slice_axis(shifted, axis, 0, b.dim(x, axis)?)?;
    }
    let products = running(b, factors, axis, 1.0, Builder::mul)?;
    oriented(b, products)
}

/// The running totals along an axis, where `join` adds a slice to the total.
pub fn running(
    b: &mut Builder,
    x: Value,
    axis: usize,
    identity: f32,
    join: fn(&mut Builder, Value, Value) -> Result<Value>,
) -> Result<Value> {
    let slices = b.move_axis(x, axis, 0)?;
    let shape = b.shape(slices).clone();
    let start = b.full(b.dtype(x), &shape[1..], identity)?;
    let results = repeat(b, &shape[0], &[start], |b, step, total| {
        let next = b.take(slices, step, 0)?;
        Ok(vec![join(b, total[0], next)?; 2])
    })?;
    b.move_axis(results[1], 0, axis)
}

/// Reverses the first `lengths[item]` steps of each item of `[batch, time, ..]`.
pub fn reverse_prefixes(b: &mut Builder, x: Value, lengths: Value) -> Result<Value> {
    let (lengths, steps) = (b.along(lengths, 0, 2)?, b.iota(b.dtype(lengths), b.dim(x, 1)?)?);
    let last = b.sub(lengths, 1)?;
    let mirrored = b.sub(last, steps)?;
    let order = b.choose((steps, Compare::Less, lengths), mirrored, steps)?;
    b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[x, order])
}

/// As [`reverse_prefixes`], with the batch and the time at any two axes.
pub fn reverse_sequence(b: &mut Builder, x: Value, lengths: Value, [batch, time]: [usize; 2]) -> Result<Value> {
    let others = (0..b.rank(x)).filter(|axis| ![batch, time].contains(axis));
    let order: Vec<usize> = [batch, time].into_iter().chain(others).collect();
    let reversed = b.transpose(x, &order).and_then(|x| reverse_prefixes(b, x, lengths))?;
    b.transpose(reversed, &permutation::inverse(&order))
}
