//! Reading and writing at positions that a tensor gives.

use tenon_ir::op::Combine;
use tenon_ir::{Result, Tensor, ensure, error};

use super::elementwise::{maximum, minimum};
use super::no_kernel;
use crate::values::{Output, reals};

/// The slices at `positions` along `axis` of an array whose elements are `size` bytes.
pub(super) fn take(bytes: &[u8], dims: &[usize], size: usize, axis: usize, positions: &[usize]) -> Vec<u8> {
    let slice = size * dims[axis + 1..].iter().product::<usize>();
    let mut out = Vec::with_capacity(dims[..axis].iter().product::<usize>() * positions.len() * slice);
    for outer in bytes.chunks_exact((dims[axis] * slice).max(1)) {
        positions.iter().for_each(|at| out.extend_from_slice(&outer[at * slice..][..slice]));
    }
    out
}

fn position(index: i64, axis: usize, length: usize) -> Result<usize> {
    let inside = usize::try_from(index).ok().filter(|&at| at < length);
    inside.ok_or_else(|| error!("the index {index} lies outside axis {axis}, whose size is {length}"))
}

pub(super) fn gather(x: &Tensor, indices: &Tensor, axis: usize, batch_dims: usize, out: &Output) -> Result<Tensor> {
    let positions = indices.to_i64s().into_iter().map(|index| position(index, axis, x.shape()[axis]));
    let positions = positions.collect::<Result<Vec<_>>>()?;
    let (batches, dims) = (x.shape()[..batch_dims].iter().product::<usize>(), &x.shape()[batch_dims..]);
    let items =
        x.bytes().chunks_exact(x.bytes().len() / batches).zip(positions.chunks_exact(positions.len() / batches));
    let mut taken = items.map(|(item, positions)| take(item, dims, x.dtype().size(), axis - batch_dims, positions));
    let first = taken.next().unwrap_or_default();
    out.of_bytes(taken.fold(first, |mut all, next| {
        all.extend(next);
        all
    }))
}

/// For each row of `indices`, the number of the slice of `x` that it names; and the elements in a slice.
fn slices(x: &Tensor, indices: &Tensor) -> Result<(Vec<usize>, usize)> {
    let Some((&depth, rows)) = indices.shape().split_last() else { return Err(error!("the indices are a scalar")) };
    ensure!(depth <= x.shape().len(), "an index has {depth} parts, for a tensor of rank {}", x.shape().len());
    let (values, (indexed, rest)) = (indices.to_i64s(), x.shape().split_at(depth));
    let slice = |row: usize| {
        let mut parts = values[row * depth..].iter().zip(indexed).enumerate();
        parts.try_fold(0, |slice, (axis, (&index, &length))| Ok(slice * length + position(index, axis, length)?))
    };
    Ok(((0..rows.iter().product()).map(slice).collect::<Result<_>>()?, rest.iter().product()))
}

pub(super) fn gather_nd(x: &Tensor, indices: &Tensor, out: &Output) -> Result<Tensor> {
    let (slices, length) = slices(x, indices)?;
    out.of_bytes(take(x.bytes(), &[x.len() / length, length], x.dtype().size(), 0, &slices))
}

pub(super) fn scatter_nd(
    combine: Combine,
    x: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
    out: &Output,
) -> Result<Tensor> {
    fn scatter<T: Copy>(mut x: Vec<T>, slices: &[usize], updates: &[T], length: usize, join: fn(T, T) -> T) -> Vec<T> {
        for (slice, update) in slices.iter().zip(updates.chunks_exact(length)) {
            x[slice * length..].iter_mut().zip(update).for_each(|(old, &new)| *old = join(*old, new));
        }
        x
    }
    let (slices, length) = slices(x, indices)?;
    type Join<T> = fn(T, T) -> T;
    let (of_reals, of_integers): (Join<f32>, Join<i64>) = match combine {
        Combine::Replace => (|_, new| new, |_, new| new),
        Combine::Min => (minimum, i64::min),
        Combine::Max => (maximum, i64::max),
        _ if x.quant().is_some_and(|quant| combine == Combine::Mul || quant.zero_points != [0]) => {
            return Err(no_kernel("a scatter that does arithmetic", x));
        }
        Combine::Add => (|old, new| old + new, i64::wrapping_add),
        Combine::Mul => (|old, new| old * new, i64::wrapping_mul),
    };
    if x.dtype().is_float() {
        out.of_reals(scatter(reals(x).into_owned(), &slices, &reals(updates), length, of_reals))
    } else {
        out.of_integers(scatter(x.to_i64s(), &slices, &updates.to_i64s(), length, of_integers))
    }
}
