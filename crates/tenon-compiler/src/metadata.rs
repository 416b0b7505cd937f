//! What travels with a model beside its graph.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use tenon_import::Session;
use tenon_ir::{Model, Result, ensure, error};
use tenon_lite::metadata::{self as lite, Description};

use crate::source::parse_file;

/// What a model carries beside its graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The entries that are text, such as ONNX's `metadata_props` and a TFLite model's author.
    pub properties: BTreeMap<String, String>,
    /// What an app must do to an input first, by the input's name.
    pub normalization: BTreeMap<String, Normalization>,
    /// The names of an output's classes, by the output's name.
    pub labels: BTreeMap<String, Vec<String>>,
    /// The size in bytes of each other entry, and of each appended file.
    pub attachments: BTreeMap<String, u64>,
}

/// `input = (raw - mean) / std`, with one number for all channels or one for each.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Normalization {
    /// What is subtracted.
    pub mean: Vec<f32>,
    /// What that is divided by.
    pub std: Vec<f32>,
}

impl Metadata {
    pub(crate) fn of(model: &Model, session: &mut Session) -> Self {
        let described = lite::describe(model).inspect_err(|error| session.warn(error.cause()));
        let Description { facts, normalizations, labels, files } = described.unwrap_or_default();
        let normalization = normalizations.into_iter().map(|(input, mean, std)| (input, Normalization { mean, std }));
        let mut metadata = Self {
            properties: facts.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            normalization: normalization.collect(),
            labels: labels.into_iter().collect(),
            attachments: files.into_iter().collect(),
        };
        for (name, bytes) in model.metadata.iter().filter(|(name, _)| name != lite::ENTRY) {
            // TensorFlow pads its version strings with zeros.
            let text = str::from_utf8(bytes).map(|text| text.trim_end_matches('\0'));
            match text.ok().filter(|text| !text.contains('\0')) {
                Some(text) => drop(metadata.properties.insert(name.clone(), text.to_owned())),
                None => drop(metadata.attachments.insert(name.clone(), bytes.len() as u64)),
            }
        }
        metadata
    }
}

/// The labels in a file, if there is one.
pub(crate) fn read_labels(path: Option<&Path>, session: &mut Session) -> Result<Option<Vec<String>>> {
    parse_file(session, path, parse_labels)
}

/// Adds the labels, and tells apps that the `raw_inputs` need no normalisation any more.
pub(crate) fn update(model: &mut Model, labels: Option<&[String]>, raw_inputs: &[String]) -> Result<()> {
    if let Some(labels) = labels {
        lite::add_labels(model, labels)?;
    }
    if !raw_inputs.is_empty() && model.metadata.iter().any(|(name, _)| name == lite::ENTRY) {
        lite::mark_raw_inputs(model, &raw_inputs.iter().map(String::as_str).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// One label a line. A blank line before the last label might be a class without a name or a slip, and is refused.
fn parse_labels(contents: &[u8]) -> Result<Vec<String>> {
    let text = str::from_utf8(contents).map_err(|_| error!("it is not UTF-8").with_help("save it as UTF-8"))?;
    let lines = text.trim_start_matches('\u{feff}').trim_end().lines();
    let labels: Vec<String> = lines.map(|line| line.trim().to_owned()).collect();
    ensure!(!labels.is_empty(), "it holds no labels");
    if let Some(position) = labels.iter().position(String::is_empty) {
        let error = error!("line {} is blank, so it is unclear which class each later label names", position + 1);
        return Err(error.with_help("remove the line, or give that class a name"));
    }
    Ok(labels)
}
