//! tenon's TensorFlow importer: GraphDefs, as binary or as text, and SavedModels.
//!
//! `source` reads the files, `graph` resolves their names, and `ends` finds the inputs and outputs. `translate` then
//! runs the graph on symbolic values, and calls one function in `ops` for each node.

mod checkpoint;
mod graph;
mod interface;
mod ops;
mod proto;
mod source;
mod tensor;
mod translate;

use std::rc::Rc;

use tenon_import::{Session, unknown_name};
use tenon_ir::{Model, Origin, Result, State, Type, error};

use crate::interface::{Ends, Place};
use crate::source::Source;
use crate::translate::{Item, Translator};

/// Reads the session's model.
pub fn import(session: &mut Session) -> Result<Model> {
    let source = Source::read(session)?;
    let custom_ops = session.options.custom_ops.clone();
    let names = || source.program.bodies().flat_map(|body| &body.nodes).map(|node| &node.def.name);
    if let Some(custom) = custom_ops.iter().find(|custom| !names().any(|name| *name == custom.node)) {
        return Err(unknown_name("node", &custom.node, names()));
    }
    let ends = Ends::find(&source, &session.options)?;
    let mut translator = Translator::new(&source, &custom_ops)?;
    let declared: Vec<_> = ends.inputs.iter().map(|input| (input.name.as_str(), input.shape.clone())).collect();
    for (input, shape) in ends.inputs.iter().zip(session.input_shapes(&declared)?) {
        translator.b.set_origin(Origin::new(&input.name));
        let value = translator.b.input(Type::new(input.dtype, shape))?;
        translator.feed(input.place, value);
    }

    let (results, states) = run_with_state(&mut translator, &ends)?;
    let values = translator.tensors(&results, session)?;
    let (inputs, outputs) = (ends.inputs.iter().map(|input| &input.name), ends.outputs.iter().map(|(name, _)| name));
    let model = Model::new(translator.b.finish(&values)?, inputs, outputs);
    Ok(Model { states, signature: source.signature.as_ref().map(|(name, _)| name.clone()), ..model })
}

/// The names of the ops that can be imported, sorted.
pub fn operators() -> Vec<String> {
    ops::names()
}

/// The outputs, followed by the new values of the variables that each call both reads and writes.
fn run_with_state<'a>(translator: &mut Translator<'a>, ends: &Ends<'a>) -> Result<(Vec<Item>, Vec<State>)> {
    let places: Vec<Place> = ends.outputs.iter().map(|(_, place)| *place).collect();
    let mut start = translator.variables.values.clone();
    let mut states: Vec<State> = Vec::new();
    // A variable counts as a constant until a run shows that it changes. The next run takes it as an input.
    loop {
        translator.variables.values = start.clone();
        translator.variables.read.clear();
        let mut results = translator.fetch(&places, &ends.roots)?;
        let variables = &translator.variables;
        let is_new_state = |name: &&Rc<str>| {
            let changes = variables.read.contains(*name) && variables.values.get(*name) != start.get(*name);
            changes && !states.iter().any(|state| state.name == ***name)
        };
        let found: Vec<Rc<str>> = start.keys().filter(is_new_state).cloned().collect();
        if found.is_empty() || results.iter().any(|result| result.failure().is_some()) {
            results.extend(states.iter().filter_map(|state| variables.values.get(state.name.as_str()).cloned()));
            return Ok((results, states));
        }
        for name in found {
            let initial = start[&name].tensor().ok().and_then(|value| translator.b.as_constant(value)).cloned();
            let initial = initial.ok_or_else(|| error!("the variable {name:?} changes, and has no stored value"))?;
            start.insert(name.clone(), Item::Tensor(translator.b.input(initial.ty())?));
            states.push(State { name: name.to_string(), initial });
        }
    }
}
