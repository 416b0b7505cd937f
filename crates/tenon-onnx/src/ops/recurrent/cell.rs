//! One direction of a recurrent layer: its weights, and how they feed a cell.

use tenon_ir::op::Lstm;
use tenon_ops::{Activation, Cell, Gate, LstmGates, product};

use crate::ops::hybrid;
use crate::ops::prelude::*;
use crate::ops::quantize::Scaling;

/// How a layer holds `W` and `R`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Reals,
    /// Transposed, with their scales and zero points from input 8 on.
    Quantized,
}

impl Stored {
    /// One direction of the input at `position`, as [`dense`] takes it.
    fn weights(self, b: &mut Builder, node: &Node, position: usize, direction: usize) -> Result<Value> {
        if self == Self::Reals {
            return b.pick(node.input(position)?, 0, direction);
        }
        let mut own = |position| -> Result<Value> {
            let all = node.input(position)?;
            ensure!(b.rank(all) > 0 && direction < b.known_size(all, 0)?, "input {position} lacks a direction");
            let index = b.operand(DType::I32, direction as i64);
            Ok(b.emit_folded(Op::Gather { axis: 0, batch_dims: 0 }, &[all, index])?[0])
        };
        let (q_values, scale, zero_point) = (own(position)?, own(6 + 2 * position)?, own(7 + 2 * position)?);
        let scaling = Scaling { scale, zero_point: Some(zero_point), axis: 1, block: 0 };
        if let Some(weights) = hybrid::weights(b, q_values, scaling) {
            return Ok(weights);
        }
        let reals = scaling.dequantize(b, q_values)?;
        let reals = b.decoded_from(reals).map_or(Ok(reals), |q_values| b.emit_now(Op::Dequantize, &[q_values]))?;
        b.transpose(reals, &[1, 0])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    /// The gates are update, reset and candidate. The reset applies to the state, or to its product with `R`.
    Gru {
        resets_product: bool,
    },
    /// The gates are input, output, forget and candidate. Coupled, the forget gate is 1 less the input gate.
    Lstm {
        couples_gates: bool,
    },
}

impl Kind {
    pub(super) fn states(self) -> usize {
        if matches!(self, Self::Lstm { .. }) { 2 } else { 1 }
    }

    pub(super) fn default_activations(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["Tanh"],
            Self::Gru { .. } => &["Sigmoid", "Tanh"],
            Self::Lstm { .. } => &["Sigmoid", "Tanh", "Tanh"],
        }
    }
}

pub(super) struct Direction {
    kind: Kind,
    input_weights: Value,
    state_weights: Value,
    input_bias: Value,
    state_bias: Value,
    /// An LSTM's weights from its cell to the input, output and forget gates.
    peepholes: Option<[Value; 3]>,
    cell: Cell,
}

/// `x * weights^T`
fn dense(b: &mut Builder, x: Value, weights: Value) -> Result<Value> {
    if b.ty(weights).is_quantized() { hybrid::product(b, x, weights) } else { product(b, [x, weights], [false, true]) }
}

impl Direction {
    pub(super) fn read(
        b: &mut Builder,
        node: &Node,
        kind: Kind,
        stored: Stored,
        direction: usize,
        activations: Vec<Activation>,
    ) -> Result<Self> {
        let (input_weights, state_weights) =
            (stored.weights(b, node, 1, direction)?, stored.weights(b, node, 2, direction)?);
        let rows = b.dim(input_weights, 0)?;
        let mut halves = |whole| b.pick(whole, 0, direction).and_then(|own| b.chunks(own, 0));
        let [input_bias, state_bias] = match node.optional(3)? {
            Some(biases) => halves(biases)?,
            None => [b.full(DType::F32, [rows], 0)?; 2],
        };
        let peepholes = if matches!(kind, Kind::Lstm { .. }) { node.optional(7)? } else { None };
        let peepholes = peepholes.filter(|&weights| b.known_splat(weights) != Some(0.0));
        let peepholes = peepholes.map(|all| b.pick(all, 0, direction).and_then(|own| b.chunks(own, 0))).transpose()?;
        let mut cell = Cell { sum_clip: node.float("clip", f32::INFINITY)?, ..Cell::default() };
        for (place, activation) in [&mut cell.gate, &mut cell.candidate, &mut cell.squash].into_iter().zip(activations)
        {
            *place = activation;
        }
        Ok(Self { kind, input_weights, state_weights, input_bias, state_bias, peepholes, cell })
    }

    /// Whether the IR's own op can stand for the layer. Its kernels have too few scales for quantized values.
    pub(super) fn is_standard_lstm(&self, b: &Builder) -> bool {
        let is_real = [self.input_weights, self.state_weights].iter().all(|&weights| !b.ty(weights).is_quantized());
        is_real
            && self.kind == Kind::Lstm { couples_gates: false }
            && self.cell == Cell::default()
            && self.peepholes.is_none()
    }

    /// The IR's own op, over the whole of `[batch, time, in]`.
    pub(super) fn fused_lstm(&self, b: &mut Builder, x: Value, states: &[Value]) -> Result<Vec<Value>> {
        let mut operands = [&[x], states].concat();
        for gates in [self.input_weights, self.state_weights, b.add(self.input_bias, self.state_bias)?] {
            let [input, output, forget, candidate] = b.chunks(gates, 0)?;
            operands.push(b.concat(&[input, forget, candidate, output], 0)?);
        }
        b.emit_all(Op::Lstm(Lstm::default()), &operands)
    }

    /// The part of the gates that does not depend on the state, for all steps at once.
    pub(super) fn project_input(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let bias = match self.kind {
            Kind::Gru { resets_product: true } => self.input_bias,
            _ => b.add(self.input_bias, self.state_bias)?,
        };
        let projected = dense(b, x, self.input_weights)?;
        b.add(projected, bias)
    }

    /// The next states, of which the first is also the output.
    pub(super) fn step(&self, b: &mut Builder, input: Value, states: &[Value]) -> Result<Vec<Value>> {
        let hidden = states[0];
        let fed = dense(b, hidden, self.state_weights)?;
        match self.kind {
            Kind::Plain => b.add(input, fed).and_then(|sum| Ok(vec![self.cell.activate(b, self.cell.gate, sum)?])),
            Kind::Gru { resets_product: true } => {
                let fed = b.add(fed, self.state_bias)?;
                let [fed_update, fed_reset, fed_candidate] = b.chunks(fed, 1)?;
                self.gru(b, input, hidden, [fed_update, fed_reset], |b, reset| b.mul(reset, fed_candidate))
            }
            Kind::Gru { resets_product: false } => {
                let [for_update, for_reset, for_candidate] = b.chunks(self.state_weights, 0)?;
                let fed = [dense(b, hidden, for_update)?, dense(b, hidden, for_reset)?];
                self.gru(b, input, hidden, fed, |b, reset| {
                    b.mul(reset, hidden).and_then(|it| dense(b, it, for_candidate))
                })
            }
            Kind::Lstm { couples_gates } => {
                let sums = b.add(input, fed).and_then(|sums| b.chunks::<4>(sums, 1))?;
                let gate = |at: usize| Gate { peephole: self.peepholes.map(|all| all[at]), ..sums[at].into() };
                let forget = (!couples_gates).then(|| gate(2));
                let gates = LstmGates { input: Some(gate(0)), output: gate(1), forget, candidate: sums[3].into() };
                self.cell.lstm(b, gates, states[1]).map(|next| vec![next.hidden, next.cell])
            }
        }
    }

    /// `fed_candidate` gives the state's share of the candidate, from the reset gate.
    fn gru(
        &self,
        b: &mut Builder,
        input: Value,
        hidden: Value,
        [fed_update, fed_reset]: [Value; 2],
        fed_candidate: impl FnOnce(&mut Builder, Value) -> Result<Value>,
    ) -> Result<Vec<Value>> {
        let [update, reset, candidate] = b.chunks(input, 1)?;
        let sums = [b.add(reset, fed_reset)?, b.add(update, fed_update)?];
        let next =
            self.cell.gru(b, sums, hidden, |b, reset| fed_candidate(b, reset).and_then(|fed| b.add(candidate, fed)))?;
        Ok(vec![next.hidden])
    }
}
