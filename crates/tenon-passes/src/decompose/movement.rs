//! Moving elements with reshapes, transposes, plain slices and joins.

use tenon_ir::op::{Compare, PadMode, Span};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value};
use tenon_ops::Shorthands;

use super::no_kernel;
use crate::rewrite::{along, around, few_enough, known, nearest_scalar};

/// Floats are multiplied by ones. Other elements, and very long axes, are joined to themselves.
pub(super) fn broadcast(b: &mut Builder, x: Value, shape: &Shape) -> Result<Value> {
    const MAX_ONES: usize = 1 << 16;
    let grown: Vec<usize> = (0..shape.len()).filter(|&axis| b.shape(x)[axis] != shape[axis]).collect();
    // One axis at a time from the innermost, so that the constants stay small and the last step copies long runs.
    grown.iter().rev().try_fold(x, |x, &axis| {
        let count = known(&shape[axis], "a broadcast")?;
        if !b.dtype(x).is_float() || count > MAX_ONES {
            return repeat(b, x, axis, count);
        }
        let ones = b.constant(Tensor::from_f64s(b.dtype(x), [count], std::iter::repeat_n(1.0, count)));
        let ones = b.reshape(ones, along(shape.len(), axis, count))?;
        b.mul(x, ones)
    })
}

/// `count` copies of `x` along `axis`, in a number of joins that grows with the logarithm.
pub(super) fn repeat(b: &mut Builder, x: Value, axis: usize, count: usize) -> Result<Value> {
    match count {
        0 => b.slice_axis(x, axis, 0, 0),
        1..=4 => b.concat(&vec![x; count], axis),
        _ => {
            let half = repeat(b, x, axis, count / 2)?;
            b.concat(&[half, half, x][..2 + count % 2], axis)
        }
    }
}

pub(super) fn tile(b: &mut Builder, x: Value, counts: &[Dim]) -> Result<Value> {
    counts.iter().enumerate().rev().try_fold(x, |x, (axis, count)| match count.size() {
        Some(count) => repeat(b, x, axis, count),
        None => {
            let shape = b.shape(x).clone();
            let (outer, inner): (Dim, Dim) = (shape[..axis].iter().product(), shape[axis..].iter().product());
            let rows = b.reshape(x, [&outer, &Dim::ONE, &inner])?;
            let repeated = b.broadcast(rows, [&outer, count, &inner])?;
            b.reshape(repeated, shape.with(axis, &shape[axis] * count))
        }
    })
}

/// A slice in steps of 1 only.
pub(super) fn strided_slice(b: &mut Builder, x: Value, spans: &[Span]) -> Result<Value> {
    if spans.iter().all(|span| span.step == 1) {
        return Err(no_kernel("slice", b.dtype(x)));
    }
    spans.iter().enumerate().try_fold(x, |x, (axis, span)| match span.step {
        _ if span.step == 1 || span.len.is_at_most(1) => b.slice_axis(x, axis, &span.start, &span.len),
        2.. => first_of_each_run(b, x, axis, span),
        _ => {
            let count = few_enough(known(&span.len, "a backward slice")?, "positions of a backward slice")?;
            let position = |at: usize| b.slice_axis(x, axis, &span.start + at as i64 * span.step, 1);
            let parts = (0..count).map(position).collect::<Result<Vec<_>>>()?;
            b.concat(&parts, axis)
        }
    })
}

/// Cuts the axis into runs of the step's length, and takes one position of each.
fn first_of_each_run(b: &mut Builder, x: Value, axis: usize, Span { start, len, step }: &Span) -> Result<Value> {
    let (shape, covered) = (b.shape(x).clone(), len * *step);
    let shortfall = (&covered - &shape[axis]).max(0);
    let first = start.min(&shape[axis] + &shortfall - &covered);
    let padded = b.pad_axis(x, axis, [Dim::ZERO, shortfall])?;
    let window = b.slice_axis(padded, axis, &first, covered)?;
    let sides = around(&shape, axis);
    let runs = b.reshape(window, [&sides[0] * len, &sides[2] * *step])?;
    let picked = b.slice_axis(runs, 1, (start - first) * &sides[2], &sides[2])?;
    b.reshape(picked, shape.with(axis, len))
}

pub(super) fn split(b: &mut Builder, x: Value, axis: usize, sizes: &[Dim]) -> Result<Vec<Value>> {
    let mut end = Dim::ZERO;
    let part = |size: &Dim| {
        end = &end + size;
        b.slice_axis(x, axis, &end - size, size)
    };
    sizes.iter().map(part).collect()
}

pub(crate) fn pad(b: &mut Builder, x: Value, fill: Option<Value>, mode: PadMode, widths: &[[Dim; 2]]) -> Result<Value> {
    let fill = match fill {
        Some(fill) => fill,
        None => nearest_scalar(b, &b.ty(x).element(), 0.0)?,
    };
    widths.iter().enumerate().try_fold(x, |x, (axis, [before, after])| {
        let shape = b.shape(x).clone();
        let edge = i64::from(mode == PadMode::Reflect);
        let mut border = |start: Dim, width: &Dim| match mode {
            _ if *width == 0 => Ok(None),
            PadMode::Constant => b.broadcast(fill, shape.with(axis, width)).map(Some),
            _ => b.slice_span(x, axis, Span { start, len: width.clone(), step: -1 }).map(Some),
        };
        let parts = [border(before - 1 + edge, before)?, Some(x), border(&shape[axis] - 1 - edge, after)?];
        b.concat(&parts.into_iter().flatten().collect::<Vec<_>>(), axis)
    })
}

pub(super) fn space_to_depth(b: &mut Builder, x: Value, block: usize, result: &Shape) -> Result<Value> {
    let blocks = [&result[0] * &result[1], block.into(), result[2].clone(), result[3].floor_div(block)];
    swap_middle_axes(b, x, blocks, result)
}

pub(super) fn depth_to_space(b: &mut Builder, x: Value, block: usize, result: &Shape) -> Result<Value> {
    let shape = b.shape(x);
    let blocks = [&shape[0] * &shape[1], shape[2].clone(), block.into(), &result[3] * block];
    swap_middle_axes(b, x, blocks, result)
}

fn swap_middle_axes(b: &mut Builder, x: Value, blocks: [Dim; 4], result: &Shape) -> Result<Value> {
    let blocks = b.reshape(x, blocks)?;
    let swapped = b.transpose(blocks, &[0, 2, 1, 3])?;
    b.reshape(swapped, result)
}

/// Grows the update to the whole tensor, axis by axis, with what lies on either side of it.
pub(super) fn update_slice(b: &mut Builder, x: Value, update: Value, starts: &[Dim]) -> Result<Value> {
    let shape = b.shape(x).clone();
    // One row at a position that varies is selected, since the parts beside it would have sizes that vary too.
    if let [axis] = (0..starts.len()).filter(|&axis| b.shape(update)[axis] != shape[axis]).collect::<Vec<_>>()[..]
        && starts[axis].known().is_none()
        && b.shape(update)[axis] == 1
    {
        let positions = b.positions(DType::I32, &shape[axis], axis, shape.len())?;
        let start = b.dim_scalar(DType::I32, &starts[axis])?;
        return b.choose((positions, Compare::Equal, start), update, x);
    }
    let mut spans: Vec<Span> = starts.iter().zip(b.shape(update)).map(|(start, len)| Span::new(start, len)).collect();
    (0..starts.len()).rev().try_fold(update, |update, axis| {
        let size = b.dim(x, axis)?;
        let Span { start, len, .. } = std::mem::replace(&mut spans[axis], Span::whole(&size));
        let strip = b.emit(Op::Slice(spans.clone()), &[x])?;
        let end = &start + len;
        let (before, after) = (b.slice_axis(strip, axis, 0, start)?, b.slice_axis(strip, axis, &end, size - &end)?);
        b.concat(&[before, update, after], axis)
    })
}
