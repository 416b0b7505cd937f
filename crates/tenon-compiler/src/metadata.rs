//! What travels with a model beside its graph.

use std::collections::BTreeMap;

use serde::Serialize;
use tenon_import::Session;
use tenon_ir::Model;

/// What a model carries beside its graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The entries that are text, such as ONNX's `metadata_props`.
    pub properties: BTreeMap<String, String>,
    /// The size in bytes of each other entry.
    pub blobs: BTreeMap<String, usize>,
}

impl Metadata {
    pub(crate) fn of(model: &Model, _session: &mut Session) -> Self {
        let mut metadata = Self::default();
        for (name, bytes) in &model.metadata {
            // TensorFlow pads its version strings with zeros.
            let text = str::from_utf8(bytes).map(|text| text.trim_end_matches('\0'));
            match text.ok().filter(|text| !text.contains('\0')) {
                Some(text) => drop(metadata.properties.insert(name.clone(), text.to_owned())),
                None => drop(metadata.blobs.insert(name.clone(), bytes.len())),
            }
        }
        metadata
    }
}
