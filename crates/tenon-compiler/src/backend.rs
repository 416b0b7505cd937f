//! The writers, behind one interface.

use std::path::Path;

use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{Bytes, Model, Module, Result, Value, bail, ensure, error};
use tenon_lite::{Compatibility, Flavour, Lite, Release, micro};
use tenon_passes::target::Target;
use tenon_passes::{Goal, Observer, Pipeline};

use crate::output::Staged;
use crate::verify::Program;
use crate::{CompileOptions, Format, Profile, QuantizeMode, Source};

/// The memory that a compiled model needs on its device, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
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

pub(crate) struct Backend<'a> {
    format: Format,
    /// `None` for C.
    lite: Option<Lite>,
    options: &'a CompileOptions,
}

/// A model's files, which appear when they are committed. The first is the one that the user named.
#[derive(Default)]
pub(crate) struct Written {
    pub(crate) files: Vec<Staged>,
    pub(crate) memory: Option<Memory>,
    /// The oldest TensorFlow Lite that runs the file.
    pub(crate) release: Option<Release>,
    /// What a Circle file needs that onert lacks.
    pub(crate) onert_lacks: Vec<String>,
    /// The generated C, built, if it is to be verified and there is a C compiler.
    pub(crate) program: Option<Program>,
    /// The layers of C that take turns on bands of rows.
    pub(crate) bands: Vec<tenon_c::Banded>,
}

/// What a language model's C needs beside its entries. Both programs follow the start that the back end writes.
#[derive(Clone, Copy)]
pub(crate) struct ChatCode<'a> {
    pub(crate) context: usize,
    pub(crate) main: &'a str,
    /// For verifying.
    pub(crate) driver: &'a str,
}

impl<'a> Backend<'a> {
    /// Refuses options that would have no effect on the format.
    pub(crate) fn new(format: Format, options: &'a CompileOptions) -> Result<Self> {
        let flavour = match format {
            Format::TfLite | Format::LiteRtLm => Some(Flavour::TfLite),
            Format::Circle => Some(Flavour::Circle),
            Format::C => None,
            Format::Onnx | Format::TensorFlow | Format::Caffe | Format::HuggingFace => {
                bail!("{format} is read, and cannot be written")
            }
        };
        let is_c = flavour.is_none();
        ensure!(
            options.profile == Profile::Cpu || format == Format::TfLite,
            "--profile is for TFLite, not for {format}"
        );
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
        let oldest = options.runtime.as_deref().map(str::parse).transpose()?;
        let profile = match options.profile {
            Profile::Cpu => tenon_lite::Profile::Cpu,
            Profile::Gpu => tenon_lite::Profile::Gpu,
            Profile::Micro => tenon_lite::Profile::Micro,
            Profile::EthosU => tenon_lite::Profile::EthosU,
        };
        let halves = options.quantize.as_ref().is_some_and(|asked| asked.mode == QuantizeMode::Float16);
        let lite = |flavour| tenon_lite::target(flavour, profile).loading_on(oldest).keeping_half_weights(halves);
        Ok(Self { format, lite: flavour.map(lite), options })
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    pub(crate) fn options(&self) -> &'a CompileOptions {
        self.options
    }

    pub(crate) fn target(&self) -> Box<dyn Target> {
        self.target_for(false)
    }

    /// A source that is `deployed` keeps its integer arithmetic as it is.
    pub(crate) fn target_for(&self, deployed: bool) -> Box<dyn Target> {
        match self.lite {
            Some(lite) => Box::new(lite.keeping_integers(deployed)),
            None => Box::new(tenon_c::target()),
        }
    }

    /// A session that reads the source for this target.
    pub(crate) fn session(&self, source: &Source) -> Session {
        let mut session = source.session();
        session.options.needs_fixed_shapes = !self.target().has_dynamic_shapes();
        session
    }

    /// Compiles a model of the format `from` without writing it anywhere, and gives it as it was lowered.
    pub(crate) fn rehearse(&self, model: &Model, from: Format, observer: &mut Observer) -> Result<Model> {
        let (target, goal) = (self.target_for(from.is_deployed()), self.options.goal());
        let mut pipeline = Pipeline { target: &*target, goal, deployed: from.is_deployed(), observer };
        let optimized = pipeline.optimize(model.clone())?;
        let lowered = pipeline.lower(optimized)?;
        match self.lite {
            Some(lite) => drop(tenon_lite::write(&lowered.clone().into(), lite, &mut std::io::sink())?),
            None => tenon_c::check(&lowered)?,
        }
        Ok(lowered)
    }

    /// Writes a lowered model.
    pub(crate) fn write(&self, module: &Module, output: &Path) -> Result<Written> {
        let Some(lite) = self.lite else { return self.write_c(module, output, None) };
        if self.options.profile == Profile::Gpu && !module.states().is_empty() {
            let error = error!("the GPU delegate keeps no state between calls");
            return Err(error.with_help("leave out --state, and feed the output back from the app"));
        }
        if self.options.profile == Profile::Micro {
            return self.write_micro(module, lite, output);
        }
        let mut file = Staged::create(output)?;
        let Compatibility { release, onert_lacks } = tenon_lite::write(module, lite, &mut file)?;
        Ok(Written { files: vec![file], release, onert_lacks, ..Written::default() })
    }

    fn write_micro(&self, module: &Module, lite: Lite, output: &Path) -> Result<Written> {
        if module.has_several_entries() {
            return Err(
                error!("TFLite Micro calls only one entry").with_help("compile to C, which has a function for each")
            );
        }
        let mut contents = Vec::new();
        tenon_lite::write(module, lite, &mut contents)?;
        let contents = Bytes::from(contents);
        let mut files = vec![Staged::holding(output, &contents)?];
        if self.options.emit_header {
            let header = micro::header(&contents, &self.prefix(output))?;
            files.push(Staged::companion(&output.with_extension("h"), header.as_bytes())?);
        }
        let arena_bytes = micro::arena_bytes(&contents)?;
        let memory = Memory {
            arena_bytes,
            state_bytes: 0,
            input_bytes: 0,
            output_bytes: 0,
            stack_bytes: None,
            flash_bytes: contents.len(),
        };
        Ok(Written { files, memory: Some(memory), ..Written::default() })
    }

    pub(crate) fn write_c(&self, module: &Module, output: &Path, chat: Option<ChatCode>) -> Result<Written> {
        let (header, weights) = (output.with_extension("h"), output.with_extension("weights"));
        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let options = tenon_c::Options {
            prefix: self.prefix(output),
            header_name: name_of(&header),
            small: self.options.goal() == Goal::Size,
            ram_budget: self.options.ram_budget.map(|bytes| bytes.try_into().unwrap_or(usize::MAX)),
            inputs_in_arena: self.options.inputs_in_arena,
            external_weights: self.options.external_weights,
            chat: chat.map(|chat| tenon_c::Chat { context: chat.context, weights_name: name_of(&weights) }),
        };
        let code = tenon_c::generate(module, &options)?;
        let mut files = vec![Staged::holding(output, code.source.as_bytes())?];
        files.push(Staged::companion(&header, code.header.as_bytes())?);
        if let Some([opening, pieces @ ..]) = code.weights.as_deref() {
            let mut file = Staged::companion(&weights, opening)?;
            pieces.iter().try_for_each(|piece| file.append(piece))?;
            files.push(file);
        }
        if self.options.emit_main {
            let mut name = output.file_stem().unwrap_or_default().to_owned();
            name.push("_main.c");
            let main = [code.main.as_str(), chat.map_or("", |chat| chat.main)].concat();
            files.push(Staged::companion(&output.with_file_name(name), main.as_bytes())?);
        }
        let most = |bytes: fn(&Model) -> usize| module.entries.iter().map(bytes).max().unwrap_or(0);
        let memory = Memory {
            arena_bytes: code.arena_bytes,
            state_bytes: code.state_bytes,
            input_bytes: if options.inputs_in_arena { 0 } else { most(|model| bytes(model, model.named_inputs())) },
            output_bytes: most(|model| bytes(model, model.named_outputs())),
            stack_bytes: Some(code.stack_bytes),
            flash_bytes: code.weight_bytes,
        };
        let driver = || [code.main.as_str(), chat.map_or("", |chat| chat.driver)].concat();
        let program = self.options.verify.as_ref().map(|_| Program::build(&code, &driver(), &options.header_name));
        Ok(Written {
            files,
            memory: Some(memory),
            program: program.transpose()?.flatten(),
            bands: code.bands,
            ..Written::default()
        })
    }

    fn prefix(&self, output: &Path) -> String {
        let stem = || output.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.options.prefix.clone().unwrap_or_else(stem)
    }

    /// The model as a reader finds it in what was written, or as it was lowered if tenon does not read that format.
    pub(crate) fn read_back(&self, written: &mut Written, lowered: &Module) -> Result<Module> {
        let Some(contents) = written.files[0].contents()?.filter(|_| self.lite.is_some()) else {
            return Ok(lowered.clone());
        };
        let mut source = Source::bytes("output.tflite", contents);
        source.all_signatures = true;
        source.load_entries(&mut source.session())
    }
}

fn bytes<'a>(model: &Model, ports: impl Iterator<Item = (&'a str, Value)>) -> usize {
    ports.filter_map(|(_, value)| model.graph.ty(value).bytes()).sum()
}
