//! Quantization after training. It runs between the two halves of the pass pipeline.
//!
//! Each [`Mode`] is a *scheme* that can build the model with any set of layers left at higher precision. The integer
//! schemes first watch the float model run on calibration samples. A search picks the set, if an accuracy is asked for.

mod calibrate;
mod compress;
mod equalize;
mod integer;
mod measure;
mod options;
mod ports;
mod prepare;
mod report;
mod samples;
mod scheme;
mod search;
mod sets;
mod weights;

use tenon_ir::{Model, Result, ensure, error};
use tenon_passes::target::Target;

use compress::Compression;
use integer::Integers;
use measure::Reference;
pub use options::{Mode, Options};
pub use ports::{PortTypes, retype_ports};
pub use report::{Exception, LayerLoss, Report};
pub use samples::{Progress, Sample, Samples};
use scheme::Scheme;

/// The model in the mode that `options` asks for, and what that cost. Ports keep their types: see [`retype_ports`].
pub fn quantize(
    model: Model,
    target: &dyn Target,
    options: &Options,
    samples: Option<&dyn Samples>,
    progress: Progress,
) -> Result<(Model, Report)> {
    options.check(&model)?;
    ensure!(samples.is_none_or(|samples| samples.count() > 0), "the calibration data holds no samples");
    let model = model.map_graph(|graph| prepare::prepare(graph, target, options))?;
    let needed_by = |flag| {
        error!("{flag} needs calibration data")
            .with_help("add --calibration with about 100 typical inputs of the model")
    };
    let reference = samples.map(|samples| Reference::record(&model, samples)).transpose()?;
    let model = match samples.filter(|_| options.mode == Mode::Int8) {
        Some(samples) => equalize::equalize(&model, samples, progress)?,
        None => model,
    };
    let scheme: Box<dyn Scheme> = match options.mode.activations() {
        Some(dtype) => {
            let samples = samples.ok_or_else(|| needed_by("quantizing to integers"))?;
            let calibration = calibrate::calibrate(&model, samples, progress)?;
            Box::new(Integers::new(&model, target, options, dtype, calibration)?)
        }
        None => Box::new(Compression::new(&model, target, options)?),
    };
    let raised = match options.min_sqnr {
        Some(decibels) => {
            let reference = reference.as_ref().ok_or_else(|| needed_by("--min-sqnr"))?;
            search::layers_to_raise(&*scheme, &model.graph, reference, decibels, progress)?
        }
        None => Default::default(),
    };
    let quantized = scheme.build(&raised)?;
    let mut report = scheme.report(&raised)?;
    if let Some(reference) = reference {
        report.add_outputs(&model, &reference, &quantized)?;
    }
    Ok((quantized, report))
}
