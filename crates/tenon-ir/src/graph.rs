//! Nodes and values.

use smallvec::SmallVec;

use crate::{DType, Dim, Op, Origin, Result, Shape, Tensor, Type};

/// A tensor in one graph: an input, or a result of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

/// A node's position in its graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

impl Value {
    /// A number below [`Graph::value_count`], for tables beside the graph.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl NodeId {
    pub(crate) fn at(position: usize) -> Self {
        Self(position as u32)
    }

    /// The position in [`Graph::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The operands or the results of a node. A few lie inline.
pub type Values = SmallVec<[Value; 4]>;

/// One application of an op.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub op: Op,
    pub inputs: Values,
    pub outputs: Values,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Definition {
    pub ty: Type,
    pub producer: Option<NodeId>,
}

/// A pure function of tensors. Each node comes after those that it depends on.
///
/// A node depends on another through an operand, or through a [`Symbol`](crate::Symbol) in an attribute.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) values: Vec<Definition>,
    pub(crate) inputs: Vec<Value>,
    pub(crate) outputs: Vec<Value>,
}

impl Graph {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn inputs(&self) -> &[Value] {
        &self.inputs
    }

    /// The results. One may be a constant or an input, or be listed twice.
    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.values.len() as u32).map(Value)
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value.index()].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<&Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn shape(&self, value: Value) -> &Shape {
        &self.ty(value).shape
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    pub fn rank(&self, value: Value) -> usize {
        self.ty(value).rank()
    }

    pub fn producer_id(&self, value: Value) -> Option<NodeId> {
        self.values[value.index()].producer
    }

    /// The node that computes `value`, or `None` for an input.
    pub fn producer(&self, value: Value) -> Option<&Node> {
        self.producer_id(value).map(|id| &self.nodes[id.index()])
    }

    /// The operand of the `Dequantize` that computes `value`, if one does.
    pub fn decoded_from(&self, value: Value) -> Option<Value> {
        self.producer(value).filter(|node| node.op == Op::Dequantize).map(|node| node.inputs[0])
    }

    pub fn as_constant(&self, value: Value) -> Option<&Tensor> {
        match &self.producer(value)?.op {
            Op::Constant(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The constant that `value` is, or is the dequantized form of.
    pub fn stored_weights(&self, value: Value) -> Option<&Tensor> {
        self.as_constant(self.decoded_from(value).unwrap_or(value))
    }

    /// Whether the value is a constant, or is decoded from one in any way when the model is loaded.
    pub fn is_weights(&self, value: Value) -> bool {
        let decoded = |&value: &Value| {
            let node = self.producer(value)?;
            matches!(node.op, Op::Dequantize | Op::Densify(_) | Op::Quantize(_)).then(|| node.inputs[0])
        };
        std::iter::successors(Some(value), decoded).take(4).any(|value| self.as_constant(value).is_some())
    }

    /// How often each value, by its index, is an operand or an output.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.values.len()];
        for value in self.nodes.iter().flat_map(|node| &node.inputs).chain(&self.outputs) {
            counts[value.index()] += 1;
        }
        counts
    }

    /// The nodes that read each value, by its index, once for each operand that it is.
    pub fn consumers(&self) -> Vec<Vec<NodeId>> {
        let mut consumers = vec![Vec::new(); self.values.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            for value in &node.inputs {
                consumers[value.index()].push(NodeId::at(position));
            }
        }
        consumers
    }

    /// This graph and all graphs nested in it, each before those inside it.
    pub fn with_nested(&self) -> Vec<&Graph> {
        let nested = self.nodes.iter().flat_map(|node| node.op.graphs()).flat_map(Graph::with_nested);
        std::iter::once(self).chain(nested).collect()
    }

    /// Applies a pass to each nested graph, innermost first, and then to this one.
    pub fn map_all(mut self, pass: &mut dyn FnMut(Graph) -> Result<Graph>) -> Result<Graph> {
        for nested in self.nodes.iter_mut().flat_map(|node| node.op.graphs_mut()) {
            *nested = std::mem::take(nested).map_all(pass)?;
        }
        pass(self)
    }

    /// Gives each node's origin a number that later passes carry along. A name cannot tell nodes apart, since one
    /// source node may become many.
    pub fn numbered(mut self) -> Self {
        self.nodes.iter_mut().zip(0..).for_each(|(node, number)| node.origin.set_number(number));
        self
    }

    /// Changes every dim, in types and in attributes.
    pub fn map_dims(&mut self, change: &mut dyn FnMut(&mut Dim)) {
        self.values.iter_mut().flat_map(|value| value.ty.shape.iter_mut()).for_each(&mut *change);
        self.nodes.iter_mut().for_each(|node| node.op.map_dims(change));
    }

    pub(crate) fn define(&mut self, ty: Type, producer: Option<NodeId>) -> Value {
        self.values.push(Definition { ty, producer });
        Value(self.values.len() as u32 - 1)
    }

    pub(crate) fn push_input(&mut self, ty: Type) -> Value {
        let value = self.define(ty, None);
        self.inputs.push(value);
        value
    }

    pub(crate) fn push(&mut self, op: Op, inputs: &[Value], types: Vec<Type>, origin: Origin) -> Vec<Value> {
        let id = NodeId::at(self.nodes.len());
        let outputs: Vec<Value> = types.into_iter().map(|ty| self.define(ty, Some(id))).collect();
        self.nodes.push(Node { op, inputs: inputs.into(), outputs: outputs.as_slice().into(), origin });
        outputs
    }
}
