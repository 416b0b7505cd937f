//! What passes ask about any op: its name, its kind, and the dims and graphs in its attributes.

use super::Op;
use crate::{Dim, Graph};

/// Lists an op's dim attributes. One body serves shared and mutable references.
macro_rules! dim_attributes {
    ($op:expr, $iter:ident $(, $mutable:tt)?) => {
        match $op {
            Op::Iota { len: dim, .. } | Op::TopK { k: dim } | Op::NonMaxSuppression { max: dim } => vec![dim],
            Op::Attention { start, .. } => vec![start],
            Op::Random { shape, .. } | Op::Reshape(shape) | Op::Broadcast(shape) => shape.$iter().collect(),
            Op::Dims { values: dims, .. }
            | Op::Split { sizes: dims, .. }
            | Op::Tile(dims)
            | Op::UpdateSlice { starts: dims } => dims.$iter().collect(),
            Op::Slice(spans) => spans.$iter().flat_map(|span| [&$($mutable)? span.start, &$($mutable)? span.len]).collect(),
            Op::Pad { widths, .. } => widths.$iter().flatten().collect(),
            Op::Conv { window, .. } | Op::ConvTranspose { window, .. } | Op::Pool { window, .. } => {
                window.$iter().flat_map(|axis| [&$($mutable)? axis.before, &$($mutable)? axis.after]).collect()
            }
            Op::Resize { size, .. } => size.$iter().collect(),
            _ => Vec::new(),
        }
    };
}

impl Op {
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };
    pub const FULLY_CONNECTED: Self = Self::FullyConnected { asymmetric: false };
    pub const MATMUL: Self = Self::MatMul { transpose_a: false, transpose_b: false };

    /// The op's name in messages and in the text form.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Constant(_) => "constant",
            Self::Dims { .. } => "dims",
            Self::Bind(_) => "bind",
            Self::Iota { .. } => "iota",
            Self::Random { .. } => "random",
            Self::Unary(kind) => kind.name(),
            Self::Binary(kind) => kind.name(),
            Self::Compare(kind) => kind.name(),
            Self::Select => "select",
            Self::Clamp { .. } => "clamp",
            Self::LeakyRelu { .. } => "leaky_relu",
            Self::Cast(_) => "cast",
            Self::Reshape(_) => "reshape",
            Self::Transpose(_) => "transpose",
            Self::Broadcast(_) => "broadcast",
            Self::Slice(_) => "slice",
            Self::Concat { .. } => "concat",
            Self::Split { .. } => "split",
            Self::Pad { .. } => "pad",
            Self::Tile(_) => "tile",
            Self::SpaceToDepth { .. } => "space_to_depth",
            Self::DepthToSpace { .. } => "depth_to_space",
            Self::Gather { .. } => "gather",
            Self::GatherNd => "gather_nd",
            Self::Lookup => "lookup",
            Self::ScatterNd(_) => "scatter_nd",
            Self::UpdateSlice { .. } => "update_slice",
            Self::Reduce { .. } => "reduce",
            Self::ArgReduce { .. } => "arg_reduce",
            Self::CumSum { .. } => "cumsum",
            Self::TopK { .. } => "top_k",
            Self::NonZero => "non_zero",
            Self::NonMaxSuppression { .. } => "non_max_suppression",
            Self::Conv { .. } => "conv",
            Self::ConvTranspose { .. } => "conv_transpose",
            Self::Pool { .. } => "pool",
            Self::FullyConnected { .. } => "fully_connected",
            Self::MatMul { .. } => "matmul",
            Self::Attention { .. } => "attention",
            Self::Softmax { .. } => "softmax",
            Self::LogSoftmax { .. } => "log_softmax",
            Self::Normalize { .. } => "normalize",
            Self::Lrn { .. } => "lrn",
            Self::Resize { .. } => "resize",
            Self::Lstm(_) => "lstm",
            Self::Quantize(_) => "quantize",
            Self::Dequantize => "dequantize",
            Self::Retype(_) => "retype",
            Self::Densify(_) => "densify",
            Self::If { .. } => "if",
            Self::While { .. } => "while",
            Self::Require { .. } => "require",
            Self::Opaque(_) => "opaque",
        }
    }

    /// Whether each element of the result depends only on the operands' elements at the same position.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Compare(_) | Select | Clamp { .. } | LeakyRelu { .. } | Cast(_))
    }

    /// Whether the results hold only elements of the first operand, unchanged.
    pub fn is_movement(&self) -> bool {
        use Op::*;
        matches!(self, Reshape(_) | Transpose(_) | Broadcast(_) | Slice(_) | Split { .. } | Tile(_))
            || matches!(self, SpaceToDepth { .. } | DepthToSpace { .. } | Gather { .. } | GatherNd)
    }

    /// Whether, on quantized operands, the first result may have an element of its own.
    pub fn requantizes(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Select | Clamp { .. } | LeakyRelu { .. } | Concat { .. } | Reduce { .. })
            || matches!(self, Conv { .. } | ConvTranspose { .. } | Pool { .. } | FullyConnected { .. } | MatMul { .. })
            || matches!(self, Softmax { .. } | LogSoftmax { .. } | Normalize { .. } | Lrn { .. } | Resize { .. })
            || matches!(self, CumSum { .. } | Lstm(_))
    }

    /// Whether equal operands always give equal results.
    pub fn is_deterministic(&self) -> bool {
        let mut inner = self.graphs().into_iter().flat_map(Graph::nodes);
        !matches!(self, Self::Random { .. } | Self::Opaque(_)) && inner.all(|node| node.op.is_deterministic())
    }

    pub fn graphs(&self) -> Vec<&Graph> {
        match self {
            Self::If { then: a, otherwise: b } | Self::While { condition: a, body: b } => vec![a, b],
            _ => Vec::new(),
        }
    }

    pub fn graphs_mut(&mut self) -> Vec<&mut Graph> {
        match self {
            Self::If { then: a, otherwise: b } | Self::While { condition: a, body: b } => vec![a, b],
            _ => Vec::new(),
        }
    }

    /// The dims among the op's own attributes, without those in its graphs.
    pub fn dims(&self) -> Vec<&Dim> {
        dim_attributes!(self, iter)
    }

    /// As [`Op::dims`].
    pub fn dims_mut(&mut self) -> Vec<&mut Dim> {
        dim_attributes!(self, iter_mut, mut)
    }

    /// Changes every dim, in the op's graphs too.
    pub fn map_dims(&mut self, change: &mut dyn FnMut(&mut Dim)) {
        self.dims_mut().into_iter().for_each(&mut *change);
        self.graphs_mut().into_iter().for_each(|graph| graph.map_dims(change));
    }
}
