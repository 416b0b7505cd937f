//! The precision of each node.

use std::fmt;

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{DType, Node, Op, Result, Value, error};

use super::kernels::Kernels;
use super::tail::{is_layer, mixes_units};
use super::{Flow, selects};
use crate::Options;
use crate::calibrate::{Calibration, Range};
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
    /// `f32` or `i16`.
    Higher(DType, Reason),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Reason {
    Named,
    NoKernel,
    Unbounded,
    FeedsDecision,
    MixedUnits,
    Variance,
    Accuracy,
    Isolated,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Named => "--keep-float names it",
            Self::NoKernel => "the target has no integer kernel for it",
            Self::Unbounded => "it meets infinite or huge numbers",
            Self::FeedsDecision => "its result is rounded, or decides between boxes",
            Self::MixedUnits => "the model's tail joins large and small numbers, such as boxes and scores",
            Self::Variance => "it normalises by a variance, whose squares need twice the bits",
            Self::Accuracy => "--min-sqnr needs it",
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
    dtype: DType,
    nodes: Vec<Precision>,
}

impl PrecisionPlan {
    pub(super) fn new(
        flow: &Flow,
        calibration: &Calibration,
        kernels: &Kernels,
        tail: &[bool],
        options: &Options,
        dtype: DType,
    ) -> Result<Self> {
        let graph = flow.graph;
        let is_unbounded = |&x: &Value| {
            let constant = graph.as_constant(x).filter(|tensor| tensor.dtype() == DType::F32);
            let range = constant.map_or(calibration.of(x).extremes, |tensor| Range::of(&tensor.values()));
            range.magnitude() > MAX_MAGNITUDE
        };
        let mut plan = Self { dtype, nodes: vec![Precision::Untouched; graph.nodes().len()] };
        let mut decides = vec![false; graph.nodes().len()];
        for (position, node) in graph.nodes().iter().enumerate().rev().filter(|(_, node)| computes_in_float(flow, node))
        {
            let feeds_decision = !is_layer(node) && flow.successors(node).any(|(successor, _)| decides[successor]);
            decides[position] = feeds_decision || is_decision(flow, node);
            // Levels may saturate on their way to a node that drops the huge ones, as a max pool does its padding.
            let is_seen = |&result: &Value| {
                graph.outputs().contains(&result) || flow.readers(result).any(|(at, _)| plan.is_float(at))
            };
            let is_unbounded = match selects(node) {
                true => node.outputs.iter().filter(|result| is_seen(result)).any(is_unbounded),
                false => node.inputs.iter().chain(&node.outputs).any(is_unbounded),
            };
            let reason = (options.keeps_float(&node.origin).then_some(Reason::Named))
                .or(kernels.get(position, dtype).is_none().then_some(Reason::NoKernel))
                .or(is_unbounded.then_some(Reason::Unbounded))
                .or(feeds_decision.then_some(Reason::FeedsDecision));
            plan.nodes[position] = reason.map_or(Precision::Asked, |reason| Precision::Higher(DType::F32, reason));
        }
        if options.integer_only {
            plan.refuse_float(flow)?;
        }

        let in_tail = || graph.nodes().iter().enumerate().filter(|&(position, _)| tail[position]);
        let parts = connected(flow, |position| tail[position]);
        let mixes = |node: &Node| node.outputs.iter().any(|&result| mixes_units(flow, calibration, result));
        let mixed: NodeSet = in_tail().filter(|(_, node)| mixes(node)).map(|(position, _)| parts[position]).collect();
        for (position, node) in in_tail().filter(|&(position, _)| mixed.contains(&parts[position])) {
            // A layer's own activation stays with it.
            let follows_layer = node.inputs.iter().any(|&x| graph.producer(x).is_some_and(is_layer));
            if !(follows_layer && matches!(node.op, Op::Clamp { .. })) {
                plan.raise(position, kernels, options.integer_only, Reason::MixedUnits);
            }
        }
        for position in graph.nodes().iter().enumerate().filter_map(|root| variance(flow, root)).flatten() {
            plan.raise(position, kernels, options.integer_only, Reason::Variance);
        }
        plan.drop_islands(flow);
        Ok(plan)
    }

    pub(super) fn precision(&self, position: usize) -> &Precision {
        &self.nodes[position]
    }

    /// The integers that the node computes on, if it does.
    pub(super) fn dtype(&self, position: usize) -> Option<DType> {
        match self.nodes[position] {
            Precision::Asked => Some(self.dtype),
            Precision::Higher(dtype, _) if dtype != DType::F32 => Some(dtype),
            _ => None,
        }
    }

    fn is_float(&self, position: usize) -> bool {
        matches!(self.nodes[position], Precision::Higher(DType::F32, _))
    }

    /// The plan with these layers at higher precision, and with them the nodes that only pass their results on.
    pub(super) fn raising(&self, flow: &Flow, kernels: &Kernels, layers: &NodeSet, integer_only: bool) -> Self {
        let mut plan = self.clone();
        for (position, node) in flow.graph.nodes().iter().enumerate() {
            let is_higher =
                |x| flow.graph.producer_id(x).is_some_and(|id| matches!(plan.nodes[id.index()], Precision::Higher(..)));
            let operands = || flow.activations(&node.inputs);
            if layers.contains(&position) {
                plan.raise(position, kernels, integer_only, Reason::Accuracy);
            } else if selects(node) && operands().next().is_some() && operands().all(is_higher) {
                plan.raise(position, kernels, integer_only, Reason::Isolated);
            }
        }
        // What only leads from an input to raised layers would round that input for nothing.
        for (position, node) in flow.graph.nodes().iter().enumerate().rev().filter(|(_, node)| node.op.is_movement()) {
            let is_higher = |(successor, _): (usize, _)| matches!(plan.nodes[successor], Precision::Higher(..));
            if flow.successors(node).next().is_some() && flow.successors(node).all(is_higher) {
                plan.raise(position, kernels, integer_only, Reason::Isolated);
            }
        }
        plan
    }

    fn raise(&mut self, position: usize, kernels: &Kernels, integer_only: bool, reason: Reason) {
        let is_possible = !integer_only || (self.dtype == DType::I8 && kernels.get(position, DType::I16).is_some());
        if self.nodes[position] == Precision::Asked && is_possible {
            self.nodes[position] = Precision::Higher(if integer_only { DType::I16 } else { DType::F32 }, reason);
        }
    }

    /// Integer nodes among float ones, with no layer of their own, would only add conversions and noise.
    fn drop_islands(&mut self, flow: &Flow) {
        let graph = flow.graph;
        let parts = connected(flow, |position| self.dtype(position).is_some());
        let (mut with_layers, mut beside_float) = (NodeSet::new(), NodeSet::new());
        for (position, node) in graph.nodes().iter().enumerate().filter(|&(position, _)| self.dtype(position).is_some())
        {
            let producers = node.inputs.iter().filter_map(|&x| graph.producer_id(x)).map(|id| id.index());
            if producers.chain(flow.successors(node).map(|(successor, _)| successor)).any(|other| self.is_float(other))
            {
                beside_float.insert(parts[position]);
            }
            let is_table = matches!(node.op, Op::Gather { .. }) && graph.as_constant(node.inputs[0]).is_some();
            if is_layer(node) || is_table {
                with_layers.insert(parts[position]);
            }
        }
        for (precision, part) in self.nodes.iter_mut().zip(parts) {
            if beside_float.contains(&part) && !with_layers.contains(&part) {
                *precision = Precision::Higher(DType::F32, Reason::Isolated);
            }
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
        let error = error!("--integer-only is given, but this {} stays float: {reason}{others}", node.op.name());
        Err(node
            .origin
            .blame(error.with_help("leave out --integer-only, or end the model before it with --output-name")))
    }
}

/// Conversions to and from levels that the model has already are the edge of its float part, not in it.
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

/// Whether a small change in the node's operands can make a large one in its result.
fn is_decision(flow: &Flow, node: &Node) -> bool {
    match node.op {
        Op::Cast(dtype) => dtype.is_integer() && flow.graph.dtype(node.inputs[0]).is_float(),
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round) | Op::NonMaxSuppression { .. } => true,
        _ => false,
    }
}

/// If the node is the reciprocal root of summed squares: it, the nodes back to the squaring, and those that it scales.
fn variance(flow: &Flow, (position, root): (usize, &Node)) -> Option<Vec<usize>> {
    (root.op == Op::Unary(Unary::Rsqrt)).then_some(())?;
    let (mut nodes, mut node) = (vec![position], root);
    loop {
        let id = flow.graph.producer_id(flow.activations(&node.inputs).next()?)?.index();
        node = &flow.graph.nodes()[id];
        nodes.push(id);
        match node.op {
            Op::Binary(Binary::SquaredDifference) => break,
            Op::Binary(Binary::Mul) if node.inputs[0] == node.inputs[1] => break,
            _ if is_layer(node) || flow.activations(&node.inputs).count() > 1 => return None,
            _ => {}
        }
    }
    nodes.extend(flow.readers(root.outputs[0]).filter(|(_, reader)| !is_layer(reader)).map(|(reader, _)| reader));
    Some(nodes)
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
