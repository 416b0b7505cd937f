//! The public form of the quantizer's report.

use serde::Serialize;

use crate::{DataType, Divergence};

/// What quantizing did and what it cost. Nodes have the source's names.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct QuantizeReport {
    /// How many of the calibration samples the outputs were compared on.
    pub samples: usize,
    /// Whether those samples had no part in setting the scales.
    pub held_out: bool,
    /// What the calibration data holds for each input.
    pub inputs: Vec<InputRange>,
    /// The outputs, against the source's. Empty without calibration data.
    pub outputs: Vec<OutputAccuracy>,
    /// For a language model, how far its predictions are from the float model's.
    pub divergence: Option<Divergence>,
    /// The quantized layers, the one that loses most first.
    pub layers: Vec<LayerAccuracy>,
    /// The nodes that are not at the precision that was asked for.
    pub higher_precision: Vec<HigherPrecision>,
}

/// The numbers that the calibration data holds for an input.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct InputRange {
    /// The input's name.
    pub name: String,
    /// The least of them.
    pub min: f32,
    /// The greatest of them.
    pub max: f32,
}

/// How close an output of a quantized model is to the source's.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OutputAccuracy {
    /// The output's name.
    pub name: String,
    /// The signal-to-noise ratio about the mean, in decibels, at most 150. Of several unlike parts, the worst counts.
    pub sqnr: f64,
    /// For class scores, indices and detections: the share of the decisions that are the source's, from 0 to 1.
    pub agreement: Option<f64>,
}

/// The noise that a layer adds by rounding its own weights and its own result.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LayerAccuracy {
    /// The first of the source's nodes that the layer stands for.
    pub node: String,
    /// tenon's name for the op. It is for people, and may change.
    pub op: String,
    /// The signal-to-noise ratio in decibels, at most 150.
    pub sqnr: f64,
    /// The [number](tenon_ir::Origin::number) of the nodes that it became.
    #[serde(skip)]
    pub(crate) number: Option<u32>,
}

/// A node that has more bits than were asked for.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct HigherPrecision {
    /// The first of the source's nodes that it stands for.
    pub node: String,
    /// tenon's name for the op. It is for people, and may change.
    pub op: String,
    /// What it computes on.
    #[serde(rename = "type")]
    pub data_type: DataType,
    /// Why, in words that may change.
    pub reason: String,
    #[serde(skip)]
    pub(crate) number: Option<u32>,
}

#[doc(hidden)]
impl From<tenon_quantize::Report> for QuantizeReport {
    fn from(report: tenon_quantize::Report) -> Self {
        let input =
            |range: tenon_quantize::InputRange| InputRange { name: range.name, min: range.low, max: range.high };
        let output = |loss: tenon_quantize::OutputLoss| OutputAccuracy {
            name: loss.name,
            sqnr: loss.decibels,
            agreement: loss.agreement,
        };
        let layer = |loss: tenon_quantize::LayerLoss| LayerAccuracy {
            node: loss.node,
            op: loss.op.into(),
            number: loss.origin.number(),
            sqnr: loss.decibels,
        };
        let higher = |exception: tenon_quantize::Exception| HigherPrecision {
            node: exception.node,
            op: exception.op.into(),
            data_type: DataType::of(exception.dtype),
            reason: exception.reason,
            number: exception.origin.number(),
        };
        Self {
            samples: report.samples,
            held_out: report.held_out,
            inputs: report.inputs.into_iter().map(input).collect(),
            outputs: report.outputs.into_iter().map(output).collect(),
            divergence: None,
            layers: report.layers.into_iter().map(layer).collect(),
            higher_precision: report.exceptions.into_iter().map(higher).collect(),
        }
    }
}
