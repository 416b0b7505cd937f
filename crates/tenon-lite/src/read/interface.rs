//! Which subgraph is the model, and which of its tensors are the inputs and the outputs.

use tenon_import::{Session, unknown_name};
use tenon_ir::{Port, Result, Type, ensure};

use super::tensors;
use crate::schema::{Model, Signature, SubGraph, TensorMap};

pub(super) struct Interface<'a> {
    graph: &'a SubGraph,
    pub subgraph: i32,
    pub signature: Option<String>,
    /// Each with the index of its tensor.
    pub inputs: Vec<(Port, i32)>,
    pub outputs: Vec<(Port, i32)>,
}

impl<'a> Interface<'a> {
    pub(super) fn choose(session: &mut Session, file: &'a Model) -> Result<Self> {
        let signature = choose_signature(session, file)?;
        let subgraph = signature.map_or(0, |signature| signature.subgraph as i32);
        let graph = file.subgraph(subgraph)?;
        let (input_keys, output_keys) = signature.map_or((&[][..], &[][..]), |it| (&it.inputs, &it.outputs));
        Ok(Self {
            graph,
            subgraph,
            signature: signature.map(|signature| signature.key.clone()),
            inputs: ports("input", graph, &graph.inputs, input_keys, &session.options.input_names)?,
            outputs: ports("output", graph, &graph.outputs, output_keys, &session.options.output_names)?,
        })
    }

    pub(super) fn input_tensors(&self) -> Vec<i32> {
        self.inputs.iter().map(|&(_, tensor)| tensor).collect()
    }

    pub(super) fn output_tensors(&self) -> Vec<i32> {
        self.outputs.iter().map(|&(_, tensor)| tensor).collect()
    }

    /// Whether these are the inputs and outputs of the file's main subgraph.
    pub(super) fn is_whole(&self) -> bool {
        self.subgraph == 0 && self.input_tensors() == self.graph.inputs && self.output_tensors() == self.graph.outputs
    }

    /// With the shapes that the user gives, under either name of an input.
    pub(super) fn input_types(&self, session: &mut Session) -> Result<Vec<Type>> {
        let shaped = session.options.input_shapes.iter_mut().map(|(name, _)| name);
        for name in shaped.chain(session.options.input_values.iter_mut().map(|(name, _)| name)) {
            let ports = || self.inputs.iter().map(|(port, _)| port);
            let port = ports().find(|port| port.name == *name).or(ports().find(|it| it.alias.as_ref() == Some(name)));
            port.inspect(|port| name.clone_from(&port.name));
        }
        let mut declared = Vec::new();
        let mut elements = Vec::new();
        for (port, index) in &self.inputs {
            let tensor = self.graph.tensor(*index)?;
            // Old converters write no shape both for a scalar and for a tensor whose rank they do not know.
            let is_given = session.options.input_shapes.iter().any(|(name, _)| *name == port.name);
            let is_open = tensor.shape.is_empty() && !tensor.has_rank && is_given;
            declared.push((port.name.as_str(), (!is_open).then(|| tensors::shape(tensor))));
            elements.push(tensors::element(tensor).map_err(|error| error.at(&port.name))?);
        }
        let shapes = session.input_shapes(&declared)?;
        Ok(elements.into_iter().zip(shapes).map(|(element, shape)| Type::new(element, shape)).collect())
    }
}

fn choose_signature<'a>(session: &mut Session, file: &'a Model) -> Result<Option<&'a Signature>> {
    let keys = || file.signatures.iter().map(|signature| signature.key.as_str());
    if let Some(key) = &session.options.signature {
        let found = file.signatures.iter().find(|signature| signature.key == *key);
        return found.map(Some).ok_or_else(|| unknown_name("signature", key, keys()));
    }
    let first = file.signatures.iter().find(|signature| signature.subgraph == 0);
    if let Some(first) = first.filter(|_| file.signatures.len() > 1) {
        let (key, all) = (&first.key, keys().collect::<Vec<_>>());
        session
            .warn(format!("of the signatures {all:?}, only {key:?} is compiled; add --signature or --all-signatures"));
    }
    Ok(first)
}

/// The tensors that the user names, by their own names or by their keys in the signature, or else the graph's own.
fn ports(kind: &str, graph: &SubGraph, own: &[i32], keys: &[TensorMap], names: &[String]) -> Result<Vec<(Port, i32)>> {
    let find = |name: &String| {
        let is_named = |&index: &i32| graph.tensor(index).is_ok_and(|tensor| tensor.name == *name);
        let by_key = keys.iter().find(|key| key.name == *name).map(|key| key.tensor as i32);
        let found = own.iter().copied().find(is_named).or(by_key).or((0..graph.tensors.len() as i32).find(is_named));
        found.ok_or_else(|| unknown_name("tensor", name, graph.tensors.iter().map(|tensor| &tensor.name)))
    };
    let indices = if names.is_empty() { own.to_vec() } else { names.iter().map(find).collect::<Result<_>>()? };

    let mut ports: Vec<(Port, i32)> = Vec::new();
    for (position, &index) in indices.iter().enumerate() {
        let repeats = ports.iter().filter(|(_, earlier)| *earlier == index).count();
        ensure!(repeats == 0 || kind == "output", "tensor {index} is an {kind} twice");
        let key = keys.iter().filter(|key| key.tensor as i32 == index).nth(repeats).map(|key| &key.name);
        // Stripped files have no names, and nothing keeps two tensors from sharing one.
        let is_usable = |name: &&String| !name.is_empty() && ports.iter().all(|(port, _)| port.name != **name);
        let name = Some(&graph.tensor(index)?.name).into_iter().chain(key).find(is_usable);
        let name = name.cloned().unwrap_or_else(|| format!("{kind}_{position}"));
        ports.push((Port { alias: key.filter(|key| **key != name).cloned(), name }, index));
    }
    Ok(ports)
}
