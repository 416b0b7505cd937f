//! The writers, behind one interface.

mod c;
mod lite;

use std::path::Path;

use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{Model, Module, Result, bail, ensure};
use tenon_lite::{Flavour, Release};
use tenon_passes::target::Target;
use tenon_passes::{Observer, Pipeline};

use crate::output::Staged;
use crate::verify::Program;
use crate::{CompileOptions, Format, Profile, Source};
pub(crate) use c::{CWriter, ChatCode};
use lite::LiteWriter;

/// The memory that a compiled model needs on its device, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// Working memory.
    pub arena_bytes: usize,
    /// Memory beside the arena that must last between calls.
    pub state_bytes: usize,
    /// The inputs, if they lie beside the arena. Of several entries, the one with the most counts.
    pub input_bytes: usize,
    /// The outputs, likewise.
    pub output_bytes: usize,
    /// For C, a bound on the stack of a call, when the code is optimised for a Cortex-M.
    pub stack_bytes: Option<usize>,
    /// Read-only data, without the code.
    pub flash_bytes: usize,
}

/// What the compiler asks of an output format.
pub(crate) trait Writer {
    /// What the passes lower for. A source that is `deployed` keeps its integer arithmetic as it is.
    fn target(&self, deployed: bool) -> Box<dyn Target>;

    /// Refuses a lowered model that could not be written.
    fn check(&self, model: &Model) -> Result<()>;

    fn write(&self, module: &Module, output: &Path) -> Result<Written>;

    /// The model as a reader finds it in what was written, if tenon reads the format and the file can be read.
    fn read_back(&self, _written: &mut Written) -> Result<Option<Module>> {
        Ok(None)
    }
}

/// A model's files, which appear when they are committed. The first is the one that the user named.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<Staged>,
    pub(crate) warnings: Vec<String>,
    pub(crate) memory: Option<Memory>,
    /// The oldest TensorFlow Lite that runs the file.
    pub(crate) release: Option<Release>,
    /// The generated C, built, if it is to be verified and there is a C compiler.
    pub(crate) program: Option<Program>,
    /// The layers of C that take turns on bands of rows.
    pub(crate) bands: Vec<tenon_c::Banded>,
}

pub(crate) struct Backend<'a> {
    pub(crate) format: Format,
    pub(crate) options: &'a CompileOptions,
    pub(crate) writer: Box<dyn Writer + 'a>,
}

impl<'a> Backend<'a> {
    pub(crate) fn new(format: Format, options: &'a CompileOptions) -> Result<Self> {
        let writer: Box<dyn Writer> = match format {
            Format::TfLite | Format::LiteRtLm => Box::new(LiteWriter::new(Flavour::TfLite, options)?),
            Format::Circle => Box::new(LiteWriter::new(Flavour::Circle, options)?),
            Format::C => Box::new(CWriter { options, chat: None }),
            Format::Onnx | Format::TensorFlow | Format::Caffe | Format::HuggingFace => {
                bail!("{format} is read, and cannot be written")
            }
        };
        refuse_idle_options(format, options)?;
        Ok(Self { format, options, writer })
    }

    /// A session that reads the source for this target.
    pub(crate) fn session(&self, source: &Source) -> Session {
        let mut session = source.session();
        session.options.needs_fixed_shapes = !self.writer.target(false).has_dynamic_shapes();
        session
    }

    /// Compiles a model of the format `from` without writing it anywhere, and gives it as it was lowered.
    pub(crate) fn rehearse(&self, model: &Model, from: Format, observer: &mut Observer) -> Result<Model> {
        let deployed = from.is_deployed();
        let target = self.writer.target(deployed);
        let mut pipeline = Pipeline { target: &*target, goal: self.options.goal(), deployed, observer };
        let optimized = pipeline.optimize(model.clone())?;
        let lowered = pipeline.lower(optimized)?;
        self.writer.check(&lowered)?;
        Ok(lowered)
    }

    /// The model as it was written, or else as it was lowered.
    pub(crate) fn read_back(&self, written: &mut Written, lowered: &Module) -> Result<Module> {
        Ok(self.writer.read_back(written)?.unwrap_or_else(|| lowered.clone()))
    }
}

/// An option that would have no effect on the format shows a misunderstanding.
fn refuse_idle_options(format: Format, options: &CompileOptions) -> Result<()> {
    let is_c = format == Format::C;
    ensure!(options.profile == Profile::Cpu || format == Format::TfLite, "--profile is for TFLite, not for {format}");
    ensure!(options.labels.is_none() || !is_c, "--labels go into metadata, which C does not have");
    ensure!(!options.external_weights || is_c, "--external-weights is for C, not for {format}");
    ensure!(!options.emit_main || is_c, "--emit-main is for C, not for {format}");
    ensure!(options.ram_budget.is_none() || is_c, "--ram-budget is for C, not for {format}");
    ensure!(!options.inputs_in_arena || is_c, "--inputs-in-arena is for C, not for {format}");
    ensure!(!options.emit_header || options.profile == Profile::Micro, "--emit-header needs --profile micro");
    ensure!(options.prefix.is_none() || is_c || options.emit_header, "--prefix is for C and for --emit-header");
    ensure!(
        options.runtime.is_none()
            || (format == Format::TfLite && matches!(options.profile, Profile::Cpu | Profile::Gpu)),
        "--runtime is a version of TensorFlow Lite, and is not for Circle, C or TFLite Micro"
    );
    Ok(())
}

/// What the names in C start with.
fn prefix(options: &CompileOptions, output: &Path) -> String {
    options.prefix.clone().unwrap_or_else(|| output.file_stem().unwrap_or_default().to_string_lossy().into_owned())
}
