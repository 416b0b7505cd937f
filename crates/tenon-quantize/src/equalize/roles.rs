//! What each op does with factors on its operands' channels.

use tenon_ir::op::{Binary, Reduce, Unary};
use tenon_ir::{DType, Dim, Graph, Node, Op, Tensor, Value};
use tenon_passes::target::Target;

use crate::gates::{GateForm, Gated};
use crate::weights::are_float_constants;

/// What a node does with factors on the last axis of its operands.
pub(super) enum Role {
    /// Its weights take on any factors of its input and of its result.
    Layer,
    /// It multiplies each channel by a constant, which takes on the factors as a layer's weights do.
    Scale,
    /// It multiplies the operand at this position by a small tensor of gates, as in squeeze-and-excitation. Scaling
    /// those is next to free, so the product need not have the operand's factors.
    Excitation(usize),
    /// The factors of these operands, by their position, become the result's. A constant is scaled to match.
    Passes(Vec<usize>),
    /// It passes them on, once its gate is told of them.
    Gate(Gated, GateForm),
    /// It is a piece of a gate.
    InGate,
    /// It needs the true numbers, and gives true numbers.
    Foreign,
}

impl Role {
    /// Whether the node needs the true numbers of this operand.
    pub(super) fn needs_truth_of(&self, node: &Node, operand: Value) -> bool {
        let mut positions = (0..node.inputs.len()).filter(|&position| node.inputs[position] == operand);
        match self {
            Self::Passes(passed) => positions.any(|position| !passed.contains(&position)),
            Self::Excitation(features) => positions.any(|position| position != *features),
            Self::Foreign => true,
            Self::Layer | Self::Scale | Self::Gate(..) | Self::InGate => false,
        }
    }
}

/// The size of the last axis, if the value is a float activation for which that is known.
pub(super) fn channels(graph: &Graph, value: Value) -> Option<usize> {
    let is_activation = graph.dtype(value) == DType::F32 && graph.as_constant(value).is_none();
    graph.shape(value).last()?.size().filter(|&size| is_activation && size > 0)
}

pub(super) fn roles(graph: &Graph, target: &dyn Target) -> Vec<Role> {
    let (uses, consumers) = (graph.use_counts(), graph.consumers());
    let has_weights = |node: &Node| {
        node.op.is_weighted()
            && channels(graph, node.inputs[0]).is_some()
            && are_float_constants(graph, &node.inputs[1..])
    };
    // Layers that share weights take the same factors, so that the weights are still stored once.
    let is_layer = |node: &Node| {
        let is_alike = |other: &Node| {
            has_weights(other)
                && channels(graph, other.inputs[0]) == channels(graph, node.inputs[0])
                && other.inputs[1] == node.inputs[1]
        };
        has_weights(node) && consumers[node.inputs[1].index()].iter().all(|id| is_alike(&graph.nodes()[id.index()]))
    };
    let mut roles: Vec<Role> = Vec::new();
    for node in graph.nodes() {
        let gated = Gated::ending_in(graph, &uses, node).filter(|gated| channels(graph, gated.x).is_some());
        let role = if let Some(gated) = gated {
            let inner: Vec<_> = gated.inner.iter().filter_map(|&inner| graph.producer_id(inner)).collect();
            inner.into_iter().for_each(|id| roles[id.index()] = Role::InGate);
            let is_image = (3..=4).contains(&graph.rank(gated.x));
            Role::Gate(
                gated,
                if is_image && !target.fuses_elementwise() { GateForm::Depthwise } else { GateForm::Product },
            )
        } else if is_layer(node) {
            Role::Layer
        } else if scales_channels(graph, node) {
            Role::Scale
        } else if let Some(features) = excited(graph, node) {
            Role::Excitation(features)
        } else {
            passed_on(graph, node).map_or(Role::Foreign, Role::Passes)
        };
        roles.push(role);
    }
    roles
}

fn scales_channels(graph: &Graph, node: &Node) -> bool {
    let (Op::Binary(Binary::Mul), &[x, scales]) = (&node.op, node.inputs.as_slice()) else { return false };
    let is_vector =
        |tensor: &Tensor| Some(tensor.len()) == channels(graph, x) && tensor.shape().last() == Some(&tensor.len());
    graph.as_constant(scales).is_some_and(|tensor| is_vector(tensor) && tensor.splat().is_none())
}

/// If the node multiplies an image by one number for each channel that it has computed: the image's position.
fn excited(graph: &Graph, node: &Node) -> Option<usize> {
    (node.op == Op::Binary(Binary::Mul) && (3..=4).contains(&graph.rank(node.outputs[0]))).then_some(())?;
    let width = channels(graph, node.outputs[0])
        .filter(|&width| node.inputs.iter().all(|&x| channels(graph, x) == Some(width)))?;
    let is_vector = |x: Value| graph.shape(x)[1..].iter().product::<Dim>() == width as i64;
    (0..2).find(|&at| !is_vector(node.inputs[at]) && is_vector(node.inputs[1 - at]))
}

/// The positions of the operands whose factors become the result's.
fn passed_on(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    let &result = node.outputs.first()?;
    let (width, last) = (channels(graph, result)?, graph.rank(result) - 1);
    let all = 0..node.inputs.len();
    let is_bounded = |x| {
        let op = graph.producer(x).map(|node| &node.op);
        matches!(op, Some(Op::Unary(Unary::Sigmoid | Unary::Tanh) | Op::Clamp { max: ..=1.0, .. }))
    };
    let passed: Vec<usize> = match &node.op {
        Op::Clamp { min: 0.0, .. } | Op::LeakyRelu { .. } | Op::Binary(Binary::PRelu) => vec![0],
        Op::Pool { .. } | Op::Resize { .. } => vec![0],
        Op::Pad { widths, .. } if node.inputs.len() == 1 && widths[last].iter().all(|width| *width == 0) => vec![0],
        Op::Transpose(perm) if perm[last] == last => vec![0],
        Op::Reduce { kind: Reduce::Mean | Reduce::Sum | Reduce::Max, axes } if !axes.contains(&last) => vec![0],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Max) => all.collect(),
        // The factor goes with the features, and not with their gate.
        Op::Binary(Binary::Mul) if node.inputs[0] != node.inputs[1] => {
            let is_whole = |x| graph.shape(x) == graph.shape(result) && graph.as_constant(x).is_none();
            vec![all.into_iter().find(|&at| is_whole(node.inputs[at]) && !is_bounded(node.inputs[at]))?]
        }
        Op::Reshape(_) => return width.is_multiple_of(channels(graph, node.inputs[0])?).then(|| vec![0]),
        Op::Slice(spans) if spans[last].step == 1 && spans[last].start.size().is_some() => {
            return channels(graph, node.inputs[0]).map(|_| vec![0]);
        }
        Op::Split { .. } | Op::Concat { .. } => {
            let are_known = node.inputs.iter().chain(&node.outputs).all(|&x| channels(graph, x).is_some());
            return are_known.then(|| all.collect());
        }
        _ => return None,
    };
    let keeps_channels =
        |&at: &usize| graph.as_constant(node.inputs[at]).is_some() || channels(graph, node.inputs[at]) == Some(width);
    passed.iter().all(keeps_channels).then_some(passed)
}
