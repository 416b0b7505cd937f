//! The modes in which activations are integers too.
//!
//! [`plan`] says which nodes compute on which integers, [`scales`] gives their values scales, and [`emit`] builds them.

mod bias;
mod emit;
mod flow;
mod kernels;
mod layer;
mod lstm;
mod outline;
mod plan;
mod ranges;
mod roundings;
mod scales;
mod tail;

use std::collections::HashMap;

use tenon_ir::{DType, Model, Node, Op, Result};
use tenon_passes::deduplicate;
use tenon_passes::integer::{Scaling, scaling};
use tenon_passes::target::Target;

use crate::calibrate::Calibration;
use crate::report::{Exception, LayerLoss, Report};
use crate::samples::Samples;
use crate::scheme::{NodeSet, Rounding, Scheme};
use crate::weights::Rounded;
use crate::{Options, cost, gates};
use bias::{BiasProbe, ByLayer};
use flow::Flow;
use kernels::Kernels;
pub(crate) use outline::Outline;
use plan::{Precision, PrecisionPlan};
use ranges::Ranges;
use scales::Scales;

/// Whether the node's results have the scale of its operands. If so, it has no precision of its own to speak of.
pub(crate) fn selects(node: &Node) -> bool {
    scaling(&node.op, DType::I8) == Some(Scaling::Selecting)
}

pub(crate) struct Integers<'a> {
    model: &'a Model,
    flow: Flow<'a>,
    options: &'a Options,
    calibration: Calibration,
    kernels: Kernels,
    ranges: Ranges,
    /// Before any layer is raised.
    plan: PrecisionPlan,
    /// By the layer's position.
    weights: HashMap<usize, Rounded>,
    probe: Option<BiasProbe<'a>>,
}

impl<'a> Integers<'a> {
    pub(crate) fn new(
        model: &'a Model,
        target: &dyn Target,
        options: &'a Options,
        calibration: Calibration,
        samples: &'a dyn Samples,
    ) -> Result<Self> {
        let flow = Flow::new(model);
        let kernels = Kernels::of(target, &model.graph)?;
        let tail = tail::tail(&flow);
        let ranges = Ranges::new(model, &calibration, &tail, &options.ports)?;
        let plan = PrecisionPlan::new(&flow, Some(&calibration), &kernels, options)?;
        let weights = layer::round_all(&model.graph, &calibration, &kernels, &plan);
        // Steps of 16 bits are too fine to be biased.
        let probe = if plan.asked() == DType::I8 { BiasProbe::new(model, samples)? } else { None };
        Ok(Self { probe, model, flow, options, calibration, kernels, ranges, plan, weights })
    }

    fn settle(&self, raised: &NodeSet) -> (PrecisionPlan, Scales) {
        let plan = self.plan.raising(&self.flow, &self.kernels, raised);
        let scales = Scales::new(self, &plan);
        (plan, scales)
    }

    /// The noise that a node adds to its own result.
    fn noise(&self, position: usize, dtype: DType, scales: &Scales) -> f64 {
        let node = &self.model.graph.nodes()[position];
        let affine = match scaling(&node.op, dtype) {
            Some(Scaling::Fixed(fixed)) => fixed,
            _ => scales.of(node.outputs[0], dtype),
        };
        let of_results =
            self.flow.activations(&node.outputs).filter(|&result| !self.flow.is_cell(result)).map(|mut result| {
                // What a ReLU or a max pool drops may saturate at no cost, so look at what they leave.
                while let [(_, reader)] = self.flow.readers(result).collect::<Vec<_>>()[..]
                    && selects(reader)
                    && (reader.inputs.len(), reader.outputs.len()) == (1, 1)
                {
                    result = reader.outputs[0];
                }
                self.calibration.of(result).noise(affine, ranges::visible(&self.flow, &self.calibration, result))
            });
        of_results.sum::<f64>() + self.weights.get(&position).map_or(0.0, |weights| weights.noise)
    }
}

impl Scheme for Integers<'_> {
    fn roundings(&self) -> Vec<Rounding<'_>> {
        let (plan, scales) = self.settle(&NodeSet::new());
        roundings::roundings(self, &plan, &scales)
    }

    fn corrects_biases(&self) -> bool {
        self.probe.is_some()
    }

    fn added_time(&self, position: usize) -> f64 {
        let (graph, node) = (self.flow.graph, &self.flow.graph.nodes()[position]);
        match node.op {
            Op::Constant(_) => self.flow.successors(node).map(|(_, layer)| cost::of_float_products(graph, layer)).sum(),
            _ if self.options.integer_only => cost::time(graph, node),
            _ if self.plan.may_be_hybrid(position, &self.kernels) => cost::PASS * cost::elements(graph, node.inputs[0]),
            _ => cost::pass(graph, node) + cost::of_float_products(graph, node),
        }
    }

    fn build(&self, raised: &NodeSet) -> Result<Model> {
        let (plan, scales) = self.settle(raised);
        let errors = match &self.probe {
            Some(probe) => probe.measure(&roundings::substitutes(self, &plan, &scales)?)?,
            None => ByLayer::new(),
        };
        emit::emit(self, &plan, &scales, &errors)?.map_graph(|graph| deduplicate(gates::restore_float(graph)?))
    }

    fn report(&self, raised: &NodeSet) -> Result<Report> {
        let (plan, scales) = self.settle(raised);
        let (mut layers, mut exceptions) = (Vec::new(), Vec::new());
        for (position, node) in self.model.graph.nodes().iter().enumerate() {
            if let Precision::Higher(dtype, reason) = plan.precision(position)
                && reason.is_worth_telling(node)
            {
                exceptions.push(Exception::new(node, *dtype, reason));
            }
            if let Some(dtype) = plan.dtype(position).filter(|_| !selects(node)) {
                layers.push(LayerLoss::new(node, self.noise(position, dtype, &scales)));
            } else if *plan.precision(position) == Precision::Hybrid {
                layers.extend(self.weights.get(&position).map(|weights| LayerLoss::new(node, weights.noise)));
            }
        }
        let mut report = Report::new(layers, exceptions);
        for (position, (name, output)) in self.model.named_outputs().enumerate() {
            let is_byte = self.options.ports.output(position).is_some_and(|dtype| dtype.size() == 1);
            if is_byte && tail::mixes_units(&self.flow, &self.calibration, output) {
                report.warnings.push(format!(
                    "the output {name:?} joins large and small numbers, and 8 bits lose the small ones; \
                     make it float32 or int16 with --output-type"
                ));
            }
        }
        Ok(report)
    }
}
