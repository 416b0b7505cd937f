//! LSTMs. The common kind stays one op, and the others become a loop over their formulas.

use tenon_eval::requantize::IntegerLstm;
use tenon_ir::op::Lstm;
use tenon_ir::{Builder, Element, Op, Quant, Result, Value, bail, ensure, error};
use tenon_ops::{Cell, Gate, LstmGates, Shorthands};

use super::dense::{rearranged, weights_for};
use super::recurrent::{batch_first, product, squash, store};
use crate::read::importer::{Importer, Slot};
use crate::read::node::{Node, plain};
use crate::read::tensors;
use crate::schema::{Activation, BidirectionalLstmOptions, LstmKernel, LstmOptions, SequenceLstmOptions};

/// The inputs of a one-way LSTM at which its weights, its states and the scales of its layer norms start.
const ONE_WAY: Places = Places { weights: 1, states: 18, norms: Some(20) };
const FORWARD: Places = Places { weights: 1, states: 35, norms: None };
const BACKWARD: Places = Places { weights: 18, states: 37, norms: None };

struct Places {
    weights: usize,
    states: usize,
    norms: Option<usize>,
}

/// One for each of the gates input, forget, cell and output.
type Gates = [Option<Value>; 4];

struct Layer {
    /// Without an input gate, its place is taken by one minus the forget gate.
    from_input: Gates,
    from_hidden: Gates,
    peepholes: Gates,
    biases: Gates,
    norms: Gates,
    projection: Option<Value>,
    projection_bias: Option<Value>,
    options: SequenceLstmOptions,
}

pub(super) fn one_step(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let LstmOptions { activation, cell_clip, projection_clip, kernel, asymmetric } = node.options();
    ensure!(kernel == LstmKernel::Full, "the basic kernel is not supported");
    let options = SequenceLstmOptions { activation, cell_clip, projection_clip, asymmetric, ..Default::default() };
    let x = importer.b.unsqueeze(node.input(0)?, &[1])?;
    let y = layer(importer, node, x, ONE_WAY, options)?;
    Ok(vec![Slot::Value(importer.b.squeeze(y, &[1])?)])
}

pub(super) fn sequence(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let options: SequenceLstmOptions = node.options();
    let x = batch_first(&mut importer.b, node.input(0)?, options.time_major)?;
    let y = layer(importer, node, x, ONE_WAY, options.clone())?;
    Ok(vec![Slot::Value(batch_first(&mut importer.b, y, options.time_major)?)])
}

pub(super) fn bidirectional(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let BidirectionalLstmOptions { activation, cell_clip, projection_clip, merge_outputs, time_major, asymmetric } =
        node.options();
    ensure!(node.operands.iter().skip(39).all(Option::is_none), "an auxiliary input is not supported");
    let options = SequenceLstmOptions { activation, cell_clip, projection_clip, asymmetric, ..Default::default() };
    let x = batch_first(&mut importer.b, node.input(0)?, time_major)?;
    let forward = layer(importer, node, x, FORWARD, options.clone())?;
    let reversed = importer.b.reverse(x, 1)?;
    let backward = layer(importer, node, reversed, BACKWARD, options)?;

    let b = &mut importer.b;
    let both = vec![forward, b.reverse(backward, 1)?];
    let results = if merge_outputs { vec![b.concat(&both, 2)?] } else { both };
    results.into_iter().map(|y| batch_first(b, y, time_major).map(Slot::Value)).collect()
}

/// Runs over `x [batch, time, in]`, and leaves the last states in their variables.
fn layer(
    importer: &mut Importer,
    node: &Node,
    x: Value,
    places: Places,
    options: SequenceLstmOptions,
) -> Result<Value> {
    ensure!(!options.diagonal_recurrence, "diagonal recurrent weights are not supported");
    let (b, first) = (&mut importer.b, places.weights);
    let gates =
        |at: usize| Ok([node.optional(at)?, node.optional(at + 1)?, node.optional(at + 2)?, node.optional(at + 3)?]);
    let cell = Layer {
        from_input: gates(first)?,
        from_hidden: gates(first + 4)?,
        peepholes: [node.optional(first + 8)?, node.optional(first + 9)?, None, node.optional(first + 10)?],
        biases: gates(first + 11)?,
        norms: places.norms.map_or(Ok([None; 4]), gates)?,
        projection: node.optional(first + 15)?,
        projection_bias: node.optional(first + 16)?,
        options,
    };

    // Kernels mind only how many elements a state has.
    let outputs = b.dim(node.input(first + 5)?, 1)?;
    let units = b.dim(node.input(first + 5)?, 0)?;
    let mut state = |at: usize, width| {
        let state = node.input(at)?;
        b.reshape(state, [b.shape(state).elements().floor_div(&width), width])
    };
    let states = [state(places.states, outputs)?, state(places.states + 1, units)?];
    let (y, last) = match cell.is_common() {
        true => cell.fused(b, node, x, states)?,
        false => b.scan(&[x], 1, &states, |b, x, states| cell.step(b, x[0], states[0], states[1]))?,
    };
    store(importer, node, places.states, last[0])?;
    store(importer, node, places.states + 1, last[1])?;
    Ok(y)
}

impl Layer {
    fn is_common(&self) -> bool {
        let mut extras = self.peepholes.iter().chain(&self.norms).chain([&self.projection]);
        let mut needed = self.from_input.iter().chain(&self.from_hidden).chain(&self.biases);
        self.options.activation == Activation::Tanh && extras.all(Option::is_none) && needed.all(Option::is_some)
    }

    fn fused(&self, b: &mut Builder, node: &Node, x: Value, [hidden, cell]: [Value; 2]) -> Result<(Value, Vec<Value>)> {
        let mut operands = vec![x, hidden, cell];
        for gates in [self.from_input, self.from_hidden, self.biases] {
            let gates = gates.into_iter().flatten().map(|gate| weights_for(b, x, gate)).collect::<Result<Vec<_>>>()?;
            operands.push(joined(b, &gates)?);
        }
        let is_hybrid = b.dtype(x).is_float() && b.ty(operands[3]).is_quantized();
        let lstm =
            Lstm { cell_clip: self.options.cell_clip.max(0.0), asymmetric: self.options.asymmetric && is_hybrid };
        if !b.dtype(x).is_float() {
            IntegerLstm::new(&b.types(&operands), lstm.cell_clip)?;
            let inner = node.operator.intermediates.as_ref().and_then(|tensors| tensors.get(4));
            let inner = inner.map(|&index| tensors::element(node.graph.tensor(index)?)).transpose()?;
            let is_shared = inner.is_none_or(|inner| inner.quant == b.ty(hidden).quant);
            ensure!(is_shared, "the hidden state must have the same scale within a step and between steps");
        }
        let results = b.emit_all(Op::Lstm(lstm), &operands)?;
        Ok((results[0], results[1..].to_vec()))
    }

    /// The next hidden state and cell.
    fn step(&self, b: &mut Builder, x: Value, hidden: Value, cell: Value) -> Result<Vec<Value>> {
        let &SequenceLstmOptions { activation, cell_clip, projection_clip, asymmetric, .. } = &self.options;
        let mut gate = |at| self.gate(b, at, x, hidden);
        let input = self.from_input[0].map(|_| gate(0)).transpose()?;
        let gates = LstmGates { input, forget: Some(gate(1)?), candidate: gate(2)?, output: gate(3)? };
        let squash = squash(activation)?;
        let next = Cell { candidate: squash, squash, cell_clip, ..Cell::default() }.lstm(b, gates, cell)?;
        let Some(projection) = self.projection else { return Ok(vec![next.hidden, next.cell]) };
        let projected = product(b, next.hidden, projection, self.projection_bias, asymmetric)?;
        let bound = if projection_clip > 0.0 { projection_clip } else { f32::INFINITY };
        Ok(vec![b.clamp(projected, -bound, bound)?, next.cell])
    }

    fn gate(&self, b: &mut Builder, at: usize, x: Value, hidden: Value) -> Result<Gate> {
        let (Some(from_input), Some(from_hidden)) = (self.from_input[at], self.from_hidden[at]) else {
            bail!("the weights of a gate are missing");
        };
        let from_input = product(b, x, from_input, None, self.options.asymmetric)?;
        let from_hidden = product(b, hidden, from_hidden, None, self.options.asymmetric)?;
        let sum = b.add(from_input, from_hidden)?;
        let real = |stored| {
            let weights = weights_for(b, x, stored)?;
            if b.ty(weights).is_quantized() { b.emit(Op::Dequantize, &[weights]) } else { Ok(weights) }
        };
        let peephole = self.peepholes[at].map(real).transpose()?;
        // With a norm, the bias is that norm's shift.
        let norm = self.norms[at].map(|scale| (scale, self.biases[at]));
        Ok(Gate { sum: b.add_optional(sum, self.biases[at].filter(|_| norm.is_none()))?, peephole, norm })
    }
}

/// The gates' weights one above the other. Quantized ones get a scale for each row.
fn joined(b: &mut Builder, gates: &[Value]) -> Result<Value> {
    if !b.ty(gates[0]).is_quantized() {
        return rearranged(b, Op::Concat { axis: 0 }, gates);
    }
    let (mut scales, mut q_values) = (Vec::new(), Vec::new());
    for &gate in gates {
        let scale = b.ty(gate).quant.as_ref().and_then(|quant| quant.uniform()).zip(b.dim(gate, 0)?.size());
        let ((scale, _), rows) = scale.ok_or_else(|| error!("the weights of each gate must have one scale"))?;
        scales.resize(scales.len() + rows, scale);
        q_values.push(plain(b, gate)?);
    }
    let q_values = rearranged(b, Op::Concat { axis: 0 }, &q_values)?;
    let zero_points = vec![0; scales.len()];
    b.emit(Op::Retype(Element::quantized(b.dtype(q_values), Quant::per_axis(scales, zero_points, 0))), &[q_values])
}
