//! Gives a fixed shape to each tensor whose size depends on values, as after a threshold or non-max suppression.
//!
//! Such a tensor is padded at the end of each axis, up to the most that the axis can hold. Its real size stays a dim
//! that is computed at run time. The padding holds anything, so an op that works across an axis first masks it, and an
//! op that moves elements along one follows the real sizes. This is the method of XLA's dynamic padder.

mod bounds;
mod movement;
mod ops;

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Dim, Graph, Node, Op, Operand, Result, Shape, Type, Value, ensure};
use tenon_ops::Shorthands;

use crate::deduplicate::deduplicate;
pub use bounds::Bounds;

/// Leaves a graph as it is unless its inputs and outputs have fixed shapes.
pub fn pad_to_bounds(graph: Graph) -> Result<Graph> {
    let is_fixed = |value: Value| graph.shape(value).is_static();
    let has_fixed_ends = graph.inputs().iter().chain(graph.outputs()).copied().all(is_fixed);
    if !has_fixed_ends || graph.values().all(is_fixed) {
        return Ok(graph);
    }
    // Exporters search one mask several times, and each search has a size of its own until they are merged.
    let graph = deduplicate(graph)?;
    let mut padder = Padder { b: crate::rules::builder(), bounds: Bounds::new(&graph) };
    let inputs = padder.b.inputs_like(&graph)?;
    let outputs = padder.graph(&graph, &inputs)?;
    padder.b.finish(&outputs)
}

/// Whether the graph suppresses boxes, so that a bound on their number may fix its shapes.
pub fn is_detector(graph: &Graph) -> bool {
    graph.with_nested().into_iter().flat_map(Graph::nodes).any(|node| matches!(node.op, Op::NonMaxSuppression { .. }))
}

/// A tensor of the new graph, whose first `real` elements along each axis are those of the old one.
#[derive(Clone)]
struct Padded {
    value: Value,
    real: Shape,
}

impl Padded {
    fn dynamic_axes(&self) -> Vec<usize> {
        (0..self.real.len()).filter(|&axis| self.real[axis].known().is_none()).collect()
    }
}

struct Padder {
    b: Builder,
    bounds: Bounds,
}

impl AsMut<Builder> for Padder {
    fn as_mut(&mut self) -> &mut Builder {
        &mut self.b
    }
}

impl Padder {
    /// Copies a graph, and gives its padded outputs.
    fn graph(&mut self, graph: &Graph, arguments: &[Value]) -> Result<Vec<Value>> {
        let mut values = vec![None; graph.value_count()];
        graph.inputs().iter().zip(arguments).for_each(|(input, &argument)| values[input.index()] = Some(argument));
        for node in graph.nodes() {
            self.b.set_origin(node.origin.clone());
            let padded =
                |&input: &Value| Some(Padded { value: values[input.index()]?, real: graph.shape(input).clone() });
            let operands: Vec<Padded> = node.inputs.iter().filter_map(padded).collect();
            let results = self.node(graph, node, &operands).map_err(|error| {
                node.origin.blame(error.context("its sizes depend on values, and cannot be fixed").suggesting_cut())
            })?;
            node.outputs.iter().zip(results).for_each(|(output, result)| values[output.index()] = Some(result));
        }
        Ok(graph.outputs().iter().filter_map(|output| values[output.index()]).collect())
    }

    fn node(&mut self, graph: &Graph, node: &Node, operands: &[Padded]) -> Result<Vec<Value>> {
        let types: Vec<Type> = graph.types(&node.outputs).into_iter().cloned().collect();
        let is_fixed = operands.iter().all(|it| it.real.is_static()) && types.iter().all(|ty| ty.shape.is_static());
        if is_fixed && node.op.graphs().iter().all(|inner| inner.values().all(|it| inner.shape(it).is_static())) {
            return self.b.emit_like(node.op.clone(), &values(operands), &types);
        }
        for (symbol, size) in bounds::abbreviations(graph, node) {
            let size = self.b.dim_scalar(DType::I32, size)?;
            self.b.emit_all(Op::Bind(symbol), &[size])?;
        }
        let results = self.apply(&node.op, operands, &types)?;
        results.into_iter().zip(&types).map(|(result, ty)| self.fit(result, &ty.shape)).collect()
    }

    /// Cuts or extends the padding of `x` to the bounds of a shape.
    fn fit(&mut self, mut x: Value, real: &Shape) -> Result<Value> {
        ensure!(self.b.rank(x) == real.len(), "{} does not fit {real}", self.b.shape(x));
        for (axis, dim) in real.iter().enumerate() {
            x = self.fit_axis(x, axis, dim)?;
        }
        Ok(x)
    }

    fn fit_axis(&mut self, x: Value, axis: usize, real: &Dim) -> Result<Value> {
        let bound = self.bounds.of(real)?;
        let extended = self.b.pad_axis(x, axis, [Dim::ZERO, (&bound - self.b.dim(x, axis)?).max(0)])?;
        self.b.slice_axis(extended, axis, 0, bound)
    }

    /// Whether each position of an axis of `x` compares so with a dim.
    fn positions_are(&mut self, x: Value, axis: usize, comparison: Compare, dim: &Dim) -> Result<Value> {
        let positions = self.b.positions(DType::I32, self.b.dim(x, axis)?, axis, self.b.rank(x))?;
        let dim = self.b.dim_scalar(DType::I32, dim)?;
        self.b.compare(comparison, positions, dim)
    }

    /// `x`, with `fill` in its padding along these axes.
    fn masked(&mut self, x: &Padded, axes: &[usize], fill: impl Into<Operand>) -> Result<Value> {
        let fill = fill.into();
        x.dynamic_axes().into_iter().filter(|axis| axes.contains(axis)).try_fold(x.value, |masked, axis| {
            let is_real = self.positions_are(masked, axis, Compare::Less, &x.real[axis])?;
            self.b.select(is_real, masked, fill)
        })
    }

    fn masked_everywhere(&mut self, x: &Padded, fill: impl Into<Operand>) -> Result<Value> {
        self.masked(x, &x.dynamic_axes(), fill)
    }
}

fn values(operands: &[Padded]) -> Vec<Value> {
    operands.iter().map(|operand| operand.value).collect()
}
