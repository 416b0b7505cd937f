//! Applies the factors and shifts: to the weights of layers where it can, and else with ops of their own.

use std::collections::{HashMap, HashSet};

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Builder, Graph, Node, Op, Origin, Result, Site, Tensor, Value};
use tenon_passes::deduplicate;

use super::RESCALING;
use super::balance::Change;
use super::regions::{Region, Regions};
use super::roles::Role;
use crate::gates::scale_exactly;
use crate::integer::Outline;

/// A value's channels are held as `(x - shifts) * factors`.
struct Held {
    factors: Vec<f32>,
    shifts: Vec<f32>,
}

pub(super) fn apply(graph: &Graph, regions: &Regions, changes: &[Change], outline: &Outline) -> Result<Graph> {
    let mut rewriter =
        Rewriter { graph, outline, held: HashMap::new(), entries: HashSet::new(), truths: HashMap::new() };
    for (region, change) in regions.all.iter().zip(changes) {
        let uniform = natural_factor(region, regions, outline);
        if change.factors.is_empty() && change.shifts.is_empty() && uniform == 1.0 {
            continue;
        }
        rewriter.entries.extend(&region.entries);
        for (&value, numbers) in &region.values {
            let each = |all: &[f64], or| numbers.iter().map(|&at| all.get(at).map_or(or, |&x| x as f32)).collect();
            rewriter
                .held
                .insert(value, Held { factors: each(&change.factors, uniform), shifts: each(&change.shifts, 0.0) });
        }
    }

    let mut b = tenon_eval::builder().folding_weights();
    let mut arguments = b.inputs_like(graph)?;
    for (argument, &input) in arguments.iter_mut().zip(graph.inputs()) {
        let reader = graph.nodes().iter().find(|node| node.inputs.contains(&input));
        b.set_origin(reader.map(|node| node.origin.clone()).unwrap_or_default());
        *argument = rewriter.enter(&mut b, input, *argument)?;
    }
    b.set_origin(Origin::default());
    let mut results = b.inline_with(graph.clone(), &arguments, &mut |b, site| {
        let Some(id) = site.old_outputs.first().and_then(|&result| graph.producer_id(result)) else { return Ok(None) };
        rewriter.node(b, site, id.index(), &regions.roles[id.index()]).map(Some)
    })?;
    for (result, &output) in results.iter_mut().zip(graph.outputs()) {
        b.set_origin(graph.producer(output).map(|node| node.origin.clone()).unwrap_or_default());
        *result = rewriter.truth(&mut b, output, *result)?;
    }
    // Layers that shared weights have made equal copies of them.
    deduplicate(b.finish(&results)?)
}

/// One factor for all channels costs nothing between layers, and saves a hard swish in pieces its division by 6.
fn natural_factor(region: &Region, regions: &Regions, outline: &Outline) -> f32 {
    let is_free = region.entries.is_empty() && region.exits.is_empty() && region.capped.is_empty();
    match region.gates.first().map(|&gate| (gate, &regions.roles[gate])) {
        Some((gate, Role::Gate(gated, _))) if is_free && outline.needs_pieces(gate) => gated.natural_factor(),
        _ => 1.0,
    }
}

struct Rewriter<'a> {
    graph: &'a Graph,
    outline: &'a Outline<'a>,
    /// By the old value.
    held: HashMap<Value, Held>,
    entries: HashSet<Value>,
    /// The true numbers of an old value, where they have been built.
    truths: HashMap<Value, Value>,
}

impl Rewriter<'_> {
    fn node(&mut self, b: &mut Builder, site: Site, position: usize, role: &Role) -> Result<Vec<Value>> {
        let node = &self.graph.nodes()[position];
        let mut operands = site.inputs.to_vec();
        for (at, &old) in node.inputs.iter().enumerate() {
            let is_passed = matches!(role, Role::Passes(passed) if passed.contains(&at));
            if !is_passed && role.needs_truth_of(node, old) {
                operands[at] = self.truth(b, old, operands[at])?;
            }
        }
        let made = self.held.get(&node.outputs[0]);
        match (role, made) {
            (Role::Layer, _) => self.absorb(b, node, &mut operands),
            (Role::Scale, _) => {
                let factor = |value, at: usize| self.held.get(&value).map_or(1.0, |held| held.factors[at]);
                let changed =
                    |(at, scale): (usize, f32)| scale * factor(node.outputs[0], at) / factor(node.inputs[0], at);
                if let Some(scales) = self.graph.as_constant(node.inputs[1]) {
                    operands[1] =
                        b.constant(Tensor::new(scales.shape(), scales.iter().enumerate().map(changed).collect()));
                }
            }
            (&Role::Excitation(features), _) => {
                let read = self.held.get(&node.inputs[features]);
                if let Some(channels) = read.or(made).map(|held| held.factors.len()) {
                    let factor = |held: Option<&Held>, at: usize| held.map_or(1.0, |held| held.factors[at]);
                    let ratios = (0..channels).map(|at| factor(made, at) / factor(read, at)).collect();
                    operands[1 - features] = scale_exactly(b, operands[1 - features], ratios, 0.0)?;
                }
            }
            (Role::Gate(gated, form), _) => {
                let is_whole = matches!(node.op, Op::Unary(Unary::HardSwish)) && !self.outline.needs_pieces(position);
                if made.is_some() || (gated.inner.is_empty() && !is_whole) {
                    let x = operands[usize::from(node.inputs[0] != gated.x)];
                    let factors = made.map_or_else(|| vec![1.0; gated.scales.len()], |held| held.factors.clone());
                    return Ok(vec![gated.build(b, x, &factors, *form)?]);
                }
            }
            (Role::Passes(passed), Some(Held { factors, .. })) => {
                for &at in passed.iter().filter(|&&at| self.graph.as_constant(node.inputs[at]).is_some()) {
                    let factors = b.constant(Tensor::vector(factors.clone()));
                    let pair = b.align_ranks(&[operands[at], factors])?;
                    operands[at] = b.emit_folded(Op::Binary(Binary::Mul), &pair)?[0];
                }
            }
            _ => {}
        }
        let results = b.emit_like(site.op.clone(), &operands, site.types)?;
        node.outputs.iter().zip(results).map(|(&old, new)| self.enter(b, old, new)).collect()
    }

    /// A value as its region holds it, if it has just been made with its true numbers.
    fn enter(&self, b: &mut Builder, old: Value, new: Value) -> Result<Value> {
        let Some(held) = self.held.get(&old).filter(|_| self.entries.contains(&old)) else { return Ok(new) };
        let negated = held.shifts.iter().map(|shift| -shift).collect();
        rescale(b, new, [(Binary::Add, negated), (Binary::Mul, held.factors.clone())])
    }

    fn truth(&mut self, b: &mut Builder, old: Value, new: Value) -> Result<Value> {
        let Some(held) = self.held.get(&old) else { return Ok(new) };
        if let Some(&truth) = self.truths.get(&old).filter(|&&truth| b.is_live(truth)) {
            return Ok(truth);
        }
        let inverses = held.factors.iter().map(|factor| factor.recip()).collect();
        let truth = rescale(b, new, [(Binary::Mul, inverses), (Binary::Add, held.shifts.clone())])?;
        self.truths.insert(old, truth);
        Ok(truth)
    }

    /// Changes a layer's weights and bias, so that it reads and makes its values as they are held.
    fn absorb(&self, b: &mut Builder, layer: &Node, operands: &mut Vec<Value>) {
        let (read, made) = (self.held.get(&layer.inputs[0]), self.held.get(&layer.outputs[0]));
        let Some(weights) = self.graph.as_constant(layer.inputs[1]).filter(|_| read.or(made).is_some()) else { return };
        let (filters, depth) = (weights.shape()[0], weights.shape()[weights.shape().len() - 1]);
        let given = layer.inputs.get(2).and_then(|&bias| self.graph.as_constant(bias));
        let mut bias = given.map_or_else(|| vec![0.0; filters], Tensor::to_f32s);
        let mut numbers: Vec<f32> = weights.iter().collect();
        for (filter, (row, bias)) in numbers.chunks_mut(weights.len() / filters).zip(&mut bias).enumerate() {
            let mut total = f64::from(*bias);
            if let Some(Held { factors, shifts }) = read {
                let first = filter * (factors.len() / depth) / filters * depth;
                for (weight, channel) in row.iter_mut().zip((first..first + depth).cycle()) {
                    total += f64::from(*weight) * f64::from(shifts[channel]);
                    *weight /= factors[channel];
                }
            }
            if let Some(Held { factors, shifts }) = made {
                row.iter_mut().for_each(|weight| *weight *= factors[filter]);
                total = (total - f64::from(shifts[filter])) * f64::from(factors[filter]);
            }
            *bias = total as f32;
        }
        operands.truncate(1);
        operands.push(b.constant(Tensor::new(weights.shape(), numbers)));
        if given.is_some() || bias.iter().any(|&bias| bias != 0.0) {
            operands.push(b.constant(Tensor::vector(bias)));
        }
    }
}

/// Applies those of the steps that change anything.
fn rescale(b: &mut Builder, mut x: Value, steps: [(Binary, Vec<f32>); 2]) -> Result<Value> {
    let outer = b.set_origin(b.origin().then(&Origin::new(RESCALING)));
    for (kind, numbers) in steps {
        if numbers.iter().any(|&number| number != f32::from(kind == Binary::Mul)) {
            let numbers = b.constant(Tensor::vector(numbers));
            x = b.binary(kind, x, numbers)?;
        }
    }
    b.set_origin(outer);
    Ok(x)
}
