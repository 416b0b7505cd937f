//! Which of a source's signatures or files become entries, and which of the user's settings are for each.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use tenon_import::{Options, Session, Signature, unknown_name};
use tenon_ir::{Model, Module, Result, Symbol, ensure};

use crate::{Format, Source, TensorInfo};

/// A function of a compiled model. All of a model's entry points share its weights and its state.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The key of its signature.
    pub name: String,
    /// Its inputs, in order.
    pub inputs: Vec<TensorInfo>,
    /// Its outputs, in order.
    pub outputs: Vec<TensorInfo>,
}

impl EntryPoint {
    pub(crate) fn of(entry: &Model) -> Self {
        Self { name: entry.name().into(), inputs: TensorInfo::inputs(entry), outputs: TensorInfo::outputs(entry) }
    }
}

/// An entry that is still to be imported.
struct Part<'a> {
    key: String,
    /// `None` for the source's own file.
    file: Option<&'a Path>,
    /// The names of its inputs and of their dims, where these are known ahead.
    inputs: Option<Vec<String>>,
    dims: Option<Vec<String>>,
}

type Import<'a> = &'a dyn Fn(&mut Session) -> Result<Model>;

/// Imports each signature or file that the user asks for. A setting is for each entry that knows its name.
pub(crate) fn import(source: &Source, format: Format, session: &mut Session, import: Import) -> Result<Module> {
    let are_files = !source.entries.is_empty();
    let mut parts =
        if are_files { files(source, format, session, import)? } else { signatures(source, format, session)? };
    if parts.len() < 2 {
        session.options.signature = parts.pop().map(|part| part.key);
        return import(session).map(Module::from);
    }
    let asked = session.options.clone();
    let is_cut = !asked.input_names.is_empty() || !asked.output_names.is_empty();
    ensure!(!is_cut, "--input-name and --output-name cut one entry, and several are taken");
    let mut keys = HashSet::new();
    for Part { key, .. } in &parts {
        ensure!(keys.insert(key), "an entry named {key:?} is taken twice");
    }
    refuse_unknown("input", &asked.input_shapes, &parts, |part| &part.inputs)?;
    refuse_unknown("input", &asked.input_values, &parts, |part| &part.inputs)?;
    refuse_unknown("input dim", &asked.dims, &parts, |part| &part.dims)?;

    let mut entries = Vec::new();
    for Part { key, file, inputs, dims } in &parts {
        let options = &mut session.options;
        options.input_shapes = own_settings(key, inputs, &asked.input_shapes);
        options.input_values = own_settings(key, inputs, &asked.input_values);
        options.dims = own_settings(key, dims, &asked.dims);
        if !are_files {
            options.signature = Some(key.clone());
            options.companions = parts.iter().map(|part| part.key.clone()).filter(|other| other != key).collect();
        }
        let mut entry =
            in_file(session, *file, import).map_err(|error| error.context(format_args!("in the entry {key:?}")))?;
        // Files know nothing of one another, so states that happen to have one name stay apart.
        entry.states.iter_mut().filter(|_| are_files).for_each(|state| state.name = format!("{key}:{}", state.name));
        entries.push(Model { signature: Some(key.clone()), ..entry });
    }
    Ok(Module { entries })
}

fn in_file(session: &mut Session, file: Option<&Path>, import: Import) -> Result<Model> {
    match file {
        Some(file) => session.with_file(file, import),
        None => import(session),
    }
}

fn signatures(source: &Source, format: Format, session: &mut Session) -> Result<Vec<Part<'static>>> {
    let part = |key: &String, inputs| Part { key: key.clone(), file: None, inputs, dims: None };
    let keys = source.named_signatures();
    if keys.len() < 2 && !source.all_signatures {
        return Ok(keys.iter().map(|key| part(key, None)).collect());
    }
    let offered = offered(format, session)?;
    let all = || offered.iter().map(|signature| &signature.key);
    let find = |key: &String| match offered.iter().find(|signature| signature.key == *key) {
        Some(signature) => Ok(part(key, Some(signature.input_names.clone()))),
        None => Err(unknown_name("signature", key, all())),
    };
    if source.all_signatures { all().map(find).collect() } else { keys.iter().map(find).collect() }
}

/// The signatures that the session's file has.
pub(crate) fn offered(format: Format, session: &mut Session) -> Result<Vec<Signature>> {
    match format {
        Format::TensorFlow => tenon_tf::signatures(session),
        Format::TfLite | Format::Circle | Format::LiteRtLm => tenon_lite::signatures(session),
        Format::Onnx | Format::Caffe | Format::C | Format::HuggingFace => Ok(Vec::new()),
    }
}

/// A file tells its names only by being imported, so each is first tried without any setting.
fn files<'a>(source: &'a Source, format: Format, session: &Session, import: Import) -> Result<Vec<Part<'a>>> {
    let is_chosen = !source.named_signatures().is_empty() || source.all_signatures || source.weights.is_some();
    ensure!(!is_chosen, "--signature and --weights are for a single file");
    let part = |(position, path): (usize, &'a Path)| {
        let file = (position > 0).then_some(path);
        let is_alike = source.format.is_some() || file.is_none() || Format::of_source(path)? == format;
        ensure!(is_alike, "{} is not {format}, as the first file is", path.display());
        let mut trial = source.session();
        trial.options = Options { input_shapes: vec![], input_values: vec![], dims: vec![], ..session.options.clone() };
        let declared = in_file(&mut trial, file, import).ok();
        Ok(Part {
            key: key_of(path),
            file,
            inputs: declared.as_ref().map(input_names),
            dims: declared.as_ref().map(dim_names),
        })
    };
    source.files().enumerate().map(part).collect()
}

/// What the user means by `given` in an entry with these names. If they are not known, the entry gets every setting
/// that is not for another by name.
fn name_in(key: &str, names: &Option<Vec<String>>, given: &str) -> Option<String> {
    let unqualified = given.strip_prefix(&format!("{key}:")).unwrap_or(given);
    match names {
        Some(names) => own_name(key, names, given),
        None => (!unqualified.contains(':')).then(|| unqualified.to_owned()),
    }
}

fn own_settings<T: Clone>(key: &str, names: &Option<Vec<String>>, all: &[(String, T)]) -> Vec<(String, T)> {
    all.iter().filter_map(|(given, value)| Some((name_in(key, names, given)?, value.clone()))).collect()
}

fn refuse_unknown<'a, T>(
    kind: &str,
    settings: &[(String, T)],
    parts: &'a [Part],
    names: fn(&'a Part) -> &'a Option<Vec<String>>,
) -> Result<()> {
    match settings.iter().find(|(given, _)| parts.iter().all(|part| name_in(&part.key, names(part), given).is_none())) {
        Some((given, _)) => Err(unknown_name(kind, given, parts.iter().flat_map(names).flatten())),
        None => Ok(()),
    }
}

fn input_names(model: &Model) -> Vec<String> {
    model.inputs.iter().flat_map(|port| [&port.name].into_iter().chain(&port.alias)).cloned().collect()
}

fn dim_names(model: &Model) -> Vec<String> {
    let dims = model.named_inputs().flat_map(|(_, value)| model.graph.shape(value));
    let symbols = dims.flat_map(|dim| dim.symbols().into_iter().map(|symbol| symbol.to_owned()).collect::<Vec<_>>());
    symbols.filter_map(|symbol| if let Symbol::Named(name) = symbol { Some(name.to_string()) } else { None }).collect()
}

fn key_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The one of an entry's `names` that the user means by `NAME` or `ENTRY:NAME`, if any.
pub(crate) fn own_name(entry: &str, names: &[String], given: &str) -> Option<String> {
    let unqualified = given.strip_prefix(entry).and_then(|rest| rest.strip_prefix(':'));
    names.iter().find(|name| *name == given || Some(name.as_str()) == unqualified).cloned()
}

/// A compiled model, read with the entries that are taken of its source unless it says otherwise.
pub(crate) fn like(compiled: &Source, source: &Source) -> Source {
    let mut compiled = compiled.clone();
    let mut keys = source.named_signatures();
    if !source.entries.is_empty() {
        keys = source.files().map(key_of).collect();
    }
    if (keys.len() > 1 || source.all_signatures) && compiled.named_signatures().is_empty() {
        compiled.signatures = keys;
        compiled.all_signatures = source.all_signatures;
    }
    compiled
}
