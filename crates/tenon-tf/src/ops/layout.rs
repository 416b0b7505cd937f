//! The attributes that convolution, pooling and their kin share: `data_format`, strides, dilations and padding.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Dim, Result, Value, bail, ensure, error};

use crate::translate::Node;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    ChannelsLast,
    ChannelsFirst,
}

impl Layout {
    pub(super) fn of(node: &Node) -> Result<Self> {
        match node.text("data_format", "NHWC")? {
            "NHWC" | "NDHWC" => Ok(Self::ChannelsLast),
            "NCHW" | "NCDHW" => Ok(Self::ChannelsFirst),
            other => Err(error!("the data_format {other:?} is not supported").with_help("export the model as NHWC")),
        }
    }

    /// Applies `op`, which works channels-last, to `x` in this layout.
    pub(super) fn apply(
        self,
        b: &mut Builder,
        x: Value,
        op: impl FnOnce(&mut Builder, Value) -> Result<Value>,
    ) -> Result<Value> {
        if self == Self::ChannelsLast {
            return op(b, x);
        }
        let x = b.channels_last(x)?;
        let y = op(b, x)?;
        b.channels_first(y)
    }

    /// A vector with one element for each channel, shaped to broadcast against a tensor of `rank`.
    pub(super) fn per_channel(self, b: &mut Builder, vector: Value, rank: usize) -> Result<Value> {
        ensure!(b.rank(vector) == 1, "expected one number for each channel, not {}", b.ty(vector));
        let after = if self == Self::ChannelsFirst { rank.saturating_sub(2) } else { 0 };
        b.unsqueeze(vector, &(1..=after).collect::<Vec<_>>())
    }

    /// Of a list with an entry for each axis, those for the spatial axes, and those for the batch and the channels.
    pub(super) fn split<T>(self, entries: &[T]) -> Option<(&[T], [&T; 2])> {
        match (self, entries) {
            (Self::ChannelsLast, [batch, spatial @ .., channels]) => Some((spatial, [batch, channels])),
            (Self::ChannelsFirst, [batch, channels, spatial @ ..]) => Some((spatial, [batch, channels])),
            _ => None,
        }
    }

    /// The spatial entries of a list such as `strides`.
    pub(super) fn spatial(self, name: &str, entries: &[i64], axes: usize) -> Result<Vec<usize>> {
        let Some((spatial, others)) = self.split(entries).filter(|(spatial, _)| spatial.len() == axes) else {
            bail!("{name} must have {} entries, and is {entries:?}", axes + 2)
        };
        ensure!(others == [&1, &1], "{name} is {entries:?}, and only 1 is supported for the batch and the channels");
        ensure!(spatial.iter().all(|&entry| entry > 0), "{name} must be positive, and is {entries:?}");
        Ok(spatial.iter().map(|&entry| entry as usize).collect())
    }
}

/// The window with these sizes, strides and dilations over the spatial dims `input`, padded as the node says.
pub(super) fn window(node: &Node, layout: Layout, steps: [&[usize]; 3], input: &[Dim]) -> Result<Vec<WindowAxis>> {
    let [sizes, strides, dilations] = steps;
    let axes = sizes.iter().zip(strides).zip(dilations);
    let axes = axes.map(|((&size, &stride), &dilation)| WindowAxis::new(size, stride, dilation));
    let explicit = node.ints("explicit_paddings")?;
    match node.text("padding", "")? {
        "VALID" if explicit.is_empty() => Ok(axes.collect()),
        "SAME" if explicit.is_empty() => Ok(axes.zip(input).map(|(axis, size)| axis.same(size)).collect()),
        "EXPLICIT" if explicit.len() == 2 * (sizes.len() + 2) => match layout.split(explicit.as_chunks().0) {
            Some((pairs, [[0, 0], [0, 0]])) => {
                Ok(axes.zip(pairs).map(|(axis, pair)| axis.padded(pair[0], pair[1])).collect())
            }
            _ => bail!("explicit_paddings is {explicit:?}, and the batch and the channels cannot be padded"),
        },
        other => bail!("the padding {other:?} with the explicit_paddings {explicit:?} is not valid"),
    }
}

/// The spatial dims of a channels-last tensor, which must be `axes` many.
pub(super) fn spatial_dims(b: &Builder, x: Value, axes: usize) -> Result<Vec<Dim>> {
    ensure!(b.rank(x) == axes + 2, "expected an input of rank {}, not {}", axes + 2, b.ty(x));
    Ok(b.shape(x)[1..=axes].to_vec())
}
