//! Where a model is, and how to read it.

use std::path::{Path, PathBuf};

use tenon_import::Session;
use tenon_ir::{Bytes, Model, Result, bail, ensure};

use crate::nncc::custom_ops;
use crate::nncc::info::Info;
use crate::{Format, Layout, Preprocessing, interface};

/// A model, the part of it to take, and the interface to give it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Source {
    path: PathBuf,
    contents: Option<Bytes>,
    /// The model's format, if its name does not tell it.
    pub format: Option<Format>,
    /// How the model's protobuf is stored, if its name does not tell it.
    pub encoding: Option<Encoding>,
    /// Shapes that fix inputs, in the source's layout. Other dynamic dims stay dynamic.
    pub input_shapes: Vec<(String, Vec<usize>)>,
    /// Sizes that fix named dims, such as `batch`, in every input.
    pub dims: Vec<(String, usize)>,
    /// The tensors to take as inputs, in this order. They may be inner ones. Empty for the model's own.
    pub input_names: Vec<String>,
    /// The tensors to give as outputs, in this order. They may be inner ones. Empty for the model's own.
    pub output_names: Vec<String>,
    /// The signature to take from a SavedModel or a TFLite file that has several.
    pub signature: Option<String>,
    /// The tags of the graph to take from a SavedModel that has several.
    pub tags: Vec<String>,
    /// A Caffe model's `.caffemodel`, if it is not beside the `.prototxt`.
    pub weights: Option<PathBuf>,
    /// A file in nncc's info format that names the inputs, with their shapes, and the outputs.
    pub info: Option<PathBuf>,
    /// A file in nncc's custom-op format that lists TensorFlow nodes to pass through as custom ops.
    pub custom_ops: Option<PathBuf>,
    /// Pairs of an input and an output that become state, which starts as zeros and lasts between calls.
    pub states: Vec<(String, String)>,
    /// What the model is to do to its raw inputs first.
    pub preprocessing: Vec<Preprocessing>,
    /// Gives non-max suppression, and what follows it, this many rows, padded with zeros. An output
    /// `num_detections` is added, which tells how many are real.
    pub max_detections: Option<usize>,
    /// The layout of every input and output of rank 4 of an ONNX or Caffe model.
    pub io_layout: Layout,
    /// Layouts for single inputs and outputs, which take precedence.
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
    /// The model in a file, or in a SavedModel's folder.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            contents: None,
            format: None,
            encoding: None,
            input_shapes: Vec::new(),
            dims: Vec::new(),
            input_names: Vec::new(),
            output_names: Vec::new(),
            signature: None,
            tags: Vec::new(),
            weights: None,
            info: None,
            custom_ops: None,
            states: Vec::new(),
            max_detections: None,
            preprocessing: Vec::new(),
            io_layout: Layout::default(),
            named_layouts: Vec::new(),
        }
    }

    /// A model in memory. `name`, such as `model.onnx`, tells its format and stands for it in messages.
    pub fn bytes(name: impl Into<PathBuf>, contents: Vec<u8>) -> Self {
        Self { contents: Some(contents.into()), ..Self::file(name) }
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
            dims: self.dims.clone(),
            input_names: self.input_names.clone(),
            output_names: self.output_names.clone(),
            signature: self.signature.clone(),
            tags: self.tags.clone(),
            weights: self.weights.clone(),
            text: self.encoding.map(|encoding| encoding == Encoding::Text),
            ..Default::default()
        };
        match &self.contents {
            Some(contents) => Session::from_bytes(&self.path, contents.clone(), options),
            None => Session::new(&self.path, options),
        }
    }

    /// An option that the format's importer would not look at shows a misunderstanding.
    fn refuse_foreign_options(&self, format: Format) -> Result<()> {
        let is_tensorflow = format == Format::TensorFlow;
        for (flag, is_given, applies) in [
            ("--signature", self.signature.is_some(), is_tensorflow || format.is_deployed()),
            ("--tag", !self.tags.is_empty(), is_tensorflow),
            ("--customop", self.custom_ops.is_some(), is_tensorflow),
            ("--weights", self.weights.is_some(), format == Format::Caffe),
            ("--encoding text", self.encoding == Some(Encoding::Text), !format.is_deployed()),
        ] {
            ensure!(applies || !is_given, "{flag} does not apply to {format} models");
        }
        Ok(())
    }

    /// The model, with the interface that was asked for.
    pub(crate) fn load(&self, session: &mut Session) -> Result<Model> {
        let format = self.resolved_format()?;
        self.refuse_foreign_options(format)?;
        let info = parse_file(session, self.info.as_deref(), Info::parse)?.unwrap_or_default();
        info.request(&mut session.options);
        if let Some(custom_ops) = parse_file(session, self.custom_ops.as_deref(), custom_ops::parse)? {
            session.options.custom_ops = custom_ops;
        }
        let model = match format {
            Format::Onnx => tenon_onnx::import(session),
            Format::TensorFlow => tenon_tf::import(session),
            Format::TfLite | Format::Circle => tenon_lite::import(session),
            Format::Caffe => tenon_caffe::import(session),
            Format::C => bail!("C is written, and cannot be read"),
        }?;
        if cfg!(debug_assertions) {
            model.verify().map_err(|error| error.context("after the import"))?;
        }
        info.check(&model, session);
        interface::edit(model, self, format, session)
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
