//! Ops that move elements without looking at them.

use tenon_ir::op::{PadMode, Span};
use tenon_ir::{Dim, Result, Tensor, ensure};

use super::index::take;
use crate::kernels::strided::View;
use crate::values::{Output, affine, integer, q_values, size};

/// The viewed elements of `x`. They share its data if they are one run of it.
pub(super) fn viewed(x: &Tensor, view: &View, out: &Output) -> Result<Tensor> {
    let size = x.dtype().size();
    match view.run() {
        Some(run) => out.of_bytes(x.bytes().slice(run.start * size..run.end * size)),
        None => out.of_bytes(view.gather(x.bytes(), size)),
    }
}

pub(super) fn transpose(x: &Tensor, order: &[usize], out: &Output) -> Result<Tensor> {
    viewed(x, &View::dense(x.shape()).permuted(order), out)
}

pub(super) fn broadcast(x: &Tensor, out: &Output) -> Result<Tensor> {
    viewed(x, &View::broadcast(x.shape(), &out.shape), out)
}

/// The view of `lengths` elements along each axis of `dims`, from the given starts and by the given steps.
fn window(dims: &[usize], lengths: &[usize], spans: impl Iterator<Item = Result<(i64, i64)>>) -> Result<View> {
    let mut view = View::dense(dims);
    for (axis, span) in spans.enumerate() {
        let ((start, step), length, dim) = (span?, lengths[axis], dims[axis]);
        let last = start.saturating_add(step.saturating_mul(length as i64 - 1));
        let inside = length == 0 || [start, last].iter().all(|at| (0..dim as i64).contains(at));
        ensure!(inside, "the positions {start} to {last} lie outside axis {axis}, whose size is {dim}");
        view = view.narrowed(axis, start as usize, length, step as isize);
    }
    Ok(view)
}

pub(super) fn slice(x: &Tensor, spans: &[Span], out: &Output) -> Result<Tensor> {
    viewed(x, &window(x.shape(), &out.shape, spans.iter().map(|span| Ok((integer(&span.start)?, span.step))))?, out)
}

pub(super) fn update_slice(x: &Tensor, update: &Tensor, starts: &[Dim], out: &Output) -> Result<Tensor> {
    let view = window(x.shape(), update.shape(), starts.iter().map(|start| Ok((integer(start)?, 1))))?;
    let mut bytes = x.bytes().to_vec();
    view.scatter(update.bytes(), x.dtype().size(), &mut bytes);
    out.of_bytes(bytes)
}

pub(super) fn split(x: &Tensor, axis: usize, outputs: &[Output]) -> Result<Vec<Tensor>> {
    let mut end = 0;
    let part = |out: &Output| {
        let length = out.shape[axis];
        end += length;
        viewed(x, &View::dense(x.shape()).narrowed(axis, end - length, length, 1), out)
    };
    outputs.iter().map(part).collect()
}

pub(super) fn concat(parts: &[&Tensor], axis: usize, out: &Output) -> Result<Tensor> {
    let size = out.element.dtype.size();
    let mut bytes = vec![0; out.len() * size];
    let mut start = 0;
    for &part in parts {
        let is_rescaled = *part.element() != out.element && part.ty().quantized_axis().is_none();
        let part = if is_rescaled { rescaled(part, out)? } else { part.clone() };
        let length = part.shape()[axis];
        View::dense(&out.shape).narrowed(axis, start, length, 1).scatter(part.bytes(), size, &mut bytes);
        start += length;
    }
    out.of_bytes(bytes)
}

/// LiteRT joins uint8 tensors of different scales through `f32`.
fn rescaled(part: &Tensor, out: &Output) -> Result<Tensor> {
    let (input, output) = (affine(part.element())?, out.affine()?);
    let factor = input.scale * (1.0 / output.scale);
    let offset = -(input.zero_point as f32) * factor;
    let q_values = q_values(part).into_iter().map(|q| output.saturate((q as f32 * factor + offset).round() as i32));
    out.with_shape(part.shape().to_vec()).of_quantized(q_values.collect())
}

pub(super) fn pad(mode: PadMode, widths: &[[Dim; 2]], operands: &[&Tensor], out: &Output) -> Result<Tensor> {
    let x = operands[0];
    let widths = widths.iter().map(|[before, after]| Ok([size(before)?, size(after)?])).collect::<Result<Vec<_>>>()?;
    if mode != PadMode::Constant {
        return mirror(x, &widths, usize::from(mode == PadMode::Reflect), out);
    }
    let filler = match (operands.get(1), x.quant()) {
        (Some(&given), _) => given.clone(),
        (None, quant) => {
            let zero_points = quant.map_or(&[0][..], |quant| &quant.zero_points);
            ensure!(zero_points.iter().all(|&zero| zero == zero_points[0]), "the channels have different zero points");
            Tensor::from_i64s(x.dtype(), [], [zero_points[0].into()])
        }
    };
    let mut bytes = filler.bytes().repeat(out.len());
    let inside = window(&out.shape, x.shape(), widths.iter().map(|width| Ok((width[0] as i64, 1))))?;
    inside.scatter(x.bytes(), x.dtype().size(), &mut bytes);
    out.of_bytes(bytes)
}

/// `skip` is 1 if the edge element is not repeated.
fn mirror(x: &Tensor, widths: &[[usize; 2]], skip: usize, out: &Output) -> Result<Tensor> {
    let (mut bytes, mut shape) = (x.bytes().clone(), x.shape().to_vec());
    for (axis, &[before, after]) in widths.iter().enumerate().filter(|(_, width)| **width != [0, 0]) {
        let (length, width) = (shape[axis], before.max(after));
        ensure!(width + skip <= length, "axis {axis}, of size {length}, is too short to mirror {width} elements");
        let (head, tail) = (skip..skip + before, length - skip - after..length - skip);
        let positions: Vec<usize> = head.rev().chain(0..length).chain(tail.rev()).collect();
        bytes = take(&bytes, &shape, x.dtype().size(), axis, &positions).into();
        shape[axis] = positions.len();
    }
    out.of_bytes(bytes)
}

pub(super) fn tile(x: &Tensor, out: &Output) -> Result<Tensor> {
    let axes = View::dense(x.shape()).axes.into_iter().zip(&out.shape);
    viewed(x, &View { offset: 0, axes: axes.flat_map(|(axis, tiled)| [(tiled / axis.0, 0), axis]).collect() }, out)
}

pub(super) fn space_to_depth(x: &Tensor, block: usize, out: &Output) -> Result<Tensor> {
    let dims = [out.shape[0] * out.shape[1], block, out.shape[2], block * x.shape()[3]];
    viewed(x, &View::dense(&dims).permuted(&[0, 2, 1, 3]), out)
}

pub(super) fn depth_to_space(x: &Tensor, block: usize, out: &Output) -> Result<Tensor> {
    let dims = [x.shape()[0] * x.shape()[1], x.shape()[2], block, block * out.shape[3]];
    viewed(x, &View::dense(&dims).permuted(&[0, 2, 1, 3]), out)
}
