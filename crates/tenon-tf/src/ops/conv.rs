//! Convolutions. TensorFlow's filters are `[taps.., in, out]`.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Dim, Op, Result, Value, bail, ensure, error};

use super::layout::{Layout, spatial_dims, window};
use super::{Operator, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Conv2D Conv3D DepthwiseConv2dNative", |b, node| convolve(b, node, node.operands()?, None)),
    one("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", conv_transpose),
    one("BiasAdd BiasAddV1", |b, node| bias_add(b, node, node.input(0)?)),
];

/// A filter's sizes.
struct Filter {
    taps: Vec<usize>,
    inputs: usize,
    outputs: usize,
}

impl Filter {
    fn of(b: &Builder, node: &Node, filter: Value) -> Result<Self> {
        let axes = if node.op().starts_with("Conv3D") { 3 } else { 2 };
        match b.shape(filter).sizes().as_deref() {
            Some([taps @ .., inputs @ (1..), outputs @ (1..)]) if taps.len() == axes => {
                Ok(Self { taps: taps.to_vec(), inputs: *inputs, outputs: *outputs })
            }
            _ => bail!("the filter must have {} known sizes above 0, and is {}", axes + 2, b.ty(filter)),
        }
    }

    /// The window of the forward convolution over the spatial dims `input`.
    fn window(&self, node: &Node, layout: Layout, input: &[Dim]) -> Result<Vec<WindowAxis>> {
        let axes = self.taps.len();
        let strides = layout.spatial("strides", node.ints("strides")?, axes)?;
        let dilations = match node.ints("dilations")? {
            [] => vec![1; axes],
            dilations => layout.spatial("dilations", dilations, axes)?,
        };
        window(node, layout, [&self.taps, &strides, &dilations], input)
    }

    /// A depthwise filter `[taps.., channels, multiplier]` as the grouped one that it stands for.
    fn grouped(self, b: &mut Builder, node: &Node, filter: Value) -> Result<(Self, Value)> {
        if !node.op().contains("Depthwise") {
            return Ok((self, filter));
        }
        let outputs = self.inputs * self.outputs;
        let filter = b.reshape(filter, [self.taps.as_slice(), &[1, outputs]].concat())?;
        Ok((Self { inputs: 1, outputs, ..self }, filter))
    }

    /// How many groups `channels` input channels form.
    fn groups(&self, channels: &Dim) -> Result<usize> {
        let channels = channels.size().unwrap_or(self.inputs);
        let fits = channels > 0 && channels.is_multiple_of(self.inputs);
        ensure!(fits, "the filter takes {} channels, and the input has {channels}", self.inputs);
        Ok(channels / self.inputs)
    }
}

/// The node's convolution of an input with a filter. With `dilations`, it must be a plain one, and gets these.
pub(super) fn convolve(
    b: &mut Builder,
    node: &Node,
    [x, stored]: [Value; 2],
    dilations: Option<&[usize]>,
) -> Result<Value> {
    let layout = Layout::of(node)?;
    let sizes = Filter::of(b, node, stored)?;
    let depthwise_groups = node.op().contains("Depthwise").then_some(sizes.inputs);
    let (filter, weights) = sizes.grouped(b, node, stored)?;
    let axes = filter.taps.len();
    let weights = b.move_axis(weights, axes + 1, 0)?;
    layout.apply(b, x, |b, x| {
        let mut window = filter.window(node, layout, &spatial_dims(b, x, axes)?)?;
        for (axis, &dilation) in window.iter_mut().zip(dilations.unwrap_or_default()) {
            ensure!(*axis == WindowAxis::new(axis.size, 1, 1), "the convolution is strided, dilated or padded");
            axis.dilation = dilation;
        }
        let groups = depthwise_groups.map_or_else(|| filter.groups(&b.shape(x)[axes + 1]), Ok)?;
        b.emit(Op::Conv { window, groups }, &[x, weights])
    })
}

/// The gradient of a convolution whose input has the given shape.
fn conv_transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let (layout, [shape, stored, x]) = (Layout::of(node)?, node.operands()?);
    let (filter, weights) = Filter::of(b, node, stored)?.grouped(b, node, stored)?;
    let (shape, axes) = (operands::shape(b, shape)?, filter.taps.len());
    let (output, groups) = match layout.split(&shape) {
        _ if shape.len() == axes => (shape.as_slice(), 1),
        Some((spatial, [_, channels])) if spatial.len() == axes => (spatial, filter.groups(channels)?),
        _ => bail!("the result's shape {shape} has the wrong rank"),
    };
    ensure!(filter.outputs.is_multiple_of(groups), "{} filters do not form {groups} groups", filter.outputs);

    // From `[taps.., in, group * out]` to `[group * in, taps.., out]`.
    let per_group = filter.outputs / groups;
    let weights = b.reshape(weights, [&filter.taps[..], &[filter.inputs, groups, per_group]].concat())?;
    let order: Vec<usize> = [axes + 1, axes].into_iter().chain(0..axes).chain([axes + 2]).collect();
    let weights = b.transpose(weights, &order)?;
    let weights = b.reshape(weights, [&[groups * filter.inputs], &filter.taps[..], &[per_group]].concat())?;

    layout.apply(b, x, |b, x| {
        let forward = filter.window(node, layout, output)?;
        let cut = |((axis, output), input): ((&WindowAxis, &Dim), Dim)| match axis.output(output).may_equal(&input) {
            true => Ok(axis.padded(&axis.before, axis.padded(&axis.before, 0).transposed_output(&input) - output)),
            false => Err(error!("an axis of {input} cannot become one of {output} with this filter and stride")),
        };
        let window = forward.iter().zip(output).zip(spatial_dims(b, x, axes)?).map(cut).collect::<Result<_>>()?;
        b.emit(Op::ConvTranspose { window, groups }, &[x, weights])
    })
}

pub(super) fn bias_add(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    let ([_, bias], rank) = (node.operands()?, b.rank(x));
    let bias = Layout::of(node)?.per_channel(b, bias, rank)?;
    b.add(x, bias)
}
