//! Quantization after training. It runs between the two halves of the pass pipeline.
//!
//! Each [`Mode`] is a *scheme* that can build the model with any set of layers left at higher precision. The integer
//! schemes first watch the float model run on calibration samples. A search picks the set that an accuracy needs.

pub mod blocks;
mod calibrate;
mod compress;
mod cost;
mod equalize;
mod gates;
mod inputs;
mod integer;
mod measure;
mod options;
mod ports;
mod prepare;
mod report;
mod samples;
mod scheme;
mod search;
mod sensitivity;
mod sets;
mod weights;

use tenon_ir::{Error, Model, Result, ensure, error};
use tenon_passes::target::Target;

use compress::Compression;
pub use inputs::InputRange;
use integer::Integers;
use measure::Reference;
pub use measure::sqnr;
pub use options::{Mode, Options};
pub use ports::{PortTypes, retype_ports};
pub use report::{Exception, LayerLoss, OutputLoss, Report};
use samples::Subset;
pub use samples::{Data, Progress, Sample, Samples};
use scheme::{NodeSet, Scheme};
use search::{Demand, Search};

/// What a model must reach unless the user says otherwise. `docs/quantizing.md` has the measurements behind these.
const DEFAULT_DEMAND: Demand = Demand { floor: 10.0, need: 16.0, aim: 20.0 };
/// Drawn numbers are harder on a model than real inputs, so they are asked for less.
const DRAWN_DEMAND: Demand = Demand::exactly(14.0);

/// `model` in the mode that `options` asks for, and what that cost. Ports keep their types: see [`retype_ports`].
///
/// `source` is the same model as it was read. It is what the result is measured against.
pub fn quantize(
    model: Model,
    source: &Model,
    target: &dyn Target,
    options: &Options,
    data: Data,
    progress: Progress,
) -> Result<(Model, Report)> {
    options.check(&model)?;
    let model = model.map_graph(|graph| Ok(prepare::prepare(graph, target, options)?.numbered()))?;
    match data {
        Data::Calibration(samples) => calibrated(model, source, target, options, samples, progress),
        Data::Drawn(_) if options.mode.activations().is_some() => Err(needs_data("quantizing to integers")),
        Data::Drawn(drawn) => uncalibrated(&model, source, target, options, drawn, progress),
    }
}

fn calibrated(
    model: Model,
    source: &Model,
    target: &dyn Target,
    options: &Options,
    samples: &dyn Samples,
    progress: Progress,
) -> Result<(Model, Report)> {
    ensure!(samples.count() > 0, "the calibration data holds no samples");
    let inputs = inputs::survey(&model, samples)?;
    let [fitted, measured] = Subset::divide(samples, &model);
    let mut reference = Reference::record(source, &measured)?;
    let idle = if options.integer_only { reference.excuse_idle_probabilities(source) } else { Vec::new() };
    let is_integer = options.mode.activations().is_some();
    let model =
        if is_integer { equalize::equalize(&model, target, options, &reference, &fitted, progress)? } else { model };
    // Equalizing may add nodes.
    let model = Model { graph: model.graph.numbered(), ..model };
    let scheme: Box<dyn Scheme> = if is_integer {
        let mut calibration = calibrate::calibrate(&model, &fitted, progress)?;
        calibration.cover_ports(&model.graph, &reference);
        Box::new(Integers::new(&model, target, options, calibration, &fitted)?)
    } else {
        Box::new(Compression::new(&model, target, options, Some(&fitted), progress)?)
    };
    let search = Search { scheme: &*scheme, model: &model, reference: &reference, samples: &fitted, progress };
    let found = search.run(options.min_sqnr.map_or(DEFAULT_DEMAND, Demand::exactly))?;

    let held_out = !(is_integer || options.mode == Mode::Int4) || fitted.count() < samples.count();
    let mut report = Report { samples: reference.samples.len(), held_out, inputs, ..scheme.report(&found.raised)? };
    report.add_outputs(&model, &found.distances);
    report.warnings.extend(idle);
    Ok((found.model, report))
}

/// Drawn numbers guard against ruin, and give no figure for the report.
fn uncalibrated(
    model: &Model,
    source: &Model,
    target: &dyn Target,
    options: &Options,
    drawn: &dyn Samples,
    progress: Progress,
) -> Result<(Model, Report)> {
    let scheme = &Compression::new(model, target, options, None, progress)?;
    let unchecked = || Ok((scheme.build(&NodeSet::new())?, scheme.report(&NodeSet::new())?));
    let demand = options.min_sqnr.map_or(DRAWN_DEMAND, Demand::exactly);
    if demand.floor <= 0.0 {
        return unchecked();
    }
    let drawn = Subset::spread(drawn, cost::affordable_runs(&model.graph, 2, 32), model);
    let Ok(reference) = Reference::record(source, &drawn) else {
        if options.min_sqnr.is_some() {
            return Err(needs_data("the model does not run on drawn inputs, so --min-sqnr"));
        }
        let (model, mut report) = unchecked()?;
        let warning = "the model does not run on drawn inputs, so its accuracy is not checked; add --calibration";
        report.warnings.push(warning.to_owned());
        return Ok((model, report));
    };
    let found = Search { scheme, model, reference: &reference, samples: &reference.samples, progress }.run(demand)?;
    Ok((found.model, scheme.report(&found.raised)?))
}

fn needs_data(what: &str) -> Error {
    error!("{what} needs calibration data").with_help("add --calibration with about 100 typical inputs of the model")
}
