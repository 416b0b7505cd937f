//! The graphs of tenon's IR, with their costs.

use std::collections::{HashMap, HashSet};

use tenon_ir::{Model, Node, Op, Value};

use super::{Buffer, Drawing, Figures, Item, Tensor, Totals};
use crate::Findings;
use crate::cost::{Costs, Scope, Step, op_name, stored_bytes};

/// The inputs or the outputs of a graph, as boxes. One that is `None` is not drawn.
type Ports = Vec<Option<Item>>;

/// Appends the drawing of an entry, and then those of its nested graphs.
pub(crate) fn draw_entry(title: &str, entry: &Model, findings: &Findings, drawings: &mut Vec<Drawing>) {
    let output = |name: &str| {
        let is_it =
            |own: &str| own == name || own.strip_prefix(entry.name()).and_then(|it| it.strip_prefix(':')) == Some(name);
        let sqnr = findings.output_sqnr.iter().find(|(own, _)| is_it(own)).map(|&(_, sqnr)| sqnr);
        Item { sqnr, ..Item::port("output", name) }
    };
    let states = |role| entry.states.iter().map(move |state| Item::port(role, &state.name));
    let inputs = entry.inputs.iter().map(|port| Item::port("input", &port.name)).chain(states("state"));
    let outputs = entry.outputs.iter().map(|port| output(&port.name)).chain(states("next state"));
    let ports = [inputs.map(Some).collect(), outputs.map(Some).collect()];
    Painter { findings, drawings }.graph(title.to_owned(), &Costs::new(&entry.graph), ports);
}

struct Painter<'p> {
    findings: &'p Findings,
    drawings: &'p mut Vec<Drawing>,
}

impl Painter<'_> {
    /// Gives the position of the graph's drawing.
    fn graph(&mut self, title: String, costs: &Costs, [inputs, outputs]: [Ports; 2]) -> usize {
        let (graph, position) = (costs.scope.graph, self.drawings.len());
        self.drawings.push(Drawing::default());
        let mut sheet = Sheet::new(title, costs);
        for (port, &value) in inputs.into_iter().zip(graph.inputs()) {
            port.into_iter().for_each(|port| sheet.add(port, &[], &[value]));
        }
        let first_step = sheet.drawing.items.len();
        for (at, step) in costs.steps.iter().enumerate() {
            let live_bytes = costs.memory.as_ref().map(|memory| memory.live_bytes[at]);
            sheet.add(self.item(&costs.scope, step, live_bytes), &step.node.inputs, &step.node.outputs);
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
        self.drawings[position] = Drawing { costs: Some(totals), ..sheet.drawing };
        position
    }

    fn item(&mut self, scope: &Scope, step: &Step, live_bytes: Option<u64>) -> Item {
        let Step { node, activation, own_macs, macs, iterations, .. } = *step;
        let (op, name) = (op_name(&node.op).to_owned(), node.origin.name().unwrap_or_default().to_owned());
        let roles = if matches!(node.op, Op::If { .. }) { ["then", "else"] } else { ["condition", "body"] };
        let title = |role| format!("{role} of {}", node.origin.name().unwrap_or(&op));
        let nested =
            roles.into_iter().zip(&step.nested).map(|(role, it)| self.graph(title(role), it, nested_ports(it)));
        let nested: Vec<usize> = nested.collect();

        let mut seen = HashSet::new();
        let sources = std::iter::once(node).chain(activation).flat_map(|node| node.origin.names());
        // A loop or a branch only hands its weights on.
        let weights = node.inputs.iter().filter(|_| nested.is_empty()).filter_map(|&operand| scope.weight(operand));
        let weight_bytes = weights.map(stored_bytes).sum();
        let activation = activation.map(activation_name);
        let is_it = |key: &[String; 2]| key[0] == name && key[1] == op;
        Item {
            sources: sources.filter(|name| seen.insert(*name)).map(str::to_owned).collect(),
            attributes: Vec::from_iter(nested.is_empty().then(|| node.op.attributes()).filter(|it| !it.is_empty())),
            figures: Some(Figures { activation, own_macs, macs, iterations, weight_bytes, live_bytes }),
            sqnr: self.findings.layer_sqnr.iter().find(|(key, _)| is_it(key)).map(|&(_, sqnr)| sqnr),
            higher_precision: self.findings.higher_precision.iter().find(|(key, _)| is_it(key)).map(|it| it.1.clone()),
            nested,
            op,
            name,
            ..Item::default()
        }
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
