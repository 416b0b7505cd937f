//! Operators on the height and the width of images.

use tenon_ir::op::{Interpolation, Pool, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Result, Value, ensure, error};
use tenon_ops::Blocks;

use super::movement::widths;
use crate::read::node::{Node, activate};
use crate::read::tensors::size;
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
    let coordinates = tenon_ops::coordinates(corners, centers)?;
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

fn blocks(b: &mut Builder, node: &Node) -> Result<Blocks> {
    Blocks::new(node.integers(b, 1)?, widths(b, node.input(2)?)?, b.rank(node.input(0)?))
}

pub(super) fn space_to_batch(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.on_result_scale(b, node.input(0)?)?;
    blocks(b, node)?.space_to_batch(b, x)
}

pub(super) fn batch_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    blocks(b, node)?.batch_to_space(b, node.input(0)?)
}
