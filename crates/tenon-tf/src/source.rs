//! From a path to a graph: a GraphDef in either form, or a SavedModel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytes::Bytes;
use prost::Message;
use tenon_import::{Options, Session, unknown_name};
use tenon_ir::{DEFAULT_SIGNATURE, Result, bail, ensure, error};
use tenon_prototext::FromText;

use crate::checkpoint::Checkpoint;
use crate::graph::Program;
use crate::ops::variable_name;
use crate::proto::{GraphDef, MetaGraph, SavedModel, Signature};

const BINARY_FILE: &str = "saved_model.pb";
const TEXT_FILE: &str = "saved_model.pbtxt";
const DEFAULT_TAG: &str = "serve";
/// The signature whose only output is the node that TensorFlow 2 runs after loading.
const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// The collections in which TensorFlow 1 names that node.
const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];

/// What the model's files hold.
pub(crate) struct Source {
    pub program: Program,
    /// The chosen signature with its name. A GraphDef has none.
    pub signature: Option<(String, Signature)>,
    /// The signatures that are not chosen.
    pub signatures: BTreeMap<String, Signature>,
    pub checkpoint: Option<Checkpoint>,
    /// The nodes that give the variables their values, in order.
    pub setup: Vec<String>,
}

impl Source {
    pub(crate) fn read(session: &mut Session) -> Result<Self> {
        let path = session.path().to_owned();
        if path.is_dir() {
            let file = [BINARY_FILE, TEXT_FILE].iter().map(|name| path.join(name)).find(|f| f.exists());
            let Some(file) = file else {
                let error = error!("{} is no SavedModel: it holds no saved_model.pb", path.display());
                return Err(error.with_help("name the folder that `model.export` or `tf.saved_model.save` wrote"));
            };
            let contents = session.read(&file)?;
            return saved_model(session, &file, contents);
        }
        let contents = session.read_model()?;
        if path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("saved_model")) {
            return saved_model(session, &path, contents);
        }
        let options = &session.options;
        ensure!(options.signature.is_none() && options.tags.is_empty(), "only a SavedModel has signatures and tags");
        let graph: GraphDef = decode(session, &path, contents, "a TensorFlow GraphDef")?;
        if graph.node.is_empty() {
            return Err(session.malformed("a TensorFlow GraphDef", "it has no nodes"));
        }
        let program = Program::new(graph)?;
        Ok(Self { program, signature: None, signatures: BTreeMap::new(), checkpoint: None, setup: Vec::new() })
    }

    pub(crate) fn choose_signature(&mut self, options: &Options) -> Result<()> {
        let names: Vec<&String> = self.signatures.keys().collect();
        let name = match (&options.signature, names.as_slice()) {
            (Some(name), _) if !names.contains(&name) => return Err(unknown_name("signature", name, names)),
            (Some(name), _) | (None, &[name]) => name.clone(),
            (None, _) if names.is_empty() || self.signatures.contains_key(DEFAULT_SIGNATURE) => {
                DEFAULT_SIGNATURE.into()
            }
            (None, _) => {
                let error = error!("the model has several signatures: {names:?}");
                return Err(error.with_help("choose one with --signature, or take each with --all-signatures"));
            }
        };
        self.signature = self.signatures.remove_entry(&name);
        Ok(())
    }

    /// For each variable, the signatures other than the chosen one that may write it.
    pub(crate) fn other_writers(&self) -> BTreeMap<String, Vec<&str>> {
        let mut writers = BTreeMap::<_, Vec<&str>>::new();
        for (key, signature) in &self.signatures {
            let outputs = signature.outputs.values().filter_map(|output| self.program.main.endpoint(&output.name));
            for declaration in self.program.variables_written(outputs.map(|output| output.node)) {
                writers.entry(variable_name(declaration)).or_default().push(key);
            }
        }
        writers
    }
}

fn decode<T: Message + FromText + Default>(session: &Session, path: &Path, contents: Bytes, what: &str) -> Result<T> {
    if session.is_text() || (path != session.path() && path.ends_with(TEXT_FILE)) {
        tenon_prototext::from_text(&contents).map_err(|cause| error!("{}: {cause}", path.display()))
    } else {
        T::decode(contents).map_err(|cause| session.malformed(what, cause))
    }
}

fn saved_model(session: &mut Session, file: &Path, contents: Bytes) -> Result<Source> {
    let model: SavedModel = decode(session, file, contents, "a SavedModel")?;
    if model.meta_graphs.is_empty() {
        return Err(session.malformed("a SavedModel", "it has no graph"));
    }
    let mut meta = tagged(model.meta_graphs, &session.options.tags)?;
    let init = meta.signature_def.remove(INIT_SIGNATURE).into_iter().flat_map(|init| init.outputs.into_values());
    let collected = INIT_COLLECTIONS.iter().filter_map(|name| meta.collection_def.get(*name));
    let init = init.map(|output| output.name).chain(collected.flat_map(|nodes| nodes.node_list.value.clone()));
    let setup = [meta.saver_def.restore_op_name].into_iter().chain(init).filter(|name| !name.is_empty()).collect();

    if meta.signature_def.is_empty() && session.options.output_names.is_empty() {
        let help = "export it with one, as `model.export` does, or name tensors of its graph with --output-name";
        return Err(error!("the SavedModel has no signature").with_help(help));
    }
    Ok(Source {
        program: Program::new(meta.graph_def)?,
        signature: None,
        signatures: meta.signature_def,
        checkpoint: Checkpoint::open(session, file.parent().unwrap_or(Path::new("")))?,
        setup,
    })
}

/// The graph with exactly these tags. Without any, the only graph or the one for serving.
fn tagged(mut graphs: Vec<MetaGraph>, tags: &[String]) -> Result<MetaGraph> {
    let set = |tags: &[String]| tags.iter().cloned().collect::<BTreeSet<_>>();
    let known: Vec<_> = graphs.iter().map(|graph| set(&graph.meta_info_def.tags)).collect();
    let wanted = match (tags, known.as_slice()) {
        ([], [only]) => only.clone(),
        ([], _) => set(&[DEFAULT_TAG.into()]),
        _ => set(tags),
    };
    let Some(position) = known.iter().position(|tags| *tags == wanted) else {
        bail!("the model has no graph with the tags {wanted:?}; choose among {known:?} with --tag")
    };
    Ok(graphs.swap_remove(position))
}
