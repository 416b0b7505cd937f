//! The main graph: its named inputs and outputs, and the state that it keeps between calls.

use tenon_ir::{DType, Graph, Model, Op, Result, Shape, State, Type, Value};

use super::plan::{Id, Storage, SubgraphDraft};
use super::translate::Translator;
use crate::Flavour;
use crate::schema::{self, Builtin, Options};

/// The plans of all subgraphs, with the main one first.
pub(super) fn plans(model: &Model, flavour: Flavour) -> Result<Vec<SubgraphDraft>> {
    let mut plans = vec![SubgraphDraft::default()];
    let mut main = Translator::new(&model.graph, &mut plans);
    for (name, value) in model.named_inputs() {
        let input = main.add_input(value);
        main.plan.slots[input.0].name = name.into();
    }

    let (in_place, resources): (Vec<_>, Vec<_>) = model
        .state_values()
        .partition(|&(state, before, after)| stays_in_lstm(&model.graph, &main.uses, state, before, after));
    for (state, before, _) in in_place {
        let variable = main.plan.slot(state.initial.ty(), Storage::Variable);
        main.define(before, variable);
    }
    if !resources.is_empty() {
        let options = schema::CallOnceOptions { subgraph: main.plans.len() as i32 };
        main.plans.push(initializer(resources.iter().map(|&(state, ..)| state)));
        main.plan.apply_all(Builtin::CALL_ONCE, options, Vec::new(), &[]);
    }
    let mut updates = Vec::new();
    for (position, (state, before, after)) in resources.into_iter().enumerate() {
        let handle = handle(&mut main.plan, position, state);
        let current = main.plan.apply(Builtin::READ_VARIABLE, Options::None, &[handle], model.graph.ty(before));
        main.define(before, current);
        updates.push((handle, after));
    }

    main.translate_nodes()?;
    for (handle, after) in updates {
        let next = main.tensor(after);
        assign(&mut main.plan, handle, next);
    }
    for (name, value) in model.named_outputs() {
        // onert reuses the memory of an output once the last operator has read it.
        let is_read = flavour == Flavour::Circle && main.uses[value.index()] > 1;
        let tensor = if is_read { main.plan.copy(main.tensor(value)) } else { main.tensor(value) };
        let output = main.plan.add_output(tensor);
        main.plan.slots[output.0].name = name.into();
    }
    plans[0] = main.plan;
    Ok(plans)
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
fn initializer<'a>(states: impl Iterator<Item = &'a State>) -> SubgraphDraft {
    let mut plan = SubgraphDraft::default();
    for (position, state) in states.enumerate() {
        let (handle, initial) = (handle(&mut plan, position, state), plan.constant(&state.initial));
        assign(&mut plan, handle, initial);
    }
    plan
}

/// Variables are told apart by name, which states need not be.
fn handle(plan: &mut SubgraphDraft, position: usize, state: &State) -> Id {
    let options = schema::VarHandleOptions { container: position.to_string(), shared_name: state.name.clone() };
    let handle = plan.apply(Builtin::VAR_HANDLE, options, &[], &Type::new(DType::I32, Shape::SCALAR));
    plan.slots[handle.0].storage = Storage::Handle;
    handle
}

fn assign(plan: &mut SubgraphDraft, handle: Id, value: Id) {
    plan.apply_all(Builtin::ASSIGN_VARIABLE, Options::None, vec![Some(handle), Some(value)], &[]);
}
