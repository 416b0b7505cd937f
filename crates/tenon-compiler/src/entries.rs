//! Which of a source's signatures become entries, and which of the user's settings are for each.

use serde::Serialize;
use tenon_import::{Session, Signature, unknown_name};
use tenon_ir::{Model, Module, Result, ensure};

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
        Format::TfLite | Format::Circle => tenon_lite::signatures(session),
        Format::Onnx | Format::Caffe | Format::C => Ok(Vec::new()),
    }
}

/// The settings that name one of a signature's inputs, under that input's own name.
fn for_inputs_of<T: Clone>(signature: &Signature, settings: &[(String, T)]) -> Vec<(String, T)> {
    let own = |name| own_name(&signature.key, &signature.input_names, name);
    settings.iter().filter_map(|(name, setting)| Some((own(name)?, setting.clone()))).collect()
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
    let keys = source.named_signatures();
    if (keys.len() > 1 || source.all_signatures) && compiled.named_signatures().is_empty() {
        compiled.signatures = keys;
        compiled.all_signatures = source.all_signatures;
    }
    compiled
}
