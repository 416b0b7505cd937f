//! Ops along some axes see a tensor as rows, with those axes moved to the end.

use tenon_ir::{Result, Tensor, permutation};

use super::movement::transpose;
use crate::kernels::parallel;
use crate::values::Output;

pub(super) struct Rows {
    /// The tensor, transposed.
    pub(super) tensor: Tensor,
    /// The elements in one row.
    pub(super) width: usize,
    order: Vec<usize>,
}

impl Rows {
    pub(super) fn new(x: &Tensor, axes: &[usize]) -> Result<Self> {
        let others = (0..x.shape().len()).filter(|axis| !axes.contains(axis));
        let order: Vec<usize> = others.chain(axes.iter().copied()).collect();
        let moved = Output { element: x.dtype().into(), shape: permutation::apply(x.shape(), &order) };
        let width = axes.iter().map(|&axis| x.shape()[axis]).product();
        Ok(Self { tensor: transpose(x, &order, &moved)?, width, order })
    }

    /// Changes each row of `values` in place, on all cores, and moves the axes back.
    pub(super) fn update<T: Send>(
        &self,
        mut values: Vec<T>,
        change: &(dyn Fn(&mut [T]) + Sync),
        store: fn(&Output, Vec<T>) -> Result<Tensor>,
        out: &Output,
    ) -> Result<Tensor> {
        parallel::rows(&mut values, self.width, 4 * self.width, &|_, rows| {
            rows.chunks_exact_mut(self.width).for_each(change);
        });
        let changed = store(&out.with_shape(self.tensor.shape().to_vec()), values)?;
        transpose(&changed, &permutation::inverse(&self.order), out)
    }

    /// One value for each row of `values`, of which there are `count`. Rows may be empty.
    pub(super) fn fold<T: Sync, U>(&self, values: &[T], count: usize, fold: &(dyn Fn(&[T]) -> U + Sync)) -> Vec<U>
    where
        U: Copy + Default + Send,
    {
        let mut out = vec![U::default(); count];
        parallel::rows(&mut out, 1, self.width, &|first, out| {
            (first..).zip(out).for_each(|(row, out)| *out = fold(&values[row * self.width..][..self.width]));
        });
        out
    }
}
