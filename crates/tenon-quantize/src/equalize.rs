//! Evens out the channels of activations, which have one scale for all, at the expense of weights, which have many.
//!
//! Between layers that only ReLUs, pools and sums separate, a channel can be multiplied by any positive factor in the
//! layers that make it and divided in those that read it (<https://arxiv.org/abs/1906.04721>).

use std::collections::HashMap;

use tenon_eval::Interpreter;
use tenon_ir::op::{Binary, Reduce};
use tenon_ir::{DType, Graph, Model, Node, Op, Result, Tensor, Value};

use crate::calibrate::Range;
use crate::samples::{Progress, Samples, run_all};
use crate::sets::Sets;

/// The power of a channel's room that it grows by. A dense layer's weights for it get coarser by as much, so the two
/// share the loss. A depthwise layer's do not, and only new inputs need some room.
const DENSE_SHARE: f32 = 0.75;
const DEPTHWISE_SHARE: f32 = 0.85;
/// A channel that was nearly silent on the samples may not be on other inputs.
const MAX_FACTOR: f32 = 16.0;

/// The same model on the samples, with channels of more equal size inside.
pub(crate) fn equalize(model: &Model, samples: &dyn Samples, progress: Progress) -> Result<Model> {
    let graph = &model.graph;
    let regions = regions(graph);
    if regions.is_empty() {
        return Ok(model.clone());
    }
    let mut factors: HashMap<usize, Vec<f32>> = HashMap::new();
    for (value, channels) in channel_ranges(model, &regions, samples, progress)? {
        let whole = channels.iter().copied().fold(Range::default(), Range::union);
        let factors = factors.entry(regions[&value]).or_insert_with(|| vec![f32::INFINITY; channels.len()]);
        for (factor, channel) in factors.iter_mut().zip(channels) {
            *factor = factor.min(whole.high / channel.high).min((whole.low / channel.low).abs());
        }
    }
    let dense_readers = graph
        .nodes()
        .iter()
        .filter(|node| is_layer(graph, node) && graph.shape(node.inputs[1]).last().is_some_and(|depth| *depth != 1));
    let dense: Vec<usize> = dense_readers.filter_map(|node| regions.get(&node.inputs[0]).copied()).collect();
    for (region, factors) in &mut factors {
        let share = if dense.contains(region) { DENSE_SHARE } else { DEPTHWISE_SHARE };
        // A channel that was always zero, or that met a NaN, tells nothing of its size.
        factors
            .iter_mut()
            .for_each(|room| *room = if room.is_normal() { room.powf(share).min(MAX_FACTOR) } else { 1.0 });
    }

    let factors_of = |value: Value| factors.get(regions.get(&value)?).map(Vec::as_slice);
    let equalized = tenon_eval::builder().rewrite(graph.clone(), &mut |b, site| {
        let Some(node) = site.old_outputs.first().and_then(|&result| graph.producer(result)) else { return Ok(None) };
        let ends = is_layer(graph, node).then(|| (factors_of(node.inputs[0]), factors_of(node.outputs[0])));
        let Some((read, made)) = ends.filter(|&ends| ends != (None, None)) else { return Ok(None) };
        let mut operands = site.inputs.to_vec();
        for (position, constant) in
            node.inputs.iter().enumerate().filter_map(|(at, &x)| Some((at, graph.as_constant(x)?)))
        {
            operands[position] = b.constant(rescaled(constant, made, read.filter(|_| position == 1)));
        }
        b.emit_all(site.op.clone(), &operands).map(Some)
    })?;
    Ok(Model { graph: equalized, ..model.clone() })
}

/// Weights or a bias, with each output channel multiplied by its factor in `made`, and each input divided by its own.
fn rescaled(constant: &Tensor, made: Option<&[f32]>, read: Option<&[f32]>) -> Tensor {
    let (filters, depth) = (constant.shape()[0], constant.shape()[constant.shape().len() - 1]);
    let mut numbers: Vec<f32> = constant.iter().collect();
    for (filter, weights) in numbers.chunks_mut(constant.len() / filters).enumerate() {
        if let Some(made) = made {
            weights.iter_mut().for_each(|weight| *weight *= made[filter]);
        }
        if let Some(read) = read {
            let group = &read[filter * (read.len() / depth) / filters * depth..][..depth];
            weights.iter_mut().zip(group.iter().cycle()).for_each(|(weight, factor)| *weight /= factor);
        }
    }
    Tensor::new(constant.shape(), numbers)
}

fn is_layer(graph: &Graph, node: &Node) -> bool {
    let is_plain =
        |&x: &Value| graph.as_constant(x).is_some_and(|tensor| tensor.dtype() == DType::F32 && !tensor.is_empty());
    matches!(node.op, Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. })
        && graph.as_constant(node.inputs[0]).is_none()
        && node.inputs[1..].iter().all(is_plain)
}

/// The operands whose factor for each channel of the last axis becomes the result's.
fn passed_on<'a>(graph: &Graph, node: &'a Node) -> &'a [Value] {
    let Some(last) = node.outputs.first().and_then(|&result| graph.rank(result).checked_sub(1)) else { return &[] };
    let operands = match &node.op {
        // An upper bound is not reached by a channel that has room to grow, and beyond the samples it only saturates.
        Op::Clamp { min: 0.0, .. } | Op::LeakyRelu { .. } | Op::Binary(Binary::PRelu) => &node.inputs[..1],
        Op::Pool { .. } | Op::Resize { .. } | Op::Reshape(_) => &node.inputs[..],
        Op::Pad { .. } if node.inputs.len() == 1 => &node.inputs[..],
        Op::Reduce { kind: Reduce::Mean | Reduce::Sum | Reduce::Max, axes } if !axes.contains(&last) => {
            &node.inputs[..]
        }
        Op::Binary(Binary::Add | Binary::Sub | Binary::Max) => &node.inputs[..],
        _ => &[],
    };
    let keeps_channels = |&x: &Value| graph.shape(x).last() == Some(&graph.shape(node.outputs[0])[last]);
    if operands.iter().all(keeps_channels) { operands } else { &[] }
}

/// The values that only layers make and read, through ops that pass factors on, each with the number of its region.
fn regions(graph: &Graph) -> HashMap<Value, usize> {
    let uses = graph.use_counts();
    let mut sets = Sets::new(graph.value_count());
    let mut fixed = [graph.inputs(), graph.outputs()].concat();
    for node in graph.nodes() {
        let passed = passed_on(graph, node);
        passed.iter().for_each(|operand| sets.join(operand.index(), node.outputs[0].index()));
        // Shared weights would have to be copied.
        if !(is_layer(graph, node) && uses[node.inputs[1].index()] == 1) {
            fixed.extend(&node.inputs[passed.len()..]);
            fixed.extend(node.outputs.iter().filter(|_| passed.is_empty()));
        }
    }
    let roots = sets.into_roots();
    let mut is_fixed = vec![false; roots.len()];
    fixed.into_iter().for_each(|value| is_fixed[roots[value.index()]] = true);
    graph.values().map(|value| (value, roots[value.index()])).filter(|&(_, root)| !is_fixed[root]).collect()
}

/// The extremes of each channel of the regions' values, but for those that only a clamp reads.
fn channel_ranges(
    model: &Model,
    regions: &HashMap<Value, usize>,
    samples: &dyn Samples,
    progress: Progress,
) -> Result<HashMap<Value, Vec<Range>>> {
    let (graph, consumers) = (&model.graph, model.graph.consumers());
    let is_read = |value: Value| {
        consumers[value.index()].iter().any(|id| !matches!(graph.nodes()[id.index()].op, Op::Clamp { .. }))
    };
    let watch = |interpreter: &mut Interpreter, _, inputs: &[Tensor]| {
        let mut seen = Vec::new();
        interpreter.observe(inputs, &mut |value, tensor| {
            if regions.contains_key(&value) && is_read(value) {
                let mut channels = vec![Range::default(); tensor.shape().last().copied().unwrap_or(1)];
                for pixel in tensor.values::<f32>().chunks(channels.len().max(1)) {
                    channels
                        .iter_mut()
                        .zip(pixel)
                        .for_each(|(range, &x)| *range = range.union(Range { low: x, high: x }));
                }
                seen.push((value, channels));
            }
            Ok(())
        })?;
        Ok(seen)
    };
    let (mut ranges, mut done) = (HashMap::<Value, Vec<Range>>::new(), 0);
    run_all(model, samples, samples.count(), watch, |batch| {
        done += batch.len();
        for (value, channels) in batch.into_iter().flatten() {
            let so_far = ranges.entry(value).or_insert_with(|| channels.clone());
            so_far.iter_mut().zip(channels).for_each(|(range, seen)| *range = range.union(seen));
        }
        progress("measuring channels", done, samples.count())
    })?;
    Ok(ranges)
}
