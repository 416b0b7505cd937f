//! Finds the nodes that some outputs need, and copies them into a nested graph.

use std::collections::HashMap;
use std::ops::Range;

use super::Builder;
use crate::{Error, Graph, Node, NodeId, Op, Result, Value, error};

impl Builder {
    /// The nodes at the positions `among` that `outputs` need, in order.
    pub(super) fn live_nodes(&self, among: Range<usize>, outputs: &[Value]) -> Vec<&Node> {
        let live = self.liveness(among.clone(), outputs);
        self.graph.nodes[among].iter().zip(live).filter_map(|(node, live)| live.then_some(node)).collect()
    }

    /// For each of the nodes at the positions `among`, whether `outputs` need it.
    pub(super) fn liveness(&self, among: Range<usize>, outputs: &[Value]) -> Vec<bool> {
        let (start, nodes) = (among.start, &self.graph.nodes[among]);
        let mut live = vec![false; nodes.len()];
        let mark = |live: &mut [bool], id: Option<NodeId>| {
            if let Some(position) = id.and_then(|id| id.index().checked_sub(start)) {
                live[position] = true;
            }
        };
        outputs.iter().for_each(|&output| mark(&mut live, self.producer_id(output)));
        for (position, node) in nodes.iter().enumerate().rev() {
            if live[position] {
                node.inputs.iter().for_each(|&input| mark(&mut live, self.producer_id(input)));
                for symbol in node.op.needed_symbols() {
                    mark(&mut live, self.binders.get(&symbol).copied().flatten());
                }
            }
        }
        live
    }

    /// The node behind `value`, if a nested graph does better with a copy of it than with an input.
    pub(super) fn literal(&self, value: Value) -> Option<&Node> {
        self.producer(value).filter(|node| matches!(node.op, Op::Constant(_) | Op::Dims { .. }))
    }

    pub(super) fn extract(&self, nodes: &[&Node], inputs: &[Value], outputs: &[Value]) -> Result<Graph> {
        let mut copy = Extraction { source: self, graph: Graph::default(), values: HashMap::new() };
        for &input in inputs {
            copy.values.insert(input, copy.graph.push_input(self.ty(input).clone()));
        }
        nodes.iter().try_for_each(|node| copy.node(node))?;
        copy.graph.outputs = copy.values(outputs)?;
        Ok(copy.graph)
    }
}

pub(super) fn escaped_value() -> Error {
    error!("a value is used outside the loop that defines it")
}

struct Extraction<'a> {
    source: &'a Builder,
    graph: Graph,
    values: HashMap<Value, Value>,
}

impl Extraction<'_> {
    fn node(&mut self, node: &Node) -> Result<()> {
        let inputs = self.values(&node.inputs).map_err(|error| node.origin.blame(error))?;
        let types = self.source.types(&node.outputs).into_iter().cloned().collect();
        let outputs = self.graph.push(node.op.clone(), &inputs, types, node.origin.clone());
        self.values.extend(node.outputs.iter().copied().zip(outputs));
        Ok(())
    }

    fn values(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        let copy = |&value| {
            if !self.values.contains_key(&value) {
                let literal = self.source.literal(value);
                self.node(literal.ok_or_else(escaped_value)?)?;
            }
            Ok(self.values[&value])
        };
        values.iter().map(copy).collect()
    }
}
