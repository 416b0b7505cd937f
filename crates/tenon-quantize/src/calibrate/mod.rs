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

use crate::samples::{Progress, Samples, run_all};

/// How many of a layer's input patches its moments are taken from, over all samples.
const PATCHES: usize = 4096;

/// What the samples showed. It does not depend on how they were spread over threads.
pub(crate) struct Calibration {
    /// For each value, by its index. Empty for constants and for what is not `f32`.
    distributions: Vec<Distribution>,
    /// For each layer whose weights are its own, by its position.
    pub moments: HashMap<usize, Moments>,
}

impl Calibration {
    pub(crate) fn of(&self, value: Value) -> &Distribution {
        &self.distributions[value.index()]
    }
}

pub(crate) fn calibrate(model: &Model, samples: &dyn Samples, progress: Progress) -> Result<Calibration> {
    let graph = &model.graph;
    let (consumers, uses) = (graph.consumers(), graph.use_counts());
    let layers = graph.nodes().iter().enumerate();
    let mut moments: HashMap<usize, Moments> = layers
        .filter(|(_, node)| node.inputs.get(1).is_some_and(|weights| uses[weights.index()] == 1))
        .filter_map(|(position, node)| Some((position, Moments::new(graph, node)?)))
        .collect();
    let shapes: HashMap<usize, _> = moments.iter().map(|(&layer, moments)| (layer, moments.patch().clone())).collect();
    let distributions: Vec<_> = graph.values().map(|value| Mutex::new(watcher(graph, value, &consumers))).collect();
    let patches_in_sample = PATCHES.div_ceil(samples.count().max(1));

    let watch = |interpreter: &mut Interpreter, sample: usize, inputs: &[Tensor]| {
        let mut patches = HashMap::new();
        interpreter.observe(inputs, &mut |value, tensor| {
            if tensor.dtype() == DType::F32 && graph.as_constant(value).is_none() {
                distributions[value.index()].lock().unwrap_or_else(PoisonError::into_inner).add(tensor);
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
    run_all(model, samples, samples.count(), watch, |batch| {
        moments.par_iter_mut().for_each(|(layer, moments)| {
            batch.iter().filter_map(|patches| patches.get(layer)).for_each(|patches| moments.add(patches));
        });
        done += batch.len();
        progress("calibrating", done, samples.count())
    })?;
    let distributions = distributions.into_iter().map(|lock| lock.into_inner().unwrap_or_else(PoisonError::into_inner));
    Ok(Calibration { distributions: distributions.collect(), moments })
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
