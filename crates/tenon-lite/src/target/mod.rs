//! What the runtimes of these formats accept.
//!
//! LiteRT on a CPU takes every form that the writer has. The other runtimes first object to some of those.

pub(crate) mod blocks;
mod circle;
mod cpu;
pub(crate) mod ethos;
pub(crate) mod forms;
mod gpu;
pub(crate) mod micro;
pub(crate) mod older;
mod quantized;
mod types;

use tenon_ir::op::Opcode;
use tenon_ir::{DType, Error, Graph, Op, Tensor, Type, Value, error};
use tenon_passes::Goal;
use tenon_passes::rules::Rule;
use tenon_passes::target::{Rewrite, Support, Target};

use crate::{Flavour, Release, xnnpack};

/// The runtime that a file is meant for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Profile {
    #[default]
    Cpu,
    Gpu,
    Micro,
    EthosU,
}

/// The description that a model is lowered for before it is written.
pub fn target(flavour: Flavour, profile: Profile) -> Lite {
    Lite { flavour, profile, oldest: None, keeps_integers: false, keeps_half_weights: false }
}

/// A format, and the runtimes that are to run it.
#[derive(Debug, Clone, Copy)]
pub struct Lite {
    pub(crate) flavour: Flavour,
    pub(crate) profile: Profile,
    /// The release on which the file must load.
    pub(crate) oldest: Option<Release>,
    keeps_integers: bool,
    keeps_half_weights: bool,
}

impl Lite {
    /// The same target, with only what this release of its runtime has.
    pub fn loading_on(self, oldest: Option<Release>) -> Self {
        Self { oldest, ..self }
    }

    /// With `true`, for a source that was written for these runtimes, and whose integer ops must keep every bit.
    pub fn keeping_integers(self, keeps_integers: bool) -> Self {
        Self { keeps_integers, ..self }
    }

    /// The same target, for a user who asks for float16 weights. Circle otherwise widens them, since onert lacks them.
    pub fn keeping_half_weights(self, keeps_half_weights: bool) -> Self {
        Self { keeps_half_weights, ..self }
    }

    pub(crate) fn may_need(&self, release: Release) -> bool {
        self.oldest.is_none_or(|oldest| release <= oldest)
    }

    /// Whether the user has ruled out every release before this one.
    pub(crate) fn starts_from(&self, release: Release) -> bool {
        self.oldest.is_some_and(|oldest| release <= oldest)
    }

    fn uses_xnnpack(&self) -> bool {
        (self.flavour, self.profile) == (Flavour::TfLite, Profile::Cpu)
    }
}

/// The ops that the format has operators for, or that its profiles rewrite in a way of their own.
#[rustfmt::skip]
const OPERATORS: &[Opcode] = {
    use Opcode::*;
    &[
        Constant, Dims, Bind, Iota, Random, Unary, Binary, Compare, Select, Clamp, LeakyRelu, Cast, Reshape, Transpose,
        Broadcast, Slice, Concat, Split, Pad, Tile, SpaceToDepth, DepthToSpace, Gather, GatherNd, Lookup, ScatterNd,
        UpdateSlice, Reduce, ArgReduce, CumSum, TopK, NonZero, NonMaxSuppression, Conv, ConvTranspose, Pool,
        FullyConnected, MatMul, Softmax, LogSoftmax, Normalize, Lrn, Resize, Lstm, Quantize, Dequantize, Retype,
        Densify, If, While, Require, Opaque,
    ]
};

impl Target for Lite {
    fn name(&self) -> &str {
        match (self.flavour, self.profile) {
            (Flavour::Circle, _) => "Circle",
            (_, Profile::Cpu) => "TFLite",
            (_, Profile::Gpu) => "LiteRT's GPU delegate",
            (_, Profile::Micro) => "TFLite Micro",
            (_, Profile::EthosU) => ethos::NAME,
        }
    }

    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support {
        let node = Query { graph, op, operands, results };
        if !OPERATORS.contains(&op.opcode()) {
            return Support::Decompose;
        }
        if let Some(support) = blocks::support(node, self.uses_xnnpack() && self.may_need(older::BLOCKS)) {
            return support;
        }
        let legality = match (self.flavour, self.profile) {
            (Flavour::TfLite, Profile::Cpu) => cpu::legality(node),
            (Flavour::Circle, Profile::Cpu) => circle::legality(node, *self),
            (_, Profile::Gpu) => gpu::legality(node),
            (_, Profile::Micro) => micro::legality(node),
            (_, Profile::EthosU) => ethos::legality(node),
        };
        legality.or_else(|| older::legality(node, *self)).unwrap_or(Support::Kernel)
    }

    fn has_wide_integers(&self) -> bool {
        self.profile == Profile::Cpu
    }

    fn has_dynamic_shapes(&self) -> bool {
        self.profile == Profile::Cpu
    }

    fn has_floats(&self) -> bool {
        self.profile != Profile::EthosU
    }

    /// A dense layer waits for its weights, which Vela compresses better the more of them are small.
    fn prefers_one_weight_scale(&self, op: &Op) -> bool {
        self.profile == Profile::EthosU && matches!(op, Op::FullyConnected { .. })
    }

    fn has_loops(&self) -> bool {
        self.profile == Profile::Cpu
    }

    fn computes_in_half(&self) -> bool {
        self.profile == Profile::Gpu
    }

    fn checks_indices(&self) -> bool {
        matches!(self.profile, Profile::Cpu | Profile::Micro)
    }

    /// The built-in kernels clamp each result to the range of its activation, which without one ends at `f32::MAX`.
    fn keeps_infinities(&self) -> bool {
        self.profile == Profile::Gpu
    }

    fn rules(&self, goal: Goal) -> Vec<Rule> {
        match self.profile {
            _ if self.uses_xnnpack() => xnnpack::rules(goal),
            Profile::Gpu => tenon_passes::cache::BY_MASK.to_vec(),
            Profile::Cpu | Profile::Micro | Profile::EthosU => Vec::new(),
        }
    }

    fn makes_lookup_table(&self, op: &Op) -> bool {
        self.uses_xnnpack() && xnnpack::makes_lookup_table(op)
    }

    fn is_slow_on_integers(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> bool {
        match self.profile {
            Profile::EthosU => ethos::is_slow(op),
            _ => self.uses_xnnpack() && xnnpack::is_slow_on_integers(op, &graph.types(operands), results),
        }
    }
}

/// What must happen to a node, or `None` if one rule has nothing against it.
type Legality = Option<Support>;

fn rewrite(rewrite: Rewrite) -> Legality {
    Some(Support::Rewrite(rewrite))
}

fn missing(refusal: Error) -> Legality {
    Some(Support::Missing(refusal))
}

/// Refuses a node with a size that is known only at run time, or is 0.
fn needs_fixed_shapes(node: Query, runtime: &str) -> Legality {
    let dim = node.types().flat_map(|ty| &ty.shape).find(|dim| dim.known().is_none_or(|size| size == 0))?;
    if *dim == 0 {
        return missing(error!("{runtime} has no empty tensors"));
    }
    let error = error!("{runtime} needs fixed shapes, and this {} has the size {dim}", node.op.name());
    missing(match node.op {
        Op::NonZero if !tenon_passes::pad::is_detector(node.graph) => error,
        _ => {
            error.with_help("fix the inputs' sizes with --input-shape or --dim, and a detector's with --max-detections")
        }
    })
}

/// The node that a target is asked about.
#[derive(Clone, Copy)]
struct Query<'a> {
    graph: &'a Graph,
    op: &'a Op,
    operands: &'a [Value],
    results: &'a [Type],
}

impl<'a> Query<'a> {
    fn operand(self, position: usize) -> &'a Type {
        self.graph.ty(self.operands[position])
    }

    fn constant(self, position: usize) -> Option<&'a Tensor> {
        self.graph.as_constant(*self.operands.get(position)?)
    }

    fn result(self) -> &'a Type {
        &self.results[0]
    }

    /// The type that picks the kernel.
    fn data(self) -> &'a Type {
        match self.op {
            Op::Select | Op::Require { .. } => self.operand(1),
            _ if self.operands.is_empty() => self.result(),
            _ => self.operand(0),
        }
    }

    /// The operands' types, and then the results'.
    fn types(self) -> impl Iterator<Item = &'a Type> {
        self.operands.iter().map(move |&operand| self.graph.ty(operand)).chain(self.results)
    }

    fn rank(self) -> usize {
        self.types().map(Type::rank).max().unwrap_or(0)
    }

    fn broadcasts(self) -> bool {
        self.types().any(|ty| ty.shape != self.result().shape)
    }

    /// Whether it is the second of two casts that round an `f32` to `f16`.
    fn rounds_to_half(self) -> bool {
        *self.op == Op::Cast(DType::F32) && tenon_passes::narrowed_from(self.graph, self.operands[0]).is_some()
    }

    /// Whether it is a layer whose weights have a scale for each output channel.
    fn is_per_channel(self) -> bool {
        self.op.is_weighted() && self.operand(1).quant.as_ref().is_some_and(|quant| quant.scales.len() > 1)
    }

    /// Whether it is a layer on 16-bit integers that sums in 32 bits, and not in 64.
    fn has_narrow_bias(self) -> bool {
        let bias = self.operands.get(2).filter(|_| self.op.is_weighted());
        self.data().dtype == DType::I16 && bias.is_some_and(|&bias| self.graph.dtype(bias) == DType::I32)
    }

    fn is_depthwise(self) -> bool {
        forms::is_depthwise(self.op, self.operand(1))
    }

    fn rank_at_most(self, limit: usize) -> Legality {
        (self.rank() > limit).then_some(Support::Rewrite(Rewrite::LowerRank(limit)))
    }
}
