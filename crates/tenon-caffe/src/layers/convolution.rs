//! Convolutions over any number of spatial axes.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Dim, Op, Result, Shape, Value, ensure, error};
use tenon_ops::under_taps;

use super::window::per_axis;
use crate::layer::Layer;
use crate::message::Key;

const FILLER: Key = (7, "weight_filler");

/// The axis of the channels, and the window over the axes after it.
fn window(b: &Builder, layer: &Layer) -> Result<(usize, Vec<WindowAxis>)> {
    let (params, axis) = (&layer.params, layer.axis(b, (16, "axis"), 1)?);
    params.ignore(&[(15, "engine"), (17, "force_nd_im2col")]);
    let axes = b.rank(layer.first_bottom()?) - axis - 1;
    ensure!(axes > 0, "its bottom {} has no spatial axes", b.shape(layer.first_bottom()?));
    let sizes = per_axis(params, ((4, "kernel_size"), Some([(11, "kernel_h"), (12, "kernel_w")])), axes, None)?;
    let strides = per_axis(params, ((6, "stride"), Some([(13, "stride_h"), (14, "stride_w")])), axes, Some(1))?;
    let pads = per_axis(params, ((3, "pad"), Some([(9, "pad_h"), (10, "pad_w")])), axes, Some(0))?;
    let dilations = per_axis(params, ((18, "dilation"), None), axes, Some(1))?;
    let along = |at: usize| WindowAxis::new(sizes[at], strides[at], dilations[at]).padded(pads[at], pads[at]);
    Ok((axis, (0..axes).map(along).collect()))
}

/// The channels of the bottom and of the top in each group.
fn grouped(b: &Builder, layer: &Layer, axis: usize, groups: usize, outputs: usize) -> Result<[Dim; 2]> {
    let inputs = b.dim(layer.first_bottom()?, axis)?;
    let divides = groups > 0 && outputs.is_multiple_of(groups) && inputs.floor_mod(groups).may_equal(0);
    ensure!(divides, "{inputs} channels in and {outputs} out do not form {groups} groups");
    Ok([inputs.floor_div(groups), (outputs / groups).into()])
}

fn with_taps(front: impl IntoIterator<Item = Dim>, window: &[WindowAxis]) -> Shape {
    front.into_iter().chain(window.iter().map(|axis| axis.size.into())).collect()
}

/// Applies the same filters to each bottom. The axes before the channels are all batch axes.
fn apply(
    b: &mut Builder,
    layer: &mut Layer,
    op: Op,
    axis: usize,
    weights: Value,
    outputs: usize,
) -> Result<Vec<Value>> {
    let bias = layer.bias(b, 2, 8, outputs)?;
    let top = |&x: &Value| {
        let shape = b.shape(x).clone();
        let (batch, image) = shape.split_at(axis.min(shape.len()));
        let x = b.reshape(x, [&[batch.iter().product()], image].concat())?;
        let operands: Vec<Value> = [b.channels_last(x)?, weights].into_iter().chain(bias).collect();
        let y = b.emit(op.clone(), &operands)?;
        let y = b.channels_first(y)?;
        b.reshape(y, [batch, &b.shape(y)[1..]].concat())
    };
    layer.bottoms.iter().map(top).collect()
}

fn forward(b: &mut Builder, layer: &mut Layer, groups: usize, outputs: usize) -> Result<Vec<Value>> {
    let (axis, window) = window(b, layer)?;
    let [each, _] = grouped(b, layer, axis, groups, outputs)?;
    let weights = layer.weights(b, "filters", FILLER, with_taps([outputs.into(), each], &window))?;
    let weights = b.channels_last(weights)?;
    apply(b, layer, Op::Conv { window, groups }, axis, weights, outputs)
}

pub(super) fn convolution(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    forward(b, layer, layer.params.or((5, "group"), 1u32)? as usize, layer.count((1, "num_output"))?)
}

/// Each channel is a group, whether or not `group` says so.
pub(super) fn depthwise(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let channels = b.dim(layer.first_bottom()?, 1)?.size().ok_or_else(|| error!("its channels must be known"))?;
    let groups = layer.params.or((5, "group"), 1u32)? as usize;
    let outputs = layer.params.get::<u32>((1, "num_output"))?.map_or(channels, |outputs| outputs as usize);
    forward(b, layer, if groups == 1 { channels } else { groups }, outputs)
}

pub(super) fn deconvolution(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let (axis, window) = window(b, layer)?;
    let (groups, outputs) = (layer.params.or((5, "group"), 1u32)? as usize, layer.count((1, "num_output"))?);
    let [inputs_each, outputs_each] = grouped(b, layer, axis, groups, outputs)?;
    let weights =
        layer.weights(b, "filters", FILLER, with_taps([&inputs_each * groups, outputs_each.clone()], &window))?;
    let inputs_each = b.dim(weights, 0)?.floor_div(groups);
    let weights = b.reshape(weights, with_taps([groups.into(), inputs_each, outputs_each], &window))?;
    let weights = b.channels_last(weights)?;
    let weights = b.reshape(weights, [&[outputs.into()], &b.shape(weights)[2..]].concat())?;
    apply(b, layer, Op::ConvTranspose { window, groups }, axis, weights, outputs)
}

/// Each channel becomes one for each tap of the window.
pub(super) fn im2col(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (axis, window) = window(b, layer)?;
    let seen = under_taps(b, x, axis + 1, &window, 0.0)?;
    let columns = b.stack(&seen, axis + 1)?;
    b.reshape(columns, b.shape(seen[0]).with(axis, b.dim(x, axis)? * seen.len()))
}
