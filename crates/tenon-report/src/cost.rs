//! Arithmetic, weights and working memory, for one sample.

use tenon_ir::{Dim, Graph, Node, Op, Symbol, Value};

/// Counts with each dynamic batch dim as 1. What depends on another dynamic dim is `None`.
pub struct Costs<'a> {
    graph: &'a Graph,
    batches: Vec<&'a Symbol>,
    is_weight: Vec<bool>,
}

/// A whole model's costs. A nested graph counts once, however often it runs.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Totals {
    pub parameters: u64,
    pub weight_bytes: u64,
    pub macs: Option<u64>,
    /// The largest sum of live tensors, in the order in which the nodes stand.
    pub peak_bytes: Option<u64>,
}

impl<'a> Costs<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let shapes = graph.inputs().iter().map(|&input| graph.shape(input)).filter(|shape| shape.len() > 1);
        Self::with_batches(graph, shapes.filter_map(|shape| shape[0].as_symbol()).collect())
    }

    fn with_batches(graph: &'a Graph, batches: Vec<&'a Symbol>) -> Self {
        let mut is_weight = vec![false; graph.value_count()];
        for node in graph.nodes() {
            let unpacks = matches!(node.op, Op::Constant(_) | Op::Dequantize | Op::Densify(_) | Op::Cast(_));
            let of_weights = unpacks && node.inputs.iter().all(|input| is_weight[input.index()]);
            node.outputs.iter().for_each(|output| is_weight[output.index()] = of_weights);
        }
        Self { graph, batches, is_weight }
    }

    pub(crate) fn graph(&self) -> &'a Graph {
        self.graph
    }

    pub(crate) fn nested(&self, graph: &'a Graph) -> Self {
        Self::with_batches(graph, self.batches.clone())
    }

    pub fn totals(&self) -> Totals {
        let nodes = self.graph.with_nested().into_iter().flat_map(Graph::nodes);
        let constants = nodes.filter_map(|node| if let Op::Constant(tensor) = &node.op { Some(tensor) } else { None });
        let (mut parameters, mut weight_bytes) = (0, 0);
        for tensor in constants {
            weight_bytes += tensor.bytes().len() as u64;
            parameters += if tensor.dtype().is_float() || tensor.quant().is_some() { tensor.len() as u64 } else { 0 };
        }
        let peak_bytes = self.live_bytes().map(|live| live.into_iter().max().unwrap_or(0));
        Totals { parameters, weight_bytes, macs: self.all_macs(), peak_bytes }
    }

    /// Whether a value is a constant, or only unpacks one.
    pub(crate) fn is_weight(&self, value: Value) -> bool {
        self.is_weight[value.index()]
    }

    /// The stored bytes behind a value, which are none unless it is a weight.
    pub(crate) fn weight_bytes(&self, value: Value) -> u64 {
        let operand = |&value: &Value| self.graph.producer(value)?.inputs.first().copied();
        let stored = std::iter::successors(self.is_weight(value).then_some(value), operand).last();
        stored.and_then(|value| self.graph.as_constant(value)).map_or(0, |tensor| tensor.bytes().len() as u64)
    }

    /// The multiply-adds of convolutions and matrix products. Other ops count as none.
    pub(crate) fn macs(&self, node: &Node) -> Option<u64> {
        let operand = |position: usize| self.graph.shape(node.inputs[position]);
        let product = |a: &[Dim], b: &[Dim]| Some(self.count(a)?.saturating_mul(self.count(b)?));
        let result = node.outputs.first().map_or(&[][..], |&output| self.graph.shape(output));
        match node.op {
            Op::Conv { .. } | Op::FullyConnected { .. } => product(result, &operand(1)[1..]),
            Op::ConvTranspose { .. } => product(operand(0).split_last()?.1, operand(1)),
            Op::MatMul { transpose_a, .. } => {
                let inner = operand(0).len() - 1 - usize::from(transpose_a);
                product(result, &operand(0)[inner..=inner])
            }
            Op::Lstm(_) => sum([3, 4].map(|weights| product(&operand(0)[..2], operand(weights)))),
            _ => sum(node.op.graphs().into_iter().map(|graph| self.nested(graph).all_macs())),
        }
    }

    fn all_macs(&self) -> Option<u64> {
        sum(self.graph.nodes().iter().map(|node| self.macs(node)))
    }

    /// The bytes of tensors other than weights that are alive while each node runs.
    pub(crate) fn live_bytes(&self) -> Option<Vec<u64>> {
        let bytes = |value: &Value| match self.is_weight(*value) {
            true => Some(0),
            false => self.count(self.graph.shape(*value))?.checked_mul(self.graph.dtype(*value).size() as u64),
        };
        let mut uses = self.graph.use_counts();
        let mut alive = sum(self.graph.inputs().iter().map(bytes))?;
        let mut live = Vec::new();
        for node in self.graph.nodes() {
            alive = alive.checked_add(sum(node.outputs.iter().map(bytes))?)?;
            live.push(alive);
            for input in &node.inputs {
                uses[input.index()] -= 1;
                alive -= if uses[input.index()] == 0 { bytes(input)? } else { 0 };
            }
            alive -= sum(node.outputs.iter().filter(|output| uses[output.index()] == 0).map(bytes))?;
        }
        Some(live)
    }

    fn count(&self, dims: &[Dim]) -> Option<u64> {
        let size = |dim: &Dim| u64::try_from(dim.evaluate(&|symbol| self.batches.contains(&symbol).then_some(1))?).ok();
        dims.iter().try_fold(1u64, |count, dim| Some(count.saturating_mul(size(dim)?)))
    }
}

fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().try_fold(0u64, |sum, count| sum.checked_add(count?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn totals(input: &str) -> Totals {
        let text = format!(
            "%x = input f32{input}\n%w = constant f32[3,2] [1,2,3,4,5,6]\n\
             %y = fully_connected %x %w asymmetric=false\n%z = tanh %y\nreturn %z\n"
        );
        Costs::new(&text.parse().unwrap()).totals()
    }

    #[test]
    fn counts_one_sample() {
        let (macs, peak_bytes) = (Some(5 * 3 * 2), Some(2 * 5 * 3 * 4));
        assert_eq!(totals("[batch,5,2]"), Totals { parameters: 6, weight_bytes: 24, macs, peak_bytes });
    }

    #[test]
    fn does_not_guess_other_open_dims() {
        let totals = totals("[1,length,2]");
        assert_eq!((totals.parameters, totals.macs, totals.peak_bytes), (6, None, None));
    }
}
