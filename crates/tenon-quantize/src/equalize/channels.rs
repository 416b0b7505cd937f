//! What each channel of an activation holds on the samples, and how much its errors matter.

use std::collections::HashMap;

use tenon_eval::Interpreter;
use tenon_ir::{Model, Result, Tensor, Value};

use super::regions::Regions;
use crate::gates;
use crate::measure::Reference;
use crate::samples::{Progress, Samples, run_all};
use crate::sensitivity::Backward;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Channel {
    /// The extremes that its readers can tell from numbers further out.
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    pub variance: f64,
    /// The noise at the outputs for independent errors of variance 1 in its elements.
    pub sensitivity: f64,
}

pub(super) type Channels = HashMap<Value, Vec<Channel>>;

pub(super) fn measure(
    model: &Model,
    regions: &Regions,
    reference: &Reference,
    samples: &dyn Samples,
    progress: Progress,
) -> Result<Channels> {
    let watched = regions.all.iter().filter(|region| !region.is_fixed && !region.rounded.is_empty());
    let watched = watched.flat_map(|region| region.rounded.iter().chain(&region.capped).chain(&region.summed));
    let mut sums: HashMap<Value, Sums> = watched.map(|&value| (value, Sums::default())).collect();
    if sums.is_empty() {
        return Ok(Channels::new());
    }
    let mut values: Vec<Value> = sums.keys().copied().collect();
    values.sort_unstable();

    let watch = |interpreter: &mut Interpreter, _, inputs: &[Tensor]| {
        let mut seen = Vec::new();
        interpreter.observe(inputs, &mut |value, tensor| {
            seen.extend(values.binary_search(&value).is_ok().then(|| (value, Sums::of(tensor))));
            Ok(())
        })?;
        Ok(seen)
    };
    let mut done = 0;
    run_all(model, samples, watch, |batch| {
        done += batch.len();
        batch.into_iter().flatten().for_each(|(value, seen)| sums.entry(value).or_default().merge(seen));
        progress("measuring channels", done, samples.count())
    })?;

    let mut pass = Backward::new(model, reference)?;
    let mut ask = |&value: &Value| {
        let gradient = pass.gradient(value).unwrap_or_else(|| pass.b.constant(Tensor::scalar(0f32)));
        let squares = pass.b.mul(gradient, gradient)?;
        pass.channel_sums(squares)
    };
    let questions = values.iter().map(&mut ask).collect::<Result<Vec<_>>>()?;
    let floors = gates::floors(&model.graph);
    let channels = values.iter().zip(pass.answer(&questions, samples, progress)?).map(|(value, sensitivities)| {
        let Sums { count, lows, highs, sums, squares } = &sums[value];
        let channel = |at: usize| {
            let floor = floors[value.index()].as_ref().map_or(f32::MIN, |floors| floors[at]);
            let mean = sums[at] / count;
            Channel {
                low: lows[at].max(floor).into(),
                high: highs[at].max(floor).into(),
                mean,
                variance: (squares[at] / count - mean * mean).max(0.0),
                sensitivity: sensitivities.get(at).copied().unwrap_or(0.0),
            }
        };
        (*value, (0..lows.len()).map(channel).collect())
    });
    Ok(channels.collect())
}

/// Over some rows, for each channel.
#[derive(Default)]
struct Sums {
    count: f64,
    lows: Vec<f32>,
    highs: Vec<f32>,
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Sums {
    fn of(tensor: &Tensor) -> Self {
        let width = tensor.shape()[tensor.shape().len() - 1];
        let (mut lows, mut highs) = (vec![f32::MAX; width], vec![f32::MIN; width]);
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        for row in tensor.values::<f32>().chunks_exact(width) {
            for (&x, (low, high)) in row.iter().zip(lows.iter_mut().zip(&mut highs)) {
                (*low, *high) = (if x < *low { x } else { *low }, if x > *high { x } else { *high });
            }
            for (&x, (sum, square)) in row.iter().zip(sums.iter_mut().zip(&mut squares)) {
                (*sum, *square) = (*sum + f64::from(x), *square + f64::from(x) * f64::from(x));
            }
        }
        Self { count: (tensor.len() / width) as f64, lows, highs, sums, squares }
    }

    fn merge(&mut self, other: Self) {
        if self.lows.is_empty() {
            *self = other;
            return;
        }
        self.count += other.count;
        for at in 0..self.lows.len() {
            self.lows[at] = self.lows[at].min(other.lows[at]);
            self.highs[at] = self.highs[at].max(other.highs[at]);
            self.sums[at] += other.sums[at];
            self.squares[at] += other.squares[at];
        }
    }
}
