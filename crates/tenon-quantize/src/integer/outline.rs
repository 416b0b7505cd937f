//! Where a model will be integer and where float, as far as that is known before any sample has run.

use tenon_ir::op::Unary;
use tenon_ir::{DType, Model, Op, Result, Value};
use tenon_passes::target::Target;

use super::Flow;
use super::kernels::Kernels;
use super::plan::{Precision, PrecisionPlan};
use super::scales::signed;
use crate::Options;

pub(crate) struct Outline<'a> {
    model: &'a Model,
    options: &'a Options,
    flow: Flow<'a>,
    kernels: Kernels,
    plan: PrecisionPlan,
    /// For each node, whether it is float or only moves its operand to places that are.
    leads_to_float: Vec<bool>,
    /// Whether each piece of a gate is a pass over memory, on a target that can fall back on floats.
    pub has_costly_gates: bool,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(model: &'a Model, target: &dyn Target, options: &'a Options) -> Result<Self> {
        let (graph, flow) = (&model.graph, Flow::new(model));
        let kernels = Kernels::of(target, graph)?;
        let plan = PrecisionPlan::new(&flow, None, &kernels, options)?;
        let leads_to_float = vec![false; graph.nodes().len()];
        let has_costly_gates = kernels.has_hybrid_layers && !options.integer_only && !target.fuses_elementwise();
        let mut outline = Self { model, options, flow, kernels, plan, leads_to_float, has_costly_gates };
        for (position, node) in graph.nodes().iter().enumerate().rev() {
            let ends_in_float = |&result: &Value| {
                outline.leaves_as_float(result)
                    && outline.flow.readers(result).all(|(at, _)| outline.leads_to_float[at])
            };
            outline.leads_to_float[position] =
                outline.is_float(position) || (node.op.is_movement() && node.outputs.iter().all(ends_in_float));
        }
        Ok(outline)
    }

    /// The type of the integer activations.
    pub(crate) fn dtype(&self) -> DType {
        self.plan.asked()
    }

    pub(crate) fn is_float(&self, position: usize) -> bool {
        self.plan.is_float(position) && !self.options.integer_only
    }

    pub(crate) fn is_rounded(&self, value: Value) -> bool {
        let rounds = |position| matches!(self.plan.precision(position), Precision::Asked | Precision::Hybrid);
        let producer = self.flow.graph.producer_id(value).map(|id| id.index());
        producer.is_some_and(|position| *self.plan.precision(position) == Precision::Asked)
            || self.flow.readers(value).any(|(position, _)| rounds(position))
    }

    /// Whether the value has never been rounded, since it is a float op's result or a float input, perhaps moved about.
    pub(crate) fn comes_from_float(&self, mut value: Value) -> bool {
        let graph = self.flow.graph;
        while let Some(position) = graph.producer_id(value).map(|id| id.index()) {
            let node = &graph.nodes()[position];
            if self.is_float(position) || !node.op.is_movement() {
                return self.is_float(position);
            }
            value = node.inputs[0];
        }
        let port = self.model.named_inputs().position(|(_, input)| input == value);
        port.is_some_and(|port| signed(self.options.ports.input(port)).is_none()) && !self.options.integer_only
    }

    /// Whether each of the graph's results that is this value is a float output.
    pub(crate) fn leaves_as_float(&self, value: Value) -> bool {
        let is_float = |port| port < self.model.outputs.len() && signed(self.options.ports.output(port)).is_none();
        let mut outputs = self.flow.graph.outputs().iter().enumerate();
        outputs.all(|(port, &output)| output != value || is_float(port)) && !self.options.integer_only
    }

    pub(crate) fn reads_as_float(&self, position: usize) -> bool {
        self.leads_to_float[position]
    }

    /// Whether the node is a hard swish that will be integer, and whose pieces the target runs better than the whole.
    pub(crate) fn needs_pieces(&self, position: usize) -> bool {
        let is_poor = self.kernels.get(position, self.dtype()).is_none() || self.kernels.is_slow(position);
        self.flow.graph.nodes()[position].op == Op::Unary(Unary::HardSwish) && is_poor && !self.is_float(position)
    }
}
