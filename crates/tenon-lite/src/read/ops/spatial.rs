//! Operators on the height and the width of pictures.

use tenon_ir::op::{Coordinates, Interpolation, Pool, Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Result, Shape, Value, bail, ensure, error};

use super::movement::widths;
use crate::read::node::{Node, activate};
use crate::read::tensors::{size, sizes};
use crate::schema::{DepthToSpaceOptions, Padding, PoolOptions, SpaceToDepthOptions};
use crate::schema::{ResizeBilinearOptions, ResizeNearestOptions};

pub(super) fn window_axis(taps: i64, stride: i32, dilation: i32, padding: Padding, over: &Dim) -> Result<WindowAxis> {
    ensure!(taps > 0 && stride > 0 && dilation > 0, "a window's size, stride and dilation must be positive");
    let axis = WindowAxis::new(size(taps)?, size(stride)?, size(dilation)?);
    Ok(if padding == Padding::Same { axis.same(over) } else { axis })
}

pub(super) fn pool(b: &mut Builder, node: &Node, kind: Pool) -> Result<Value> {
    let PoolOptions { padding, stride_w, stride_h, width, height, activation } = node.options();
    let x = node.on_result_scale(b, node.input(0)?)?;
    let window = vec![
        window_axis(height.into(), stride_h, 1, padding, &b.dim(x, 1)?)?,
        window_axis(width.into(), stride_w, 1, padding, &b.dim(x, 2)?)?,
    ];
    let y = b.emit(Op::Pool { kind, window }, &[x])?;
    activate(b, y, activation)
}

fn resize(b: &mut Builder, node: &Node, interpolation: Interpolation, corners: bool, centers: bool) -> Result<Value> {
    let coordinates = match (corners, centers) {
        (false, false) => Coordinates::Asymmetric,
        (true, false) => Coordinates::AlignCorners,
        (false, true) => Coordinates::HalfPixel,
        (true, true) => bail!("align_corners and half_pixel_centers exclude each other"),
    };
    let size = b.as_sizes(node.input(1)?)?.try_into().map_err(|_| error!("the size must be a height and a width"))?;
    b.emit(Op::Resize { interpolation, coordinates, size }, &[node.input(0)?])
}

pub(super) fn resize_bilinear(b: &mut Builder, node: &Node) -> Result<Value> {
    let ResizeBilinearOptions { align_corners, half_pixel_centers } = node.options();
    resize(b, node, Interpolation::Linear, align_corners, half_pixel_centers)
}

pub(super) fn resize_nearest(b: &mut Builder, node: &Node) -> Result<Value> {
    let ResizeNearestOptions { align_corners, half_pixel_centers } = node.options();
    resize(b, node, Interpolation::Nearest, align_corners, half_pixel_centers)
}

pub(super) fn space_to_depth(b: &mut Builder, node: &Node) -> Result<Value> {
    b.emit(Op::SpaceToDepth { block: size(node.options::<SpaceToDepthOptions>().block)? }, &[node.input(0)?])
}

pub(super) fn depth_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    b.emit(Op::DepthToSpace { block: size(node.options::<DepthToSpaceOptions>().block)? }, &[node.input(0)?])
}

/// The size of a block along each spatial axis, and the padding or cropping of every axis.
fn blocks(b: &mut Builder, node: &Node) -> Result<(Vec<usize>, Vec<[Dim; 2]>)> {
    let (blocks, mut amounts) = (sizes(&node.integers(b, 1)?)?, widths(b, node.input(2)?)?);
    let fits = amounts.len() == blocks.len() && b.rank(node.input(0)?) == blocks.len() + 2 && !blocks.contains(&0);
    ensure!(fits, "the blocks {blocks:?} do not fit the shape {}", b.shape(node.input(0)?));
    amounts.insert(0, [Dim::ZERO; 2]);
    amounts.push([Dim::ZERO; 2]);
    Ok((blocks, amounts))
}

/// From `[n, h, block, w, block, c]` to `[block, block, n, h, w, c]`, for any number of spatial axes.
fn blocks_first(spatial: usize) -> Vec<usize> {
    let (within, across) = ((1..=spatial).map(|axis| 2 * axis), (0..=spatial).map(|axis| 2 * axis + 1));
    within.chain([0]).chain(across).collect()
}

pub(super) fn space_to_batch(b: &mut Builder, node: &Node) -> Result<Value> {
    let (blocks, widths) = blocks(b, node)?;
    let x = node.on_result_scale(b, node.input(0)?)?;
    let x = b.pad(x, widths)?;
    let mut result = b.shape(x).clone();
    let mut split = vec![result[0].clone()];
    for (axis, &block) in blocks.iter().enumerate() {
        (result[0], result[axis + 1]) = (&result[0] * block, result[axis + 1].floor_div(block));
        split.extend([result[axis + 1].clone(), block.into()]);
    }
    split.push(result[blocks.len() + 1].clone());
    let x = b.reshape(x, split)?;
    let x = b.transpose(x, &blocks_first(blocks.len()))?;
    b.reshape(x, result)
}

pub(super) fn batch_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, (blocks, crops)) = (node.input(0)?, blocks(b, node)?);
    let mut merged = b.shape(x).clone();
    for (axis, &block) in blocks.iter().enumerate() {
        (merged[0], merged[axis + 1]) = (merged[0].floor_div(block), &merged[axis + 1] * block);
    }
    let split: Shape = blocks.iter().map(|&block| Dim::from(block)).chain(b.shape(x).with(0, &merged[0])).collect();
    let x = b.reshape(x, split)?;
    let x = b.transpose(x, &tenon_ir::permutation::inverse(&blocks_first(blocks.len())))?;
    let x = b.reshape(x, &merged)?;
    let spans = merged.iter().zip(crops).map(|(size, [before, after])| Span::new(&before, size - &before - after));
    b.emit(Op::Slice(spans.collect()), &[x])
}
