//! Convolutions.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure, error};

use super::dense::{layer, rearranged};
use super::spatial::window_axis;
use crate::read::node::{Node, activate};
use crate::schema::{Conv2dOptions, Conv3dOptions, DepthwiseOptions, Padding, TensorType, TransposeConvOptions};

/// The stride and the dilation along each spatial axis.
type Steps<'a> = &'a [(i32, i32)];

/// The window of weights in the IR's order, over axes of the given sizes.
pub(super) fn window(
    b: &Builder,
    weights: Value,
    over: &[Dim],
    padding: Padding,
    steps: Steps,
) -> Result<Vec<WindowAxis>> {
    let rank = steps.len() + 2;
    ensure!(b.rank(weights) == rank && over.len() == rank, "the input and the weights must have rank {rank}");
    let axis = |(axis, &(stride, dilation)): (usize, &(i32, i32))| {
        let taps = b.shape(weights)[axis + 1].known().ok_or_else(|| error!("the size of the filter is not known"))?;
        window_axis(taps, stride, dilation, padding, &over[axis + 1])
    };
    steps.iter().enumerate().map(axis).collect()
}

fn conv(b: &mut Builder, node: &Node, weights: Value, padding: Padding, steps: Steps) -> Result<Value> {
    let x = node.input(0)?;
    let window = window(b, weights, b.shape(x), padding, steps)?;
    let (channels, each) = (b.dim(x, steps.len() + 1)?, b.dim(weights, steps.len() + 1)?);
    // With an unknown number of channels, a depthwise layer's multiplier or a plain layer's one group decides.
    let multiplier = node.options::<DepthwiseOptions>().multiplier;
    let assumed = if multiplier > 0 { b.dim(weights, 0)?.floor_div(multiplier).size() } else { None };
    let groups = channels.floor_div(each).size().or(assumed).unwrap_or(1);
    layer(b, node, Op::Conv { window, groups }, x, weights, node.optional(2)?)
}

pub(super) fn conv_2d(b: &mut Builder, node: &Node) -> Result<Value> {
    let Conv2dOptions { padding, stride_w, stride_h, activation, dilation_w, dilation_h, .. } = node.options();
    let y = conv(b, node, node.input(1)?, padding, &[(stride_h, dilation_h), (stride_w, dilation_w)])?;
    activate(b, y, activation)
}

pub(super) fn depthwise_conv_2d(b: &mut Builder, node: &Node) -> Result<Value> {
    let DepthwiseOptions { padding, stride_w, stride_h, activation, dilation_w, dilation_h, .. } = node.options();
    let weights = rearranged(b, Op::Transpose(vec![3, 1, 2, 0]), &[node.input(1)?])?;
    let y = conv(b, node, weights, padding, &[(stride_h, dilation_h), (stride_w, dilation_w)])?;
    activate(b, y, activation)
}

fn steps_3d(options: &Conv3dOptions) -> [(i32, i32); 3] {
    let &Conv3dOptions { stride_d, stride_h, stride_w, dilation_d, dilation_h, dilation_w, .. } = options;
    [(stride_d, dilation_d), (stride_h, dilation_h), (stride_w, dilation_w)]
}

pub(super) fn conv_3d(b: &mut Builder, node: &Node) -> Result<Value> {
    let options: Conv3dOptions = node.options();
    let weights = rearranged(b, Op::Transpose(vec![4, 0, 1, 2, 3]), &[node.input(1)?])?;
    let y = conv(b, node, weights, options.padding, &steps_3d(&options))?;
    activate(b, y, options.activation)
}

/// The transpose of the convolution that takes a tensor of the shape that the first input gives.
fn conv_transpose(b: &mut Builder, node: &Node, weights: Value, padding: Padding, steps: Steps) -> Result<Value> {
    let (result, x) = (b.as_sizes(node.input(0)?)?, node.input(2)?);
    let mut window = window(b, weights, &result, padding, steps)?;
    for (axis, window) in window.iter_mut().enumerate() {
        window.after = window.padded(&window.before, 0).transposed_output(&b.dim(x, axis + 1)?) - &result[axis + 1];
    }
    let op = Op::ConvTranspose { window, groups: 1 };
    let mut bias = node.optional(3)?;
    // In the IR the bias's type says how wide the sums of int16 are, and that decides how they are rounded.
    let has_narrow_sums =
        b.dtype(x) == DType::I16 && node.options::<TransposeConvOptions>().bias_type == TensorType::Int32;
    if has_narrow_sums && bias.is_none() {
        bias = Some(b.full(DType::I32, [b.dim(weights, 0)?], 0)?);
    }
    let y = layer(b, node, op, x, weights, bias)?;
    ensure!(b.shape(y).may_equal(&result), "it gives the shape {}, and is asked for {result:?}", b.shape(y));
    Ok(y)
}

pub(super) fn transpose_conv(b: &mut Builder, node: &Node) -> Result<Value> {
    let TransposeConvOptions { padding, stride_w, stride_h, activation, .. } = node.options();
    let y = conv_transpose(b, node, node.input(1)?, padding, &[(stride_h, 1), (stride_w, 1)])?;
    activate(b, y, activation)
}

pub(super) fn conv_3d_transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let options: Conv3dOptions = node.options();
    let weights = rearranged(b, Op::Transpose(vec![3, 0, 1, 2, 4]), &[node.input(1)?])?;
    let y = conv_transpose(b, node, weights, options.padding, &steps_3d(&options))?;
    activate(b, y, options.activation)
}
