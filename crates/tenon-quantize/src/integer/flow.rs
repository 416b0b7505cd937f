//! The questions about a node's neighbours that planning asks.

use tenon_ir::{DType, Graph, Model, Node, NodeId, Value};

use super::lstm;

/// A graph with its uses.
pub(super) struct Flow<'a> {
    pub model: &'a Model,
    pub graph: &'a Graph,
    consumers: Vec<Vec<NodeId>>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, graph: &model.graph, consumers: model.graph.consumers() }
    }

    /// The nodes that read a value, with their positions.
    pub(super) fn readers(&self, value: Value) -> impl Iterator<Item = (usize, &'a Node)> {
        self.consumers[value.index()].iter().map(|id| (id.index(), &self.graph.nodes()[id.index()]))
    }

    /// The nodes that read any of a node's results.
    pub(super) fn successors(&self, node: &'a Node) -> impl Iterator<Item = (usize, &'a Node)> {
        node.outputs.iter().flat_map(|&result| self.readers(result))
    }

    /// The position of the constant that holds a layer's weights.
    pub(super) fn weights_position(&self, layer: &Node) -> Option<usize> {
        self.graph.producer_id(*layer.inputs.get(1)?).map(|id| id.index())
    }

    /// Whether the value is the cell of an LSTM, which is never rounded to 8 bits.
    pub(super) fn is_cell(&self, value: Value) -> bool {
        let mut nodes = self.graph.producer(value).into_iter().chain(self.readers(value).map(|(_, reader)| reader));
        nodes.any(|node| lstm::is_lstm(node) && [node.inputs[lstm::CELL], node.outputs[lstm::CELL]].contains(&value))
    }

    /// Whether the value is float and changes from call to call.
    pub(super) fn is_activation(&self, value: Value) -> bool {
        self.graph.dtype(value) == DType::F32 && self.graph.as_constant(value).is_none()
    }

    pub(super) fn activations(&self, values: &[Value]) -> impl Iterator<Item = Value> {
        values.iter().copied().filter(|&value| self.is_activation(value))
    }
}
