//! Which tensors are the outputs.

use std::collections::HashSet;

use tenon_ir::{Result, error};

use super::Place;
use crate::graph::{Body, Endpoint, Vertex};
use crate::ops;
use crate::proto::DataType;
use crate::source::Source;

/// With more loose ends than this, a graph was not pruned, and they are not all meant as outputs.
const MAX_PLAIN_OUTPUTS: usize = 8;
const MAX_LISTED: usize = 20;

pub(super) fn find<'a>(source: &'a Source, names: &[String], roots: &[Endpoint]) -> Result<Vec<(String, Place<'a>)>> {
    let main = &source.program.main;
    let declared = source.signature.as_ref().map(|(_, signature)| &signature.outputs);
    let keys: Vec<&String> = declared.into_iter().flat_map(|outputs| outputs.keys()).collect();
    let named = |name: &String| {
        let (name, place, data_type) = match declared.and_then(|outputs| outputs.get(name)) {
            Some(info) => (name.clone(), Place::of_signature(main, name, info)?, Some(DataType::new(info.dtype))),
            None => {
                let place = Place::named(&source.program, name, roots, &keys)?;
                (place.name(), place, place.def().result_type())
            }
        };
        if data_type == Some(DataType::DOUBLE) {
            DataType::DOUBLE.exact().map_err(|error| error.at(&name))?;
        }
        Ok((name, place))
    };
    match (names, declared) {
        ([], Some(_)) if keys.is_empty() => Err(error!("the signature has no outputs").with_help("add --output-name")),
        ([], Some(_)) => keys.iter().copied().map(named).collect(),
        ([], None) => roots.iter().map(|&root| named(&main.name_of(root))).collect(),
        _ => names.iter().map(named).collect(),
    }
}

/// The graph's loose ends, if there is no doubt that they are its outputs.
pub(super) fn plain(main: &Body) -> Result<Vec<Endpoint>> {
    let found = candidates(main);
    let has_several_results = |end: &Endpoint| ops::has_several_results(main[end.node].op());
    let trains = main.nodes.iter().any(is_training);
    if (1..=MAX_PLAIN_OUTPUTS).contains(&found.len()) && !trains && !found.iter().any(has_several_results) {
        return Ok(found);
    }
    let mut names: Vec<String> = found.iter().take(MAX_LISTED).map(|&end| format!("{:?}", main.name_of(end))).collect();
    names.extend((found.len() > MAX_LISTED).then(|| format!("and {} more", found.len() - MAX_LISTED)));
    let error = error!("the graph does not make plain which tensors are its outputs");
    Err(error.with_help(match names.as_slice() {
        [] => "name them with --output-name".into(),
        _ => format!("name them with --output-name. The candidates are {}", names.join(", ")),
    }))
}

/// The tensors that depend on a placeholder and that nothing but training uses, in the graph's order.
pub(super) fn candidates(main: &Body) -> Vec<Endpoint> {
    let counted = || main.nodes.iter().enumerate().filter(|(_, node)| !is_training(node));
    let used: HashSet<usize> = counted().flat_map(|(_, node)| &node.inputs).map(|input| input.node).collect();
    let fed = descendants(main, |node| node.op().starts_with("Placeholder"));
    let has_placeholders = !fed.is_empty();
    let is_candidate = |(id, node): &(usize, &Vertex)| {
        let is_pivot = node.op() == "Identity" && node.inputs.iter().any(|input| main[input.node].op() == "Switch");
        !used.contains(id) && (fed.contains(id) || !has_placeholders) && !is_pivot && !is_bookkeeping(node)
    };
    counted().filter(is_candidate).map(|(id, _)| Endpoint::first_of(id)).collect()
}

/// The nodes for which `is_source` holds, and all that use their data.
fn descendants(main: &Body, is_source: impl Fn(&Vertex) -> bool) -> HashSet<usize> {
    let mut users = vec![Vec::new(); main.nodes.len()];
    for (id, node) in main.nodes.iter().enumerate() {
        node.inputs.iter().for_each(|input| users[input.node].push(id));
    }
    let mut pending: Vec<usize> = (0..main.nodes.len()).filter(|&id| is_source(&main[id])).collect();
    let mut found = HashSet::new();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(&users[id]);
        }
    }
    found
}

fn is_training(node: &Vertex) -> bool {
    let is_update = ["Apply", "ResourceApply", "SparseApply"].iter().any(|prefix| node.op().starts_with(prefix));
    is_update || node.def.name.split('/').any(|scope| scope.starts_with("gradients"))
}

/// Whether the node saves, checks or steers, so that its result is no output.
fn is_bookkeeping(node: &Vertex) -> bool {
    let op = node.op();
    let prefixes = ["Assert", "Assign", "Exit", "MergeV2", "NoOp", "Placeholder", "Print", "Restore", "Save", "Switch"];
    let handles_strings = node.def.result_type() == Some(DataType::STRING);
    prefixes.iter().any(|prefix| op.starts_with(prefix)) || op.ends_with("Summary") || handles_strings
}
