//! tenon's TensorFlow importer: GraphDefs, as binary or as text, and SavedModels.
//!
//! `source` reads the files, `graph` resolves their names, and `interface` finds the inputs and outputs. `translate` then
//! runs the graph on symbolic values, and calls one function in `ops` for each node.

mod checkpoint;
mod graph;
mod interface;
mod ops;
mod outline;
mod proto;
mod source;
mod state;
mod tensor;
mod translate;

use tenon_import::outline::Outline;
use tenon_import::{Session, Signature, unknown_name};
use tenon_ir::{Model, Result, Type};

use crate::interface::Interface;
use crate::source::Source;
use crate::translate::Translator;

/// Reads the session's model.
pub fn import(session: &mut Session) -> Result<Model> {
    let mut source = Source::read(session)?;
    source.choose_signature(&session.options)?;
    let custom_ops = session.options.custom_ops.clone();
    let names = || source.program.bodies().flat_map(|body| &body.nodes).map(|node| &node.def.name);
    if let Some(custom) = custom_ops.iter().find(|custom| !names().any(|name| *name == custom.node)) {
        return Err(unknown_name("node", &custom.node, names()));
    }
    let interface = Interface::find(&source, &session.options)?;
    let mut translator = Translator::new(&source, &custom_ops)?;
    let declared: Vec<_> = interface.inputs.iter().map(|input| (input.name.as_str(), input.shape.clone())).collect();
    for (input, shape) in interface.inputs.iter().zip(session.input_shapes(&declared)?) {
        let value = session.input(&mut translator.b, &input.name, Type::new(input.dtype, shape))?;
        translator.feed(input.place, value);
    }

    let (results, states) = state::run(&mut translator, &interface, session)?;
    let values = translator.tensors(&results, session)?;
    let (inputs, outputs) =
        (interface.inputs.iter().map(|input| &input.name), interface.outputs.iter().map(|(name, _)| name));
    let model = Model::new(translator.b.finish(&values)?, session.remaining_inputs(inputs), outputs);
    Ok(Model { states, signature: source.signature.as_ref().map(|(name, _)| name.clone()), ..model })
}

/// The names of the ops that can be imported, sorted.
pub fn operators() -> Vec<String> {
    ops::names()
}

/// The session's model as its file has it.
pub fn outline(session: &mut Session) -> Result<Outline> {
    Ok(outline::of(&Source::read(session)?))
}

/// The signatures of the session's model.
pub fn signatures(session: &mut Session) -> Result<Vec<Signature>> {
    let signatures = Source::read(session)?.signatures.into_iter();
    Ok(signatures.map(|(key, own)| Signature { key, input_names: own.inputs.into_keys().collect() }).collect())
}
