//! Reductions and running sums.

use tenon_ir::op::Reduce;
use tenon_ir::{Result, Tensor};

use super::elementwise::{maximum, minimum};
use super::no_kernel;
use super::rows::Rows;
use crate::requantize::reduction;
use crate::values::{Output, affine, reals};

/// A sum whose error does not grow with its length.
pub(super) fn sum(values: impl IntoIterator<Item = f32>) -> f64 {
    values.into_iter().fold(0.0, |sum, value| sum + f64::from(value))
}

pub(super) fn reduce(kind: Reduce, axes: &[usize], x: &Tensor, out: &Output) -> Result<Tensor> {
    let rows = Rows::new(x, axes)?;
    if x.dtype().is_float() {
        return out.of_reals(rows.fold(&reals(&rows.tensor), out.len(), &|row| of_reals(kind, row)));
    }
    let integers = rows.tensor.to_i64s();
    match kind {
        Reduce::Sum | Reduce::Mean if x.quant().is_some() => {
            let (input, output) = (affine(x.element())?, out.affine()?);
            if !input.has_kernels() {
                return Err(no_kernel(kind.name(), x));
            }
            let multiplier = reduction(input, if kind == Reduce::Mean { rows.width as u64 } else { 1 }, output);
            out.of_quantized(rows.fold(&integers, out.len(), &|row| {
                let steps: i64 = row.iter().map(|q| q - i64::from(input.zero_point)).sum();
                output.saturate(multiplier.apply(steps as i32))
            }))
        }
        Reduce::Prod if x.quant().is_some() => Err(no_kernel("a product", x)),
        _ => {
            let (lowest, highest) = x.dtype().range().map_or((0, 1), |range| range.into_inner());
            out.of_integers(rows.fold(&integers, out.len(), &|row| of_integers(kind, row, lowest, highest)))
        }
    }
}

fn of_reals(kind: Reduce, row: &[f32]) -> f32 {
    let mut values = row.iter().copied();
    match kind {
        Reduce::Sum => sum(values) as f32,
        Reduce::Mean => (sum(values) / row.len() as f64) as f32,
        Reduce::Prod => values.product(),
        Reduce::Min => values.fold(f32::INFINITY, minimum),
        Reduce::Max => values.fold(f32::NEG_INFINITY, maximum),
        Reduce::Any => values.any(|value| value != 0.0).into(),
        Reduce::All => values.all(|value| value != 0.0).into(),
    }
}

fn of_integers(kind: Reduce, row: &[i64], lowest: i64, highest: i64) -> i64 {
    let mut values = row.iter().copied();
    match kind {
        Reduce::Sum => values.fold(0, i64::wrapping_add),
        Reduce::Mean => values.fold(0, i64::wrapping_add) / row.len().max(1) as i64,
        Reduce::Prod => values.fold(1, i64::wrapping_mul),
        Reduce::Min => values.fold(highest, i64::min),
        Reduce::Max => values.fold(lowest, i64::max),
        Reduce::Any => values.any(|value| value != 0).into(),
        Reduce::All => values.all(|value| value != 0).into(),
    }
}

pub(super) fn cumsum(axis: usize, exclusive: bool, reverse: bool, x: &Tensor, out: &Output) -> Result<Tensor> {
    fn accumulate<T: Copy + Default>(row: &mut [T], exclusive: bool, reverse: bool, add: fn(T, T) -> T) {
        let mut total = T::default();
        let step = |value: &mut T| {
            let before = total;
            total = add(total, *value);
            *value = if exclusive { before } else { total };
        };
        if reverse { row.iter_mut().rev().for_each(step) } else { row.iter_mut().for_each(step) }
    }
    if x.quant().is_some() {
        return Err(no_kernel("cumsum", x));
    }
    let rows = Rows::new(x, &[axis])?;
    if x.dtype().is_float() {
        let run = |row: &mut [f32]| accumulate(row, exclusive, reverse, |a, b| a + b);
        rows.update(reals(&rows.tensor).into_owned(), &run, Output::of_reals, out)
    } else {
        let run = |row: &mut [i64]| accumulate(row, exclusive, reverse, i64::wrapping_add);
        rows.update(rows.tensor.to_i64s(), &run, Output::of_integers, out)
    }
}
