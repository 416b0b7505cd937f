//! Products of floats with stored quantized values, as layers that quantize their input as they run.
//!
//! ONNX Runtime gives the whole input one scale and one zero point. A fully connected layer would give each row its
//! own, so the product is a pointwise convolution over one image that holds all the rows. LiteRT then rounds as ONNX
//! Runtime does, on two conditions that cost nothing:
//!
//! - The filters' scales are not all equal, or the built-in kernels leave the zero point out.
//! - The convolution has a stride, along an axis of size 1, or XNNPACK takes it for a fully connected layer.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Element, Quant};

use super::prelude::*;
use super::quantize::Scaling;
use crate::dynamic_range::MIN_WEIGHTS;

/// Kernels take quantized values from minus this to this, about a zero point of 0.
const MAX_WEIGHT: i64 = 127;

/// The constant `q_values [in, out]` as filters `[out, 1, 1, in]` for such a layer, if they are worth one.
///
/// A row whose quantized values reach further from their zero point than a kernel's is rounded again, to a scale of its
/// own.
pub(super) fn weights(b: &mut Builder, q_values: Value, scaling: Scaling) -> Option<Value> {
    let stored = b.as_constant(q_values).filter(|stored| stored.len() >= MIN_WEIGHTS && stored.dtype().size() == 1)?;
    let &[depth, rows] = stored.shape() else { return None };
    let for_rows = |value| b.as_constant(value).filter(|it| it.len() == 1 || it.shape() == [rows]);
    let scales = for_rows(scaling.scale)?.to_f32s();
    let zero_points = scaling.zero_point.map_or(Some(vec![0]), |it| for_rows(it).map(Tensor::to_i64s))?;
    (rows > 1 && stored.dtype().is_integer() && scales.iter().all(|scale| scale.is_normal() && *scale > 0.0))
        .then_some(())?;

    let (stored, mut q_values, mut row_scales) = (stored.to_i64s(), Vec::new(), Vec::new());
    for row in 0..rows {
        let steps = || stored[row..].iter().step_by(rows).map(|q| q - zero_points[row % zero_points.len()]);
        let coarsening = steps().map(i64::abs).fold(MAX_WEIGHT, i64::max) as f32 / MAX_WEIGHT as f32;
        q_values.extend(steps().map(|steps| (steps as f32 / coarsening).round() as i8));
        row_scales.push(scales[row % scales.len()] * coarsening);
    }
    if row_scales.iter().all(|&scale| scale == row_scales[0]) {
        row_scales[0] = row_scales[0].next_up();
    }
    let element = Element::quantized(DType::I8, Quant::per_axis(row_scales, vec![0; rows], 0));
    Some(b.constant(Tensor::new([rows, 1, 1, depth], q_values).retyped(element).ok()?))
}

/// `x [.., in]` times filters from [`weights`].
pub(super) fn product(b: &mut Builder, x: Value, weights: Value) -> Result<Value> {
    let (shape, filters) = (b.shape(x).clone(), b.dim(weights, 0)?);
    let (depth, rows) = shape.split_last().ok_or_else(|| error!("a matrix product cannot take a scalar"))?;
    let image = b.reshape(x, [Dim::ONE, Dim::ONE, rows.iter().product(), depth.clone()])?;
    let window = vec![WindowAxis::new(1, 2, 1), WindowAxis::new(1, 1, 1)];
    let product = b.emit(Op::Conv { window, groups: 1 }, &[image, weights])?;
    b.reshape(product, shape.with(rows.len(), filters))
}
