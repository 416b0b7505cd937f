//! Rounds a layer's weights to `i8`.

use rayon::prelude::*;
use tenon_ir::{DType, Element, Graph, Quant, Result, Tensor, Value};

use crate::calibrate::{Block, Moments};
use crate::report::relative;

/// Smaller weights save less than their scales and the conversion of a float input cost.
pub(crate) const MIN_HYBRID_WEIGHTS: usize = 1024;
/// The specification leaves out -128, so that kernels may add two products in 16 bits.
const MAX_WEIGHT: f32 = 127.0;
/// Keeps the product of a weight's scale and an activation's a normal number.
const MIN_SCALE: f32 = 1e-18;

/// How many scales a layer's weights have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Granularity {
    /// One for each output channel, which is the first axis.
    Channel,
    Tensor,
}

impl Granularity {
    pub(crate) const BEST_FIRST: [Self; 2] = [Self::Channel, Self::Tensor];

    /// `scales` has one for each channel, all equal if there is to be one.
    pub(crate) fn element(self, scales: Vec<f32>) -> Element {
        let quant = match (self, scales.len()) {
            (Self::Channel, count) => Quant::per_axis(scales, vec![0; count], 0),
            (Self::Tensor, _) => Quant::per_tensor(scales.first().copied().unwrap_or(1.0), 0),
        };
        Element::quantized(DType::I8, quant)
    }
}

/// Weights as integers.
#[derive(Debug, Clone)]
pub(crate) struct Rounded {
    /// Plain `i8`.
    pub q_values: Tensor,
    /// One for each channel.
    pub scales: Vec<f32>,
    /// For each channel, what the rounding adds to the layer's result on average. The bias can take it back.
    pub drift: Vec<f64>,
    /// The power of the error that is left in the result, as a share of the result's own.
    pub noise: f64,
    pub granularity: Granularity,
}

impl Rounded {
    /// Rounds with scales of at least `floors`, which is empty or has one for each channel. The weights are finite.
    ///
    /// With the moments of the layer's input, each weight makes up for the errors of those that it varies with.
    pub(crate) fn new(weights: &Tensor, granularity: Granularity, floors: &[f32], moments: Option<&Moments>) -> Self {
        let channels = weights.shape()[0];
        let (reals, width) = (weights.values::<f32>(), weights.len() / channels);
        let floor = |channel: usize| floors.get(channel).map_or(MIN_SCALE, |floor| floor.max(MIN_SCALE));
        let scale = |(channel, row): (usize, &[f32])| finest_scale(row).max(floor(channel));
        let mut scales: Vec<f32> = reals.chunks(width).enumerate().map(scale).collect();
        if granularity == Granularity::Tensor {
            scales = vec![magnitude(&scales); channels];
        }

        let groups = moments.map(Moments::factor);
        let mut q_values = vec![0i8; reals.len()];
        let rows = q_values.par_chunks_mut(width).zip(reals.par_chunks(width)).zip(&scales).enumerate();
        let errors: Vec<RowError> = rows
            .map(|(channel, ((q_values, reals), &scale))| match &groups {
                Some(groups) => round_together(reals, scale, &groups[channel * groups.len() / channels], q_values),
                None => round_each(reals, scale, q_values),
            })
            .collect();
        Self {
            q_values: Tensor::new(weights.shape(), q_values),
            scales,
            drift: errors.iter().map(|error| error.drift).collect(),
            noise: relative(
                errors.iter().map(|error| error.noise).sum(),
                errors.iter().map(|error| error.signal).sum(),
            ),
            granularity,
        }
    }

    /// For an LSTM's weights: the rows of each of its four gates share a scale.
    pub(crate) fn by_gate(weights: &Tensor) -> Self {
        const GATES: usize = 4;
        let (reals, rows) = (weights.values::<f32>(), weights.shape()[0] / GATES);
        let floors = reals.chunks(reals.len() / GATES).flat_map(|gate| vec![finest_scale(gate); rows]);
        Self::new(weights, Granularity::Channel, &Vec::from_iter(floors), None)
    }

    pub(crate) fn tensor(&self) -> Result<Tensor> {
        self.q_values.retyped(self.granularity.element(self.scales.clone()))
    }
}

/// The value's tensor, if it is a constant that holds some floats.
pub(crate) fn float_constant(graph: &Graph, value: Value) -> Option<&Tensor> {
    graph.as_constant(value).filter(|tensor| tensor.dtype() == DType::F32 && !tensor.is_empty())
}

/// Whether each of the values is such a constant.
pub(crate) fn are_float_constants(graph: &Graph, values: &[Value]) -> bool {
    values.iter().all(|&value| float_constant(graph, value).is_some())
}

/// The scale that puts the largest of the weights on 127.
fn finest_scale(weights: &[f32]) -> f32 {
    magnitude(weights) / MAX_WEIGHT
}

/// The largest absolute value.
fn magnitude(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |largest, value| largest.max(value.abs()))
}

#[derive(Default)]
struct RowError {
    drift: f64,
    noise: f64,
    signal: f64,
}

fn nearest(steps: f32) -> f32 {
    steps.round().clamp(-MAX_WEIGHT, MAX_WEIGHT)
}

fn round_each(reals: &[f32], scale: f32, q_values: &mut [i8]) -> RowError {
    let mut total = RowError::default();
    for (q, &real) in q_values.iter_mut().zip(reals) {
        *q = nearest(real / scale) as i8;
        total.noise += f64::from(f32::from(*q) * scale - real).powi(2);
        total.signal += f64::from(real).powi(2);
    }
    total
}

/// Babai's nearest plane, which is what GPTQ computes (<https://arxiv.org/abs/2210.17323>).
///
/// With the covariance `L Lᵀ`, errors `e` add the variance `|Lᵀe|²`. Its term `j` holds only the errors from `j` on, so
/// going backwards, weight `j` can take the integer that makes that term least.
fn round_together(reals: &[f32], scale: f32, blocks: &[Block], q_values: &mut [i8]) -> RowError {
    let mut total = RowError::default();
    for block in blocks {
        let (reals, q_values) = (&reals[block.columns.clone()], &mut q_values[block.columns.clone()]);
        let (mut noise_terms, mut signal_terms) = (vec![0.0; reals.len()], vec![0.0; reals.len()]);
        for j in (0..reals.len()).rev() {
            let factor = block.factor_row(j);
            q_values[j] = nearest((reals[j] - noise_terms[j] / factor[j]) / scale) as i8;
            let error = f32::from(q_values[j]) * scale - reals[j];
            noise_terms.iter_mut().zip(factor).for_each(|(term, factor)| *term += factor * error);
            signal_terms.iter_mut().zip(factor).for_each(|(term, factor)| *term += factor * reals[j]);
            total.drift += f64::from(error) * block.means[j];
        }
        let power = |terms: &[f32]| terms.iter().map(|&term| f64::from(term).powi(2)).sum::<f64>() * block.variance;
        total.noise += power(&noise_terms);
        total.signal += power(&signal_terms);
    }
    total
}
