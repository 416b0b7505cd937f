//! Convolutions. ONNX's are channels-first and the IR's are channels-last.

use tenon_ir::op::{Combine, WindowAxis};

use super::activation;
use super::prelude::*;
use super::window::{self, AutoPad};

pub(super) const OPERATORS: Table = &[
    ("CausalConvWithState", Many(causal_conv_with_state)),
    ("Col2Im", One(col2im)),
    ("Conv", One(|b, node| conv(b, node, node.inputs()?, node.optional(2)?))),
    ("ConvTranspose", One(conv_transpose)),
    ("com.microsoft:FusedConv", One(fused_conv)),
];

/// Applies a convolution of the IR to channels-first operands.
fn convolve(b: &mut Builder, op: Op, [mut x, weights]: [Value; 2], bias: Option<Value>) -> Result<Value> {
    // Some exporters leave every dim open, and runtimes set a convolution up for a fixed number of channels.
    if let (Op::Conv { groups, .. } | Op::ConvTranspose { groups, .. }, None) = (&op, b.dim(x, 1)?.known()) {
        x = b.reshape(x, b.shape(x).with(1, b.dim(weights, 1)? * *groups))?;
    }
    let operands = Vec::from_iter([b.channels_last(x)?, b.channels_last(weights)?].into_iter().chain(bias));
    let result = b.emit(op, &operands)?;
    b.channels_first(result)
}

/// The convolution that the node's attributes describe, on these operands.
pub(super) fn conv(b: &mut Builder, node: &Node, [x, weights]: [Value; 2], bias: Option<Value>) -> Result<Value> {
    let taps = window::taps_of(b, node, weights)?;
    let window = window::padded(node, &taps, &window::spatial_dims(b, x, taps.len())?)?;
    convolve(b, Op::Conv { window, groups: node.count("group", 1)? }, [x, weights], bias)
}

fn conv_transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, weights] = node.inputs()?;
    let (taps, groups) = (window::taps_of(b, node, weights)?, node.count("group", 1)?);
    let (input, mut window) = (window::spatial_dims(b, x, taps.len())?, window::explicit(node, &taps)?);
    let (auto_pad, extra) = (window::auto_pad(node)?, window::sizes(node, "output_padding", taps.len(), 0)?);
    // Some exporters put the batch and the channels in front.
    let wanted = node.get::<Vec<usize>>("output_shape")?.filter(|sizes| !sizes.is_empty());
    let wanted = wanted.as_deref().map(|sizes| if sizes.len() == taps.len() + 2 { &sizes[2..] } else { sizes });
    ensure!(wanted.is_none_or(|sizes| sizes.len() == taps.len()), "output_shape does not fit the window");
    for (at, (axis, size)) in window.iter_mut().zip(&input).enumerate() {
        let same = (auto_pad != AutoPad::Explicit).then(|| size * axis.stride);
        let Some(output) = wanted.map(|sizes| Dim::from(sizes[at])).or(same) else {
            axis.after = &axis.after - extra[at];
            continue;
        };
        let full = axis.padded(0, 0).transposed_output(size);
        let total = (&full + extra[at] - &output).max(0);
        let before = if auto_pad == AutoPad::SameUpper { total.floor_div(2) } else { total.ceil_div(2) };
        *axis = axis.padded(&before, full - output - &before);
    }

    // From `[groups * in, out, taps..]` to `[groups * out, in, taps..]`.
    let weights = if groups == 1 {
        b.move_axis(weights, 0, 1)?
    } else {
        let grouped = b.split_axis(weights, 0, groups)?;
        let swapped = b.move_axis(grouped, 1, 2)?;
        b.merge_axes(swapped, 0..2)?
    };
    convolve(b, Op::ConvTranspose { window, groups }, [x, weights], node.optional(2)?)
}

/// `activation(conv(x) + z)`
fn fused_conv(b: &mut Builder, node: &Node) -> Result<Value> {
    let convolved = conv(b, node, node.inputs()?, node.optional(2)?)?;
    let sum = b.add_optional(convolved, node.optional(3)?)?;
    activation::fused(b, node, sum, node.get("activation_params")?.unwrap_or_default())
}

/// A depthwise convolution over the end of the earlier input and this one. It also gives the new end.
fn causal_conv_with_state(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x, weights] = node.inputs()?;
    let (length, channels) = (b.dim(x, 2)?, b.known_size(weights, 0)?);
    let axis = WindowAxis::new(b.known_size(weights, 2)?, 1, node.count("dilation", 1)?);
    let history = Dim::from(axis.span() - 1);
    let signal = match node.optional(3)? {
        Some(past) => b.concat(&[past, x], 2)?,
        None => b.pad_axis(x, 2, [history.clone(), Dim::ZERO])?,
    };
    let mut result =
        convolve(b, Op::Conv { window: vec![axis], groups: channels }, [signal, weights], node.optional(2)?)?;
    if node.choice("activation", &[("none", false), ("silu", true), ("swish", true)])? {
        result = b.unary(Unary::Silu, result)?;
    }
    Ok(vec![result, b.slice_axis(signal, 2, length, history)?])
}

/// Adds the blocks `[batch, channels * taps, blocks]` into an image, at the places that a window would take them from.
fn col2im(b: &mut Builder, node: &Node) -> Result<Value> {
    let (blocks, image) = (node.input(0)?, b.as_sizes(node.input(1)?)?);
    let taps = b.known_ints(node.input(2)?, "the shape of a block")?;
    let window = window::explicit(node, &crate::tensor::sizes(&taps, DType::U8)?)?;

    // What falls on padding goes to one more pixel, which is then dropped.
    let pixels: Dim = image.iter().product();
    let (numbers, spare) = (b.iota(DType::I32, &pixels)?, b.dim_scalar(DType::I32, &pixels)?);
    let numbers = b.reshape(numbers, Shape::from(image.as_slice()).expanded_to(image.len() + 2))?;
    let places = tenon_ops::under_taps(b, numbers, 2, &window, spare)?;
    let [batch, rows, _] = b.dims_of(blocks, "the input")?;
    let channels = rows.floor_div(places.len());
    let places = b.concat(&places, 0).and_then(|places| b.along(places, 0, 2))?;
    let updates = b.reshape(blocks, [&batch * &channels, b.dim(places, 0)?]).and_then(|it| b.transpose(it, &[1, 0]))?;
    let zeros = b.full(b.dtype(blocks), [&pixels + 1, &batch * &channels], 0)?;
    let sums = b.emit(Op::ScatterNd(Combine::Add), &[zeros, places, updates])?;
    let sums = b.slice_axis(sums, 0, 0, pixels).and_then(|sums| b.transpose(sums, &[1, 0]))?;
    b.reshape(sums, [vec![batch, channels], image].concat())
}
