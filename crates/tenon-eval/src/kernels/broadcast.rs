//! A function of two arrays of equal rank, whose axes of length 1 repeat.

use super::parallel;
use super::strided::{View, offsets};

/// An array's elements and its dims.
pub(crate) type Operand<'a, T> = (&'a [T], &'a [usize]);

/// Fills a row from two rows, each as long as it or a single element.
type RowKernel<'a, T> = &'a (dyn Fn(&[T], &[T], &mut [T]) + Sync);

pub(crate) fn zip<T>(a: Operand<T>, b: Operand<T>, dims: &[usize], function: impl Fn(T, T) -> T + Sync) -> Vec<T>
where
    T: Copy + Default + Send + Sync,
{
    zip_rows(a, b, dims, &|a, b, out| match (a, b) {
        (_, &[b]) if a.len() > 1 => out.iter_mut().zip(a).for_each(|(out, &a)| *out = function(a, b)),
        (&[a], _) => out.iter_mut().zip(b).for_each(|(out, &b)| *out = function(a, b)),
        _ => out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = function(a, b)),
    })
}

fn zip_rows<T: Copy + Default + Send + Sync>(
    a: Operand<T>,
    b: Operand<T>,
    dims: &[usize],
    row: RowKernel<T>,
) -> Vec<T> {
    if dims.contains(&0) {
        return Vec::new();
    }
    // The trailing axes along which each operand either runs on or repeats make one row.
    let repeats = |axis: usize| (a.1[axis] == 1, b.1[axis] == 1);
    let mut long_axes = (0..dims.len()).rev().filter(|&axis| dims[axis] != 1);
    let (a_repeats, b_repeats) = long_axes.next().map_or((false, false), repeats);
    let split = long_axes.find(|&axis| repeats(axis) != (a_repeats, b_repeats)).map_or(0, |axis| axis + 1);
    let width = dims[split..].iter().product();
    let (a_view, b_view) = (View::broadcast(a.1, dims), View::broadcast(b.1, dims));
    let (a_width, b_width) = (if a_repeats { 1 } else { width }, if b_repeats { 1 } else { width });

    let mut out = vec![T::default(); dims.iter().product()];
    parallel::rows(&mut out, width, width, &|first, out| {
        let starts = offsets(&a_view.axes[..split], first).zip(offsets(&b_view.axes[..split], first));
        for (out, (a_at, b_at)) in out.chunks_exact_mut(width).zip(starts) {
            row(&a.0[a_at as usize..][..a_width], &b.0[b_at as usize..][..b_width], out);
        }
    });
    out
}
