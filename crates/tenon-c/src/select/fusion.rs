//! Which nodes share one pass over memory: element-wise ops with one another, and with the kernel before them.

use std::collections::{BTreeSet, HashSet};

use tenon_ir::op::Reduce;
use tenon_ir::{DType, Graph, Node, NodeId, Op, Value};

use super::pointwise::works_on_vectors;

/// An epilogue has 12 operands, and a quantized layer takes up to five of them for itself.
const MAX_OPERANDS: usize = 7;
/// Longer chains are cut, since they would no longer fit the registers.
const MAX_NODES: usize = 24;

pub(super) struct Group<'a> {
    /// The node that has a kernel.
    pub(super) head: Option<&'a Node>,
    /// Element-wise nodes of one shape, in order. Only the last result is used outside the group.
    pub(super) chain: Vec<&'a Node>,
}

impl<'a> Group<'a> {
    pub(super) fn nodes(&self) -> impl DoubleEndedIterator<Item = &'a Node> {
        self.head.into_iter().chain(self.chain.iter().copied())
    }

    pub(super) fn last(&self) -> &'a Node {
        self.nodes().next_back().expect("a group has a node")
    }
}

/// All nodes in groups, each of which takes the place of its last node. Constants come first.
pub(super) fn groups(graph: &Graph) -> Vec<Group<'_>> {
    let (nodes, consumers) = (graph.nodes(), graph.consumers());
    let outputs: HashSet<Value> = graph.outputs().iter().copied().collect();
    let (mut groups, mut taken) = (Vec::new(), vec![false; nodes.len()]);
    for (position, last) in nodes.iter().enumerate().rev() {
        if taken[position] {
            continue;
        }
        if !works_on_vectors(graph, last) {
            groups.push(Group { head: Some(last), chain: Vec::new() });
            continue;
        }
        let (mut head, mut chain) = (None, BTreeSet::from([position]));
        let producers =
            |node: &Node| node.inputs.iter().filter_map(|&value| graph.producer_id(value)).collect::<Vec<_>>();
        // The latest candidate comes first, so that all of its consumers are decided.
        let mut candidates: BTreeSet<NodeId> = producers(last).into_iter().collect();
        while let Some(id) = candidates.pop_last() {
            let (node, result) = (&nodes[id.index()], nodes[id.index()].outputs[0]);
            let is_private =
                !outputs.contains(&result) && consumers[result.index()].iter().all(|by| chain.contains(&by.index()));
            if !is_private || graph.shape(result) != graph.shape(last.outputs[0]) {
                continue;
            }
            let members = chain.iter().map(|&member| &nodes[member]).chain([node]);
            if works_on_vectors(graph, node) && chain.len() < MAX_NODES && operands(graph, members) <= MAX_OPERANDS {
                chain.insert(id.index());
                candidates.extend(producers(node));
                taken[id.index()] = true;
            } else if head.is_none() && hands_over_vectors(graph, node) {
                head = Some(node);
                taken[id.index()] = true;
            }
        }
        groups.push(Group { head, chain: chain.into_iter().map(|member| &nodes[member]).collect() });
    }
    groups.reverse();
    groups.sort_by_key(|group| !matches!(group.last().op, Op::Constant(_)));
    groups
}

/// How many tensors and tables the nodes load, at most.
fn operands<'a>(graph: &Graph, nodes: impl Iterator<Item = &'a Node> + Clone) -> usize {
    let inside: HashSet<Value> = nodes.clone().map(|node| node.outputs[0]).collect();
    let is_literal = |value| graph.as_constant(value).is_some_and(|tensor| tensor.len() == 1);
    let inputs = nodes.clone().flat_map(|node| &node.inputs).copied();
    let tensors: HashSet<Value> = inputs.filter(|value| !inside.contains(value) && !is_literal(*value)).collect();
    let has_table = |node: &&Node| matches!(node.op, Op::Unary(_)) && graph.ty(node.inputs[0]).is_quantized();
    tensors.len() + nodes.filter(has_table).count()
}

/// Whether the node's kernel hands its results to an epilogue.
fn hands_over_vectors(graph: &Graph, node: &Node) -> bool {
    let x = || graph.ty(node.inputs[0]);
    match &node.op {
        op if op.is_product() => {
            x().dtype == DType::F32 || (x().is_quantized() && graph.dtype(node.outputs[0]).size() <= 2)
        }
        Op::Pool { .. } => true,
        Op::Reduce { kind: Reduce::Sum | Reduce::Mean, .. } if x().is_quantized() => true,
        Op::Reduce { .. } | Op::Normalize { .. } | Op::Resize { .. } => x().dtype == DType::F32,
        _ => false,
    }
}
