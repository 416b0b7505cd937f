//! The flags for the types of ports, and quantization's part of the summary.

use clap::Args;

use super::{perhaps_named, text};
use crate::{DataType, PortTypes, QuantizeReport};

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
    let mut text = String::new();
    if !report.outputs.is_empty() {
        text += &format!("signal to noise, on {} of the calibration data:\n", text::counted(report.samples, "sample"));
        text += &text::table(report.outputs.iter().map(|output| vec![decibels(output.sqnr), output.name.clone()]));
    }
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
