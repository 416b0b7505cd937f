//! The most that each size which depends on values can be.

use std::collections::HashMap;

use tenon_ir::{Dim, Graph, Node, Op, Result, Shape, Symbol, error, infer};

/// A larger bound follows from nothing but the limit on the size of an axis.
const MAX_BOUND: i64 = 1 << 24;

pub struct Bounds(HashMap<Symbol, i64>);

impl Bounds {
    pub fn new(graph: &Graph) -> Self {
        let mut bounds = Self(HashMap::new());
        bounds.learn(graph);
        bounds
    }

    /// The size that an axis is padded to. One that varies keeps an element, so that position 0 can always be read.
    pub fn of(&self, dim: &Dim) -> Result<Dim> {
        let bounded = dim.substitute(&|symbol| Some(Dim::from(symbol.clone()).clamp(0, *self.0.get(symbol)?)));
        match bounded.upper_bound() {
            _ if bounded.known().is_some() => Ok(bounded),
            bound @ ..=MAX_BOUND => Ok(bound.max(1).into()),
            _ => Err(error!("nothing in the model limits them")),
        }
    }

    pub(super) fn of_shape(&self, shape: &Shape) -> Result<Shape> {
        shape.iter().map(|dim| self.of(dim)).collect()
    }

    fn learn(&mut self, graph: &Graph) {
        for node in graph.nodes() {
            let operand = || graph.shape(node.inputs[0]);
            match &node.op {
                Op::NonZero => self.limit(&graph.shape(node.outputs[0])[0], &[operand().elements()]),
                Op::Slice(spans) => spans
                    .iter()
                    .zip(operand())
                    .for_each(|(span, size)| self.limit(&span.len, std::slice::from_ref(size))),
                Op::TopK { k } => self.limit(k, &operand()[operand().len() - 1..]),
                Op::If { then, otherwise } => {
                    self.learn(then);
                    self.learn(otherwise);
                    for (at, &result) in node.outputs.iter().enumerate() {
                        for (axis, dim) in graph.shape(result).iter().enumerate() {
                            let sizes =
                                [then, otherwise].map(|branch| branch.shape(branch.outputs()[at])[axis].clone());
                            self.limit(dim, &sizes);
                        }
                    }
                }
                _ => {}
            }
            for (symbol, size) in abbreviations(graph, node) {
                self.limit(&symbol.into(), &[size]);
            }
        }
    }

    /// Notes that a symbol which has no bound yet is at most the largest of `sizes`.
    fn limit(&mut self, dim: &Dim, sizes: &[Dim]) {
        let bounds: Option<Vec<i64>> = sizes.iter().map(|size| self.of(size).ok()?.known()).collect();
        if let Some((symbol, bound)) = dim.as_symbol().zip(bounds.and_then(|bounds| bounds.into_iter().max())) {
            self.0.entry(symbol.clone()).or_insert(bound);
        }
    }
}

/// The symbols that a node's results have in place of expressions that grew too long, each with its expression.
pub(super) fn abbreviations(graph: &Graph, node: &Node) -> Vec<(Symbol, Dim)> {
    if node.op == Op::NonZero || !node.op.graphs().is_empty() {
        return Vec::new();
    }
    let inferred = infer(&node.op, &graph.types(&node.inputs)).unwrap_or_default();
    let dims =
        graph.types(&node.outputs).into_iter().zip(&inferred).flat_map(|(ty, exact)| ty.shape.iter().zip(&exact.shape));
    dims.filter(|(dim, exact)| dim != exact)
        .filter_map(|(dim, exact)| Some((dim.as_symbol()?.clone(), exact.clone())))
        .collect()
}
