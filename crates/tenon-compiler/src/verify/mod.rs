//! Checks a compiled model against its source, and a source against the user's own framework.

mod compare;
mod culprit;
mod ports;
mod program;
pub(crate) mod seeded;

use clap::Args;
use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{DType, Graph, Model, Tensor, bail, ensure};

use crate::values::magnitude;
use crate::{Array, Divergence, Format, Progress, Result, RunOptions, Source, entries, feed, images, language};
pub use compare::OutputCheck;
pub(crate) use compare::Standard;
pub use culprit::Culprit;
use ports::Joined;
pub(crate) use program::Program;

/// Both models run on one interpreter, so only a changed order of float operations sets them apart.
const TOLERANCE: f64 = 1e-4;
/// Another runtime also has its own approximations.
const FOREIGN_TOLERANCE: f64 = 1e-3;
/// Three decimal digits are all that `float16` has.
const HALF_TOLERANCE: f64 = 1e-2;
/// int8 models that work have some 20 dB or more, and broken ones less than 10.
const MIN_SQNR: f64 = 15.0;
/// A model that works in `float16` has some 35 dB or more, and one in which something overflows less than 10.
const HALF_SQNR: f64 = 25.0;
/// State shows its faults only in later calls.
const CALLS_WITH_STATE: usize = 3;

/// How [`verify`] works.
#[derive(Debug, Clone, Default, Args)]
#[command(about = None)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Arrays for the source's inputs. If there are none, they are drawn from `seed`.
    #[arg(skip)]
    pub inputs: Vec<(String, Array)>,
    /// What the user's own framework computes from `inputs`. This is the only check on tenon's importer.
    #[arg(skip)]
    pub expected: Vec<(String, Array)>,
    /// The seed of the inputs that are drawn when none are given.
    #[arg(long, default_value_t = 0, conflicts_with = "inputs")]
    pub seed: u64,
    /// The error that a float may have, as a share of its magnitude plus that of its tensor's largest.
    /// By default 1e-4, 1e-3 against expected outputs, and 1e-2 for models that compute in float16.
    #[arg(long, value_name = "SHARE", value_parser = magnitude)]
    pub tolerance: Option<f64>,
    /// Judge by signal-to-noise ratio, and ask for this many decibels. By default 15, for quantized models only.
    #[arg(skip)]
    pub min_sqnr: Option<f64>,
    /// The KL divergence from its float self that a language model may have. By default 0.5.
    #[arg(long, value_name = "NATS", value_parser = magnitude)]
    pub max_kl: Option<f64>,
    /// Hears how far a language model's check is.
    #[arg(skip)]
    pub progress: Progress,
    /// How the models are run.
    #[arg(skip)]
    pub run: RunOptions,
    /// More samples like `inputs`, which are judged together with it.
    #[arg(skip)]
    pub(crate) further_inputs: Vec<Vec<(String, Array)>>,
}

/// What [`verify`] found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// Whether every check passed.
    pub passed: bool,
    /// How the compiled model was run.
    pub method: Method,
    /// Each output of the compiled model against the source's.
    pub outputs: Vec<OutputCheck>,
    /// The source's outputs against the expected ones.
    pub expected: Vec<OutputCheck>,
    /// For a language model, how far its predictions are from the source's.
    pub divergence: Option<Divergence>,
    /// Where the compiled model first departs from the source, if an output differs.
    pub culprit: Option<Culprit>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the source was run on.
    #[serde(skip)]
    pub source_inputs: Vec<(String, Array)>,
    /// The same data, with the names, layouts and types of the compiled model.
    #[serde(skip)]
    pub compiled_inputs: Vec<(String, Array)>,
}

/// How a compiled model was run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// On tenon's interpreter.
    #[default]
    Interpreter,
    /// There, and again with every float rounded to `float16`, as a file for the GPU is.
    Float16,
    /// As C, built with this computer's compiler.
    GeneratedC,
}

/// A compiled model, and its code if that was built.
#[derive(Clone, Copy)]
pub(crate) struct Compiled<'a> {
    pub(crate) model: &'a Model,
    pub(crate) program: Option<&'a Program>,
}

/// Runs both models on tenon's interpreter and compares them. A difference is a result, and no error.
///
/// The compiled model may come from another converter. Without one, only `options.expected` is checked.
pub fn verify(source: &Source, compiled: Option<&Source>, options: &VerifyOptions) -> Result<Verification> {
    let mut session = source.session();
    if let Some(compiled) = compiled.filter(|_| source.resolved_format() == Ok(Format::HuggingFace)) {
        return Ok(language::verify(source, compiled, options, &mut session)?);
    }
    let model = source.load(&mut session)?;
    let compiled = compiled.map(|compiled| load_compiled(compiled, source, &mut session)).transpose()?;
    let compiled = compiled.as_ref().map(|model| Compiled { model, program: None });
    let found = check(&model, source.resolved_format()?, compiled, options, &mut session)?;
    Ok(Verification { warnings: [session.warnings(), &found.warnings].concat(), ..found })
}

fn load_compiled(compiled: &Source, source: &Source, warnings: &mut Session) -> tenon_ir::Result<Model> {
    let compiled = entries::like(compiled, source);
    let mut session = compiled.session();
    let model = compiled.load(&mut session)?;
    session.warnings().iter().for_each(|warning| warnings.warn(warning));
    Ok(model)
}

/// Checks each call that the inputs make: the first that fails, or else the last.
pub(crate) fn check(
    source: &Model,
    format: Format,
    compiled: Option<Compiled>,
    options: &VerifyOptions,
    session: &mut Session,
) -> tenon_ir::Result<Verification> {
    let mut calls = images::calls(source, &options.inputs, &options.run.pictures, options.run.resize, session)?;
    ensure!(options.expected.is_empty() || calls.len() == 1, "--expected is for one call, and the inputs make several");
    let check = |inputs| check_call(source, format, compiled, &VerifyOptions { inputs, ..options.clone() });
    let first = calls.next().transpose()?.unwrap_or_default();
    calls.try_fold(check(first)?, |found, inputs| if found.passed { check(inputs?) } else { Ok(found) })
}

fn check_call(
    source: &Model,
    format: Format,
    compiled: Option<Compiled>,
    options: &VerifyOptions,
) -> tenon_ir::Result<Verification> {
    let draws_inputs = options.inputs.is_empty() && !source.inputs.is_empty();
    ensure!(compiled.is_some() || !options.expected.is_empty(), "there is nothing to compare the model with");
    ensure!(options.expected.is_empty() || !draws_inputs, "expected outputs need the inputs that they came from");
    let mut warnings = Vec::new();
    let joined = compiled.map(|compiled| Joined::new(source, compiled.model, &mut warnings)).transpose()?;
    let inputs = match &joined {
        Some(joined) if draws_inputs => seeded::inputs(source, &joined.drawn_types(), options)?,
        _ => feed::inputs(source, &options.inputs)?,
    };
    let mut found = Verification {
        passed: true,
        method: Method::Interpreter,
        outputs: Vec::new(),
        expected: check_expected(source, &inputs, options)?,
        divergence: None,
        culprit: None,
        warnings,
        source_inputs: named(source, &inputs),
        compiled_inputs: Vec::new(),
    };
    if let Some(joined) = joined {
        let program = compiled.and_then(|compiled| compiled.program);
        let tolerance = if program.is_some() { FOREIGN_TOLERANCE } else { TOLERANCE };
        let standard = options.standard(source, is_lossy(source, format, joined.compiled), tolerance);
        if draws_inputs && matches!(standard, Standard::Sqnr(_)) {
            found.warnings.push("a quantized model fits real data, not drawn numbers: give some with --inputs".into());
        }
        let runner = program.map_or(Runner::Interpreter, Runner::C);
        check_compiled(&joined, runner, &inputs, standard, options, &mut found)?;
        if tenon_lite::is_for_gpu(joined.compiled) && found.outputs.iter().all(|output| output.passed) {
            let least = if let Standard::Sqnr(least) = standard { least } else { HALF_SQNR };
            check_compiled(&joined, Runner::Half, &inputs, Standard::Sqnr(least), options, &mut found)?;
        }
    }
    found.passed = found.outputs.iter().chain(&found.expected).all(|output| output.passed);
    Ok(found)
}

fn check_expected(source: &Model, inputs: &[Tensor], options: &VerifyOptions) -> tenon_ir::Result<Vec<OutputCheck>> {
    if options.expected.is_empty() {
        return Ok(Vec::new());
    }
    let expected = feed::by_port("output", &source.outputs, &options.expected)?;
    let outputs = options.run.call(source, inputs, 1, &mut |_, _| Ok(()))?;
    let standard = options.standard(source, has_integer_arithmetic(source), FOREIGN_TOLERANCE);
    let given = outputs.into_iter().zip(expected).enumerate();
    let given = given.filter_map(|(position, (output, array))| Some((position, output, &array?.0)));
    let check = |(position, output, expected): (usize, Tensor, &Tensor)| {
        // A file of arrays holds a quantized output's quantized values without their scale.
        let is_alike = expected.dtype() == output.dtype();
        let expected = if is_alike { expected.retyped(output.element().clone())? } else { expected.clone() };
        standard.check_output(source, position, &[expected], &[output])
    };
    given.map(check).collect()
}

#[derive(Clone, Copy)]
enum Runner<'a> {
    Interpreter,
    Half,
    C(&'a Program),
}

fn check_compiled(
    joined: &Joined,
    runner: Runner,
    inputs: &[Tensor],
    standard: Standard,
    options: &VerifyOptions,
    found: &mut Verification,
) -> tenon_ir::Result<()> {
    let (&Joined { source, compiled, .. }, run) = (joined, &options.run);
    let calls = if source.states.is_empty() { 1 } else { CALLS_WITH_STATE };
    let compiled_inputs = joined.compiled_inputs(inputs)?;
    let on_device = RunOptions { rounds_to_half: matches!(runner, Runner::Half), ..run.clone() };
    let outputs = |inputs: &[Tensor]| {
        let (wanted, inputs) = (run.call(source, inputs, calls, &mut |_, _| Ok(()))?, joined.compiled_inputs(inputs)?);
        let got = match runner {
            Runner::Interpreter | Runner::Half => on_device.call(compiled, &inputs, calls, &mut |_, _| Ok(())),
            Runner::C(program) => program.call(compiled, &inputs, calls),
        };
        let got = joined.as_source_outputs(&got.map_err(|error| error.context("in the compiled model"))?, &wanted)?;
        Ok([wanted, got])
    };
    let further = options.further_inputs.iter().map(|arrays| outputs(&feed::inputs(source, arrays)?));
    let samples = std::iter::once(outputs(inputs)).chain(further).collect::<tenon_ir::Result<Vec<_>>>()?;
    found.method = match runner {
        Runner::Interpreter => Method::Interpreter,
        Runner::Half => Method::Float16,
        Runner::C(_) => Method::GeneratedC,
    };
    let check = |position: usize| {
        let side = |side: usize| samples.iter().map(|sample| sample[side][position].clone()).collect::<Vec<_>>();
        standard.check_output(source, position, &side(0), &side(1))
    };
    found.outputs = (0..source.outputs.len()).map(check).collect::<Result<_, _>>()?;
    found.compiled_inputs = named(compiled, &compiled_inputs);

    let Some(failed) = found.outputs.iter().position(|output| !output.passed) else { return Ok(()) };
    if !source.graph.nodes().iter().all(|node| node.op.is_deterministic()) {
        bail!("the model draws random numbers, so two runs of it cannot be compared");
    }
    let traces =
        (culprit::trace(source, inputs, calls, run)?, culprit::trace(compiled, &compiled_inputs, calls, &on_device)?);
    let same_above = standard.same_above(found.outputs[failed].sqnr);
    found.culprit = culprit::find(&traces.0, &traces.1, source.graph.outputs()[failed], same_above)?;
    Ok(())
}

impl VerifyOptions {
    /// These options, with `samples` as the inputs unless they bring data of their own.
    pub(crate) fn or_on(&self, mut samples: Vec<Vec<(String, Array)>>) -> Self {
        let has_data = !self.inputs.is_empty() || !self.run.pictures.is_empty() || !self.expected.is_empty();
        if has_data || samples.is_empty() {
            return self.clone();
        }
        Self { inputs: samples.remove(0), further_inputs: samples, ..self.clone() }
    }

    fn standard(&self, source: &Model, is_lossy: bool, tolerance: f64) -> Standard {
        match (self.min_sqnr, self.tolerance) {
            (Some(decibels), _) => Standard::Sqnr(decibels),
            (None, Some(tolerance)) => Standard::Tolerance(tolerance),
            (None, None) if is_lossy => Standard::Sqnr(MIN_SQNR),
            (None, None) if computes_in_half(source) => Standard::Tolerance(HALF_TOLERANCE),
            (None, None) => Standard::Tolerance(tolerance),
        }
    }
}

/// Whether rounding to fewer bits sets the two apart. Integer ops that were read as such are kept exactly.
fn is_lossy(source: &Model, format: Format, compiled: &Model) -> bool {
    match is_narrow(source) {
        true => !format.is_deployed() && any_value(compiled, |graph, value| graph.ty(value).is_quantized()),
        false => is_narrow(compiled),
    }
}

pub(crate) fn is_narrow(model: &Model) -> bool {
    any_value(model, |graph, value| graph.ty(value).is_quantized() || graph.dtype(value) == DType::F16)
}

fn has_integer_arithmetic(model: &Model) -> bool {
    any_value(model, |graph, value| graph.ty(value).is_quantized())
}

fn computes_in_half(model: &Model) -> bool {
    any_value(model, |graph, value| graph.dtype(value) == DType::F16 && graph.as_constant(value).is_none())
}

fn any_value(model: &Model, test: impl Fn(&Graph, tenon_ir::Value) -> bool) -> bool {
    model.graph.with_nested().into_iter().any(|graph| graph.values().any(|value| test(graph, value)))
}

fn named(model: &Model, inputs: &[Tensor]) -> Vec<(String, Array)> {
    model.inputs.iter().zip(inputs).map(|(port, tensor)| (port.name.clone(), Array(tensor.clone()))).collect()
}
