//! The kernels. A variant holds what the views of its operands do not say, and its comment names those operands.

use strum::IntoStaticStr;
use tenon_eval::requantize::{IntegerLstm, Multiplier};
use tenon_ir::op::{Binary, Combine, Compare, Distribution, Extreme, Norm, Pool, Reduce, Unary};
use tenon_ir::{Affine, DType, DimOp};

use super::{Attention, BlockProduct, Conv, Depthwise, Gemm, Reference, Window, Winograd};

#[derive(Debug, Clone, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Kernel {
    /// Only the epilogue.
    Map,
    /// `y`, `x`
    Copy,
    /// `y`, `x`: dense views of types that C does not let alias.
    Retype,
    /// `y`, `x`: a copy from a part of `x` whose start depends on values.
    Slice(Vec<MovingStart>),
    /// `y`, `x`: a copy to such a part of `y`.
    UpdateSlice(Vec<MovingStart>),
    /// `y`, and some of `as`, `bs`, `cs`: an element-wise op, one element at a time.
    Scalar(ScalarOp),
    /// `y`
    Sizes(Vec<Size>),
    /// `y`
    Iota,
    /// `y`, `counter`
    Random { distribution: Distribution, seed: u64 },
    /// `holds`
    Require,

    /// `y`, `x`, `indices`
    Gather { axis: usize, batch_dims: usize },
    /// `y`, `x`, `indices`
    GatherNd,
    /// `y`, `x`, `indices`: `x` holds the updates.
    ScatterNd(Combine),

    /// `x` as `[outer, reduced, inner]`. An integer one has an epilogue if it has a zero point, and else writes `y`.
    Reduce { kind: Reduce, zero_point: Option<i32> },
    /// `y`, `x` as `[outer, summed, inner]`
    CumSum { exclusive: bool, reverse: bool },
    /// `y`, `x` as `[outer, searched, inner]`
    ArgReduce(Extreme),
    /// `values`, `positions`, `x`
    TopK,
    /// `picked`, `count`, `boxes`, `scores`, `max_overlap`, `min_score`
    NonMaxSuppression { boxes: usize },

    /// `x`, and `y` unless there is an epilogue: an op on each run of `width` floats.
    EachRow { op: RowOp, width: usize },
    /// `y`, `x`, and the op's tables.
    EachQuantizedRow { op: QuantizedRowOp, width: usize, input: Affine, output: Affine },
    /// `x`
    Pool { kind: Pool, window: Window },
    /// `x`, the tables `rows` and `columns`, and `y` unless there is an epilogue.
    Resize { interpolates: bool },
    /// `y`, `hidden`, `cell`, `x`, `w`, `r`, `bias`
    Lstm { arithmetic: IntegerLstm, input_zero: i32 },

    /// `x`, `weights`
    Gemm(Gemm),
    /// `x`, `weights`
    Conv(Conv),
    /// `x`, `weights`
    Depthwise(Depthwise),
    /// `x`, `weights`
    Winograd(Winograd),
    /// `x`, `weights`
    BlockProduct(BlockProduct),
    /// The same without rounding `x`.
    BlockProductF32(BlockProduct),
    /// `x`, `weights`: the same, with the input rounded to 16 bits where the processor gains from that.
    BlockProductI16(BlockProduct),
    /// `y`, `weights`, `indices`: decodes a column of the weights for each row.
    Lookup(BlockProduct),
    /// `y`, `panels`, `indices`: the same for so many columns of floats, which are packed for a [`Kernel::Gemm`].
    LookupF32 { columns: usize },
    /// `y`, `queries`, `keys`, `values`
    Attention(Attention),
    /// `panels`, `b`: packs a right operand that is not a constant, and whose depth is made of runs of `run` elements.
    /// For bytes, whose zero point is `zero` in the signed range, `totals` gets each column's sum of distances from it.
    Pack { run: usize, zero: i32 },
    /// `y`, `scales`, `zeros`, `x`: quantizes equal parts of `x`, each on a scale of its own. A 16-bit `y` holds
    /// the values less their zero point.
    QuantizeParts { asymmetric: bool },
    /// `y`, `x`, `weights`, and the tables of its result.
    Reference(Reference),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ScalarOp {
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    Select,
    Cast,
    /// `bs` holds the scales, and `cs` the zero points.
    Quantize,
    Dequantize,
}

#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum RowOp {
    Softmax { beta: f32 },
    LogSoftmax,
    Normalize { kind: Norm, epsilon: f32 },
    Lrn { radius: usize, bias: f32, alpha: f32, beta: f32 },
}

#[derive(Debug, Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum QuantizedRowOp {
    /// `exps`
    Softmax8,
    /// `exps`, `reciprocals`
    Softmax16(Multiplier),
    /// `exps`, `logits`
    LogSoftmax8,
    L2Normalize8,
}

/// An integer that may be known only at run time.
#[derive(Debug, Clone)]
pub(crate) enum Size {
    Known(i64),
    /// The one element of the operand with this name.
    Operand(String),
    Apply(DimOp, Box<[Size; 2]>),
}

/// The start of a slice along one axis. The task fails unless it lies within the bounds.
#[derive(Debug, Clone)]
pub(crate) struct MovingStart {
    pub(crate) start: Size,
    pub(crate) min: i64,
    pub(crate) max: i64,
    pub(crate) stride: isize,
}

/// Working memory that lasts for one call. The schedule makes it an operand, once the kernel's sizes are final.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scratch {
    pub(crate) name: &'static str,
    pub(crate) dtype: DType,
    pub(crate) len: usize,
}

impl Scratch {
    pub(crate) fn bytes(self) -> usize {
        self.len * self.dtype.size()
    }
}

impl Kernel {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::EachRow { op, .. } => op.into(),
            Self::EachQuantizedRow { op, .. } => op.into(),
            _ => self.into(),
        }
    }

    /// The tiles that it keeps on the stack of a Cortex-M, beyond the frame of an ordinary layer.
    pub(crate) fn tile_stack_bytes(&self) -> usize {
        match self {
            Self::Attention(_) | Self::BlockProductF32(_) | Self::BlockProductI16(_) => 20 << 10,
            Self::BlockProduct(_) => 4 << 10,
            _ => 0,
        }
    }

    pub(crate) fn scratch(&self) -> Vec<Scratch> {
        match self {
            &Self::NonMaxSuppression { boxes } => {
                let lists = [("passed", DType::I32), ("passed_scores", DType::F32), ("order", DType::I32)];
                lists.map(|(name, dtype)| Scratch { name, dtype, len: boxes }).into()
            }
            Self::Gemm(gemm) => gemm.stage().into_iter().collect(),
            Self::Conv(conv) => conv.scratch(),
            Self::BlockProduct(product) => product.scratch(),
            Self::BlockProductI16(product) => product.scratch_in_16_bits(),
            Self::Winograd(winograd) => winograd.scratch().into(),
            _ => Vec::new(),
        }
    }

    /// The same arithmetic in the least scratch memory, which is slower.
    pub(crate) fn shrink_scratch(&mut self) {
        match self {
            Self::Conv(conv) => conv.pad_at_most(1),
            Self::Winograd(winograd) => winograd.max_block = 1,
            _ => {}
        }
    }
}
