//! Takes out of each layer's bias what all the rounding before it adds on average.
//!
//! A channel that is nearly constant is always rounded the same way, and no later sum averages that error out. So the
//! float model is run with the roundings simulated, and each layer's mean result is compared with the exact one. The
//! difference is removed on the spot, so that the next layer measures only what is new, and one pass serves all layers.

use std::collections::HashMap;

use tenon_eval::Interpreter;
use tenon_ir::{Affine, Graph, Model, Result, Tensor, Value};

use crate::blocks::ROUNDER;
use crate::cost::affordable_runs;
use crate::samples::{Samples, Subset, results_of};
use crate::weights::{are_float_constants, float_constant};

/// One number for each channel, by a layer's result.
pub(super) type ByLayer = HashMap<Value, Vec<f64>>;

/// What stands in for the exact values in a simulated run.
#[derive(Default)]
pub(super) struct Substitutes {
    /// The reals of rounded weights.
    pub weights: HashMap<Value, Tensor>,
    /// What those weights are already known to add.
    pub drifts: ByLayer,
    pub affines: HashMap<Value, Affine>,
}

pub(super) struct BiasProbe<'a> {
    model: &'a Model,
    samples: Subset<'a>,
    /// For each sample, the means of the exact results.
    exact: Vec<ByLayer>,
}

impl<'a> BiasProbe<'a> {
    /// `None` for a model with state, in which a run with its errors removed would not be a typical one.
    pub(super) fn new(model: &'a Model, samples: &'a dyn Samples) -> Result<Option<Self>> {
        if !model.states.is_empty() {
            return Ok(None);
        }
        let samples = Subset::spread(samples, affordable_runs(&model.graph, 16, 64), model);
        let watch = |interpreter: &mut Interpreter, _, inputs: &[Tensor]| {
            let mut means = ByLayer::new();
            interpreter.observe(inputs, &mut |value, tensor| {
                means.extend(has_bias(&model.graph, value).then(|| (value, channel_means(tensor))));
                Ok(())
            })?;
            Ok(means)
        };
        let exact = results_of(model, &samples, watch)?;
        Ok(Some(Self { model, samples, exact }))
    }

    /// What is left to take out of each bias, beyond the drifts.
    pub(super) fn measure(&self, substitutes: &Substitutes) -> Result<ByLayer> {
        let exact = &self.exact;
        let watch = |interpreter: &mut Interpreter, sample: usize, inputs: &[Tensor]| {
            let mut errors = ByLayer::new();
            interpreter.observe(inputs, &mut |value, tensor| {
                if let Some(weights) = substitutes.weights.get(&value) {
                    *tensor = weights.clone();
                }
                if let Some(exact) = exact[sample].get(&value) {
                    let error: Vec<f64> =
                        channel_means(tensor).iter().zip(exact).map(|(got, exact)| got - exact).collect();
                    *tensor = shifted_back(tensor, &error);
                    errors.insert(value, error);
                }
                if let Some(&affine) = substitutes.affines.get(&value) {
                    *tensor = rounded(tensor, affine);
                }
                Ok(())
            })?;
            Ok(errors)
        };
        let all = results_of(self.model, &self.samples, watch)?;
        let of_layer = |(layer, channels): (&Value, &Vec<f64>)| {
            let of_channel = |channel: usize| {
                let drift = substitutes.drifts.get(layer).map_or(0.0, |drifts| drifts[channel]);
                trusted_mean(all.iter().filter_map(|errors| Some(errors.get(layer)?.get(channel)? - drift)))
            };
            (*layer, (0..channels.len()).map(of_channel).collect())
        };
        Ok(all.first().into_iter().flatten().map(of_layer).collect())
    }
}

/// Whether the value is the float result of a layer whose bias is a constant, or could be.
///
/// A filter of one weight is left out. It feeds a gate, from an input that saturates on purpose where the gate is shut.
fn has_bias(graph: &Graph, value: Value) -> bool {
    graph.producer(value).filter(|node| node.op.is_weighted()).is_some_and(|layer| {
        let sums = float_constant(graph, layer.inputs[1]).is_some_and(|weights| weights.len() > weights.shape()[0]);
        sums && are_float_constants(graph, &layer.inputs[2..])
    })
}

fn channel_means(tensor: &Tensor) -> Vec<f64> {
    let mut sums = vec![0.0; tensor.shape()[tensor.shape().len() - 1]];
    for row in tensor.values::<f32>().chunks_exact(sums.len()) {
        sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    let rows = (tensor.len() / sums.len()).max(1) as f64;
    sums.into_iter().map(|sum| sum / rows).collect()
}

fn shifted_back(tensor: &Tensor, errors: &[f64]) -> Tensor {
    let (mut numbers, errors) =
        (tensor.values::<f32>().into_owned(), Vec::from_iter(errors.iter().map(|&error| error as f32)));
    for row in numbers.chunks_exact_mut(errors.len()) {
        row.iter_mut().zip(&errors).for_each(|(x, error)| *x -= error);
    }
    Tensor::new(tensor.shape(), numbers)
}

fn rounded(tensor: &Tensor, affine: Affine) -> Tensor {
    let [low, high] = <[i32; 2]>::from(affine.bounds()).map(|q| (q - affine.zero_point) as f32);
    let round = |x: &f32| ((x / affine.scale).clamp(low, high) + ROUNDER - ROUNDER) * affine.scale;
    Tensor::new(tensor.shape(), tensor.values::<f32>().iter().map(round).collect())
}

/// The mean, shrunk towards zero by as much of it as chance would explain.
fn trusted_mean(numbers: impl Iterator<Item = f64>) -> f64 {
    let (count, sum, squares) = numbers.fold((0.0, 0.0, 0.0), |sums, x| (sums.0 + 1.0, sums.1 + x, sums.2 + x * x));
    let mean = sum / count;
    let uncertainty = (squares / count - mean * mean) / (count - 1.0);
    let trusted = mean * (1.0 - uncertainty / (mean * mean)).clamp(0.0, 1.0);
    if trusted.is_finite() && count > 1.0 { trusted } else { 0.0 }
}
