//! The ops, and what each means.
//!
//! - Shapes, bounds and pads are [`Dim`] attributes, never operands.
//! - Element-wise operands have equal ranks and broadcast along axes of size 1.
//! - Indices are never negative: importers wrap them. One that is out of range is an error at run time.
//! - Convolution, pooling, resizing and the block moves are channels-last. No other op has a layout.
//! - An op on quantized operands computes what LiteRT's reference kernel does. The element of its first result is
//!   declared, with [`Builder::emit_as`](crate::Builder::emit_as). A [`Op::Clamp`] that keeps its operand's
//!   quantization is exact, so back ends may fuse it.

mod attributes;
mod axes;
mod cost;
mod kinds;
mod lstm;
mod nested;
mod sparse;
mod table;
mod window;

use std::sync::Arc;

use bytes::Bytes;

use crate::{DType, Dim, Element, Graph, Shape, Symbol, Tensor, Type};
pub use axes::AxisUse;
pub use kinds::*;
pub use lstm::Lstm;
pub use sparse::{SparseLevel, Sparsity};
pub use table::Opcode;
pub(crate) use table::for_each_op;
pub use window::WindowAxis;

/// What a node computes. The comments give the operands in parentheses.
#[derive(Debug, Clone, PartialEq)]
pub enum Op {
    Constant(Tensor),
    /// An integer tensor whose elements are dims, at least one of them symbolic.
    Dims {
        dtype: DType,
        shape: Vec<usize>,
        values: Vec<Dim>,
    },
    /// `(integer with one element)` gives the symbol its value. No results.
    Bind(Symbol),
    /// The vector `0, 1, .. len - 1`.
    Iota {
        dtype: DType,
        len: Dim,
    },
    /// New `f32` numbers on each call. Never folded or merged.
    Random {
        distribution: Distribution,
        shape: Shape,
        seed: u64,
    },

    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `(condition, if true, if false)`
    Select,
    /// Bounds a float or quantized tensor, in real units. A ReLU has the bounds 0 and infinity.
    Clamp {
        min: f32,
        max: f32,
    },
    LeakyRelu {
        alpha: f32,
    },
    /// Converts values: floats round towards zero, integers wrap, and whatever is not zero is true.
    Cast(DType),

    Reshape(Shape),
    /// Axis `i` of the result is axis `perm[i]` of the operand.
    Transpose(Vec<usize>),
    /// Repeats axes of size 1, up to a shape of the same rank.
    Broadcast(Shape),
    /// One span for each axis.
    Slice(Vec<Span>),
    Concat {
        axis: usize,
    },
    Split {
        axis: usize,
        sizes: Vec<Dim>,
    },
    /// `(x, optional scalar)`, with the widths before and after each axis. The default constant is a real zero.
    Pad {
        mode: PadMode,
        widths: Vec<[Dim; 2]>,
    },
    /// How often each axis is repeated whole.
    Tile(Vec<Dim>),
    /// `[n, h*block, w*block, c]` to `[n, h, w, block*block*c]`, where `c` varies fastest.
    SpaceToDepth {
        block: usize,
    },
    /// The inverse of `SpaceToDepth`.
    DepthToSpace {
        block: usize,
    },

    /// `(x, indices)` gives the shape `x[..axis] ++ indices[batch_dims..] ++ x[axis + 1..]`.
    Gather {
        axis: usize,
        batch_dims: usize,
    },
    /// `(x, indices [.., k])` gives the shape `indices[..-1] ++ x[k..]`.
    GatherNd,
    /// `(table [rows, width], indices)` gives the rows as `f32`, in the shape `indices ++ [width]`. The table is a
    /// constant `i8` matrix with a scale for each row, or for each block.
    Lookup,
    /// `(x, indices, updates)`, where `updates` has the shape of `GatherNd(x, indices)`.
    ScatterNd(Combine),
    /// `(x, update)` is `x` with `update`, of the same rank, written at `starts`.
    UpdateSlice {
        starts: Vec<Dim>,
    },

    /// The axes are sorted, and stay with size 1.
    Reduce {
        kind: Reduce,
        axes: Vec<usize>,
    },
    /// The position of the first extreme, as `i32` or `i64`. The axis stays with size 1.
    ArgReduce {
        kind: Extreme,
        axis: usize,
        dtype: DType,
    },
    CumSum {
        axis: usize,
        exclusive: bool,
        reverse: bool,
    },
    /// The `k` largest along the last axis, largest first and ties in order, and their `i32` positions.
    TopK {
        k: Dim,
    },
    /// The `i64` positions `[count, rank]` of the elements that are not zero, in row-major order.
    NonZero,
    /// `(boxes [n,4], scores [n], iou threshold, score threshold)`, with a box as two opposite corners `y x y x`.
    ///
    /// Picks boxes whose score is above the threshold, best first and ties in order, and skips one whose overlap
    /// with a picked box is above the threshold. Gives `i32` positions `[max]`, padded with 0, and their `i32` count.
    NonMaxSuppression {
        max: Dim,
    },

    /// `(x [n, spatial.., in], weights [out, taps.., in/groups], optional bias [out])`
    Conv {
        window: Vec<WindowAxis>,
        groups: usize,
    },
    /// Operands as for `Conv`. Input position `i` adds tap `t` to position `i*stride + t*dilation - before`.
    /// Padding is cut from the result, and negative padding extends it.
    ConvTranspose {
        window: Vec<WindowAxis>,
        groups: usize,
    },
    /// Padding takes no part: an average divides by the number of real elements under the window.
    Pool {
        kind: Pool,
        window: Vec<WindowAxis>,
    },
    /// `(x [.., in], weights [out, in], optional bias [out])`. With float `x` and quantized weights, each row of `x`
    /// is quantized at run time, with a zero point if `asymmetric`. Otherwise, if the weights are in blocks, each
    /// such block of `x` gets its own scale.
    FullyConnected {
        asymmetric: bool,
    },
    /// Products of the last two axes. The ranks are equal and the other axes broadcast.
    MatMul {
        transpose_a: bool,
        transpose_b: bool,
    },
    /// `(queries [n, count, heads, width], keys [n, cached heads, capacity, width], values as the keys)`
    ///
    /// Causal attention. The query `i` is at the position `start + i`, and sees the last `window` keys up to that one.
    /// Neighbouring heads share a cached head. A kernel reads only the part of the cache that is seen.
    Attention {
        start: Dim,
        window: usize,
        scale: f32,
    },
    /// The softmax of `beta * x`.
    Softmax {
        axis: usize,
        beta: f32,
    },
    LogSoftmax {
        axis: usize,
    },
    /// Over sorted axes, with no scale or bias.
    Normalize {
        kind: Norm,
        axes: Vec<usize>,
        epsilon: f32,
    },
    /// `x / (bias + alpha * sum(x^2))^beta`, summed over `radius` neighbours on each side along the last axis.
    Lrn {
        radius: usize,
        bias: f32,
        alpha: f32,
        beta: f32,
    },
    /// `[n, h, w, c]` to another height and width. Positions are clamped to the input.
    Resize {
        interpolation: Interpolation,
        coordinates: Coordinates,
        size: [Dim; 2],
    },
    Lstm(Lstm),

    /// Float or quantized values to the nearest quantized ones, with halves away from zero, saturating.
    Quantize(Element),
    /// Quantized values, or `f16` weights that are to stay so, to `f32`.
    Dequantize,
    /// The same bits read as another element of the same size.
    Retype(Element),
    /// `(stored values [count])` as a dense tensor. The other elements have all bits zero.
    Densify(Arc<Sparsity>),

    /// `(condition with one element, arguments..)` runs one graph on the arguments.
    If {
        then: Box<Graph>,
        otherwise: Box<Graph>,
    },
    /// Replaces the operands by `body` of them for as long as `condition` of them is true.
    While {
        condition: Box<Graph>,
        body: Box<Graph>,
    },
    /// `(condition with one element, x)` gives `x`, or fails with the message.
    Require {
        message: Arc<str>,
    },
    Opaque(Arc<Opaque>),
}

impl Op {
    pub const RELU: Self = Self::Clamp { min: 0.0, max: f32::INFINITY };
    pub const FULLY_CONNECTED: Self = Self::FullyConnected { asymmetric: false };
    pub const MATMUL: Self = Self::MatMul { transpose_a: false, transpose_b: false };
}

/// The positions `start + i * step` for `i` below `len`. All lie inside the axis.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Dim,
    pub len: Dim,
    /// Not zero, and negative to run backwards.
    pub step: i64,
}

impl Span {
    pub fn new(start: impl Into<Dim>, len: impl Into<Dim>) -> Self {
        Self { start: start.into(), len: len.into(), step: 1 }
    }

    pub fn whole(size: &Dim) -> Self {
        Self::new(0, size)
    }

    /// Python's `[start:end:step]` over an axis of `size`: negative bounds count from the end, and all are clamped.
    pub fn python(size: &Dim, start: Option<Dim>, end: Option<Dim>, step: i64) -> Self {
        let (low, high) = if step > 0 { (Dim::ZERO, size.clone()) } else { (Dim::Known(-1), size - 1) };
        let resolve = |bound: Dim| {
            // No axis is this long, so the bound means "to the end". Settling that here keeps the sums below small.
            if bound.is_at_most(-crate::limits::MAX_DIM) {
                return low.clone();
            }
            let from_end = bound.one_if_negative();
            (bound + from_end * size).clamp(&low, &high)
        };
        let (first, last) = if step > 0 { (&low, &high) } else { (&high, &low) };
        let start = start.map_or_else(|| first.clone(), resolve);
        let end = end.map_or_else(|| last.clone(), resolve);
        let step = step.clamp(-crate::limits::MAX_DIM, crate::limits::MAX_DIM);
        let len = ((end - &start) * step.signum()).max(0).ceil_div(step.abs());
        if len == 0 { Self::new(0, 0) } else { Self { start, len, step } }
    }

    pub fn is_whole(&self, size: &Dim) -> bool {
        self.start == 0 && self.len == *size && (self.step == 1 || *size == 1)
    }
}

/// A custom op, kept for a runtime that knows it. No pass looks through it.
#[derive(Debug, Clone, PartialEq)]
pub struct Opaque {
    pub name: String,
    pub options: Bytes,
    pub results: Vec<Type>,
    /// What it computes from its operands, if that is known. The interpreter and the targets that lack it use this.
    pub definition: Option<Box<Graph>>,
}
