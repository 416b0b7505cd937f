//! The nodes that a runtime executes, and the arithmetic of each.

use tenon_ir::op::Binary;
use tenon_ir::{Graph, Node, Op, Value};

use super::{Costs, Scope, iterations, product, sum};

/// One op of a runtime.
pub(crate) struct Step<'a> {
    pub(crate) node: &'a Node,
    /// The clamp that it applies to its result, which is then no op and has no tensor.
    pub(crate) activation: Option<&'a Node>,
    /// The multiply-adds of one execution, without those of its graphs.
    pub(crate) own_macs: Option<u64>,
    /// Those of all its executions in one call of the model, with its graphs'.
    pub(crate) macs: Option<u64>,
    /// A branch's two graphs, or a loop's condition and body.
    pub(crate) nested: Vec<Costs<'a>>,
    /// Of a loop.
    pub(crate) iterations: Option<u64>,
}

/// The steps of a graph that one call of the model runs `runs` times.
pub(super) fn find<'a>(scope: &Scope<'a>, runs: Option<u64>) -> Vec<Step<'a>> {
    let (graph, uses) = (scope.graph, scope.graph.use_counts());
    let (mut steps, mut step_of) = (Vec::<Step>::new(), vec![None::<usize>; graph.value_count()]);
    for node in graph.nodes().iter().filter(|node| node.outputs.iter().all(|&it| scope.weight(it).is_none())) {
        match fused_into(graph, node, &uses).and_then(|value| step_of[value.index()]) {
            Some(position) => steps[position].activation = Some(node),
            None => {
                node.outputs.iter().for_each(|output| step_of[output.index()] = Some(steps.len()));
                steps.push(Step::new(scope, node, runs));
            }
        }
    }
    steps
}

/// If the node is an activation that every back end fuses, or that the source had fused: the result that it clamps.
fn fused_into(graph: &Graph, node: &Node, uses: &[usize]) -> Option<Value> {
    let (Op::Clamp { .. }, &[mut x], &[result]) = (&node.op, &node.inputs[..], &node.outputs[..]) else { return None };
    loop {
        let producer = graph.producer(x).filter(|_| uses[x.index()] == 1)?;
        let fuses = match producer.op {
            Op::Reshape(_) => {
                x = producer.inputs[0];
                continue;
            }
            Op::Conv { .. } | Op::FullyConnected { .. } | Op::Pool { .. } => true,
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div) => true,
            Op::ConvTranspose { .. } => node.origin.name().is_some() && producer.origin.name() == node.origin.name(),
            _ => false,
        };
        return (fuses && graph.ty(x).element() == graph.ty(result).element()).then_some(x);
    }
}

impl<'a> Step<'a> {
    fn new(scope: &Scope<'a>, node: &'a Node, runs: Option<u64>) -> Self {
        let own_macs = scope.graph.macs(node, &|dim| scope.size(dim));
        let mut step = Self {
            node,
            activation: None,
            own_macs,
            macs: product(own_macs, runs),
            nested: Vec::new(),
            iterations: None,
        };
        match &node.op {
            Op::If { then, otherwise } => {
                let arguments: Vec<_> = node.inputs[1..].iter().copied().map(Some).collect();
                let branches = [then, otherwise].map(|branch| Costs::of(scope.nested(branch, &arguments), runs));
                step.macs = branches[0].macs().zip(branches[1].macs()).map(|(a, b)| a.max(b));
                step.nested = branches.into();
            }
            Op::While { condition, body } => {
                let variables = node.inputs.iter().zip(body.inputs().iter().zip(body.outputs()));
                let unchanged: Vec<_> =
                    variables.map(|(&it, (before, after))| (before == after).then_some(it)).collect();
                let (condition, body) = (scope.nested(condition, &unchanged), scope.nested(body, &unchanged));
                step.iterations = iterations::count(scope, &node.inputs, &condition, &body);
                let tests = product(runs, sum([step.iterations, Some(1)]));
                step.nested = vec![Costs::of(condition, tests), Costs::of(body, product(runs, step.iterations))];
                step.macs = sum(step.nested.iter().map(Costs::macs));
            }
            _ => {}
        }
        step
    }

    pub(super) fn nested_steps(&self) -> Vec<&Self> {
        self.nested.iter().flat_map(Costs::all_steps).collect()
    }
}
