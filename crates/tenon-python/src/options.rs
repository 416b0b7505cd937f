//! The Rust API's options, from keyword arguments of the same names.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tenon::{
    Calibration, CompileOptions, PortTypes, Preprocessing, QuantizeOptions, RunOptions, Source, VerifyOptions,
};

use crate::keywords::Keywords;

#[derive(FromPyObject)]
pub(crate) enum Model {
    /// A name that tells the format, and the contents.
    Bytes(PathBuf, PyBackedBytes),
    File(PathBuf),
}

impl Model {
    pub(crate) fn into_source(self) -> Source {
        match self {
            Self::Bytes(name, contents) => Source::bytes(name, contents.to_vec()),
            Self::File(path) => Source::file(path),
        }
    }
}

pub(crate) fn source(model: Model, given: &Keywords) -> PyResult<Source> {
    let mut source = model.into_source();
    source.format = given.word("source_format")?;
    source.encoding = given.word("encoding")?;
    source.input_shapes = given.pairs("input_shapes")?;
    source.dims = given.pairs("dims")?;
    source.input_names = given.take_or_default("input_names")?;
    source.output_names = given.take_or_default("output_names")?;
    source.signature = given.take("signature")?;
    source.tags = given.take_or_default("tags")?;
    source.weights = given.take("weights")?;
    source.info = given.take("info")?;
    source.custom_ops = given.take("custom_ops")?;
    source.states = given.pairs("states")?;
    source.max_detections = given.take("max_detections")?;
    let (of_images, named) = given.words_by_port("io_layout")?;
    (source.io_layout, source.named_layouts) = (of_images.unwrap_or_default(), named);
    source.preprocessing = preprocessing(given)?;
    Ok(source)
}

/// The package gives `mean`, `std` and `swap_rb` gathered by input.
fn preprocessing(given: &Keywords) -> PyResult<Vec<Preprocessing>> {
    let step = |fields| {
        let mut step = Preprocessing::default();
        (step.input, step.mean, step.std, step.swap_rb) = fields;
        step
    };
    Ok(given.take_or_default::<Vec<_>>("preprocessing")?.into_iter().map(step).collect())
}

pub(crate) fn compile(given: &Keywords) -> PyResult<CompileOptions> {
    let mut options = CompileOptions::default();
    options.format = given.word("target_format")?;
    options.optimize = given.word("optimize")?;
    options.profile = given.word("profile")?.unwrap_or_default();
    options.input_types = port_types(given, "input_types")?;
    options.output_types = port_types(given, "output_types")?;
    options.labels = given.take("labels")?;
    options.prefix = given.take("prefix")?;
    options.emit_main = given.take_or_default("emit_main")?;
    options.emit_header = given.take_or_default("emit_header")?;
    options.report = given.take("report")?;
    options.dump_ir = given.take("dump_ir")?;
    options.quantize = quantize(given)?;
    if given.take_or_default("verify")? {
        let verify = options.verify.insert(verify(given)?);
        verify.run.cancellation = options.cancellation.clone();
        verify.run.resize = options.quantize.as_ref().map_or(verify.run.resize, |quantize| quantize.resize);
    }
    Ok(options)
}

fn port_types(given: &Keywords, name: &str) -> PyResult<PortTypes> {
    let mut types = PortTypes::default();
    (types.all, types.named) = given.words_by_port(name)?;
    Ok(types)
}

fn quantize(given: &Keywords) -> PyResult<Option<QuantizeOptions>> {
    let Some(mode) = given.word("quantize")? else { return Ok(None) };
    let mut options = QuantizeOptions::default();
    options.mode = mode;
    options.calibration = given.take_or_default::<Vec<_>>("calibration")?.into_iter().map(Calibration::Path).collect();
    options.resize = given.word("resize")?.unwrap_or_default();
    options.integer_only = given.take_or_default("integer_only")?;
    options.min_sqnr = given.take("min_sqnr")?;
    options.keep_float = given.take_or_default("keep_float")?;
    Ok(Some(options))
}

pub(crate) fn run(given: &Keywords) -> PyResult<RunOptions> {
    let mut options = RunOptions::default();
    options.memory_limit = given.take("memory_limit")?.unwrap_or(options.memory_limit);
    options.pictures = given.take_or_default("pictures")?;
    options.resize = given.word("resize")?.unwrap_or_default();
    Ok(options)
}

pub(crate) fn verify(given: &Keywords) -> PyResult<VerifyOptions> {
    let mut options = VerifyOptions::default();
    options.inputs = given.arrays("inputs")?;
    options.expected = given.arrays("expected")?;
    options.seed = given.take_or_default("seed")?;
    options.tolerance = given.take("tolerance")?;
    options.min_sqnr = given.take("min_sqnr")?;
    options.run = run(given)?;
    Ok(options)
}
