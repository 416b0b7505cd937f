//! How a back end tells the passes what it accepts, so that no pass names a format.

use tenon_ir::{DType, Error, Graph, Op, Type, Value};

use crate::Goal;
use crate::rules::Rule;

/// A description of what a back end runs.
pub trait Target {
    /// The name that refusals use.
    fn name(&self) -> &str;

    /// How the target stands to `op` applied to `operands`, which are values of `graph`.
    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support;

    /// False for a target on which every 64-bit integer, in the inputs and outputs too, must become a 32-bit one.
    fn has_wide_integers(&self) -> bool {
        true
    }

    /// False for a target that plans its memory before the model runs.
    fn has_dynamic_shapes(&self) -> bool {
        true
    }

    /// False for a target that computes only on integers. Its [`Target::support`] still takes the float nodes that
    /// quantizing can turn into kernels, and those that are left in the end are refused.
    fn has_floats(&self) -> bool {
        true
    }

    /// False for a target on which a recurrent layer must be unrolled.
    fn has_loops(&self) -> bool {
        true
    }

    /// True for a target that may compute in `f16` what the graph has as `f32`.
    fn computes_in_half(&self) -> bool {
        false
    }

    /// False for a target whose kernels take an index that is out of range without failing.
    fn checks_indices(&self) -> bool {
        true
    }

    /// False for a target whose arithmetic may give the largest finite number in place of an infinity.
    fn keeps_infinities(&self) -> bool {
        true
    }

    /// Whether the integer kernel for `op` is so slow that converting to floats and back takes less time.
    fn is_slow_on_integers(&self, _graph: &Graph, _op: &Op, _operands: &[Value], _results: &[Type]) -> bool {
        false
    }

    /// Whether the float `op`, between conversions from and to 8 bits, runs as one table lookup and its integer form
    /// does not.
    fn makes_lookup_table(&self, _op: &Op) -> bool {
        false
    }

    /// Whether `op` is faster when its weights have one scale than when each filter has its own.
    fn prefers_one_weight_scale(&self, _op: &Op) -> bool {
        false
    }

    /// Whether element-wise ops run inside the kernel before them, and so take no pass over memory.
    fn fuses_elementwise(&self) -> bool {
        false
    }

    /// The rewrites into forms that only this target runs faster. The select pass applies them.
    fn rules(&self, _goal: Goal) -> Vec<Rule> {
        Vec::new()
    }
}

/// A target with a kernel for everything, so that every op stays whole.
pub struct Unconstrained;

impl Target for Unconstrained {
    fn name(&self) -> &str {
        "the interpreter"
    }

    fn support(&self, _: &Graph, _: &Op, _: &[Value], _: &[Type]) -> Support {
        Support::Kernel
    }
}

/// What must happen to a node before a target can take it.
#[derive(Debug, Clone, PartialEq)]
pub enum Support {
    /// Nothing.
    Kernel,
    /// It is decomposed into simpler ops, early, so that the pieces are laid out, fused and calibrated too.
    Decompose,
    /// It is adapted to a kernel's limits, late, so that the other passes see it whole.
    Rewrite(Rewrite),
    /// It is refused.
    Missing(Error),
}

/// A way to bring a node within a kernel's limits.
#[derive(Debug, Clone, PartialEq)]
pub enum Rewrite {
    /// Convert the operands to this type, and the results back. Quantized operands become `f32` by dequantizing.
    ComputeAs(DType),
    /// Move the two halves of each `i32` as floats.
    InHalves,
    /// Merge axes until there are at most this many, which is at least 4.
    LowerRank(usize),
    /// Put axes of size 1 in front of the operands of an element-wise op, a pad, a slice or a fully connected layer.
    RaiseRank(usize),
    /// Decompose the op as [`Support::Decompose`] does.
    Decompose,
    /// Give a convolution or a pool exactly two spatial axes, where it has fewer.
    Planar,
    /// Pad the operand of a convolution or a max pool, or crop the result of a transposed convolution, in a node
    /// of its own.
    ExplicitPadding,
    /// Pad the operand of a convolution by joining constants to it, which a later compiler does not fuse back.
    JoinedPadding,
    /// Convolve each group by itself.
    SplitGroups,
    /// Cut a gather's table or a fully connected layer's weights in two, along the last axis.
    HalveWeights,
    /// Move the axis of a softmax or a normalization to the end.
    AxisLast,
    /// Join at most this many tensors at a time, which is at least 2.
    LimitOperands(usize),
    /// Gather or scatter whole rows, by one `i32` coordinate each.
    FlatIndices,
    /// Count the negative `i64` indices of a gather from the end in `i32`. See [`crate::unwrapped`].
    NarrowIndices,
    /// Broadcast the operands of an element-wise op or the batches of a matrix product beforehand.
    BroadcastOperands,
    /// Give an op of one value twice a copy of it as its second operand.
    DistinctOperands,
    /// Clamp the floats that are quantized to what the quantized values can stand for, or the operand of a
    /// quantized reciprocal root to 0.
    BoundOperand,
    /// Compute a fully connected layer as a convolution of one tap.
    AsConvolution,
    /// Transpose the operands of a matrix product in nodes of their own.
    ExplicitTransposes,
    /// Compute `a b` as the transpose of `bᵀ aᵀ`.
    SwapFactors,
    /// Compute a quantized sum of a known number of terms as their mean, times that number.
    SumAsMean,
    /// Compute such a sum of 8-bit values as a convolution with ones, which gives the same bits.
    SumAsConvolution,
    /// Compute a node of constants now, even where that makes them larger.
    Fold,
}
