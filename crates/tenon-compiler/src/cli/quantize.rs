//! The flags for the types of ports, and quantization's part of the summary.

use clap::Args;

use super::{perhaps_named, text};
use crate::{DataType, InputRange, OutputAccuracy, PortTypes, QuantizeReport};

/// `--json` has them all.
const SHOWN_LAYERS: usize = 5;
const SHOWN_NODES: usize = 3;

#[derive(Args)]
pub(super) struct PortTypeArgs {
    /// Make the inputs, or the named one, float32, int8, uint8 or int16 [default: as in the source]
    #[arg(long = "input-type", value_name = "[NAME=]TYPE", value_parser = port_type)]
    input_types: Vec<(Option<String>, DataType)>,
    /// Make the outputs, or the named one, float32, int8, uint8 or int16 [default: as in the source]
    #[arg(long = "output-type", value_name = "[NAME=]TYPE", value_parser = port_type)]
    output_types: Vec<(Option<String>, DataType)>,
}

impl PortTypeArgs {
    /// The types of the inputs, and those of the outputs.
    pub(super) fn into_types(self) -> (PortTypes, PortTypes) {
        (port_types(self.input_types), port_types(self.output_types))
    }
}

fn port_type(text: &str) -> Result<(Option<String>, DataType), String> {
    let (name, word) = perhaps_named(text);
    let data_type = word.parse().ok().filter(|&data_type| PortTypes::offers(data_type));
    Ok((name, data_type.ok_or_else(|| format!("{word:?} is none of float32, int8, uint8, int16"))?))
}

fn port_types(flags: Vec<(Option<String>, DataType)>) -> PortTypes {
    let mut types = PortTypes::default();
    for (name, data_type) in flags {
        match name {
            Some(name) => types.named.push((name, data_type)),
            None => types.all = Some(data_type),
        }
    }
    types
}

pub(super) fn describe(report: &QuantizeReport) -> String {
    let decibels = |sqnr: f64| format!("{sqnr:5.1} dB");
    let range = |input: &InputRange| vec![input.name.clone(), format!("from {} to {}", input.min, input.max)];
    let mut text = text::section("calibration data:", report.inputs.iter().map(range));
    let output = |output: &OutputAccuracy| {
        let agreement = output.agreement.map(|share| format!("{:.1} % agree with the source", 100.0 * share));
        vec![decibels(output.sqnr), output.name.clone(), agreement.unwrap_or_default()]
    };
    let samples = text::counted(report.samples, "sample");
    let role = if report.held_out { "that set no scale" } else { "of the calibration data" };
    text += &text::section(&format!("signal to noise, on {samples} {role}:"), report.outputs.iter().map(output));
    text.extend(report.divergence.map(super::verify::divergence));
    if !report.layers.is_empty() {
        let worst = report.layers.iter().take(SHOWN_LAYERS);
        text += "the layers that lose most:\n";
        text += &text::table(worst.map(|layer| vec![decibels(layer.sqnr), layer.node.clone(), layer.op.clone()]));
    }
    let mut rest: Vec<_> = report.higher_precision.iter().collect();
    while let Some(&first) = rest.first() {
        let alike: Vec<_> =
            rest.extract_if(.., |node| (&node.reason, node.data_type) == (&first.reason, first.data_type)).collect();
        text += &format!("{} in {}: {}\n", text::counted(alike.len(), "node"), first.data_type, first.reason);
        text += &text::table(alike.iter().take(SHOWN_NODES).map(|node| vec![node.node.clone(), node.op.clone()]));
        text += if alike.len() > SHOWN_NODES { "  ... (--json lists all)\n" } else { "" };
    }
    text
}
