//! What is known of a graph's values before it runs.

use std::rc::Rc;

use tenon_ir::{Dim, Graph, Op, Symbol, Tensor, Value};

pub(crate) struct Scope<'a> {
    pub(crate) graph: &'a Graph,
    /// The symbols that count as 1.
    batches: Rc<[&'a Symbol]>,
    /// For each value that is a constant or only unpacks one, that constant.
    weights: Vec<Option<&'a Tensor>>,
    /// For each input, whether the graph around this one holds it all the while.
    is_borrowed: Vec<bool>,
}

impl<'a> Scope<'a> {
    pub(super) fn of_entry(graph: &'a Graph) -> Self {
        let shapes = graph.inputs().iter().map(|&input| graph.shape(input)).filter(|shape| shape.len() > 1);
        let batches = shapes.filter_map(|shape| shape[0].as_symbol()).collect();
        Self::new(graph, batches, graph.inputs().iter().map(|_| None), vec![false; graph.inputs().len()])
    }

    /// The scope of a graph nested in this one. `unchanged` has, for each input that is always one value of this
    /// graph, that value.
    pub(super) fn nested(&self, graph: &'a Graph, unchanged: &[Option<Value>]) -> Self {
        let weights = unchanged.iter().map(|&value| self.weight(value?));
        Self::new(graph, self.batches.clone(), weights, unchanged.iter().map(Option::is_some).collect())
    }

    fn new(
        graph: &'a Graph,
        batches: Rc<[&'a Symbol]>,
        arguments: impl Iterator<Item = Option<&'a Tensor>>,
        is_borrowed: Vec<bool>,
    ) -> Self {
        let mut weights = vec![None; graph.value_count()];
        graph.inputs().iter().zip(arguments).for_each(|(input, weight)| weights[input.index()] = weight);
        for node in graph.nodes() {
            let weight = match &node.op {
                Op::Constant(tensor) => Some(tensor),
                Op::Dequantize | Op::Densify(_) | Op::Cast(_) => weights[node.inputs[0].index()],
                _ => None,
            };
            node.outputs.iter().for_each(|output| weights[output.index()] = weight);
        }
        Self { graph, batches, weights, is_borrowed }
    }

    /// The stored constant behind a value, if it is a weight.
    pub(crate) fn weight(&self, value: Value) -> Option<&'a Tensor> {
        self.weights[value.index()]
    }

    /// The inputs that take memory of this graph's own.
    pub(super) fn owned_inputs(&self) -> impl Iterator<Item = Value> {
        self.graph.inputs().iter().zip(&self.is_borrowed).filter(|(_, borrowed)| !**borrowed).map(|(&input, _)| input)
    }

    pub(super) fn evaluate(&self, dim: &Dim) -> Option<i64> {
        dim.evaluate(&|symbol| self.batches.contains(&symbol).then_some(1))
    }

    pub(super) fn size(&self, dim: &Dim) -> Option<u64> {
        self.evaluate(dim)?.try_into().ok()
    }

    pub(super) fn bytes(&self, value: Value) -> Option<u64> {
        let element = self.graph.dtype(value).size() as u64;
        self.graph.shape(value).iter().try_fold(element, |bytes, dim| bytes.checked_mul(self.size(dim)?))
    }
}
