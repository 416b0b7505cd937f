//! Convolutions. ONNX's are channels-first and the IR's are channels-last.

use super::activation;
use super::prelude::*;
use super::window::{self, AutoPad};

pub(super) const OPERATORS: Table = &[
    ("Conv", One(|b, node| conv(b, node, node.inputs()?, node.optional(2)?))),
    ("ConvTranspose", One(conv_transpose)),
    ("com.microsoft:FusedConv", One(fused_conv)),
];

/// The convolution that the node's attributes describe, on these operands.
pub(super) fn conv(b: &mut Builder, node: &Node, [x, weights]: [Value; 2], bias: Option<Value>) -> Result<Value> {
    let taps = window::taps_of(b, node, weights)?;
    let window = window::padded(node, &taps, &window::spatial_dims(b, x, taps.len())?)?;
    let operands = [b.channels_last(x)?, b.channels_last(weights)?].into_iter().chain(bias).collect::<Vec<_>>();
    let result = b.emit(Op::Conv { window, groups: node.count("group", 1)? }, &operands)?;
    b.channels_first(result)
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
    let operands = [b.channels_last(x)?, b.channels_last(weights)?].into_iter().chain(node.optional(2)?);
    let result = b.emit(Op::ConvTranspose { window, groups }, &operands.collect::<Vec<_>>())?;
    b.channels_first(result)
}

/// `activation(conv(x) + z)`
fn fused_conv(b: &mut Builder, node: &Node) -> Result<Value> {
    let convolved = conv(b, node, node.inputs()?, node.optional(2)?)?;
    let sum = b.add_optional(convolved, node.optional(3)?)?;
    match (node.get("activation")?, node.get::<&[f32]>("activation_params")?.unwrap_or_default()) {
        (None, _) => Ok(sum),
        (Some("Relu"), _) => b.relu(sum),
        (Some("Sigmoid"), _) => b.sigmoid(sum),
        (Some("Tanh"), _) => b.tanh(sum),
        (Some("LeakyRelu"), &[alpha]) => b.emit(Op::LeakyRelu { alpha }, &[sum]),
        (Some("Clip"), &[low, high]) => activation::clamp(b, sum, low, high),
        (Some("HardSigmoid"), &[alpha, beta]) => activation::hard_sigmoid(b, sum, alpha, beta),
        (Some(other), given) => Err(unsupported(format_args!("the activation {other:?} with the numbers {given:?}"))),
    }
}
