//! One direction of a recurrent layer: its weights, and the formulas of one step.

use tenon_ir::op::Lstm;
use tenon_ops::product;

use super::activations::Activation;
use crate::ops::prelude::*;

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

pub(super) struct Cell {
    kind: Kind,
    input_weights: Value,
    state_weights: Value,
    input_bias: Value,
    state_bias: Value,
    /// An LSTM's weights from its cell to the input, output and forget gates.
    peepholes: Option<[Value; 3]>,
    activations: Vec<Activation>,
    /// The bound on what goes into a gate's activation.
    clip: f32,
}

/// `x * weights^T`
fn dense(b: &mut Builder, x: Value, weights: Value) -> Result<Value> {
    product(b, [x, weights], [false, true])
}

impl Cell {
    pub(super) fn read(
        b: &mut Builder,
        node: &Node,
        kind: Kind,
        direction: usize,
        activations: Vec<Activation>,
    ) -> Result<Self> {
        let (input_weights, state_weights) =
            (b.pick(node.input(1)?, 0, direction)?, b.pick(node.input(2)?, 0, direction)?);
        let [rows, _] = b.dims_of(input_weights, "each direction of W")?;
        let mut halves = |whole| b.pick(whole, 0, direction).and_then(|own| b.chunks(own, 0));
        let [input_bias, state_bias] = match node.optional(3)? {
            Some(biases) => halves(biases)?,
            None => [b.full(DType::F32, [rows], 0)?; 2],
        };
        let peepholes = if matches!(kind, Kind::Lstm { .. }) { node.optional(7)? } else { None };
        let peepholes = peepholes.filter(|&weights| b.known_splat(weights) != Some(0.0));
        let peepholes = peepholes.map(|all| b.pick(all, 0, direction).and_then(|own| b.chunks(own, 0))).transpose()?;
        let clip = node.float("clip", f32::INFINITY)?;
        Ok(Self { kind, input_weights, state_weights, input_bias, state_bias, peepholes, activations, clip })
    }

    pub(super) fn is_standard_lstm(&self) -> bool {
        self.kind == Kind::Lstm { couples_gates: false }
            && self.activations == [Activation::Sigmoid, Activation::Tanh, Activation::Tanh]
            && self.peepholes.is_none()
            && self.clip == f32::INFINITY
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
        match self.kind {
            Kind::Plain => dense(b, hidden, self.state_weights).and_then(|fed| Ok(vec![self.gate(b, 0, input, fed)?])),
            Kind::Gru { resets_product } => Ok(vec![self.gru_step(b, input, hidden, resets_product)?]),
            Kind::Lstm { couples_gates } => self.lstm_step(b, input, [hidden, states[1]], couples_gates),
        }
    }

    fn gate(&self, b: &mut Builder, activation: usize, input: Value, fed_back: Value) -> Result<Value> {
        let sum = b.add(input, fed_back)?;
        let bounded = b.clamp(sum, -self.clip, self.clip)?;
        self.activations[activation].apply(b, bounded)
    }

    fn gru_step(&self, b: &mut Builder, input: Value, hidden: Value, resets_product: bool) -> Result<Value> {
        let [update, reset, candidate] = b.chunks(input, 1)?;
        let (update, fed_candidate) = if resets_product {
            let fed = dense(b, hidden, self.state_weights)?;
            let fed = b.add(fed, self.state_bias)?;
            let [fed_update, fed_reset, fed_candidate] = b.chunks(fed, 1)?;
            let reset = self.gate(b, 0, reset, fed_reset)?;
            (self.gate(b, 0, update, fed_update)?, b.mul(reset, fed_candidate)?)
        } else {
            let [for_update, for_reset, for_candidate] = b.chunks(self.state_weights, 0)?;
            let (fed_update, fed_reset) = (dense(b, hidden, for_update)?, dense(b, hidden, for_reset)?);
            let reset = self.gate(b, 0, reset, fed_reset)?;
            let kept = b.mul(reset, hidden)?;
            (self.gate(b, 0, update, fed_update)?, dense(b, kept, for_candidate)?)
        };
        let candidate = self.gate(b, 1, candidate, fed_candidate)?;
        let difference = b.sub(hidden, candidate)?;
        b.mul_add(update, difference, candidate)
    }

    fn lstm_step(
        &self,
        b: &mut Builder,
        input: Value,
        [hidden, cell]: [Value; 2],
        coupled: bool,
    ) -> Result<Vec<Value>> {
        let fed = dense(b, hidden, self.state_weights)?;
        let (inputs, fed) = (b.chunks::<4>(input, 1)?, b.chunks::<4>(fed, 1)?);
        let peeping = |b: &mut Builder, gate: usize, cell| {
            let fed = self.peepholes.map_or(Ok(fed[gate]), |weights| b.mul_add(cell, weights[gate], fed[gate]))?;
            self.gate(b, 0, inputs[gate], fed)
        };
        let (admit, candidate) = (peeping(b, 0, cell)?, self.gate(b, 1, inputs[3], fed[3])?);
        let keep = if coupled { b.sub(1.0, admit)? } else { peeping(b, 2, cell)? };
        let admitted = b.mul(admit, candidate)?;
        let cell = b.mul_add(keep, cell, admitted)?;
        let (show, squashed) = (peeping(b, 1, cell)?, self.activations[2].apply(b, cell)?);
        Ok(vec![b.mul(show, squashed)?, cell])
    }
}
