//! Deformable convolution: each tap is sampled where its offset puts it, and a plain convolution sums the samples.

use tenon_ir::op::WindowAxis;

use super::{linear_taps, weighted_pixels};
use crate::ops::prelude::*;
use crate::ops::window;

pub(super) fn deform_conv(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, weights, offsets] = node.inputs()?;
    let kernel = window::taps_of(b, node, weights)?;
    let (window, input) = (window::explicit(node, &kernel)?, window::spatial_dims(b, x, kernel.len())?);
    let output: Vec<Dim> = window.iter().zip(&input).map(|(axis, size)| axis.output(size)).collect();
    let coordinates = window::tap_coordinates(&window)?;

    // Each group of channels that shares its offsets counts as an image of its own.
    let (batch, parts) = (b.dim(x, 0)?, node.count("offset_group", 1)?);
    let (count, points, axes) = (Dim::from(coordinates.len()), output.iter().product::<Dim>(), window.len());
    let images = b.split_axis(x, 1, parts).and_then(|grouped| b.merge_axes(grouped, 0..2))?;
    let offsets = b.reshape(offsets, [&batch * parts, count.clone(), axes.into(), points.clone()])?;
    let mut taps = Vec::new();
    for (at, (axis, size)) in window.iter().zip(&input).enumerate() {
        let within = coordinates.iter().map(|tap| (tap[at] * axis.dilation) as f32).collect();
        let (within, before) =
            (b.constant(Tensor::new([coordinates.len(), 1], within)), b.dim_scalar(DType::F32, -&axis.before)?);
        let starts = b.positions(DType::F32, &output[at], at, axes)?;
        let starts = b.mul_add(starts, axis.stride as f32, before)?;
        let starts = b.broadcast(starts, output.as_slice()).and_then(|starts| b.flatten(starts))?;
        let offset = b.pick(offsets, 2, at)?;
        let position = b.combine(&[within, starts, offset], Builder::add)?;
        taps.push(linear_taps(b, position)?.into_iter().map(|tap| tap.masked(b, size)).collect::<Result<Vec<_>>>()?);
    }
    if let Some(mask) = node.optional(4)? {
        let mask = b.reshape(mask, [&batch * parts, count.clone(), points])?;
        for tap in &mut taps[0] {
            tap.weight = b.mul(tap.weight, mask)?;
        }
    }
    let image = b.positions(DType::I32, batch * parts, 0, 3)?;
    let terms = weighted_pixels(b, images, image, &taps)?;
    let samples = b.combine(&terms, Builder::add)?;

    // From `[batch * parts, taps, points, channels / parts]` to `[batch, points, taps, channels]`.
    let samples = b.replace_axes(samples, 0..1, &[b.dim(x, 0)?, parts.into()])?;
    let samples = b.transpose(samples, &[0, 3, 2, 1, 4]).and_then(|samples| b.merge_axes(samples, 3..5))?;
    let weights = b.replace_axes(weights, 2..axes + 2, &[Dim::ONE, count]).and_then(|it| b.channels_last(it))?;
    let window = vec![WindowAxis::new(1, 1, 1), WindowAxis::new(coordinates.len(), 1, 1)];
    let operands = Vec::from_iter([samples, weights].into_iter().chain(node.optional(3)?));
    let summed = b.emit(Op::Conv { window, groups: node.count("group", 1)? }, &operands)?;
    let result = b.replace_axes(summed, 1..3, &output)?;
    b.channels_first(result)
}
