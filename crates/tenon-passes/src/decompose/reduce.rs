//! Reductions, running sums and counting.

use tenon_ir::op::{Compare, Extreme, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};
use tenon_ops::Shorthands;

use super::no_kernel;
use crate::rewrite::{along, few_enough, known};

pub(super) fn iota(b: &mut Builder, dtype: DType, len: &Dim) -> Result<Value> {
    if len.known().is_none() && dtype != DType::I32 {
        let positions = b.iota(DType::I32, len)?;
        return b.cast(positions, dtype);
    }
    known(len, "a range")?;
    Ok(b.emit_folded(Op::Iota { dtype, len: len.clone() }, &[])?[0])
}

pub(super) fn reduce(b: &mut Builder, kind: Reduce, x: Value, axes: &[usize]) -> Result<Value> {
    let dtype = b.dtype(x);
    match kind {
        Reduce::Mean => {
            let count: Dim = axes.iter().map(|&axis| &b.shape(x)[axis]).product();
            let (sum, count) = (b.reduce(Reduce::Sum, x, axes, true)?, b.dim_scalar(dtype, count)?);
            b.div(sum, count)
        }
        Reduce::Min if dtype.is_float() => {
            let negated = b.neg(x)?;
            let largest = b.reduce(Reduce::Max, negated, axes, true)?;
            b.neg(largest)
        }
        Reduce::Sum if dtype == DType::I32 => axes.iter().try_fold(x, |x, &axis| {
            let sums = cumsum(b, x, axis, false, true)?;
            b.slice_axis(sums, axis, 0, 1)
        }),
        Reduce::Prod => axes.iter().try_fold(x, |x, &axis| {
            let count = few_enough(known(&b.dim(x, axis)?, "a product")?, "factors of a product")?;
            let factors = (0..count).map(|at| b.slice_axis(x, axis, at, 1)).collect::<Result<Vec<_>>>()?;
            b.combine(&factors, Builder::mul)
        }),
        Reduce::Any | Reduce::All => {
            let numbers = b.cast(x, DType::F32)?;
            let extreme = b.reduce(if kind == Reduce::Any { Reduce::Max } else { Reduce::Min }, numbers, axes, true)?;
            b.compare(Compare::Greater, extreme, 0.5)
        }
        _ => Err(no_kernel(format_args!("the {kind}"), dtype)),
    }
}

/// The lowest of the positions that hold the extreme.
pub(super) fn arg_reduce(b: &mut Builder, kind: Extreme, x: Value, axis: usize, dtype: DType) -> Result<Value> {
    let size = b.dim(x, axis)?;
    let extreme = b.reduce(if kind == Extreme::Max { Reduce::Max } else { Reduce::Min }, x, &[axis], true)?;
    let (is_extreme, positions) = (b.compare(Compare::Equal, x, extreme)?, b.iota(DType::I32, &size)?);
    let positions = b.reshape(positions, along(b.rank(x), axis, &size))?;
    let last = b.dim_scalar(DType::I32, size - 1)?;
    let candidates = b.select(is_extreme, positions, last)?;
    let first = b.reduce(Reduce::Min, candidates, &[axis], true)?;
    b.cast(first, dtype)
}

/// Adds shifted copies, doubling the shift each time.
pub(super) fn cumsum(b: &mut Builder, x: Value, axis: usize, exclusive: bool, reverse: bool) -> Result<Value> {
    let size = known(&b.dim(x, axis)?, "a running sum")?;
    let shifted = |b: &mut Builder, x: Value, shift: usize| {
        let (before, after) = if reverse { (0, shift) } else { (shift, 0) };
        let padded = b.pad_axis(x, axis, [before.into(), after.into()])?;
        b.slice_axis(padded, axis, after, size)
    };
    let terms = if exclusive { shifted(b, x, 1)? } else { x };
    (0..size.next_power_of_two().ilog2()).try_fold(terms, |sums, round| {
        let earlier = shifted(b, sums, 1 << round)?;
        b.add(sums, earlier)
    })
}
