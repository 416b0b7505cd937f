//! Finds the variables that are state: those that a call changes and reads, or shares with another signature.

use std::rc::Rc;

use tenon_import::Session;
use tenon_ir::{Result, State, error};

use crate::interface::{Interface, Place};
use crate::translate::{Item, Translator};

/// The outputs, followed by the states' new values.
pub(crate) fn run<'a>(
    translator: &mut Translator<'a>,
    interface: &Interface<'a>,
    session: &Session,
) -> Result<(Vec<Item>, Vec<State>)> {
    let places: Vec<Place> = interface.outputs.iter().map(|(_, place)| *place).collect();
    let other_writers = translator.source.other_writers();
    let mut start = translator.variables.values.clone();
    let mut states: Vec<State> = Vec::new();
    // A variable counts as a constant until a run shows that it is state. The next run takes it as an input.
    loop {
        translator.variables.values = start.clone();
        translator.variables.read.clear();
        let mut results = translator.fetch(&places, &interface.roots)?;
        let variables = &translator.variables;
        let is_failed = results.iter().any(|result| result.failure().is_some());
        let mut found: Vec<Rc<str>> = Vec::new();
        for name in start.keys().filter(|&name| !is_failed && states.iter().all(|state| state.name != **name)) {
            let is_read = variables.read.contains(name);
            let is_state = match variables.values.get(name) != start.get(name) {
                true => is_read || !session.options.companions.is_empty(),
                false => {
                    is_read && session.is_shared_state(name, other_writers.get(&**name).map_or(&[], |keys| keys))?
                }
            };
            found.extend(is_state.then(|| name.clone()));
        }
        if found.is_empty() {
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
