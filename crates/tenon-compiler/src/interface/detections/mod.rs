//! Gives the result of non-max suppression, and all that follows from it, a fixed number of rows and a count.
//!
//! An importer cuts the rows that were picked from a table of fixed size. Cutting a fixed number of rows instead
//! changes none of the real ones, as long as no later op mixes rows.

mod rows;

use std::collections::HashMap;

use tenon_ir::op::{Binary, Compare};
use tenon_ir::{Builder, DType, Dim, Graph, Model, Op, Result, Site, Symbol, Value, ensure, error};

const COUNT_NAME: &str = "num_detections";

pub(super) fn apply(mut model: Model, max: usize) -> Result<Model> {
    ensure!((1..=1 << 20).contains(&max), "--max-detections is {max}, and must be from 1 to {}", 1 << 20);
    let mut graph = std::mem::take(&mut model.graph);
    let bound = Bound { counts: counts(&graph), max: max as i64 };
    if bound.counts.is_empty() {
        let error = error!("the model has no non-max suppression whose result has a dynamic size");
        return Err(error.with_help("leave out --max-detections"));
    }
    for node in graph.nodes() {
        rows::check(&graph, node, &bound)
            .map_err(|error| node.origin.blame(error.with_help("end the model before this node with --output-name")))?;
    }
    let output_shapes: Vec<_> = graph.outputs().iter().map(|&output| graph.shape(output).clone()).collect();
    let mut padder = Padder { bound: &bound, counts: HashMap::new(), sizes: HashMap::new() };
    for node in graph.nodes() {
        if let (Op::Dims { values, .. }, true) = (&node.op, node.op.dims().into_iter().any(|dim| bound.limits(dim))) {
            padder.sizes.insert(node.outputs[0], values.clone());
        }
    }
    graph.map_dims(&mut |dim| *dim = bound.at_most(dim));

    let mut b = tenon_eval::builder();
    let inputs = b.inputs_like(&graph)?;
    let mut outputs = b.inline_with(graph, &inputs, &mut |b, site| padder.rewrite(b, site))?;
    let mut counted: Vec<(&Dim, Value)> = Vec::new();
    for (output, shape) in outputs.iter_mut().zip(&output_shapes) {
        for (axis, dim) in shape.iter().enumerate().filter(|(_, dim)| bound.limits(dim)) {
            let count = padder.real_size(&mut b, dim)?;
            *output = zero_beyond(&mut b, *output, axis, count)?;
            if counted.iter().all(|&(other, _)| other != dim) {
                counted.push((dim, b.reshape(count, [1])?));
            }
        }
    }
    for (_, count) in counted {
        let mut names = (1..).map(|number| format!("{COUNT_NAME}_{number}"));
        let is_free = |name: &String| model.inputs.iter().chain(&model.outputs).all(|port| port.name != *name);
        let name = Some(COUNT_NAME.to_owned()).filter(is_free).or_else(|| names.find(is_free)).unwrap_or_default();
        outputs.insert(model.outputs.len(), count);
        model.outputs.push(name.into());
    }
    Ok(Model { graph: b.finish(&outputs)?, ..model })
}

/// The symbols that say how many boxes were picked, and the number that takes their place.
struct Bound {
    /// Each with the value that it is bound to.
    counts: Vec<(Symbol, Value)>,
    max: i64,
}

impl Bound {
    /// Whether a dim depends on how many boxes were picked.
    fn limits(&self, dim: &Dim) -> bool {
        dim.symbols().iter().any(|symbol| self.is_count(symbol))
    }

    fn is_count(&self, symbol: &Symbol) -> bool {
        self.counts.iter().any(|(count, _)| count == symbol)
    }

    /// A dim's size when `picked` boxes were picked.
    fn size(&self, dim: &Dim, picked: i64) -> Dim {
        dim.substitute(&|symbol| self.is_count(symbol).then_some(Dim::Known(picked)))
    }

    fn at_most(&self, dim: &Dim) -> Dim {
        self.size(dim, self.max)
    }
}

/// The symbols that are bound to a count of picked boxes, or to a sum of such counts.
fn counts(graph: &Graph) -> Vec<(Symbol, Value)> {
    let suppresses = |op: &Op| matches!(op, Op::NonMaxSuppression { .. });
    let (mut is_count, mut counts) = (vec![false; graph.value_count()], Vec::new());
    for node in graph.nodes() {
        let mut inner = node.op.graphs().into_iter().flat_map(Graph::with_nested).flat_map(Graph::nodes);
        let of_count = node.inputs.iter().any(|input| is_count[input.index()]);
        let results = match &node.op {
            Op::Bind(symbol) if of_count => {
                counts.push((symbol.clone(), node.inputs[0]));
                continue;
            }
            op if suppresses(op) => &node.outputs[1..],
            Op::Reshape(_) | Op::Concat { .. } | Op::Reduce { .. } | Op::Cast(_) | Op::Slice(_) if of_count => {
                &node.outputs
            }
            Op::Binary(Binary::Min) if of_count => &node.outputs,
            _ if inner.any(|node| suppresses(&node.op)) => &node.outputs,
            _ => continue,
        };
        results.iter().for_each(|&result| is_count[result.index()] = graph.shape(result).is_static());
    }
    counts
}

struct Padder<'a> {
    bound: &'a Bound,
    /// The value of each count in the new graph.
    counts: HashMap<&'a Symbol, Value>,
    /// The old graph's tensors of sizes that depend on a count. They keep telling the real number of rows.
    sizes: HashMap<Value, Vec<Dim>>,
}

impl Padder<'_> {
    fn rewrite(&mut self, b: &mut Builder, site: Site) -> Result<Option<Vec<Value>>> {
        let mut operands = site.inputs.to_vec();
        match site.op {
            Op::Slice(spans) => {
                let lacking = |(span, size): (&tenon_ir::op::Span, &Dim)| match span.start == 0 && span.step == 1 {
                    true => (span.len.known().zip(size.known())).map_or(0, |(len, size)| (len - size).max(0)),
                    false => 0,
                };
                let widths = spans.iter().zip(b.shape(operands[0])).map(|pair| [Dim::ZERO, lacking(pair).into()]);
                operands[0] = b.pad(operands[0], widths.collect())?;
            }
            Op::Dims { dtype, shape, .. } if self.sizes.contains_key(&site.old_outputs[0]) => {
                let sizes = self.sizes[&site.old_outputs[0]].iter().map(|dim| self.real_size(b, dim));
                let sizes = sizes.collect::<Result<Vec<_>>>()?;
                let sizes = b.stack(&sizes, 0).and_then(|sizes| b.cast(sizes, *dtype))?;
                return Ok(Some(vec![b.reshape(sizes, shape.as_slice())?]));
            }
            _ => {}
        }
        let results = b.emit_like(site.op.clone(), &operands, site.types)?;
        for (symbol, old) in &self.bound.counts {
            if let Some(position) = site.old_outputs.iter().position(|output| output == old) {
                b.keep(results[position]);
                self.counts.insert(symbol, results[position]);
            }
        }
        Ok(Some(results))
    }

    /// How much of a dim is real, as an `i32` scalar.
    fn real_size(&self, b: &mut Builder, dim: &Dim) -> Result<Value> {
        let fixed = b.dim_scalar(DType::I32, self.bound.at_most(dim))?;
        let Some(&count) = dim.symbols().iter().find_map(|symbol| self.counts.get(symbol)) else { return Ok(fixed) };
        let count = b.reshape(count, [0usize; 0]).and_then(|count| b.cast(count, DType::I32))?;
        b.binary(Binary::Min, count, fixed)
    }
}

fn zero_beyond(b: &mut Builder, x: Value, axis: usize, count: Value) -> Result<Value> {
    let (size, ones) = (b.dim(x, axis)?, tenon_ir::Shape::SCALAR.expanded_to(b.rank(x)));
    let rows = b.iota(DType::I32, &size).and_then(|rows| b.reshape(rows, ones.with(axis, size)))?;
    let is_real = b.compare(Compare::Less, rows, count)?;
    b.select(is_real, x, 0)
}
