//! Where a model is, and how to read it.

use std::path::{Path, PathBuf};

use clap::Args;
use tenon_import::Session;
use tenon_import::outline::Outline;
use tenon_ir::{Bytes, Model, Module, Result, bail, ensure};
use tenon_passes::entries::in_sequence;

use crate::nncc::custom_ops;
use crate::nncc::info::Info;
use crate::values::{named_numbers, named_shape, named_size, pair, word, word_where};
use crate::{Format, Layout, Preprocessing, entries, interface, language};

/// A model, the part of it to take, and the interface to give it.
#[derive(Debug, Clone, Default, Args)]
#[command(about = None, next_help_heading = "Reading the model")]
#[non_exhaustive]
pub struct Source {
    /// An .onnx, .pb, .pbtxt, .tflite, .circle, .prototxt or .caffemodel file, a SavedModel's folder, or a language model's.
    #[arg(id = "model", value_name = "MODEL", help_heading = None)]
    path: PathBuf,
    #[arg(skip)]
    contents: Option<Bytes>,
    /// The model's format, if its name does not tell it.
    #[arg(id = "source_format", long = "from", value_name = "FORMAT")]
    #[arg(value_parser = word_where(|format: Format| format != Format::C), ignore_case = true)]
    pub format: Option<Format>,
    /// How the model's protobuf is stored, if its name does not tell it.
    #[arg(long, value_parser = word::<Encoding>(), ignore_case = true)]
    pub encoding: Option<Encoding>,
    /// Fixes an input's shape, in the source's layout, as in image=1x3x224x224 (a dynamic dim: ?; a scalar: NAME=).
    #[arg(long = "input-shape", value_name = "NAME=SHAPE", value_parser = named_shape)]
    pub input_shapes: Vec<(String, Vec<usize>)>,
    /// Makes an input a constant, as in rate=16000 or size=480,640. One number fills the whole input.
    #[arg(long = "input-value", value_name = "NAME=VALUE", value_parser = named_numbers)]
    pub input_values: Vec<(String, Vec<f64>)>,
    /// Fixes a named dim in every input, as in batch=1.
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = named_size)]
    pub dims: Vec<(String, usize)>,
    /// The tensors to take as inputs, in this order, in place of the model's own. They may be inner ones.
    #[arg(long = "input-name", value_name = "NAME")]
    pub input_names: Vec<String>,
    /// The tensors to give as outputs, in this order, in place of the model's own. They may be inner ones.
    #[arg(long = "output-name", value_name = "NAME")]
    pub output_names: Vec<String>,
    /// The signature to take from a SavedModel or a TFLite file that has several. It comes before `signatures`.
    #[arg(skip)]
    pub signature: Option<String>,
    /// The signatures to take from a SavedModel or a TFLite file. Each becomes an entry point.
    #[arg(id = "signature", long, value_name = "KEY")]
    pub signatures: Vec<String>,
    /// More model files, each of which becomes an entry point named after its stem, as the first then does.
    #[arg(long = "entry", value_name = "FILE")]
    pub entries: Vec<PathBuf>,
    /// Takes every signature.
    #[arg(long, conflicts_with = "signature")]
    pub all_signatures: bool,
    /// Keeps the stored value of a variable that only signatures which are left out would write.
    #[arg(long)]
    pub freeze_variables: bool,
    /// The tags of the graph to take from a SavedModel that has several.
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// How many tokens a language model's cache holds. By default 1024, or the model's limit if that is lower.
    #[arg(long, value_name = "TOKENS")]
    pub context: Option<usize>,
    /// A Caffe model's .caffemodel, if it is not beside the .prototxt.
    #[arg(long, value_name = "FILE")]
    pub weights: Option<PathBuf>,
    /// A file in nncc's info format that names the inputs, with their shapes, and the outputs.
    #[arg(long, value_name = "FILE")]
    pub info: Option<PathBuf>,
    /// A file in nncc's custom-op format that lists TensorFlow nodes to pass through as custom ops.
    #[arg(long = "customop", value_name = "FILE")]
    pub custom_ops: Option<PathBuf>,
    /// Turns an input and an output into state, which starts as zeros and lasts between calls.
    #[arg(long = "state", value_name = "IN=OUT", value_parser = pair)]
    pub states: Vec<(String, String)>,
    /// Pads what non-max suppression picks to this many rows, and adds the output num_detections.
    #[arg(long, value_name = "N")]
    pub max_detections: Option<usize>,
    /// What the model is to do to its raw inputs first.
    #[arg(skip)]
    pub preprocessing: Vec<Preprocessing>,
    /// The layout of every input and output of rank 4 of an ONNX or Caffe model.
    #[arg(skip)]
    pub io_layout: Layout,
    /// Layouts for single inputs and outputs, which take precedence.
    #[arg(skip)]
    pub named_layouts: Vec<(String, Layout)>,
}

/// How a protobuf file is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// The wire format.
    Binary,
    /// The text format.
    Text,
}

impl Source {
    /// In [`Source::input_shapes`], a dim that stays as the model has it.
    pub const DYNAMIC: usize = tenon_import::DYNAMIC;

    /// The model in a file, or in a SavedModel's folder.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// A model in memory. `name`, such as `model.onnx`, tells its format and stands for it in messages.
    pub fn bytes(name: impl Into<PathBuf>, contents: Vec<u8>) -> Self {
        Self::file(name).holding(contents)
    }

    /// The same source with its model in memory.
    pub(crate) fn holding(self, contents: Vec<u8>) -> Self {
        Self { contents: Some(contents.into()), ..self }
    }

    /// The model's path, or its name if it is in memory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn resolved_format(&self) -> Result<Format> {
        match (self.format, &self.contents) {
            (Some(format), _) => Ok(format),
            (None, Some(_)) => Format::of_source_name(&self.path),
            (None, None) => Format::of_source(&self.path),
        }
    }

    /// Starts an import, which gathers warnings and the files read whether or not it succeeds.
    pub(crate) fn session(&self) -> Session {
        let options = tenon_import::Options {
            input_shapes: self.input_shapes.clone(),
            input_values: self.input_values.clone(),
            dims: self.dims.clone(),
            input_names: self.input_names.clone(),
            output_names: self.output_names.clone(),
            freeze_variables: self.freeze_variables,
            tags: self.tags.clone(),
            weights: self.weights.clone(),
            max_detections: self.max_detections,
            text: self.encoding.map(|encoding| encoding == Encoding::Text),
            ..Default::default()
        };
        match &self.contents {
            Some(contents) => Session::from_bytes(&self.path, contents.clone(), options),
            None => Session::new(&self.path, options),
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.path].into_iter().chain(&self.entries).map(PathBuf::as_path)
    }

    pub(crate) fn named_signatures(&self) -> Vec<String> {
        self.signature.iter().chain(&self.signatures).cloned().collect()
    }

    /// An option that the format's importer would not look at shows a misunderstanding.
    pub(crate) fn refuse_foreign_options(&self, format: Format) -> Result<()> {
        let is_tensorflow = format == Format::TensorFlow;
        let has_signatures = is_tensorflow || format.is_deployed();
        for (flag, is_given, applies) in [
            ("--signature", !self.named_signatures().is_empty(), has_signatures),
            ("--all-signatures", self.all_signatures, has_signatures),
            ("--freeze-variables", self.freeze_variables, has_signatures),
            ("--tag", !self.tags.is_empty(), is_tensorflow),
            ("--customop", self.custom_ops.is_some(), is_tensorflow),
            ("--context", self.context.is_some(), format == Format::HuggingFace),
            ("--weights", self.weights.is_some(), format == Format::Caffe),
            ("--encoding text", self.encoding == Some(Encoding::Text), !format.is_deployed()),
        ] {
            ensure!(applies || !is_given, "{flag} does not apply to {format} models");
        }
        Ok(())
    }

    /// The model as one graph, which calls each of its entries in turn.
    pub(crate) fn load(&self, session: &mut Session) -> Result<Model> {
        in_sequence(self.load_entries(session)?)
    }

    /// The model, with the interface that was asked for.
    pub(crate) fn load_entries(&self, session: &mut Session) -> Result<Module> {
        let format = self.resolved_format()?;
        if format == Format::HuggingFace {
            return language::import(self, session).map(Module::from);
        }
        self.refuse_foreign_options(format)?;
        let info = parse_file(session, self.info.as_deref(), Info::parse)?.unwrap_or_default();
        info.request(&mut session.options);
        if let Some(custom_ops) = parse_file(session, self.custom_ops.as_deref(), custom_ops::parse)? {
            session.options.custom_ops = custom_ops;
        }
        let module = entries::import(self, format, session, &|session| import(format, session))?;
        info.check(module.first(), session);
        interface::edit(module, self, format, session)
    }

    /// Each file as it is written, whatever part of it was asked for.
    pub(crate) fn outline(&self) -> Result<Outline> {
        let (format, mut first) = (self.resolved_format()?, self.session());
        let mut all = outline(format, &mut first)?;
        for path in &self.entries {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            all.append(&name, outline(format, &mut Session::new(path, first.options.clone()))?);
        }
        Ok(all)
    }
}

fn import(format: Format, session: &mut Session) -> Result<Model> {
    let model = match format {
        Format::Onnx => tenon_onnx::import(session),
        Format::TensorFlow => tenon_tf::import(session),
        Format::TfLite | Format::Circle | Format::LiteRtLm => tenon_lite::import(session),
        Format::Caffe => tenon_caffe::import(session),
        Format::HuggingFace => bail!("a language model cannot be one of several entries"),
        Format::C => bail!("C is written, and cannot be read"),
    }?;
    if cfg!(debug_assertions) {
        model.verify().map_err(|error| error.context("after the import"))?;
    }
    Ok(model)
}

fn outline(format: Format, session: &mut Session) -> Result<Outline> {
    match format {
        Format::Onnx => tenon_onnx::outline(session),
        Format::TensorFlow => tenon_tf::outline(session),
        Format::TfLite | Format::Circle | Format::LiteRtLm => tenon_lite::outline(session),
        Format::Caffe => tenon_caffe::outline(session),
        // Neither holds a graph.
        Format::HuggingFace | Format::C => Ok(Outline::default()),
    }
}

/// Parses a file that goes with the model, if there is one, and names it in the refusal.
pub(crate) fn parse_file<T>(
    session: &mut Session,
    path: Option<&Path>,
    parse: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    path.map(|path| parse(&session.read(path)?).map_err(|error| error.context(path.display()))).transpose()
}
