//! Watches the float model run on the samples. Memory does not grow with their number.

mod distribution;
mod moments;

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Model, Op, Result, Tensor, Value};

pub(crate) use distribution::{Distribution, Range};
pub(crate) use moments::{Block, Moments};

use crate::gates;
use crate::measure::Reference;
use crate::samples::{Progress, Samples, run_all};

/// How many of a layer's input patches its moments are taken from, over all samples.
const PATCHES: usize = 4096;

/// What the samples showed. It does not depend on how they were spread over threads.
pub(crate) struct Calibration {
    /// For each value, by its index. Empty for constants and for what is not `f32`.
    distributions: Vec<Distribution>,
    /// By the weights. Layers that share them pool their inputs.
    pub moments: HashMap<Value, Moments>,
}

impl Calibration {
    pub(crate) fn of(&self, value: Value) -> &Distribution {
        &self.distributions[value.index()]
    }

    /// Adds what the ports held on the samples that were kept for measuring, so that no port clips any of the data.
    pub(crate) fn cover_ports(&mut self, graph: &Graph, reference: &Reference) {
        let inputs = reference.samples.iter().flat_map(|sample| graph.inputs().iter().zip(&sample.inputs));
        let outputs = graph.outputs().iter().zip(&reference.expected);
        let outputs = outputs.flat_map(|(output, tensors)| tensors.iter().map(move |tensor| (output, tensor)));
        for (port, tensor) in inputs.chain(outputs).filter(|(port, _)| graph.dtype(**port) == DType::F32) {
            self.distributions[port.index()].cover(&tensor.values());
        }
    }
}

pub(crate) fn calibrate(model: &Model, samples: &dyn Samples, progress: Progress) -> Result<Calibration> {
    let graph = &model.graph;
    let (consumers, floors) = (graph.consumers(), gates::floors(graph));
    let (mut moments, mut shapes) = (HashMap::<Value, Moments>::new(), HashMap::new());
    for (position, node) in graph.nodes().iter().enumerate() {
        let Some(own) = Moments::new(graph, node) else { continue };
        let patch = own.patch().clone();
        if moments.entry(node.inputs[1]).or_insert(own).patch().is_like(&patch) {
            shapes.insert(position, patch);
        }
    }
    let distributions: Vec<_> = graph.values().map(|value| Mutex::new(watcher(graph, value, &consumers))).collect();
    let patches_in_sample = PATCHES.div_ceil(samples.count().max(1));

    let watch = |interpreter: &mut Interpreter, sample: usize, inputs: &[Tensor]| {
        let mut patches = HashMap::new();
        interpreter.observe(inputs, &mut |value, tensor| {
            if tensor.dtype() == DType::F32 && graph.as_constant(value).is_none() {
                let visible = floors[value.index()].as_ref().map(|floors| raised_to(tensor, floors));
                let mut distribution = distributions[value.index()].lock().unwrap_or_else(PoisonError::into_inner);
                distribution.add(visible.as_ref().unwrap_or(tensor));
                for layer in consumers[value.index()].iter().map(|consumer| consumer.index()) {
                    if let Some(patch) = shapes.get(&layer).filter(|_| graph.nodes()[layer].inputs[0] == value) {
                        patches.insert(layer, patch.gather(tensor, patches_in_sample, sample));
                    }
                }
            }
            Ok(())
        })?;
        Ok(patches)
    };
    let mut done = 0;
    run_all(model, samples, watch, |batch| {
        moments.par_iter_mut().for_each(|(weights, moments)| {
            let layers =
                consumers[weights.index()].iter().filter(|id| graph.nodes()[id.index()].inputs.get(1) == Some(weights));
            for patches in &batch {
                layers.clone().filter_map(|id| patches.get(&id.index())).for_each(|patches| moments.add(patches));
            }
        });
        done += batch.len();
        progress("calibrating", done, samples.count())
    })?;
    let distributions = distributions.into_iter().map(|lock| lock.into_inner().unwrap_or_else(PoisonError::into_inner));
    Ok(Calibration { distributions: distributions.collect(), moments })
}

/// With one floor for each channel of the last axis.
fn raised_to(tensor: &Tensor, floors: &[f32]) -> Tensor {
    let mut numbers = tensor.to_f32s();
    for row in numbers.chunks_exact_mut(floors.len()) {
        row.iter_mut().zip(floors).for_each(|(x, &floor)| *x = if *x < floor { floor } else { *x });
    }
    Tensor::new(tensor.shape(), numbers)
}

/// An empty distribution that also records what this value's producer and consumers make interesting.
fn watcher(graph: &Graph, value: Value, consumers: &[Vec<tenon_ir::NodeId>]) -> Distribution {
    let softmax_axis = consumers[value.index()].iter().find_map(|consumer| match graph.nodes()[consumer.index()].op {
        Op::Softmax { axis, .. } => Some(axis),
        _ => None,
    });
    let may_mix_units = graph.producer(value).is_some_and(|node| match node.op {
        Op::Concat { .. } | Op::UpdateSlice { .. } | Op::ScatterNd(_) | Op::Select => true,
        Op::Binary(_) => {
            node.inputs.iter().any(|&x| graph.as_constant(x).is_some_and(|tensor| tensor.splat().is_none()))
        }
        _ => false,
    });
    Distribution::new(softmax_axis, may_mix_units)
}
