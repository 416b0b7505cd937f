//! The precision of each node.

mod borders;
mod delicate;

use std::fmt;

use tenon_ir::{DType, Node, Op, Result, Value, error};

use super::kernels::Kernels;
use super::scales::signed;
use super::tail::is_layer;
use super::{Flow, selects};
use crate::Options;
use crate::calibrate::{Calibration, Range};
use crate::equalize::RESCALING;
use crate::report::{FOR_ACCURACY, KEPT_FLOAT};
use crate::scheme::NodeSet;
use crate::sets::Sets;

/// Larger numbers stand in for infinity, as in an attention mask, and would leave nothing of the others.
const MAX_MAGNITUDE: f32 = 1e8;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Precision {
    /// The node computes nothing in float.
    Untouched,
    /// That of the mode.
    Asked,
    /// A layer with `i8` weights between floats, which quantizes each row of its input as it runs.
    Hybrid,
    /// `f32` or `i16`.
    Higher(DType, Reason),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Named,
    NoKernel,
    Slow,
    Unbounded,
    FeedsDecision,
    MixedUnits,
    Variance,
    Rescaling,
    Accuracy,
    Isolated,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Named => KEPT_FLOAT,
            Self::NoKernel => "the target has no integer kernel for it",
            Self::Slow => "the target's integer kernel for it is slower than its float one",
            Self::Rescaling => "it brings channels of unlike sizes to or from one scale",
            Self::Unbounded => "it meets infinite or huge numbers",
            Self::FeedsDecision => "its result is rounded, or decides between boxes",
            Self::MixedUnits => "the model's tail joins large and small numbers, such as boxes and scores",
            Self::Variance => "it normalises by a variance, whose squares need twice the bits",
            Self::Accuracy => FOR_ACCURACY,
            Self::Isolated => "the nodes round it are at that precision",
        })
    }
}

impl Reason {
    /// A reshape or a ReLU that only follows its neighbours is no news.
    pub(super) fn is_worth_telling(self, node: &Node) -> bool {
        self != Self::Isolated || !selects(node)
    }
}

#[derive(Clone)]
pub(super) struct PrecisionPlan {
    asked: DType,
    integer_only: bool,
    nodes: Vec<Precision>,
}

impl PrecisionPlan {
    /// Without a calibration, this is a first outline, which refuses nothing.
    pub(super) fn new(
        flow: &Flow,
        calibration: Option<&Calibration>,
        kernels: &Kernels,
        options: &Options,
    ) -> Result<Self> {
        let (graph, integer_only) = (flow.graph, options.integer_only);
        let asked = options.mode.activations().unwrap_or(DType::I8);
        let mut plan = Self { asked, integer_only, nodes: vec![Precision::Untouched; graph.nodes().len()] };
        plan.assign(flow, calibration, kernels, options);
        if integer_only && calibration.is_some() {
            plan.refuse_float(flow)?;
        }

        let nodes = || graph.nodes().iter().enumerate();
        for position in nodes().filter_map(|root| delicate::variance(flow, root)).flatten() {
            plan.raise(position, kernels, Reason::Variance);
        }
        if plan.may_choose_float() && kernels.has_hybrid_layers {
            plan.grow_float_parts(flow);
        }
        let inputs = flow
            .model
            .named_inputs()
            .enumerate()
            .filter(|&(port, _)| signed(options.ports.input(port)) != Some(DType::I8));
        let inputs: Vec<Value> = inputs.map(|(_, (_, input))| input).collect();
        for position in nodes().filter_map(|node| delicate::standardization(flow, &inputs, node)).flatten() {
            plan.raise(position, kernels, Reason::Rescaling);
        }
        for position in calibration.into_iter().flat_map(|calibration| delicate::mixed_tails(flow, calibration)) {
            plan.raise(position, kernels, Reason::MixedUnits);
        }
        plan.settle_islands(flow, kernels);
        Ok(plan)
    }

    /// Gives each float node the mode's integers, unless there is a reason why it must stay float.
    fn assign(&mut self, flow: &Flow, calibration: Option<&Calibration>, kernels: &Kernels, options: &Options) {
        let graph = flow.graph;
        let is_unbounded = |&x: &Value| {
            let constant = graph.as_constant(x).filter(|tensor| tensor.dtype() == DType::F32);
            let range =
                constant.map(|tensor| Range::of(&tensor.values())).or(calibration.map(|seen| seen.of(x).extremes));
            range.is_some_and(|range| range.magnitude() > MAX_MAGNITUDE)
        };
        let mut decides = vec![false; graph.nodes().len()];
        for (position, node) in graph.nodes().iter().enumerate().rev().filter(|(_, node)| computes_in_float(flow, node))
        {
            let feeds_decision = !is_layer(node) && flow.successors(node).any(|(successor, _)| decides[successor]);
            decides[position] = feeds_decision || delicate::is_decision(flow, node);
            // Integers may saturate on their way to a node that drops the huge numbers, as a max pool does its padding.
            let is_seen = |&result: &Value| {
                graph.outputs().contains(&result) || flow.readers(result).any(|(at, _)| self.is_float(at))
            };
            let is_unbounded = match selects(node) {
                true => node.outputs.iter().filter(|result| is_seen(result)).any(is_unbounded),
                false => node.inputs.iter().chain(&node.outputs).any(is_unbounded),
            };
            let is_slow = self.may_choose_float() && kernels.is_slow(position) && !kernels.is_lookup(position);
            let is_final = calibration.is_some() || !borders::will_be_rewritten(node);
            let reason = (options.keeps_float(&node.origin).then_some(Reason::Named))
                .or((is_final && kernels.get(position, self.asked).is_none()).then_some(Reason::NoKernel))
                .or(is_unbounded.then_some(Reason::Unbounded))
                .or(feeds_decision.then_some(Reason::FeedsDecision))
                .or(node.origin.names().any(|name| name == RESCALING).then_some(Reason::Rescaling))
                .or((is_final && is_slow).then_some(Reason::Slow));
            self.nodes[position] = reason.map_or(Precision::Asked, |reason| Precision::Higher(DType::F32, reason));
        }
    }

    /// Whether a node may stay float for speed, or for the precision that hybrid layers give.
    fn may_choose_float(&self) -> bool {
        self.asked == DType::I8 && !self.integer_only
    }

    /// The integers of the mode.
    pub(super) fn asked(&self) -> DType {
        self.asked
    }

    pub(super) fn precision(&self, position: usize) -> &Precision {
        &self.nodes[position]
    }

    /// The integers that the node computes on, if it does.
    pub(super) fn dtype(&self, position: usize) -> Option<DType> {
        match self.nodes[position] {
            Precision::Asked => Some(self.asked),
            Precision::Higher(dtype, _) if dtype != DType::F32 => Some(dtype),
            _ => None,
        }
    }

    /// Whether the node is at higher precision by tenon's choice, and not because the user wants it left alone.
    pub(super) fn was_raised(&self, position: usize) -> bool {
        matches!(self.nodes[position], Precision::Higher(_, reason) if reason != Reason::Named)
    }

    /// Whether the node takes floats and gives floats.
    pub(super) fn is_float(&self, position: usize) -> bool {
        matches!(self.nodes[position], Precision::Higher(DType::F32, _) | Precision::Hybrid)
    }

    /// The plan with these nodes at higher precision, and with them those that only pass their results on.
    ///
    /// A layer that can be hybrid keeps its 8-bit products, unless the constant that holds its weights is raised too.
    pub(super) fn raising(&self, flow: &Flow, kernels: &Kernels, raised: &NodeSet) -> Self {
        let mut plan = self.clone();
        let is_higher = |plan: &Self, at: usize| matches!(plan.nodes[at], Precision::Higher(..) | Precision::Hybrid);
        for (position, node) in flow.graph.nodes().iter().enumerate() {
            let comes_higher = |x| flow.graph.producer_id(x).is_some_and(|id| is_higher(&plan, id.index()));
            let operands = || flow.activations(&node.inputs);
            let follows = selects(node) && operands().next().is_some() && operands().all(comes_higher);
            let keeps_weights = || flow.weights_position(node).is_some_and(|weights| !raised.contains(&weights));
            if raised.contains(&position) && self.may_be_hybrid(position, kernels) && keeps_weights() {
                plan.nodes[position] = Precision::Hybrid;
            } else if follows || raised.contains(&position) {
                let is_follower = selects(node) && operands().next().is_some();
                plan.raise(position, kernels, if is_follower { Reason::Isolated } else { Reason::Accuracy });
            }
        }
        // What only leads from an input to raised layers would round that input for nothing.
        for (position, node) in flow.graph.nodes().iter().enumerate().rev().filter(|(_, node)| node.op.is_movement()) {
            let is_table = flow.activations(&node.inputs).next().is_none();
            if !is_table
                && flow.successors(node).next().is_some()
                && flow.successors(node).all(|(at, _)| is_higher(&plan, at))
            {
                plan.raise(position, kernels, Reason::Isolated);
            }
        }
        plan.settle_islands(flow, kernels);
        plan
    }

    pub(super) fn may_be_hybrid(&self, position: usize, kernels: &Kernels) -> bool {
        let is_open = matches!(self.nodes[position], Precision::Asked | Precision::Hybrid);
        is_open && self.may_choose_float() && kernels.can_be_hybrid(position)
    }

    pub(super) fn can_raise(&self, position: usize, kernels: &Kernels) -> bool {
        let has_wider = !self.integer_only || (self.asked == DType::I8 && kernels.get(position, DType::I16).is_some());
        has_wider && matches!(self.nodes[position], Precision::Asked | Precision::Hybrid)
    }

    fn raise(&mut self, position: usize, kernels: &Kernels, reason: Reason) {
        if self.can_raise(position, kernels) {
            self.nodes[position] = Precision::Higher(if self.integer_only { DType::I16 } else { DType::F32 }, reason);
        }
    }

    fn refuse_float(&self, flow: &Flow) -> Result<()> {
        let floats = flow.graph.nodes().iter().zip(&self.nodes).filter_map(|(node, precision)| match precision {
            Precision::Higher(_, reason) => Some((node, reason)),
            _ => None,
        });
        let floats: Vec<_> = floats.collect();
        // A node that merely feeds a decision is not the cause.
        let Some((node, reason)) = floats.iter().min_by_key(|(_, reason)| **reason == Reason::FeedsDecision) else {
            return Ok(());
        };
        let others =
            if floats.len() > 1 { format!(" ({} nodes stay float in all)", floats.len()) } else { String::new() };
        let error = error!("the model must be integer only, but this {} stays float: {reason}{others}", node.op.name());
        Err(node.origin.blame(
            error.with_help("end the model before it with --output-name, or leave out --integer-only if it is given"),
        ))
    }
}

/// The conversions that the model has already are the edge of its float part, not in it.
fn computes_in_float(flow: &Flow, node: &Node) -> bool {
    let has_floats = |graph: &tenon_ir::Graph| {
        graph
            .nodes()
            .iter()
            .any(|node| !matches!(node.op, Op::Constant(_)) && node.outputs.iter().any(|&x| graph.dtype(x).is_float()))
    };
    let is_float = node.inputs.iter().chain(&node.outputs).any(|&x| flow.graph.dtype(x).is_float());
    (is_float || node.op.graphs().into_iter().any(has_floats))
        && !matches!(node.op, Op::Constant(_) | Op::Quantize(_) | Op::Dequantize)
}

/// For each node, the first of the `members` that it is linked to by float values between members.
fn connected(flow: &Flow, is_member: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut sets = Sets::new(flow.graph.nodes().len());
    for (position, node) in flow.graph.nodes().iter().enumerate().filter(|&(position, _)| is_member(position)) {
        let producers = flow.activations(&node.inputs).filter_map(|x| flow.graph.producer_id(x));
        producers.filter(|id| is_member(id.index())).for_each(|id| sets.join(position, id.index()));
    }
    sets.into_roots()
}
