//! Looks ahead: in which orders the nodes after a value need it.

use tenon_ir::{Graph, Node, Op, Value};

use super::arrangement::arranged_operands;
use crate::rules::volume;

/// More orders than this for one value do not occur in practice, and would make the analysis quadratic.
const MAX_ORDERS: usize = 4;

/// An order that is needed, as a transpose of the value, and the elements to be moved if it lies in another.
type Demand = (Vec<usize>, f64);

/// Tables by the index of a value.
pub(super) struct Demands {
    orders: Vec<Vec<Demand>>,
    /// Whether something ahead takes a transpose in for free, whichever it is.
    absorbs: Vec<bool>,
}

impl Demands {
    pub(super) fn of(graph: &Graph) -> Self {
        let count = graph.value_count();
        let mut demands = Self { orders: vec![Vec::new(); count], absorbs: vec![false; count] };
        graph.outputs().iter().for_each(|&output| demands.add_plain(graph, output));
        graph.nodes().iter().rev().for_each(|node| demands.visit(graph, node));
        demands
    }

    /// The orders that are needed of `value`.
    pub(super) fn orders(&self, value: Value) -> impl Iterator<Item = &[usize]> {
        self.orders[value.index()].iter().map(|(perm, _)| perm.as_slice())
    }

    /// The elements that will be moved if `value` lies in the order `perm`, or in one that is no plain transpose.
    pub(super) fn cost(&self, value: Value, perm: Option<&[usize]>) -> f64 {
        self.orders[value.index()].iter().filter(|(order, _)| Some(&order[..]) != perm).map(|(_, cost)| cost).sum()
    }

    fn visit(&mut self, graph: &Graph, node: &Node) {
        let Some(&x) = node.inputs.first() else { return };
        let absorbs = node.outputs.iter().any(|output| self.absorbs[output.index()]);
        let arranged = arranged_operands(graph, &node.op, &node.inputs);
        let served = match &node.op {
            Op::Transpose(perm) => {
                self.absorbs[x.index()] = true;
                self.add(graph, x, perm.clone(), f64::INFINITY);
                1
            }
            // What lies beyond a reshape is not followed in detail.
            Op::Reshape(_) if absorbs => {
                self.absorbs[x.index()] = true;
                1
            }
            Op::FullyConnected { .. } if graph.is_weights(node.inputs[1]) => {
                self.absorbs[x.index()] = true;
                0
            }
            _ => {
                let ahead: Vec<Demand> = node.outputs.iter().flat_map(|out| self.orders[out.index()].clone()).collect();
                for &operand in arranged {
                    self.absorbs[operand.index()] |= absorbs || matches!(node.op, Op::Reduce { .. });
                    ahead.iter().for_each(|(perm, cost)| self.add(graph, operand, perm.clone(), *cost));
                }
                arranged.len()
            }
        };
        node.inputs[served..].iter().for_each(|&operand| self.add_plain(graph, operand));
    }

    fn add_plain(&mut self, graph: &Graph, value: Value) {
        self.add(graph, value, (0..graph.rank(value)).collect(), f64::INFINITY);
    }

    /// One transpose of the value itself serves all that need an order, so that bounds the cost.
    fn add(&mut self, graph: &Graph, value: Value, perm: Vec<usize>, cost: f64) {
        let (orders, bound) = (&mut self.orders[value.index()], volume(graph.shape(value)));
        if let Some((_, total)) = orders.iter_mut().find(|(order, _)| *order == perm) {
            *total = (*total + cost).min(bound);
        } else if orders.len() < MAX_ORDERS {
            orders.push((perm, cost.min(bound)));
        }
    }
}
