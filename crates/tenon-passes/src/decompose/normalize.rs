//! Ops that scale each row by something of the whole row.

use tenon_ir::op::{Norm, Reduce};
use tenon_ir::{Builder, Op, Result, Value};
use tenon_ops::Shorthands;

use crate::rewrite::few_enough;

/// Makes the largest element 0, so that no exponential overflows.
fn lowered(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    let largest = b.reduce(Reduce::Max, x, &[axis], true)?;
    b.sub(x, largest)
}

pub(super) fn softmax(b: &mut Builder, x: Value, axis: usize, beta: f32) -> Result<Value> {
    if beta != 1.0 {
        let scaled = b.mul(x, beta)?;
        return b.emit(Op::Softmax { axis, beta: 1.0 }, &[scaled]);
    }
    let lowered = lowered(b, x, axis)?;
    let exponentials = b.exp(lowered)?;
    let total = b.reduce(Reduce::Sum, exponentials, &[axis], true)?;
    b.div(exponentials, total)
}

pub(super) fn log_softmax(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    let lowered = lowered(b, x, axis)?;
    let exponentials = b.exp(lowered)?;
    let total = b.reduce(Reduce::Sum, exponentials, &[axis], true)?;
    let log_total = b.log(total)?;
    b.sub(lowered, log_total)
}

pub(super) fn normalize(b: &mut Builder, kind: Norm, x: Value, axes: &[usize], epsilon: f32) -> Result<Value> {
    let mut centred = x;
    if kind == Norm::Standardize {
        let mean = b.reduce(Reduce::Mean, x, axes, true)?;
        centred = b.sub(x, mean)?;
    }
    let squares = b.square(centred)?;
    if kind == Norm::L2 {
        let sum = b.reduce(Reduce::Sum, squares, axes, true)?;
        let length = b.sqrt(sum)?;
        let length = b.max(length, epsilon)?;
        return b.div(x, length);
    }
    let variance = b.reduce(Reduce::Mean, squares, axes, true)?;
    let variance = b.add(variance, epsilon)?;
    let gain = b.rsqrt(variance)?;
    b.mul(centred, gain)
}

pub(super) fn lrn(b: &mut Builder, x: Value, radius: usize, [bias, alpha, beta]: [f32; 3]) -> Result<Value> {
    let last = b.rank(x) - 1;
    // Scaling before squaring keeps the squares of large activations within the range of `f16`.
    let scaled = b.mul(x, alpha.abs().sqrt())?;
    let (channels, squares) = (b.dim(x, last)?, b.square(scaled)?);
    let radius = few_enough(channels.size().map_or(radius, |channels| radius.min(channels)), "neighbours")?;
    let padded = b.pad_axis(squares, last, [radius.into(), radius.into()])?;
    let neighbours =
        (0..=2 * radius).map(|at| b.slice_axis(padded, last, at, &channels)).collect::<Result<Vec<_>>>()?;
    let sum = b.combine(&neighbours, Builder::add)?;
    let base = if alpha < 0.0 { b.sub(bias, sum)? } else { b.add(sum, bias)? };
    let gain = if bias > 0.0 && alpha >= 0.0 {
        let logarithm = b.log(base)?;
        let exponent = b.mul(logarithm, -beta)?;
        b.exp(exponent)?
    } else {
        b.pow(base, -beta)?
    };
    b.mul(x, gain)
}
