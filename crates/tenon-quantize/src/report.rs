//! What quantizing did and what it cost, in the user's names.

use tenon_ir::{DType, Model, Node, Origin};

use crate::inputs::InputRange;
use crate::measure::Distance;

pub(crate) const KEPT_FLOAT: &str = "--keep-float names it";
pub(crate) const FOR_ACCURACY: &str = "the outputs lose too much without that (--min-sqnr)";
/// Below this many decibels, an output's noise is a fifth of its signal.
const POOR: f64 = 14.0;

#[derive(Debug, Clone, Default)]
pub struct Report {
    /// How many samples the outputs were compared on.
    pub samples: usize,
    /// Whether those samples had no part in setting the scales.
    pub held_out: bool,
    pub inputs: Vec<InputRange>,
    pub outputs: Vec<OutputLoss>,
    /// The quantized layers, the one that loses most first.
    pub layers: Vec<LayerLoss>,
    /// The nodes that are at a higher precision than the mode's.
    pub exceptions: Vec<Exception>,
    pub warnings: Vec<String>,
}

/// How an output compares with the source's.
#[derive(Debug, Clone)]
pub struct OutputLoss {
    pub name: String,
    /// The signal-to-noise ratio of its worst part.
    pub decibels: f64,
    /// The share of its classes, indices or detections that are the source's.
    pub agreement: Option<f64>,
}

/// The noise that one layer adds by rounding its own weights and its own result.
#[derive(Debug, Clone)]
pub struct LayerLoss {
    pub node: String,
    pub origin: Origin,
    pub op: &'static str,
    pub decibels: f64,
}

#[derive(Debug, Clone)]
pub struct Exception {
    pub node: String,
    pub origin: Origin,
    pub op: &'static str,
    pub dtype: DType,
    pub reason: String,
}

impl Report {
    pub fn new(mut layers: Vec<LayerLoss>, exceptions: Vec<Exception>) -> Self {
        layers.sort_by(|a, b| a.decibels.total_cmp(&b.decibels));
        let idle = layers.is_empty().then(|| "the model has no float layer that could be quantized".to_owned());
        Self { layers, exceptions, warnings: idle.into_iter().collect(), ..Self::default() }
    }

    /// Also warns of each output that is poor.
    pub(crate) fn add_outputs(&mut self, model: &Model, distances: &[Distance]) {
        for (port, &Distance { noise, agreement }) in model.outputs.iter().zip(distances) {
            let (name, decibels) = (port.name.clone(), decibels(noise));
            if decibels < POOR {
                self.warnings.push(format!(
                    "the output {name:?} has a signal-to-noise ratio of only {decibels:.1} dB; \
                     --min-sqnr 20 keeps the worst layers at higher precision"
                ));
            }
            self.outputs.push(OutputLoss { name, decibels, agreement });
        }
    }
}

impl LayerLoss {
    pub fn new(node: &Node, relative_noise: f64) -> Self {
        Self {
            node: name_of(node),
            origin: node.origin.clone(),
            op: node.op.name(),
            decibels: decibels(relative_noise),
        }
    }
}

impl Exception {
    pub fn new(node: &Node, dtype: DType, reason: impl ToString) -> Self {
        Self { node: name_of(node), origin: node.origin.clone(), op: node.op.name(), dtype, reason: reason.to_string() }
    }
}

pub(crate) fn name_of(node: &Node) -> String {
    node.origin.name().unwrap_or(node.op.name()).to_owned()
}

/// The signal-to-noise ratio for noise of this share of the signal's power. It is finite, so that JSON can hold it.
pub(crate) fn decibels(relative_noise: f64) -> f64 {
    -10.0 * relative_noise.clamp(1e-15, 1e15).log10()
}

/// Noise as a share of the signal. No noise on no signal is none, and a NaN is all noise.
pub(crate) fn relative(noise: f64, signal: f64) -> f64 {
    if noise.is_nan() { f64::INFINITY } else { noise / signal.max(f64::MIN_POSITIVE) }
}
