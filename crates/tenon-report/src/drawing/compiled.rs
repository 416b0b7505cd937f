//! The graphs of tenon's IR, with their costs.

use std::collections::{HashMap, HashSet};

use tenon_ir::{Model, Node, Op, Origin, Port, Value};

use super::{Buffer, Drawing, Figures, Item, Tensor, Totals};
use crate::cost::{Costs, Scope, Step, op_name, stored_bytes};

/// The inputs or the outputs of a graph, as boxes. One that is `None` is not drawn.
type Ports = Vec<Option<Item>>;

/// Appends the drawing of an entry, and then those of its nested graphs.
pub(crate) fn draw_entry(title: &str, entry: &Model, drawings: &mut Vec<Drawing>) {
    let ports = |own: &[Port], role, state_role| {
        let states = entry.states.iter().map(|state| Item::port(state_role, &state.name));
        own.iter().map(|port| Item::port(role, &port.name)).chain(states).map(Some).collect()
    };
    let ports = [ports(&entry.inputs, "input", "state"), ports(&entry.outputs, "output", "next state")];
    draw(title.to_owned(), &Costs::new(&entry.graph), ports, drawings);
}

/// Gives the position of the graph's drawing.
fn draw(title: String, costs: &Costs, [inputs, outputs]: [Ports; 2], drawings: &mut Vec<Drawing>) -> usize {
    let (graph, position) = (costs.scope.graph, drawings.len());
    drawings.push(Drawing::default());
    let mut sheet = Sheet::new(title, costs);
    for (port, &value) in inputs.into_iter().zip(graph.inputs()) {
        port.into_iter().for_each(|port| sheet.add(port, &[], &[value]));
    }
    let first_step = sheet.drawing.items.len();
    for (at, step) in costs.steps.iter().enumerate() {
        let live_bytes = costs.memory.as_ref().map(|memory| memory.live_bytes[at]);
        let item = Item { nested: draw_nested(step, drawings), ..item(&costs.scope, step, live_bytes) };
        sheet.add(item, &step.node.inputs, &step.node.outputs);
    }
    for (port, &value) in outputs.into_iter().zip(graph.outputs()) {
        port.into_iter().for_each(|port| sheet.add(port, &[value], &[]));
    }
    let buffers = costs.memory.iter().flat_map(|memory| &memory.buffers).map(|buffer| Buffer {
        tensor: sheet.tensor(buffer.value),
        bytes: buffer.bytes,
        items: first_step + buffer.steps.start..first_step + buffer.steps.end,
    });
    let totals = Totals {
        runs: costs.runs,
        macs: costs.macs(),
        peak_bytes: costs.memory.as_ref().map(|memory| memory.peak_bytes()),
        peak_item: costs.memory.as_ref().and_then(|memory| Some(first_step + memory.peak_step()?)),
        buffers: buffers.collect(),
    };
    drawings[position] = Drawing { costs: Some(totals), ..sheet.drawing };
    position
}

fn draw_nested(Step { node, nested, .. }: &Step, drawings: &mut Vec<Drawing>) -> Vec<usize> {
    let roles = if matches!(node.op, Op::If { .. }) { ["then", "else"] } else { ["condition", "body"] };
    let title = |role| format!("{role} of {}", node.origin.name().unwrap_or(node.op.name()));
    roles.into_iter().zip(nested).map(|(role, costs)| draw(title(role), costs, nested_ports(costs), drawings)).collect()
}

fn item(scope: &Scope, step: &Step, live_bytes: Option<u64>) -> Item {
    let Step { node, activation, own_macs, macs, iterations, .. } = *step;
    let origins = || std::iter::once(node).chain(activation).map(|node| &node.origin);
    let (mut seen, has_graphs) = (HashSet::new(), !step.nested.is_empty());
    // A loop or a branch only hands its weights on.
    let weights = node.inputs.iter().filter(|_| !has_graphs).filter_map(|&operand| scope.weight(operand));
    Item {
        op: op_name(&node.op).to_owned(),
        name: node.origin.name().unwrap_or_default().to_owned(),
        sources: origins().flat_map(Origin::names).filter(|name| seen.insert(*name)).map(str::to_owned).collect(),
        attributes: Vec::from_iter((!has_graphs).then(|| node.op.attributes()).filter(|it| !it.is_empty())),
        figures: Some(Figures {
            numbers: origins().filter_map(Origin::number).collect(),
            activation: activation.map(activation_name),
            weight_bytes: weights.map(stored_bytes).sum(),
            own_macs,
            macs,
            iterations,
            live_bytes,
        }),
        ..Item::default()
    }
}

/// A nested graph's ports have numbers, and no box for a weight or for what a loop passes on unchanged.
fn nested_ports(costs: &Costs) -> [Ports; 2] {
    let graph = costs.scope.graph;
    let input = |(at, &value)| costs.scope.weight(value).is_none().then(|| Item::port("input", &format!("#{at}")));
    let is_passed_on = |at: usize, value| graph.outputs().len() > 1 && graph.inputs().get(at) == Some(value);
    let output = |(at, value)| (!is_passed_on(at, value)).then(|| Item::port("output", &format!("#{at}")));
    [graph.inputs().iter().enumerate().map(input).collect(), graph.outputs().iter().enumerate().map(output).collect()]
}

fn activation_name(clamp: &Node) -> String {
    match clamp.op {
        Op::Clamp { min: 0.0, max: f32::INFINITY } => "relu".into(),
        Op::Clamp { min: 0.0, max: 6.0 } => "relu6".into(),
        Op::Clamp { min, max } => format!("clamp({min}, {max})"),
        _ => clamp.op.name().into(),
    }
}

/// A drawing while it is made.
struct Sheet<'s> {
    scope: &'s Scope<'s>,
    drawing: Drawing,
    /// The operand of each fused activation, by its result. The two are one tensor.
    before_activation: HashMap<Value, Value>,
    tensors: HashMap<Value, usize>,
}

impl<'s> Sheet<'s> {
    fn new(title: String, costs: &'s Costs) -> Self {
        let activations = costs.steps.iter().filter_map(|step| step.activation);
        let before_activation = activations.map(|node| (node.outputs[0], node.inputs[0])).collect();
        let drawing = Drawing { title, ..Drawing::default() };
        Self { scope: &costs.scope, drawing, before_activation, tensors: HashMap::new() }
    }

    fn tensor(&mut self, value: Value) -> usize {
        let value = self.before_activation.get(&value).copied().unwrap_or(value);
        *self.tensors.entry(value).or_insert_with(|| {
            self.drawing.tensors.push(Tensor::of_value(self.scope, value));
            self.drawing.tensors.len() - 1
        })
    }

    fn add(&mut self, item: Item, operands: &[Value], results: &[Value]) {
        let operands = operands.iter().map(|&value| self.tensor(value)).collect();
        let results = results.iter().map(|&value| self.tensor(value)).collect();
        self.drawing.add(Item { operands, results, ..item });
    }
}
