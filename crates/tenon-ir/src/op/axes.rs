//! How each op treats the axes of its first operand. Layout, slice pushdown and legalization all read this.

use std::slice;

use super::{Op, Span};
use crate::Dim;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AxisUse<'a> {
    /// Each element is treated by itself, so the axes may be in any order, or merged.
    Elementwise,
    /// The op works along these axes, and treats each position of the others by itself.
    Along(&'a [usize]),
    /// The op works along the last axis, whichever that is.
    Last,
    /// The op has an attribute for each axis, and changes each axis by itself.
    EachAxis,
    /// The operand is a batch of images, with the channels last.
    Image,
    /// The op has a rule of its own, or no such operand.
    Other,
}

impl Op {
    pub fn axis_use(&self) -> AxisUse<'_> {
        use Op::*;
        match self {
            Unary(_) | Binary(_) | Compare(_) | Select | Clamp { .. } | LeakyRelu { .. } | Cast(_) => {
                AxisUse::Elementwise
            }
            Quantize(_) | Dequantize | Retype(_) => AxisUse::Elementwise,
            Concat { axis } | Split { axis, .. } | ArgReduce { axis, .. } | CumSum { axis, .. } => {
                AxisUse::Along(slice::from_ref(axis))
            }
            Softmax { axis, .. } | LogSoftmax { axis } => AxisUse::Along(slice::from_ref(axis)),
            Reduce { axes, .. } | Normalize { axes, .. } => AxisUse::Along(axes),
            FullyConnected { .. } | TopK { .. } | Lrn { .. } => AxisUse::Last,
            Slice(_) | Pad { .. } | Tile(_) | Broadcast(_) => AxisUse::EachAxis,
            Conv { .. } | ConvTranspose { .. } | Pool { .. } | Resize { .. } => AxisUse::Image,
            SpaceToDepth { .. } | DepthToSpace { .. } => AxisUse::Image,
            Constant(_) | Dims { .. } | Bind(_) | Iota { .. } | Random { .. } | Densify(_) => AxisUse::Other,
            Reshape(_) | Transpose(_) | Gather { .. } | GatherNd | ScatterNd(_) | UpdateSlice { .. } => AxisUse::Other,
            NonZero | NonMaxSuppression { .. } | MatMul { .. } | Lstm(_) | Lookup | Attention { .. } => AxisUse::Other,
            If { .. } | While { .. } | Require { .. } | Opaque(_) => AxisUse::Other,
        }
    }

    /// The same op along other axes, if it is [`AxisUse::Along`] and can have so many.
    pub fn along(&self, new: &[usize]) -> Option<Self> {
        use Op::*;
        let mut op = self.clone();
        match (&mut op, new) {
            (Concat { axis } | Split { axis, .. } | ArgReduce { axis, .. } | CumSum { axis, .. }, &[new]) => {
                *axis = new
            }
            (Softmax { axis, .. } | LogSoftmax { axis }, &[new]) => *axis = new,
            (Reduce { axes, .. } | Normalize { axes, .. }, _) => *axes = new.to_vec(),
            _ => return None,
        }
        Some(op)
    }

    /// The same op for an operand with other axes, if it is [`AxisUse::EachAxis`]. Each of the `sizes` is changed as
    /// the axis that `sources` names is now, or is left alone.
    pub fn with_axes(&self, sources: &[Option<usize>], sizes: &[Dim]) -> Option<Self> {
        fn pick<T: Clone>(own: &[T], sources: &[Option<usize>], sizes: &[Dim], idle: fn(&Dim) -> T) -> Vec<T> {
            sources
                .iter()
                .zip(sizes)
                .map(|(axis, size)| axis.map_or_else(|| idle(size), |at| own[at].clone()))
                .collect()
        }
        Some(match self {
            Self::Slice(spans) => Self::Slice(pick(spans, sources, sizes, Span::whole)),
            Self::Pad { mode, widths } => {
                Self::Pad { mode: *mode, widths: pick(widths, sources, sizes, |_| [Dim::ZERO; 2]) }
            }
            Self::Tile(counts) => Self::Tile(pick(counts, sources, sizes, |_| Dim::ONE)),
            Self::Broadcast(shape) => Self::Broadcast(pick(shape, sources, sizes, Dim::clone).into()),
            _ => return None,
        })
    }

    /// Whether the op's kernels work along the last axis only, so that another axis costs two transposes.
    pub fn prefers_last_axis(&self) -> bool {
        matches!(self, Self::Softmax { .. } | Self::LogSoftmax { .. })
    }
}
