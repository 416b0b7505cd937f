//! Finds the first source node whose value a compiled model no longer holds.
//!
//! Tensors are matched by their values, up to the order of axes, as another converter keeps neither names nor layouts.
//! A value may be missing for a good reason: it was fused away. Then something computed from it is held again. So the
//! suspects are the values after which nothing is held, and the fault is where the compiled model first has a tensor
//! that only resembles a suspect.

use std::collections::HashMap;

use serde::Serialize;
use tenon_ir::{Graph, Model, Node, Op, Result, Tensor, Value, permutation};

use super::compare::sqnr;
use super::ports::transposed;
use crate::RunOptions;

/// Elements by which pairs of tensors are screened before they are compared whole.
const SAMPLES: usize = 128;
/// Pairs that are compared whole for each compiled tensor. A ReLU's operand and result can agree on every sample.
const FINALISTS: usize = 3;
/// Above this ratio, in decibels, two tensors are taken to be meant as the same.
const RESEMBLES_ABOVE: f64 = 3.0;
/// Up to this rank all orders of axes are tried, and above it only moves of one axis.
const MAX_PERMUTED_RANK: usize = 4;

/// Where a compiled model first departs from its source.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Culprit {
    /// The first source node whose value the compiled model no longer holds.
    pub node: String,
    /// That node and those after it, up to the first with a counterpart. The fault is in one of these.
    pub layer: Vec<String>,
}

/// The values that one call of a graph computed from its inputs.
pub(super) struct Trace<'a> {
    graph: &'a Graph,
    /// In the order of execution, as `f32` and without axes of size 1.
    tensors: Vec<(Value, Tensor)>,
}

pub(super) fn trace<'a>(model: &'a Model, inputs: &[Tensor], calls: usize, run: &RunOptions) -> Result<Trace<'a>> {
    let graph = &model.graph;
    let varies = varying(graph);
    let (mut tensors, mut bytes) = (Vec::new(), 0);
    run.call(model, inputs, calls, &mut |value, tensor| {
        if varies[value.index()] && !tensor.is_empty() && bytes <= run.memory_limit {
            let shape: Vec<usize> = tensor.shape().iter().copied().filter(|&size| size != 1).collect();
            bytes += 4 * tensor.len() as u64;
            tensors.push((value, tenon_eval::dequantize(tensor)?.reshaped(shape)?));
        }
        Ok(())
    })?;
    Ok(Trace { graph, tensors })
}

/// Whether each value depends on an input's elements.
fn varying(graph: &Graph) -> Vec<bool> {
    let mut varies = vec![true; graph.value_count()];
    for node in graph.nodes() {
        let any = node.inputs.iter().any(|input| varies[input.index()]);
        node.outputs.iter().for_each(|output| varies[output.index()] = any);
    }
    varies
}

/// A compiled tensor, a source tensor, and how alike they are in decibels.
struct Likeness {
    compiled: Value,
    source: Value,
    sqnr: f64,
}

/// `failed` is the source's value for an output that differs.
pub(super) fn find(source: &Trace, compiled: &Trace, failed: Value, same_above: f64) -> Result<Option<Culprit>> {
    let pairs = likenesses(source, compiled)?;
    let same = || pairs.iter().filter(|pair| pair.sqnr >= same_above);
    let suspects = source.suspects(same().map(|pair| pair.source).filter(|&value| value != failed));
    let strays = compiled.suspects(same().map(|pair| pair.compiled));
    let resembling = pairs.iter().find(|pair| strays[pair.compiled.index()] && suspects[pair.source.index()]);

    let graph = source.graph;
    let size: HashMap<Value, usize> = source.tensors.iter().map(|(value, tensor)| (*value, tensor.len())).collect();
    // Of several suspect operands the largest is the data, and the others are masks or scales that were rearranged.
    let main_operand = |value: &Value| {
        let operands = graph.producer(*value)?.inputs.iter().copied();
        operands.filter(|operand| suspects[operand.index()]).max_by_key(|operand| (size.get(operand), *operand))
    };
    let chain = std::iter::successors(Some(resembling.map_or(failed, |pair| pair.source)), main_operand);
    let mut nodes: Vec<&Node> = chain.filter_map(|value| graph.producer(value)).collect();
    nodes.reverse();
    let first_computing = nodes.iter().position(|node| !only_rearranges(node)).unwrap_or(0);
    let mut layer: Vec<String> =
        nodes[first_computing..].iter().flat_map(|node| node.origin.names()).map(str::to_owned).collect();
    layer.dedup();
    Ok(layer.first().cloned().map(|node| Culprit { node, layer }))
}

fn only_rearranges(node: &Node) -> bool {
    matches!(node.op, Op::Reshape(_) | Op::Transpose(_))
}

impl Trace<'_> {
    /// Whether each value is computed from the inputs, and neither it nor anything after it is `held`.
    fn suspects(&self, held: impl Iterator<Item = Value>) -> Vec<bool> {
        let mut is_held = vec![false; self.graph.value_count()];
        held.chain(self.graph.inputs().iter().copied()).for_each(|value| is_held[value.index()] = true);
        // A few distinct numbers, as in a mask or an index, can survive a fault, and so vouch for nothing before them.
        let mut vouches = vec![false; is_held.len()];
        let mut suspects = vec![false; is_held.len()];
        for (value, tensor) in &self.tensors {
            let ty = self.graph.ty(*value);
            let is_real = ty.dtype.is_float() || ty.is_quantized();
            vouches[value.index()] = is_held[value.index()] && is_real && is_diverse(tensor);
            suspects[value.index()] = !is_held[value.index()];
        }
        for node in self.graph.nodes().iter().rev() {
            if node.outputs.iter().any(|output| vouches[output.index()]) {
                for input in &node.inputs {
                    (vouches[input.index()], suspects[input.index()]) = (true, false);
                }
            }
        }
        suspects
    }
}

fn is_diverse(tensor: &Tensor) -> bool {
    let mut seen = Vec::new();
    tensor.iter::<u32>().any(|bits| {
        if !seen.contains(&bits) {
            seen.push(bits);
        }
        seen.len() > 2
    })
}

/// The pairs that resemble each other, in the compiled model's order and then best first.
fn likenesses(source: &Trace, compiled: &Trace) -> Result<Vec<Likeness>> {
    let mut by_size: HashMap<usize, Vec<_>> = HashMap::new();
    for (value, tensor) in &source.tensors {
        let layouts =
            orders(tensor.shape().len()).into_iter().map(|order| (*value, tensor, sample(tensor, &order), order));
        by_size.entry(tensor.len()).or_default().extend(layouts);
    }
    let mut found = Vec::new();
    for (value, tensor) in &compiled.tensors {
        let own = sample(tensor, &(0..tensor.shape().len()).collect::<Vec<_>>());
        let layouts = by_size.get(&tensor.len()).into_iter().flatten();
        let screened = layouts.map(|layout| (likeness(layout.2.iter().copied().zip(own.iter().copied())), layout));
        let mut screened: Vec<_> = screened.filter(|&(sqnr, _)| sqnr > RESEMBLES_ABOVE).collect();
        // Among equals the latest comes first, as it vouches for those before it.
        screened.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.0.cmp(&a.1.0)));
        let first = found.len();
        for (_, (source, wanted, _, order)) in screened.into_iter().take(FINALISTS) {
            let (wanted, got) = (transposed(wanted, order)?, tensor.values::<f32>());
            let sqnr = likeness(wanted.values::<f32>().iter().zip(got.iter()).map(|(&a, &b)| (a.into(), b.into())));
            found.extend((sqnr > RESEMBLES_ABOVE).then_some(Likeness { compiled: *value, source: *source, sqnr }));
        }
        found[first..].sort_by(|a, b| b.sqnr.total_cmp(&a.sqnr));
    }
    Ok(found)
}

/// The ratio over the elements that differ. The huge, equal numbers of an attention mask would drown all others.
fn likeness(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    sqnr(pairs.filter(|(wanted, got)| wanted != got))
}

fn orders(rank: usize) -> Vec<Vec<usize>> {
    if rank > MAX_PERMUTED_RANK {
        let moves = (0..rank).flat_map(|from| (0..rank).map(move |to| (from, to)));
        let distinct = moves.filter(|&(from, to)| from != to && from != to + 1 || from + to == 0);
        return distinct.map(|(from, to)| permutation::moving(rank, from, to)).collect();
    }
    let with_axis = |orders: Vec<Vec<usize>>, axis| {
        let at_each_place = |order: &Vec<usize>| -> Vec<Vec<usize>> {
            (0..=axis).map(|place| [&order[..place], &[axis], &order[place..]].concat()).collect()
        };
        orders.iter().flat_map(at_each_place).collect()
    };
    (0..rank).fold(vec![Vec::new()], with_axis)
}

/// Elements of the tensor with its axes in `order`, at positions that depend only on how many there are.
fn sample(tensor: &Tensor, order: &[usize]) -> Vec<f64> {
    let (values, shape) = (tensor.values::<f32>(), tensor.shape());
    let strides: Vec<usize> = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let element = |count| {
        let mut position = if values.len() <= SAMPLES { count } else { rng.usize(..values.len()) };
        let mut offset = 0;
        for &axis in order.iter().rev() {
            offset += position % shape[axis] * strides[axis];
            position /= shape[axis];
        }
        f64::from(values[offset])
    };
    (0..SAMPLES.min(values.len())).map(element).collect()
}
