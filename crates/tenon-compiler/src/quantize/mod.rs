//! Quantization and the types of the interface: the public options, and the step of the driver that applies them.

mod calibration;
mod drawn;
mod port_types;
mod report;
mod stack;

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};
use tenon_import::Session;
use tenon_ir::{Model, Result, ensure, error};
use tenon_passes::Sequel;
use tenon_passes::target::Target;
use tenon_quantize::{Mode, Samples};

use calibration::Data;
use drawn::Drawn;
pub use port_types::PortTypes;
pub use report::{HigherPrecision, InputRange, LayerAccuracy, OutputAccuracy, QuantizeReport};

use crate::values::{magnitude, word};
use crate::{Array, CompileOptions, Resize, Source};

const VERIFIED_SAMPLES: usize = 16;

/// What is stored and computed in fewer bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantizeMode {
    /// 8-bit weights and activations. It needs calibration.
    #[default]
    Int8,
    /// 8-bit weights and 16-bit activations. It needs calibration.
    Int16x8,
    /// 8-bit weights. Activations are float, and layers quantize them as they run.
    DynamicRange,
    /// Weights are stored as `float16`.
    Float16,
    /// As `DynamicRange`, with 4 bits for the weights of large fully connected layers. Calibration improves it.
    Int4,
}

/// How [`compile`](crate::compile) quantizes.
#[derive(Debug, Clone, Default, Args)]
#[command(about = None, next_help_heading = "Quantizing")]
#[non_exhaustive]
pub struct QuantizeOptions {
    /// What is stored and computed in fewer bits. int8 and int16x8 need calibration.
    #[arg(id = "quantize", long, required = false, value_name = "MODE")]
    #[arg(value_parser = word::<QuantizeMode>(), ignore_case = true)]
    pub mode: QuantizeMode,
    /// Typical inputs, which set the scales and measure the accuracy: .npz, .npy, JPEG or PNG files, or folders of them.
    #[arg(long, value_name = "PATH", value_parser = PathBufValueParser::new().map(Calibration::Path))]
    #[arg(requires = "quantize")]
    pub calibration: Vec<Calibration>,
    /// How images among them are brought to the input's size.
    #[arg(skip)]
    pub resize: Resize,
    /// Refuses a node that would stay float. Higher precision then means 16 bits.
    #[arg(long, requires = "quantize", conflicts_with = "keep_float")]
    pub integer_only: bool,
    /// Keeps layers at higher precision until every output has this signal-to-noise ratio, in decibels, or refuses.
    /// By default, 16 is needed, 20 is aimed for, and a model that cannot reach 10 is refused. 0 accepts anything.
    #[arg(long, value_name = "DB", value_parser = magnitude, requires = "quantize")]
    pub min_sqnr: Option<f64>,
    /// Nodes of the source to leave in float.
    #[arg(long, value_name = "NODE", requires = "quantize")]
    pub keep_float: Vec<String>,
}

/// Some samples of a model's inputs. An array holds one, or several along the batch axis or along a new first axis.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Calibration {
    /// An `.npz`, `.npy`, JPEG or PNG file, or a folder of them. It is read a few samples at a time.
    Path(PathBuf),
    /// An array for each input, by name.
    Arrays(Vec<(String, Array)>),
}

/// What [`apply`] found.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) report: Option<QuantizeReport>,
    /// A few of the calibration samples, if the result is to be verified.
    pub(crate) samples: Vec<Vec<(String, Array)>>,
}

/// Quantizes an optimised model and gives its ports their types, as far as either is asked for.
///
/// `as_read` is the model before any pass, which quantizing needs.
pub(crate) fn apply(
    model: Model,
    as_read: Option<Model>,
    source: &Source,
    target: &dyn Target,
    options: &CompileOptions,
    session: &mut Session,
    findings: &mut Findings,
) -> Result<Model> {
    let mut ports = port_types::resolve(&model, source, options)?;
    let retype = |model: Model, ports: &tenon_quantize::PortTypes| {
        let ports = if target.has_floats() { ports.clone() } else { ports.or_integers(&model) };
        tenon_quantize::retype_ports(model, &ports)
    };
    let Some((asked, as_read)) = options.quantize.as_ref().zip(as_read) else {
        return retype(model, &ports);
    };
    if !target.has_floats() {
        let dtype = asked.mode.inner().activations().filter(|_| asked.keep_float.is_empty());
        let help = "use --quantize int8 or int16x8, without --keep-float";
        let dtype = dtype.ok_or_else(|| error!("{} computes only on integers", target.name()).with_help(help))?;
        // All readers of an input must then share its scale.
        for (port, (_, input)) in ports.inputs.iter_mut().zip(model.named_inputs()) {
            *port = port.or(model.graph.dtype(input).is_float().then_some(dtype));
        }
    }
    let needs_data = asked.mode.inner().activations().is_some();
    let data = (!asked.calibration.is_empty()).then(|| Data::open(&model, asked, session)).transpose()?;
    if let Some(data) = &data {
        ensure!(data.count() > 0, "the calibration data is empty: it holds no samples");
        if needs_data && data.holds_pixels && source.preprocessing.is_empty() {
            session.warn("the model is calibrated on pixels from 0 to 255; if it expects others, add --mean and --std");
        }
        let stride = data.count().div_ceil(VERIFIED_SAMPLES);
        data.read(&|position| options.verify.is_some() && position % stride == 0, &mut |sample| {
            let names = model.inputs.iter().map(|port| port.name.clone());
            findings.samples.push(names.zip(sample.inputs.into_iter().map(Array)).collect());
            Ok(())
        })?;
    }

    let inner = tenon_quantize::Options {
        mode: asked.mode.inner(),
        integer_only: asked.integer_only || !target.has_floats(),
        min_sqnr: asked.min_sqnr,
        keep_float: asked.keep_float.clone(),
        ports,
    };
    let progress = |step: &str, done, total| {
        options.progress.tell(step, done, total);
        options.cancellation.check()
    };
    let drawn = Drawn(&as_read);
    let data =
        data.as_ref().map_or(tenon_quantize::Data::Drawn(&drawn), |data| tenon_quantize::Data::Calibration(data));
    let (model, report) = tenon_quantize::quantize(model, &as_read, target, &inner, data, &progress)?;
    report.warnings.iter().for_each(|warning| session.warn(warning));
    findings.report = Some(report.into());
    retype(model, &inner.ports)
}

impl QuantizeOptions {
    pub(crate) fn sequel(&self) -> Sequel {
        if self.mode.inner().activations().is_some() { Sequel::Calibration } else { Sequel::Rounding }
    }
}

impl QuantizeMode {
    fn inner(self) -> Mode {
        match self {
            Self::Int8 => Mode::Int8,
            Self::Int16x8 => Mode::Int16x8,
            Self::DynamicRange => Mode::DynamicRange,
            Self::Float16 => Mode::Float16,
            Self::Int4 => Mode::Int4,
        }
    }
}
