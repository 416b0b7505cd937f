//! Ends a builder's work: keeps the nodes that the outputs need, and numbers their values in order.

use super::Builder;
use super::extract::escaped_value;
use crate::{Graph, NodeId, Result, Value};

impl Builder {
    /// As [`Builder::finish`], for a graph that takes only some of the inputs.
    pub fn finish_part(mut self, inputs: &[Value], outputs: &[Value]) -> Result<Graph> {
        self.graph.inputs = inputs.to_vec();
        self.finish(outputs)
    }

    /// The graph that computes `outputs`, without the nodes that they do not need.
    pub fn finish(self, outputs: &[Value]) -> Result<Graph> {
        let live = self.liveness(0..self.graph.nodes.len(), outputs);
        let Graph { mut nodes, values, inputs, .. } = self.graph;
        let mut live = live.into_iter();
        nodes.retain(|_| live.next() == Some(true));

        let mut graph = Graph { values: Vec::with_capacity(values.len()), ..Graph::default() };
        let mut renumbered = vec![None; values.len()];
        for input in inputs {
            renumbered[input.index()] = Some(graph.push_input(values[input.index()].ty.clone()));
        }
        for (position, node) in nodes.iter_mut().enumerate() {
            for input in &mut node.inputs {
                *input = renumbered[input.index()].ok_or_else(|| node.origin.blame(escaped_value()))?;
            }
            for output in &mut node.outputs {
                let new = graph.define(values[output.index()].ty.clone(), Some(NodeId::at(position)));
                *output = *renumbered[output.index()].insert(new);
            }
        }
        let outputs = outputs.iter().map(|output| renumbered[output.index()].ok_or_else(escaped_value));
        Ok(Graph { nodes, outputs: outputs.collect::<Result<_>>()?, ..graph })
    }
}
