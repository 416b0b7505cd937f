//! Moves the borders between float and integer nodes to where they cost least.

use tenon_ir::op::Unary;
use tenon_ir::{DType, Node, Op};

use super::delicate::is_layers_activation;
use super::{Precision, PrecisionPlan, Reason, connected};
use crate::cost::is_depthwise;
use crate::integer::kernels::Kernels;
use crate::integer::tail::is_layer;
use crate::integer::{Flow, selects};
use crate::scheme::NodeSet;

impl PrecisionPlan {
    /// Lets float parts grow up to the dense layers, which is where integers pay.
    ///
    /// A conversion is needed either way, and what lies between is then exact. In a transformer, this leaves the norms,
    /// the attention and the residual sums in float, and each layer by itself.
    pub(super) fn grow_float_parts(&mut self, flow: &Flow) {
        let nodes = || flow.graph.nodes().iter().enumerate();
        let backwards = nodes().rev().map(|(position, node)| {
            (position, node, flow.successors(node).map(|(successor, _)| Some(successor)).collect::<Vec<_>>())
        });
        let forwards = nodes().map(|(position, node)| {
            let producers = flow.activations(&node.inputs).map(|x| flow.graph.producer_id(x).map(|id| id.index()));
            (position, node, producers.collect())
        });
        for (position, node, neighbours) in backwards.chain(forwards) {
            let grows = |neighbour: &Option<usize>| {
                use Reason::{Isolated, NoKernel, Rescaling, Slow, Unbounded, Variance};
                let precision = neighbour.map(|neighbour| &self.nodes[neighbour]);
                matches!(
                    precision,
                    Some(Precision::Higher(_, NoKernel | Rescaling | Slow | Unbounded | Variance | Isolated))
                )
            };
            let stays = gains_from_integers(flow, node)
                || (is_layers_activation(flow, node) && self.follows_integer(flow, node));
            if self.nodes[position] == Precision::Asked
                && !stays
                && !neighbours.is_empty()
                && neighbours.iter().all(grows)
            {
                self.nodes[position] = Precision::Higher(DType::F32, Reason::Isolated);
            }
        }
    }

    fn follows_integer(&self, flow: &Flow, node: &Node) -> bool {
        let producer = flow.graph.producer_id(node.inputs[0]).map(|id| id.index());
        producer.is_some_and(|at| self.dtype(at).is_some() && gains_from_integers(flow, &flow.graph.nodes()[at]))
    }

    /// Integer nodes among float ones, with no layer of their own, would only add conversions and noise. A layer that is
    /// alone among them does its own conversions, with a scale for each row.
    pub(super) fn settle_islands(&mut self, flow: &Flow, kernels: &Kernels) {
        let graph = flow.graph;
        let parts = connected(flow, |position| self.dtype(position).is_some());
        let (mut with_layers, mut beside_float) = (NodeSet::new(), NodeSet::new());
        let mut computing = vec![Vec::new(); parts.len()];
        for (position, node) in graph.nodes().iter().enumerate().filter(|&(position, _)| self.dtype(position).is_some())
        {
            let producers = node.inputs.iter().filter_map(|&x| graph.producer_id(x)).map(|id| id.index());
            if producers.chain(flow.successors(node).map(|(successor, _)| successor)).any(|other| self.is_float(other))
            {
                beside_float.insert(parts[position]);
            }
            with_layers.extend((is_layer(node) || is_table(flow, node)).then_some(parts[position]));
            computing[parts[position]].extend((!selects(node) || is_table(flow, node)).then_some(position));
        }
        for (position, &part) in parts.iter().enumerate().filter(|(_, part)| beside_float.contains(part)) {
            let hybrid = match computing[part][..] {
                [layer] if self.may_be_hybrid(layer, kernels) => Some(layer),
                _ => None,
            };
            if hybrid == Some(position) {
                self.nodes[position] = Precision::Hybrid;
            } else if hybrid.is_some() || !with_layers.contains(&part) {
                self.nodes[position] = Precision::Higher(DType::F32, Reason::Isolated);
            }
        }
    }
}

fn is_table(flow: &Flow, node: &Node) -> bool {
    matches!(node.op, Op::Gather { .. }) && flow.graph.as_constant(node.inputs[0]).is_some()
}

/// Whether the node has weights to shrink or many products for each number that it reads.
fn gains_from_integers(flow: &Flow, node: &Node) -> bool {
    (is_layer(node) && !is_depthwise(flow.graph, node)) || is_table(flow, node)
}

/// Whether the node gets a faster form before it is planned for good.
pub(super) fn will_be_rewritten(node: &Node) -> bool {
    node.op == Op::Unary(Unary::HardSwish)
}
