//! Which of a source's signatures or files become entries, and which of the user's settings are for each.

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

/// Imports each signature that the user asks for.
pub(crate) fn import_each(
    source: &Source,
    format: Format,
    session: &mut Session,
    import: impl Fn(&mut Session) -> Result<Model>,
) -> Result<Module> {
    let mut keys = source.named_signatures();
    let offered = if keys.len() < 2 && !source.all_signatures { Vec::new() } else { offered(format, session)? };
    if source.all_signatures {
        keys = offered.iter().map(|signature| signature.key.clone()).collect();
    }
    if keys.len() < 2 {
        session.options.signature = keys.pop();
        return import(session).map(Module::from);
    }
    let is_cut = !session.options.input_names.is_empty() || !session.options.output_names.is_empty();
    ensure!(!is_cut, "--input-name and --output-name cut one signature, and several are taken");
    let taken = choose(&keys, &offered)?;

    let shapes = std::mem::take(&mut session.options.input_shapes);
    let values = std::mem::take(&mut session.options.input_values);
    let mut names = shapes.iter().map(|(name, _)| name).chain(values.iter().map(|(name, _)| name));
    if let Some(name) = names.find(|name| taken.iter().all(|it| own_name(&it.key, &it.input_names, name).is_none())) {
        return Err(unknown_name("input", name, taken.iter().flat_map(|signature| &signature.input_names)));
    }
    let mut entries = Vec::new();
    for signature in &taken {
        let key = &signature.key;
        session.options.signature = Some(key.clone());
        session.options.companions = keys.iter().filter(|other| *other != key).cloned().collect();
        session.options.input_shapes = for_inputs_of(signature, &shapes);
        session.options.input_values = for_inputs_of(signature, &values);
        entries.push(import(session).map_err(|error| error.context(format_args!("in the signature {key:?}")))?);
    }
    Ok(Module { entries })
}

/// The signatures that the session's file has.
pub(crate) fn offered(format: Format, session: &mut Session) -> Result<Vec<Signature>> {
    match format {
        Format::TensorFlow => tenon_tf::signatures(session),
        Format::TfLite | Format::Circle | Format::LiteRtLm => tenon_lite::signatures(session),
        Format::Onnx | Format::Caffe | Format::C | Format::HuggingFace => Ok(Vec::new()),
    }
}

/// The settings that name one of a signature's inputs, under that input's own name.
fn for_inputs_of<T: Clone>(signature: &Signature, settings: &[(String, T)]) -> Vec<(String, T)> {
    let own = |name| own_name(&signature.key, &signature.input_names, name);
    settings.iter().filter_map(|(name, setting)| Some((own(name)?, setting.clone()))).collect()
}

/// Imports the source's own file and its further ones. A shape or a dim is for each file that knows its name.
pub(crate) fn import_files(
    source: &Source,
    format: Format,
    session: &mut Session,
    import: impl Fn(&mut Session) -> Result<Model>,
) -> Result<Module> {
    let is_cut = !session.options.input_names.is_empty() || !session.options.output_names.is_empty();
    let is_chosen = !source.named_signatures().is_empty() || source.all_signatures || source.weights.is_some();
    ensure!(!is_cut && !is_chosen, "--input-name, --output-name, --signature and --weights are for a single file");
    let asked = session.options.clone();
    let mut unused_shapes: Vec<&String> =
        asked.input_shapes.iter().map(|it| &it.0).chain(asked.input_values.iter().map(|it| &it.0)).collect();
    let mut unused_dims: Vec<&String> = asked.dims.iter().map(|(name, _)| name).collect();
    let mut entries: Vec<Model> = Vec::new();
    for path in source.files() {
        let key = key_of(path);
        ensure!(entries.iter().all(|entry| entry.name() != key), "two files would give an entry the name {key:?}");
        let is_alike = source.format.is_some() || entries.is_empty() || Format::of_source(path)? == format;
        ensure!(is_alike, "{} is not {format}, as the first file is", path.display());
        let open = |options: Options| {
            let mut own = if entries.is_empty() { source.session() } else { Session::new(path, Options::default()) };
            own.options = options;
            own
        };

        // A model that cannot be read without shapes gets all that are not for another entry by name.
        let declared = import(&mut open(Options {
            input_shapes: Vec::new(),
            input_values: Vec::new(),
            dims: Vec::new(),
            ..asked.clone()
        }))
        .ok();
        let mut options = asked.clone();
        options.input_shapes =
            own_settings(&asked.input_shapes, &key, declared.as_ref().map(input_names), &mut unused_shapes);
        options.input_values =
            own_settings(&asked.input_values, &key, declared.as_ref().map(input_names), &mut unused_shapes);
        options.dims = own_settings(&asked.dims, &key, declared.as_ref().map(dim_names), &mut unused_dims);
        let mut own = open(options);
        let mut entry = import(&mut own).map_err(|error| error.context(format_args!("in {}", path.display())))?;
        own.warnings().iter().for_each(|warning| session.warn(warning));
        session.note_files_read(own.files_read());
        // Files know nothing of one another, so states that happen to have one name stay apart.
        entry.states.iter_mut().for_each(|state| state.name = format!("{key}:{}", state.name));
        entries.push(Model { signature: Some(key), ..entry });
    }
    match (unused_shapes.first(), unused_dims.first()) {
        (Some(name), _) => Err(unknown_name("input", name, entries.iter().flat_map(input_names))),
        (_, Some(name)) => Err(unknown_name("input dim", name, entries.iter().flat_map(dim_names))),
        _ => Ok(Module { entries }),
    }
}

/// The settings that are for the entry `key`, under its `own` names. They are taken off the list of `unused` ones.
fn own_settings<T: Clone>(
    all: &[(String, T)],
    key: &str,
    own: Option<Vec<String>>,
    unused: &mut Vec<&String>,
) -> Vec<(String, T)> {
    let name_in_entry = |given: &str| match &own {
        Some(names) => own_name(key, names, given),
        None => {
            Some(given.strip_prefix(&format!("{key}:")).unwrap_or(given).to_owned()).filter(|name| !name.contains(':'))
        }
    };
    unused.retain(|given| name_in_entry(given).is_none());
    all.iter().filter_map(|(given, value)| Some((name_in_entry(given)?, value.clone()))).collect()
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

fn choose<'a>(keys: &[String], offered: &'a [Signature]) -> Result<Vec<&'a Signature>> {
    let find = |(position, key): (usize, &String)| {
        ensure!(!keys[..position].contains(key), "the signature {key:?} is taken twice");
        let found = offered.iter().find(|signature| signature.key == *key);
        found.ok_or_else(|| unknown_name("signature", key, offered.iter().map(|signature| &signature.key)))
    };
    keys.iter().enumerate().map(find).collect()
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
