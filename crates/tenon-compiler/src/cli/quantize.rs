//! The flags of quantization, and its part of the summary.

use std::path::PathBuf;

use clap::Args;

use super::text;
use super::values::{magnitude, perhaps_named, word};
use crate::{Calibration, CompileOptions, DataType, PortTypes, QuantizeMode, QuantizeOptions, QuantizeReport, Resize};

/// `--json` has them all.
const SHOWN_LAYERS: usize = 5;
const SHOWN_NODES: usize = 3;

#[derive(Args)]
#[command(next_help_heading = "Quantizing")]
pub(super) struct QuantizeArgs {
    /// Store and compute in fewer bits; int8 and int16x8 need --calibration
    #[arg(long, value_name = "MODE", value_parser = word::<QuantizeMode>(), ignore_case = true)]
    quantize: Option<QuantizeMode>,
    /// Typical inputs: an .npz, .npy, JPEG or PNG file, or a folder of them
    #[arg(long, value_name = "PATH", requires = "quantize")]
    calibration: Vec<PathBuf>,
    /// Make the inputs, or the named one, float32, int8, uint8 or int16 [default: as in the source]
    #[arg(long, value_name = "[NAME=]TYPE", value_parser = port_type)]
    input_type: Vec<(Option<String>, DataType)>,
    /// Make the outputs, or the named one, float32, int8, uint8 or int16 [default: as in the source]
    #[arg(long, value_name = "[NAME=]TYPE", value_parser = port_type)]
    output_type: Vec<(Option<String>, DataType)>,
    /// Refuse a node that would stay float
    #[arg(long, requires = "quantize", conflicts_with = "keep_float")]
    integer_only: bool,
    /// Keep layers at higher precision until every output has this signal-to-noise ratio
    #[arg(long, value_name = "DB", value_parser = magnitude, requires = "calibration")]
    min_sqnr: Option<f64>,
    /// Leave this node of the source in float
    #[arg(long, value_name = "NODE", requires = "quantize")]
    keep_float: Vec<String>,
}

impl QuantizeArgs {
    pub(super) fn into_options(self, resize: Resize) -> CompileOptions {
        let quantize = self.quantize.map(|mode| QuantizeOptions {
            mode,
            calibration: self.calibration.into_iter().map(Calibration::Path).collect(),
            resize,
            integer_only: self.integer_only,
            min_sqnr: self.min_sqnr,
            keep_float: self.keep_float,
        });
        let (input_types, output_types) = (port_types(self.input_type), port_types(self.output_type));
        CompileOptions { quantize, input_types, output_types, ..Default::default() }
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
