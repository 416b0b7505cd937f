//! The subgraph of each entry: its named inputs and outputs, and the state that it keeps between calls.

use std::collections::HashSet;

use tenon_ir::{DType, Graph, Model, Module, Op, Origin, Result, Shape, State, Type, Value};

use super::plan::{Id, Storage, SubgraphDraft};
use super::translate::Translator;
use crate::Lite;
use crate::schema::{self, Builtin, Options};

/// The plans of all subgraphs, with the entries' first.
pub(super) fn plans(module: &Module, target: Lite) -> Result<Vec<SubgraphDraft>> {
    let mut plans: Vec<_> = module.entries.iter().map(|_| SubgraphDraft::default()).collect();
    let resources = resource_variables(module);
    if !resources.is_empty() {
        plans.push(initializer(&resources));
    }
    for (position, entry) in module.entries.iter().enumerate() {
        plans[position] = entry_plan(entry, &resources, module.entries.len(), target, &mut plans)?;
    }
    Ok(plans)
}

/// The states that are no fused LSTM's own.
fn resource_variables(module: &Module) -> Vec<&State> {
    let mut needed = HashSet::new();
    let mut seen = HashSet::new();
    for entry in &module.entries {
        let uses = entry.graph.use_counts();
        for (state, before, after) in entry.state_values() {
            if !seen.insert(&state.name) || !stays_in_lstm(&entry.graph, &uses, state, before, after) {
                needed.insert(&state.name);
            }
        }
    }
    module.states().into_iter().filter(|state| needed.contains(&state.name)).collect()
}

/// `initializer` is the subgraph that sets the `resources`. A runtime runs it once, from whichever entry comes first.
fn entry_plan(
    model: &Model,
    resources: &[&State],
    initializer: usize,
    target: Lite,
    plans: &mut Vec<SubgraphDraft>,
) -> Result<SubgraphDraft> {
    let mut main = Translator::new(&model.graph, &[], target, plans);
    for (name, value) in model.named_inputs() {
        let input = main.add_input(value);
        main.plan.slots[input.0].name = name.into();
        main.dims.expect_of(input, model.graph.ty(value));
    }

    let position = |state: &State| resources.iter().position(|resource| resource.name == state.name);
    if model.states.iter().any(|state| position(state).is_some()) {
        let options = schema::CallOnceOptions { subgraph: initializer as i32 };
        main.plan.apply_all(Builtin::CALL_ONCE, options, Vec::new(), &[]);
    }
    let mut updates = Vec::new();
    for (state, before, after) in model.state_values() {
        main.plan.origin = Origin::new(&state.name);
        let current = match position(state) {
            Some(position) => {
                let handle = handle(&mut main.plan, position, state);
                updates.extend((after != before).then_some((handle, after)));
                main.plan.apply(Builtin::READ_VARIABLE, Options::None, &[handle], model.graph.ty(before))
            }
            None => main.plan.slot(state.initial.ty(), Storage::Variable),
        };
        main.define(before, current);
    }

    main.translate_nodes()?;
    for (handle, after) in updates {
        let next = main.tensor(after);
        assign(&mut main.plan, handle, next);
    }
    for (name, value) in model.named_outputs() {
        let output = main.plan.add_output(main.tensor(value));
        main.plan.slots[output.0].name = name.into();
    }
    Ok(main.plan)
}

/// Whether the state is the one that a fused LSTM keeps by itself: it starts at zero, and nothing else sees it.
fn stays_in_lstm(graph: &Graph, uses: &[usize], state: &State, before: Value, after: Value) -> bool {
    let zero = state.initial.quant().map_or(0, |quant| quant.zero_points[0]);
    let carries = |node: &tenon_ir::Node| (1..3).any(|at| node.inputs[at] == before && node.outputs[at] == after);
    graph.producer(after).is_some_and(|node| matches!(node.op, Op::Lstm(_)) && carries(node))
        && uses[before.index()] == 1
        && uses[after.index()] == 1
        && state.initial.splat() == Some(zero.into())
}

/// The subgraph that gives each resource variable its first value.
fn initializer(states: &[&State]) -> SubgraphDraft {
    let mut plan = SubgraphDraft::default();
    for (position, state) in states.iter().enumerate() {
        plan.origin = Origin::new(&state.name);
        let (handle, initial) = (handle(&mut plan, position, state), plan.constant(&state.initial));
        assign(&mut plan, handle, initial);
    }
    plan
}

fn handle(plan: &mut SubgraphDraft, position: usize, state: &State) -> Id {
    let options = schema::VarHandleOptions { container: position.to_string(), shared_name: state.name.clone() };
    let handle = plan.apply(Builtin::VAR_HANDLE, options, &[], &Type::new(DType::I32, Shape::SCALAR));
    plan.slots[handle.0].storage = Storage::Handle;
    handle
}

fn assign(plan: &mut SubgraphDraft, handle: Id, value: Id) {
    plan.apply_all(Builtin::ASSIGN_VARIABLE, Options::None, vec![Some(handle), Some(value)], &[]);
}
