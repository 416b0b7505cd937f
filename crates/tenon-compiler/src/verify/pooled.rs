//! Joins the outputs of several samples into one comparison.
//!
//! One sample can hide a loss, and one whose output happens to be near zero would fail a sound model. So the figure
//! is taken over all of them together, and about their mean.

use tenon_ir::{Result, Tensor};

/// The source's outputs and the compiled model's, for one sample.
pub(super) type Outputs = [Vec<Tensor>; 2];

/// Each output over all the samples. One sample stays as it is, and so does one whose shapes disagree.
pub(super) fn pool(samples: &[Outputs]) -> Result<Outputs> {
    let disagrees =
        |[wanted, got]: &&Outputs| wanted.iter().zip(got).any(|(wanted, got)| wanted.shape() != got.shape());
    if let Some(alone) = samples.iter().find(disagrees).or(samples.first().filter(|_| samples.len() == 1)) {
        return Ok(alone.clone());
    }
    let mut pooled = Outputs::default();
    for output in 0..samples.first().map_or(0, |[wanted, _]| wanted.len()) {
        let numbers = |side: usize| {
            let tensors = samples.iter().map(|sample| Ok(tenon_eval::dequantize(&sample[side][output])?.to_f32s()));
            tensors.collect::<Result<Vec<_>>>().map(|numbers| numbers.concat())
        };
        let sides = [numbers(0)?, numbers(1)?];
        let mean = centre(&sides[0]);
        for (pooled, numbers) in pooled.iter_mut().zip(sides) {
            pooled.push(Tensor::vector(numbers.iter().map(|x| x - mean).collect()));
        }
    }
    Ok(pooled)
}

/// The mean, or 0 for a constant, which would leave no signal.
fn centre(numbers: &[f32]) -> f32 {
    let mean = numbers.iter().map(|&x| f64::from(x)).sum::<f64>() / numbers.len() as f64;
    if mean.is_finite() && numbers.iter().any(|&x| x != numbers[0]) { mean as f32 } else { 0.0 }
}
