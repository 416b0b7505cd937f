//! The way from a source to a written model.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{Model, Module, error};
use tenon_passes::entries::{in_sequence, jointly, keeping_weights_shared, side_by_side};
use tenon_passes::{Goal, Pipeline, Sequel, Step};

use crate::backend::{Backend, Written};
use crate::describe::count_ops;
use crate::output::{Staged, commit_all};
use crate::quantize::{self, Findings};
use crate::values::{word, word_where};
use crate::{
    Cancellation, EntryPoint, Error, Format, Memory, PortTypes, Progress, QuantizeOptions, QuantizeReport, Result,
    Source, TensorInfo, Verification, VerifyOptions, cut, language, metadata, page, verify,
};

/// How [`compile`] works.
#[derive(Debug, Clone, Default, Args)]
#[command(about = None)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The format to write, if the output's name does not tell it.
    #[arg(id = "target_format", long = "to", value_name = "FORMAT")]
    #[arg(value_parser = word_where(|format| format == Format::LiteRtLm || Format::WRITTEN.contains(&format)), ignore_case = true)]
    pub format: Option<Format>,
    /// What to optimise for. By default speed, and size under the micro and ethos-u profiles.
    #[arg(long, value_name = "GOAL", value_parser = word::<Optimize>(), ignore_case = true)]
    pub optimize: Option<Optimize>,
    /// The runtime that a TFLite file is meant for.
    #[arg(long, default_value = "cpu", value_parser = word::<Profile>(), ignore_case = true)]
    pub profile: Profile,
    /// The oldest TensorFlow Lite that must load the file, such as 2.14. By default it uses what is fastest.
    #[arg(long, value_name = "VERSION")]
    pub runtime: Option<String>,
    /// A text file with the name of a class on each line, to write as TFLite metadata.
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// What the names in generated C start with. By default the output's stem.
    #[arg(long)]
    pub prefix: Option<String>,
    /// With C, the most bytes that the arena may have, as in 250000 or 64KiB. Layers then run in bands of rows.
    #[arg(long, value_name = "BYTES", value_parser = |text: &str| parse_size::parse_size(text.trim()))]
    pub ram_budget: Option<u64>,
    /// With C, gives each input a place in the arena, whose memory is used again once the input has been read.
    #[arg(long)]
    pub inputs_in_arena: bool,
    /// With C, writes the weights to STEM.weights, which the caller maps. A language model's always are.
    #[arg(long)]
    pub external_weights: bool,
    /// With C, also writes STEM_main.c: a program that runs and times the model on raw files, or that answers a prompt.
    #[arg(long)]
    pub emit_main: bool,
    /// With the micro profile, also writes STEM.h: the model as an array, its op resolver and its arena's size.
    #[arg(long)]
    pub emit_header: bool,
    /// Where to write a page that draws the result, with what quantization costs each layer.
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// A folder for the IR after each pass. Its text form is for debugging, and changes between releases.
    #[arg(long, value_name = "FOLDER")]
    pub dump_ir: Option<PathBuf>,
    /// Stores and computes in fewer bits.
    #[command(flatten)]
    pub quantize: Option<QuantizeOptions>,
    /// The types of the inputs.
    #[arg(skip)]
    pub input_types: PortTypes,
    /// The types of the outputs.
    #[arg(skip)]
    pub output_types: PortTypes,
    /// Compares the result with the source before it appears. If they differ, see [`Error::mismatch`].
    #[arg(skip)]
    pub verify: Option<VerifyOptions>,
    /// Hears how far long steps are.
    #[arg(skip)]
    pub progress: Progress,
    /// Stops the job from another thread.
    #[arg(skip)]
    pub cancellation: Cancellation,
}

/// What the optimiser aims for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimize {
    /// The least time.
    Speed,
    /// Speed, without whatever grows the weights or the working memory.
    Size,
    /// Only the changes that the target needs.
    Off,
}

/// The runtime that a TFLite file is meant for. What it cannot run is rewritten, or refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// LiteRT's built-in kernels and XNNPACK.
    #[default]
    Cpu,
    /// LiteRT's GPU delegate.
    Gpu,
    /// TFLite Micro.
    Micro,
    /// Arm's Ethos-U55 and U65, by way of the Vela compiler. It is integer only, with integer inputs and outputs.
    EthosU,
}

/// What [`compile`] wrote.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Compilation {
    /// The format written.
    pub format: Format,
    /// The inputs of the first entry, in order.
    pub inputs: Vec<TensorInfo>,
    /// The outputs of the first entry, in order.
    pub outputs: Vec<TensorInfo>,
    /// Each entry point.
    pub entries: Vec<EntryPoint>,
    /// How many nodes apply each of tenon's ops. The names are for people, and may change.
    pub ops: BTreeMap<String, usize>,
    /// The same for the model as it was read, before any pass.
    pub ops_before: BTreeMap<String, usize>,
    /// The size of the output file.
    pub bytes: u64,
    /// The memory that the model needs, for C and for [`Profile::Micro`].
    pub memory: Option<Memory>,
    /// The oldest TensorFlow Lite that runs the file, such as `2.14.0`. `None` for other runtimes.
    pub min_runtime_version: Option<String>,
    /// What quantizing did and what it cost, if it was asked for.
    pub quantization: Option<QuantizeReport>,
    /// What the comparison with the source found, if one was asked for.
    pub verification: Option<Verification>,
    /// The output file, and then those that go with it.
    pub files_written: Vec<PathBuf>,
    /// Every file that the result depends on.
    pub files_read: Vec<PathBuf>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// Compiles a model to `output`. If that fails, nothing is written and an earlier output stays whole.
pub fn compile(source: &Source, output: impl AsRef<Path>, options: &CompileOptions) -> Result<Compilation> {
    let output = output.as_ref();
    let format = options.format.map_or_else(|| Format::of_output(output), Ok)?;
    let backend = Backend::new(format, options)?;
    let mut session = backend.session(source);
    let Job { module, mut written, ops_before, quantization, verification } = match source.resolved_format()? {
        Format::HuggingFace => language::compile(source, output, &backend, &mut session)?,
        _ => compile_graphs(source, output, &backend, &mut session)
            .map_err(|refusal| cut::offered(refusal, source, &backend, &session))?,
    };
    written.warnings.iter().for_each(|warning| session.warn(warning));
    if let Some(found) = verification.as_ref().filter(|found| !found.passed) {
        return Err(Error::from_mismatch(found.clone()));
    }
    verification.iter().flat_map(|found| &found.warnings).for_each(|warning| session.warn(warning));
    if let Some(path) = &options.report {
        match page::of_compilation(source, output, &module, &written, quantization.as_ref()) {
            Ok(html) => written.files.push(Staged::holding(path, html.as_bytes())?),
            // The model is sound, and matters more than its page.
            Err(error) => session.warn(format!("{} is not written: {}", path.display(), error.cause())),
        }
    }
    options.cancellation.check()?;
    Ok(Compilation {
        format,
        inputs: TensorInfo::inputs(module.first()),
        outputs: TensorInfo::outputs(module.first()),
        entries: module.entries.iter().map(EntryPoint::of).collect(),
        ops: count_ops(module.entries.iter().map(|entry| &entry.graph)),
        ops_before,
        bytes: written.files[0].size(),
        memory: written.memory,
        min_runtime_version: written.release.map(|release| release.to_string()),
        quantization,
        verification,
        files_written: commit_all(written.files, session.files_read())?,
        files_read: session.files_read().to_vec(),
        warnings: session.warnings().to_vec(),
    })
}

/// A compilation whose files are written, and have not yet appeared.
pub(crate) struct Job {
    /// As it was lowered.
    pub(crate) module: Module,
    pub(crate) written: Written,
    pub(crate) ops_before: BTreeMap<String, usize>,
    pub(crate) quantization: Option<QuantizeReport>,
    pub(crate) verification: Option<Verification>,
}

fn compile_graphs(source: &Source, output: &Path, backend: &Backend, session: &mut Session) -> tenon_ir::Result<Job> {
    let options = backend.options;
    if backend.format == Format::LiteRtLm {
        let error = error!("a .litertlm file is made from a language model's Hugging Face folder");
        return Err(error.with_help("write .tflite, or give the folder that holds config.json"));
    }
    let labels = metadata::read_labels(options.labels.as_deref(), session)?;
    let module = source.load_entries(session)?;
    let ops_before = count_ops(module.entries.iter().map(|entry| &entry.graph));
    let whole = in_sequence(module.clone())?;
    let raw_inputs = source.preprocessing.iter().map(|step| Ok(whole.inputs[step.position(&whole)?].name.clone()));
    let raw_inputs = raw_inputs.collect::<tenon_ir::Result<Vec<_>>>()?;
    // Holding on to it keeps its computed weights in memory, so that is left to the jobs that need it.
    let original = Some(whole).zip(options.verify.as_ref());

    let (mut module, Findings { report: quantization, samples }) =
        with_pipeline(module, source, backend, |module, pipeline| {
            transform(module, source, pipeline, options, session)
        })?;
    metadata::update(&mut module.entries[0], labels.as_deref(), &raw_inputs)?;
    let mut written = backend.writer.write(&module, output)?;

    let mut verification = None;
    if let Some((original, verify)) = original {
        let model = &in_sequence(backend.read_back(&mut written, &module)?)?;
        let compiled = verify::Compiled { model, program: written.program.as_ref() };
        let verify = verify.or_on(samples);
        verification = Some(verify::check(&original, source.resolved_format()?, Some(compiled), &verify, session)?);
    }
    Ok(Job { module, written, ops_before, quantization, verification })
}

/// Gives `work` an imported module and the passes for the back end, which dump the IR and stop as the user asks.
pub(crate) fn with_pipeline<T>(
    module: Module,
    source: &Source,
    backend: &Backend,
    work: impl FnOnce(Module, &mut Pipeline) -> tenon_ir::Result<T>,
) -> tenon_ir::Result<T> {
    let options = backend.options;
    let mut dump = ir_dumper(options.dump_ir.as_deref());
    let mut observer = |step: Step| options.cancellation.check().and_then(|()| dump(step));
    module.entries.iter().try_for_each(|model| observer(Step { pass: "import", model, fired: Vec::new() }))?;
    let deployed = source.resolved_format()?.is_deployed();
    let target = backend.writer.target(deployed);
    work(module, &mut Pipeline { target: &*target, goal: options.goal(), deployed, observer: &mut observer })
}

/// Optimises, quantizes and lowers.
fn transform(
    module: Module,
    source: &Source,
    pipeline: &mut Pipeline,
    options: &CompileOptions,
    session: &mut Session,
) -> tenon_ir::Result<(Module, Findings)> {
    let target = pipeline.target;
    let as_read = options.quantize.as_ref().map(|_| side_by_side(&module)).transpose()?;
    let sequel = options.quantize.as_ref().map_or(Sequel::Nothing, QuantizeOptions::sequel);
    let module = keeping_weights_shared(module, |model| pipeline.optimize_for(model, sequel))?;
    let mut findings = Findings::default();
    let module =
        jointly(module, |model| quantize::apply(model, as_read, source, target, options, session, &mut findings))?;

    let ports = |model: &Model| [TensorInfo::inputs(model), TensorInfo::outputs(model)].concat();
    let asked: Vec<_> = module.entries.iter().flat_map(ports).collect();
    let module = keeping_weights_shared(module, |model| pipeline.lower(model))?;
    for (asked, TensorInfo { name, data_type, .. }) in asked.iter().zip(module.entries.iter().flat_map(ports)) {
        if asked.data_type != data_type {
            session.warn(format!("{name:?} is {data_type}, because {} has no {}", target.name(), asked.data_type));
        }
    }
    Ok((module, findings))
}

impl CompileOptions {
    /// Says how far a long step is. It fails once the job is cancelled.
    pub(crate) fn tell(&self, step: &str, done: usize, total: usize) -> tenon_ir::Result<()> {
        self.progress.tell(step, done, total);
        self.cancellation.check()
    }

    pub(crate) fn goal(&self) -> Goal {
        match (self.optimize, self.profile) {
            (Some(Optimize::Off), _) => Goal::None,
            (Some(Optimize::Size), _) | (None, Profile::Micro | Profile::EthosU) => Goal::Size,
            (Some(Optimize::Speed) | None, _) => Goal::Speed,
        }
    }
}

/// Writes the model after each pass to `NN-PASS.ir`, under the rules that fired, if there is a folder for that.
fn ir_dumper(folder: Option<&Path>) -> impl FnMut(Step) -> tenon_ir::Result<()> {
    let mut number = 0;
    move |Step { pass, model, fired }| {
        let Some(folder) = folder else { return Ok(()) };
        fs::create_dir_all(folder).map_err(|cause| error!("cannot create {}: {cause}", folder.display()))?;
        let path = folder.join(format!("{number:02}-{pass}.ir"));
        number += 1;
        let rules: String = fired.iter().map(|(rule, count)| format!("; fired {rule}: {count}\n")).collect();
        Staged::holding(&path, format!("{rules}{}", model.graph).as_bytes())?.commit()
    }
}
