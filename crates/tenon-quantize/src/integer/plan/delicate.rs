//! The nodes that 8 bits are known to harm, whatever a measurement on a few samples says.

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Node, Op, Value};
use tenon_passes::is_even;

use super::connected;
use crate::calibrate::Calibration;
use crate::integer::Flow;
use crate::integer::tail::{is_layer, mixes_units, tail};
use crate::scheme::NodeSet;

/// Whether a small change in the node's operands can make a large one in its result.
pub(super) fn is_decision(flow: &Flow, node: &Node) -> bool {
    match node.op {
        Op::Cast(dtype) => dtype.is_integer() && flow.graph.dtype(node.inputs[0]).is_float(),
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round) | Op::NonMaxSuppression { .. } => true,
        _ => false,
    }
}

/// If the node is the reciprocal root of summed squares: it, the nodes back to the squaring, and those that it scales.
pub(super) fn variance(flow: &Flow, (position, root): (usize, &Node)) -> Option<Vec<usize>> {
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

/// If the node scales the features of one of the `inputs` unevenly: it, and the nodes back to that input.
pub(super) fn standardization(flow: &Flow, inputs: &[Value], (position, scale): (usize, &Node)) -> Option<Vec<usize>> {
    let is_uneven = |&x: &Value| flow.graph.as_constant(x).is_some_and(|factors| !is_even(&factors.to_f32s()));
    (scale.op == Op::Binary(Binary::Mul) && scale.inputs.iter().any(is_uneven)).then_some(())?;
    let (mut nodes, mut node) = (vec![position], scale);
    loop {
        let is_affine = matches!(node.op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul)) || node.op.is_movement();
        let [operand] = flow.activations(&node.inputs).filter(|_| is_affine).collect::<Vec<_>>()[..] else {
            return None;
        };
        let Some(id) = flow.graph.producer_id(operand) else { return inputs.contains(&operand).then_some(nodes) };
        node = &flow.graph.nodes()[id.index()];
        nodes.push(id.index());
    }
}

/// Each part of the model's tail in which some value joins large and small numbers.
pub(super) fn mixed_tails(flow: &Flow, calibration: &Calibration) -> Vec<usize> {
    let (graph, tail) = (flow.graph, tail(flow));
    let in_tail = || graph.nodes().iter().enumerate().filter(|&(position, _)| tail[position]);
    let parts = connected(flow, |position| tail[position]);
    let mixes = |node: &Node| node.outputs.iter().any(|&result| mixes_units(flow, calibration, result));
    let mixed: NodeSet = in_tail().filter(|(_, node)| mixes(node)).map(|(position, _)| parts[position]).collect();
    let members =
        in_tail().filter(|&(position, node)| mixed.contains(&parts[position]) && !is_layers_activation(flow, node));
    members.map(|(position, _)| position).collect()
}

/// A layer's own activation stays with it.
pub(super) fn is_layers_activation(flow: &Flow, node: &Node) -> bool {
    matches!(node.op, Op::Clamp { .. }) && flow.graph.producer(node.inputs[0]).is_some_and(is_layer)
}
