//! TFLite metadata: what MediaPipe and ML Kit read to prepare a model's inputs and to name its outputs.

mod archive;
mod tables;

pub(crate) use archive::{appended_archive, placed_after};
use tenon_ir::{Model, Result, Type, ensure, error};

use crate::schema::{Encoded, decode};
use tables::*;

/// The name of the entry in [`Model::metadata`].
pub const ENTRY: &str = "TFLITE_METADATA";

const LABELS_FILE: &str = "labels.txt";

/// What a model's metadata says. A model without any has the default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Description {
    /// Those of `name`, `description`, `version`, `author` and `license` that it has.
    pub facts: Vec<(&'static str, String)>,
    /// For each input that the app must normalise: its name, the means, and the standard deviations.
    pub normalizations: Vec<(String, Vec<f32>, Vec<f32>)>,
    /// For each output that has labels: its name and the labels.
    pub labels: Vec<(String, Vec<String>)>,
    /// The name and the size of each appended file.
    pub files: Vec<(String, u64)>,
}

pub fn describe(model: &Model) -> Result<Description> {
    let ModelMetadata { name, description, version, author, license, subgraphs, .. } = read(model)?.unwrap_or_default();
    let facts =
        [("name", name), ("description", description), ("version", version), ("author", author), ("license", license)];
    let mut found = Description {
        facts: facts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
        files: archive::list(&model.appended)?,
        ..Description::default()
    };
    let graph = subgraphs.into_iter().next().unwrap_or_default();
    for (port, tensor) in model.inputs.iter().zip(graph.inputs) {
        for unit in tensor.steps.into_iter().flatten() {
            if let Step::Normalize(Normalization { mean, std }) = unit.step {
                found.normalizations.push((port.name.clone(), mean, std));
            }
        }
    }
    for (port, tensor) in model.outputs.iter().zip(graph.outputs) {
        let is_present = |file: &&AssociatedFile| found.files.iter().any(|(name, _)| *name == file.name);
        if let Some(file) = tensor.files.iter().flatten().filter(|file| file.is_labels()).find(is_present) {
            let labels = archive::read_text(&model.appended, &file.name)?.lines().map(str::to_owned).collect();
            found.labels.push((port.name.clone(), labels));
        }
    }
    Ok(found)
}

/// Names the classes of each output whose last axis has as many elements as there are labels.
///
/// Call it once the inputs and outputs have their final types. An input that looks like an image, and of which the
/// metadata says nothing yet, is described as taking pixels from 0 to 255.
pub fn add_labels(model: &mut Model, labels: &[String]) -> Result<()> {
    ensure!(!labels.iter().any(|label| label.contains(['\n', '\r'])), "a label has a line break");
    let fits = |ty: &Type| ty.shape.last().is_some_and(|classes| *classes == labels.len() as i64);
    let labelled: Vec<bool> = model.named_outputs().map(|(_, value)| fits(model.graph.ty(value))).collect();
    if !labelled.contains(&true) {
        let shapes = model.named_outputs().map(|(name, value)| format!("{name:?} is {}", model.graph.shape(value)));
        let (count, shapes) = (labels.len(), shapes.collect::<Vec<_>>().join(", "));
        let error = error!("there are {count} labels, and no output has that many classes: {shapes}");
        return Err(error.with_help("give one label a line, for every class, a background class included"));
    }

    let mut metadata = read(model)?.unwrap_or_default();
    let file = AssociatedFile { name: LABELS_FILE.into(), kind: FileKind::AxisLabels, ..Default::default() };
    for (tensor, _) in described(&mut metadata, model).outputs.iter_mut().zip(labelled).filter(|(_, fits)| *fits) {
        let files = tensor.files.get_or_insert_default();
        files.retain(|file| !file.is_labels());
        files.insert(0, file.clone());
    }
    let text: String = labels.iter().flat_map(|label| [label, "\n"]).collect();
    model.appended = archive::with_file(&model.appended, LABELS_FILE, text.as_bytes())?;
    write(model, &metadata);
    Ok(())
}

/// Says that these inputs take raw values, since their normalisation is now part of the graph.
pub fn mark_raw_inputs(model: &mut Model, names: &[&str]) -> Result<()> {
    let mut metadata = read(model)?.unwrap_or_default();
    for ((name, value), tensor) in model.named_inputs().zip(&mut described(&mut metadata, model).inputs) {
        if names.contains(&name) {
            let raw = input(name, model.graph.ty(value));
            (tensor.steps, tensor.stats) = (raw.steps, raw.stats);
        }
    }
    write(model, &metadata);
    Ok(())
}

impl AssociatedFile {
    fn is_labels(&self) -> bool {
        matches!(self.kind, FileKind::AxisLabels | FileKind::ValueLabels)
    }
}

fn read(model: &Model) -> Result<Option<ModelMetadata>> {
    let entry = model.metadata.iter().find(|(name, _)| name == ENTRY);
    entry.map(|(_, bytes)| decode(bytes).map_err(|error| error.context("the model's metadata is damaged"))).transpose()
}

fn write(model: &mut Model, metadata: &ModelMetadata) {
    model.metadata.retain(|(name, _)| name != ENTRY);
    model.metadata.push((ENTRY.into(), Encoded::new(metadata, IDENTIFIER).to_bytes()));
}

/// The metadata of the one graph, with an entry for each input and output, as its readers demand.
fn described<'a>(metadata: &'a mut ModelMetadata, model: &Model) -> &'a mut SubGraphMetadata {
    metadata.min_parser_version.get_or_insert_with(|| "1.0.0".into());
    metadata.subgraphs.resize(1, SubGraphMetadata::default());
    let graph = &mut metadata.subgraphs[0];
    if graph.inputs.len() != model.inputs.len() {
        graph.inputs = model.named_inputs().map(|(name, value)| input(name, model.graph.ty(value))).collect();
    }
    if graph.outputs.len() != model.outputs.len() {
        graph.outputs = model.outputs.iter().map(|port| tensor(&port.name, FeatureProperties {}.into())).collect();
    }
    graph
}

fn tensor(name: &str, properties: Properties) -> TensorMetadata {
    TensorMetadata { name: Some(name.into()), content: Some(Content { properties, axes: None }), ..Default::default() }
}

fn input(name: &str, ty: &Type) -> TensorMetadata {
    let color_space = match &ty.shape[..] {
        [_, _, _, channels] if *channels == 3 => ColorSpace::Rgb,
        [_, _, _, channels] if *channels == 1 => ColorSpace::Grey,
        _ => return tensor(name, FeatureProperties {}.into()),
    };
    // MediaPipe refuses a float image without a normalisation, even if there is none to do.
    let unchanged = ProcessUnit { step: Normalization { mean: vec![0.0], std: vec![1.0] }.into() };
    TensorMetadata {
        steps: ty.dtype.is_float().then(|| vec![unchanged]),
        stats: Some(Stats { max: vec![255.0], min: vec![0.0] }),
        ..tensor(name, ImageProperties { color_space, default_size: None }.into())
    }
}
