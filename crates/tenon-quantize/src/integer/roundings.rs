//! The places where an integer model loses precision, and the nodes that would have to be raised to mend each.

use std::collections::BTreeSet;

use tenon_ir::{Affine, Builder, DType, Node, Op, Result, Value};
use tenon_passes::integer::{Scaling, scaling};

use super::bias::Substitutes;
use super::plan::{Precision, PrecisionPlan};
use super::scales::{Scales, signed};
use super::{Integers, layer, selects};
use crate::scheme::Rounding;
use crate::weights::float_constant;

pub(super) fn roundings<'a>(model: &'a Integers, plan: &PrecisionPlan, scales: &Scales) -> Vec<Rounding<'a>> {
    let graph = model.flow.graph;
    let rounded = graph.values().filter(|&value| model.flow.is_activation(value) && !model.flow.is_cell(value));
    let of_values = rounded.filter_map(|value| of_activation(model, plan, scales, value));
    let of_nodes =
        graph.nodes().iter().enumerate().filter_map(|(at, node)| of_constants(model, plan, scales, at, node));
    of_values.chain(of_nodes).collect()
}

/// The same roundings, as a run of the float model can simulate them.
pub(super) fn substitutes(model: &Integers, plan: &PrecisionPlan, scales: &Scales) -> Result<Substitutes> {
    let graph = model.flow.graph;
    let activations = graph.values().filter(|&value| model.flow.is_activation(value));
    let affines = activations.filter_map(|value| Some((value, Activation::of(model, plan, scales, value)?.affine)));
    let mut substitutes = Substitutes { affines: affines.collect(), ..Substitutes::default() };
    for (&position, weights) in &model.weights {
        let layer = &graph.nodes()[position];
        if plan.dtype(position).is_some() || *plan.precision(position) == Precision::Hybrid {
            substitutes.weights.insert(layer.inputs[1], tenon_eval::dequantize(&weights.tensor()?)?);
            substitutes.drifts.insert(layer.outputs[0], weights.drift.clone());
        }
    }
    Ok(substitutes)
}

fn fake_quantize(b: &mut Builder, x: Value, affine: Affine) -> Result<Value> {
    let rounded = b.emit(Op::Quantize(affine.into()), &[x])?;
    b.emit(Op::Dequantize, &[rounded])
}

/// An activation that is rounded where it is made. Ops that only select from it keep its scale.
struct Activation {
    affine: Affine,
    /// The integer nodes that make it, pass it on or read it.
    nodes: BTreeSet<usize>,
    is_integer_input: bool,
}

impl Activation {
    fn of(model: &Integers, plan: &PrecisionPlan, scales: &Scales, value: Value) -> Option<Self> {
        let (flow, graph, ports) = (&model.flow, model.flow.graph, &model.options.ports);
        let maker = graph.producer_id(value).map(|id| id.index()).filter(|&maker| plan.dtype(maker).is_some());
        let maker_node = maker.map(|maker| &graph.nodes()[maker]);
        if maker_node.is_some_and(|node| selects(node) && flow.activations(&node.inputs).next().is_some()) {
            return None;
        }
        let input_port = graph.inputs().iter().position(|&input| input == value).and_then(|at| signed(ports.input(at)));
        let (mut nodes, mut pending, mut port) = (BTreeSet::from_iter(maker), vec![value], input_port);
        while let Some(value) = pending.pop() {
            let output = graph.outputs().iter().position(|&output| output == value);
            port = port.or(output.and_then(|position| signed(ports.output(position))));
            for (position, reader) in flow.readers(value).filter(|&(position, _)| plan.dtype(position).is_some()) {
                if nodes.insert(position) && selects(reader) {
                    pending.extend(&reader.outputs);
                }
            }
        }
        let narrowest =
            nodes.iter().filter_map(|&node| plan.dtype(node)).chain(port).min_by_key(|dtype| dtype.size())?;
        let affine = match maker_node.and_then(|node| scaling(&node.op, narrowest)) {
            Some(Scaling::Fixed(fixed)) => fixed,
            _ => scales.of(value, narrowest),
        };
        Some(Self { affine, nodes, is_integer_input: input_port.is_some() })
    }
}

fn of_activation<'a>(model: &'a Integers, plan: &PrecisionPlan, scales: &Scales, value: Value) -> Option<Rounding<'a>> {
    let Activation { affine, mut nodes, is_integer_input } = Activation::of(model, plan, scales, value)?;
    nodes.retain(|&node| !model.options.integer_only || plan.dtype(node) == Some(DType::I8));
    let is_lasting = is_integer_input || !nodes.iter().all(|&node| plan.can_raise(node, &model.kernels));
    Some(Rounding {
        value,
        nodes: if is_lasting { Vec::new() } else { nodes.into_iter().collect() },
        operands: vec![value],
        simulate: Box::new(move |b, operands| fake_quantize(b, operands[0], affine)),
    })
}

fn of_constants<'a>(
    model: &'a Integers,
    plan: &PrecisionPlan,
    scales: &Scales,
    position: usize,
    node: &'a Node,
) -> Option<Rounding<'a>> {
    let graph = model.flow.graph;
    let value = *node.outputs.first().filter(|&&result| graph.dtype(result) == DType::F32)?;
    let operands = node.inputs.to_vec();
    if let Some(rounded) = model.weights.get(&position) {
        // Raising such a layer only makes it hybrid, which still rounds its weights and each row of its input.
        let is_hybrid = plan.may_be_hybrid(position, &model.kernels);
        let bias = layer::float_bias(graph, node, [&rounded.drift]);
        let simulate = move |b: &mut Builder, operands: &[Value]| {
            if is_hybrid {
                return layer::hybrid(b, rounded, bias.clone(), operands[0]);
            }
            let constants = [tenon_eval::dequantize(&rounded.tensor()?)?, bias.clone()];
            let [weights, bias] = constants.map(|tensor| b.constant(tensor));
            b.emit(node.op.clone(), &[operands[0], weights, bias])
        };
        let weights = model.flow.weights_position(node).filter(|_| is_hybrid);
        // Sixteen-bit activations meet the same weights.
        let nodes = weights.into_iter().chain((!model.options.integer_only).then_some(position)).collect();
        return Some(Rounding { value, nodes, operands, simulate: Box::new(simulate) });
    }
    let dtype = plan.dtype(position).filter(|_| !selects(node))?;
    let at = node.inputs.iter().position(|&x| float_constant(graph, x).is_some())?;
    let affine = scales.of_operand(graph, node.inputs[at], dtype);
    let simulate = move |b: &mut Builder, operands: &[Value]| {
        let mut operands = operands.to_vec();
        operands[at] = fake_quantize(b, operands[at], affine)?;
        b.emit(node.op.clone(), &operands)
    };
    let nodes = Vec::from_iter(plan.can_raise(position, &model.kernels).then_some(position));
    Some(Rounding { value, nodes, operands, simulate: Box::new(simulate) })
}
