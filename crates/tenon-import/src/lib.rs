//! What every importer shares: the user's options, mapped files, warnings, and refusals worded one way.

mod files;
mod inputs;
mod names;
pub mod outline;
mod signatures;
mod unsupported;

use std::path::{Path, PathBuf};

pub use inputs::DYNAMIC;
pub use names::unknown_name;
pub use signatures::Signature;
use tenon_ir::{Bytes, Type};
pub use unsupported::Unsupported;

const TEXT_EXTENSIONS: [&str; 4] = ["pbtxt", "prototxt", "textproto", "txtpb"];

/// What the user said about the source model.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Shapes that fix inputs, in the source's layout.
    pub input_shapes: Vec<(String, Vec<usize>)>,
    /// Numbers that make inputs constants.
    pub input_values: Vec<(String, Vec<f64>)>,
    /// Whether the target needs fixed shapes, so that a dynamic batch is 1.
    pub needs_fixed_shapes: bool,
    /// Sizes that fix named dims.
    pub dims: Vec<(String, usize)>,
    /// Tensors to take as the inputs, in this order. Empty for the model's own.
    pub input_names: Vec<String>,
    /// Tensors to give as the outputs, in this order. Empty for the model's own.
    pub output_names: Vec<String>,
    pub signature: Option<String>,
    /// The other signatures that are compiled beside it, and share its variables.
    pub companions: Vec<String>,
    /// Whether a variable that only other signatures write may keep its stored value.
    pub freeze_variables: bool,
    pub tags: Vec<String>,
    /// A separate file of weights.
    pub weights: Option<PathBuf>,
    /// Whether the model's protobuf is text, if its name is not to decide. See [`Session::is_text`].
    pub text: Option<bool>,
    /// How many boxes of a non-max suppression are used. An importer that orders them by class keeps the best.
    pub max_detections: Option<usize>,
    /// Nodes of a TensorFlow graph to keep as custom ops.
    pub custom_ops: Vec<CustomOp>,
}

/// A node that passes through untouched, with the type of its one result.
#[derive(Debug, Clone, PartialEq)]
pub struct CustomOp {
    pub node: String,
    pub op: String,
    pub result: Type,
}

/// One import: where the model is, what the user asked for, and what there is to tell them.
#[derive(Debug, Default)]
pub struct Session {
    pub options: Options,
    path: PathBuf,
    /// The model, if it is in memory and not at `path`.
    contents: Option<Bytes>,
    files_read: Vec<PathBuf>,
    warnings: Vec<String>,
    unsupported: Vec<Unsupported>,
}

impl Session {
    pub fn new(path: impl Into<PathBuf>, options: Options) -> Self {
        Self { path: path.into(), options, ..Self::default() }
    }

    /// An import of a model in memory. `name` stands for its path.
    pub fn from_bytes(name: impl Into<PathBuf>, contents: Bytes, options: Options) -> Self {
        Self { contents: Some(contents), ..Self::new(name, options) }
    }

    /// Imports from a further file, and gathers what there is to tell of it with the rest.
    pub fn with_file<T>(&mut self, path: &Path, import: impl FnOnce(&mut Self) -> T) -> T {
        let own = (std::mem::replace(&mut self.path, path.into()), self.contents.take());
        let imported = import(self);
        (self.path, self.contents) = own;
        imported
    }

    /// The model's file or folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the model's file is protobuf's text format, and not the binary one.
    pub fn is_text(&self) -> bool {
        let extension = self.path.extension().unwrap_or_default();
        let is_named_so = TEXT_EXTENSIONS.iter().any(|text| extension.eq_ignore_ascii_case(text));
        self.options.text.unwrap_or(is_named_so)
    }

    /// Tells the user something that is no reason to refuse. A repeated warning is given once.
    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn files_read(&self) -> &[PathBuf] {
        &self.files_read
    }
}
