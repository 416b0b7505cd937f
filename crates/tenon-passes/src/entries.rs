//! Joins a module's entries into one graph, so that whatever works on a model works on a module.
//!
//! A port of the joint graph keeps its name if no other entry has that name, and is `ENTRY:NAME` otherwise.

use std::collections::{HashMap, HashSet};

use tenon_ir::{Builder, Contents, Model, Module, Op, Port, Result, State, Value, ensure};

use crate::deduplicate::deduplicate;
use crate::rules::builder;

/// The share of a module's weights that passes may store a second time, for the sake of speed.
const MAX_DUPLICATED: f64 = 0.02;

/// A model that calls each entry once, in order. Each sees the states as the one before it left them.
pub fn in_sequence(mut module: Module) -> Result<Model> {
    if !module.has_several_entries() {
        return Ok(module.entries.remove(0));
    }
    let mut b = builder();
    let arguments = declare_inputs(&mut b, &module)?;
    let states: Vec<State> = module.states().into_iter().cloned().collect();
    let mut current = HashMap::new();
    for state in &states {
        current.insert(&state.name, b.input(state.initial.ty())?);
    }
    let mut outputs = Vec::new();
    for (entry, mut arguments) in module.entries.iter().zip(arguments) {
        arguments.extend(entry.states.iter().map(|state| current[&state.name]));
        let mut results = b.inline(entry.graph.clone(), &arguments)?;
        current.extend(entry.states.iter().map(|state| &state.name).zip(results.split_off(entry.outputs.len())));
        outputs.extend(results);
    }
    outputs.extend(states.iter().map(|state| current[&state.name]));
    joint(b, &outputs, states.clone(), &module)
}

/// Applies a change to all entries at once, so that it sees which weights they share.
///
/// The entries lie side by side, and no value flows between them within a call. Each has its own copy of a state, which
/// is fed from the entry before it. So a calibration run shows an entry what the others write.
pub fn jointly(mut module: Module, change: impl FnOnce(Model) -> Result<Model>) -> Result<Module> {
    if !module.has_several_entries() {
        return change(module.entries.remove(0)).map(Module::from);
    }
    let feeders = feeders(&module);
    split(&change(side_by_side(&module)?)?, module, &feeders)
}

/// The model that [`jointly`] changes.
pub fn side_by_side(module: &Module) -> Result<Model> {
    if !module.has_several_entries() {
        return Ok(module.first().clone());
    }
    let mut b = builder();
    let mut arguments = declare_inputs(&mut b, module)?;
    for (entry, arguments) in module.entries.iter().zip(&mut arguments) {
        for state in &entry.states {
            arguments.push(b.input(state.initial.ty())?);
        }
    }
    let mut outputs = Vec::new();
    let mut next_states = Vec::new();
    for (entry, arguments) in module.entries.iter().zip(arguments) {
        let mut results = b.inline(entry.graph.clone(), &arguments)?;
        next_states.extend(results.split_off(entry.outputs.len()));
        outputs.extend(results);
    }
    outputs.extend(feeders(module).into_iter().map(|feeder| next_states[feeder]));
    let states = module.entries.iter().flat_map(|entry| entry.states.clone()).collect();
    joint(b, &outputs, states, module)
}

/// Runs passes on each entry apart, which frees them to fold into its weights. If they then store shared weights twice,
/// runs them jointly instead.
pub fn keeping_weights_shared(module: Module, mut passes: impl FnMut(Model) -> Result<Model>) -> Result<Module> {
    if !module.has_several_entries() {
        return module.try_map(passes);
    }
    let apart = module.clone().try_map(&mut passes)?;
    let allowed = bytes_beside_largest(&module) as f64 + MAX_DUPLICATED * stored_bytes(&apart.entries) as f64;
    if bytes_beside_largest(&apart) as f64 <= allowed { Ok(apart) } else { jointly(module, passes) }
}

fn bytes_beside_largest(module: &Module) -> usize {
    stored_bytes(&module.entries) - module.entries.chunks(1).map(stored_bytes).max().unwrap_or(0)
}

fn stored_bytes(entries: &[Model]) -> usize {
    let nodes = entries.iter().flat_map(|entry| entry.graph.with_nested()).flat_map(|graph| graph.nodes());
    let contents = nodes.filter_map(|node| match &node.op {
        Op::Constant(tensor) => Some(Contents(tensor.bytes().clone())),
        _ => None,
    });
    let distinct: HashSet<Contents> = contents.collect();
    distinct.iter().map(|contents| contents.0.len()).sum()
}

/// For each entry, the values that stand for its named inputs.
fn declare_inputs(b: &mut Builder, module: &Module) -> Result<Vec<Vec<Value>>> {
    let mut declare = |entry: &Model| entry.named_inputs().map(|(_, it)| b.input(entry.graph.ty(it).clone())).collect();
    module.entries.iter().map(&mut declare).collect()
}

fn joint(b: Builder, outputs: &[Value], states: Vec<State>, module: &Module) -> Result<Model> {
    Ok(Model {
        graph: deduplicate(b.finish(outputs)?)?,
        inputs: joint_ports(module, |entry| &entry.inputs),
        outputs: joint_ports(module, |entry| &entry.outputs),
        states,
        signature: None,
        metadata: module.first().metadata.clone(),
        appended: module.first().appended.clone(),
    })
}

fn joint_ports(module: &Module, ports: fn(&Model) -> &[Port]) -> Vec<Port> {
    let all = || module.entries.iter().flat_map(|entry| ports(entry).iter().map(move |port| (entry, port)));
    let qualified = |entry: &Model, name: &String| {
        let is_shared = all().filter(|(_, port)| port.name == *name || port.alias.as_ref() == Some(name)).count() > 1;
        if is_shared { format!("{}:{name}", entry.name()) } else { name.clone() }
    };
    let port = |(entry, port): (&Model, &Port)| Port {
        name: qualified(entry, &port.name),
        alias: port.alias.as_ref().map(|alias| qualified(entry, alias)),
    };
    all().map(port).collect()
}

/// For each copy of a state, the position of the copy before it, going round.
fn feeders(module: &Module) -> Vec<usize> {
    let names: Vec<&String> = module.entries.iter().flat_map(|entry| &entry.states).map(|state| &state.name).collect();
    let mut last: HashMap<&String, usize> = names.iter().copied().zip(0..).collect();
    names.iter().zip(0..).map(|(&name, position)| last.insert(name, position).unwrap_or(position)).collect()
}

/// Cuts the joint graph into the entries of `module`.
fn split(joint: &Model, module: Module, feeders: &[usize]) -> Result<Module> {
    let outputs: usize = module.entries.iter().map(|entry| entry.outputs.len()).sum();
    ensure!(joint.outputs.len() == outputs, "outputs cannot be added to a model with several entries");
    let mut input_positions = 0..;
    let mut output_positions = 0..;
    let mut state_positions = 0..;
    module.try_map(|entry| {
        let mut b = builder();
        let arguments = b.inputs_like(&joint.graph)?;
        let results = b.inline(joint.graph.clone(), &arguments)?;
        let mut inputs: Vec<Value> =
            input_positions.by_ref().take(entry.inputs.len()).map(|at| arguments[at]).collect();
        let mut outputs: Vec<Value> =
            output_positions.by_ref().take(entry.outputs.len()).map(|at| results[at]).collect();
        let mut states = Vec::new();
        for copy in state_positions.by_ref().take(entry.states.len()) {
            let fed = feeders.iter().position(|&feeder| feeder == copy).unwrap_or(copy);
            let state = &joint.states[copy];
            let is_alike = state.initial.ty() == joint.states[fed].initial.ty();
            ensure!(is_alike, "the entries would keep the state {:?} in different types", state.name);
            inputs.push(arguments[joint.inputs.len() + copy]);
            outputs.push(results[joint.outputs.len() + fed]);
            states.push(state.clone());
        }
        Ok(Model { graph: b.finish_part(&inputs, &outputs)?, states, ..entry })
    })
}
