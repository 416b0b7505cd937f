//! One step of an LSTM or a GRU, from the products with their weights on. Formats differ in how those are laid out.

use tenon_ir::op::Norm;
use tenon_ir::{Builder, Result, Value, bail};

use crate::{Activation, Normalization};

/// What goes into the activation of one gate, as `[batch, units]`.
#[derive(Debug, Clone, Copy)]
pub struct Gate {
    /// The products of the input and of the hidden state.
    pub sum: Value,
    /// The weights by which the cell adds to the sum.
    pub peephole: Option<Value>,
    /// The scale and the shift of a layer norm of all that.
    pub norm: Option<(Value, Option<Value>)>,
}

impl From<Value> for Gate {
    fn from(sum: Value) -> Self {
        Self { sum, peephole: None, norm: None }
    }
}

/// If the input gate or the forget gate is missing, it is 1 less the other.
#[derive(Debug, Clone, Copy)]
pub struct LstmGates {
    pub input: Option<Gate>,
    pub forget: Option<Gate>,
    pub candidate: Gate,
    pub output: Gate,
}

impl LstmGates {
    pub fn new([input, forget, candidate, output]: [impl Into<Gate>; 4]) -> Self {
        Self {
            input: Some(input.into()),
            forget: Some(forget.into()),
            candidate: candidate.into(),
            output: output.into(),
        }
    }
}

/// The activations and bounds of a cell. The default is the textbook's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cell {
    pub gate: Activation,
    pub candidate: Activation,
    /// What an LSTM applies to its cell, on the way to the hidden state.
    pub squash: Activation,
    /// The bound on what goes into the activation of a gate or of the candidate.
    pub sum_clip: f32,
    /// The bound on an LSTM's cell, if it is positive.
    pub cell_clip: f32,
}

impl Default for Cell {
    fn default() -> Self {
        use Activation::{Sigmoid, Tanh};
        Self { gate: Sigmoid, candidate: Tanh, squash: Tanh, sum_clip: f32::INFINITY, cell_clip: 0.0 }
    }
}

/// The next states of an LSTM, and the values that they were made of.
#[derive(Debug, Clone, Copy)]
pub struct LstmStep {
    pub input: Value,
    pub forget: Value,
    pub candidate: Value,
    pub output: Value,
    pub cell: Value,
    pub squashed: Value,
    pub hidden: Value,
}

/// The next state of a GRU, and the values that it was made of.
#[derive(Debug, Clone, Copy)]
pub struct GruStep {
    pub reset: Value,
    pub update: Value,
    pub candidate: Value,
    pub hidden: Value,
}

impl Cell {
    pub fn lstm(&self, b: &mut Builder, gates: LstmGates, cell: Value) -> Result<LstmStep> {
        let mut open = |gate: Option<Gate>| gate.map(|gate| self.open(b, self.gate, gate, cell)).transpose();
        let (input, forget) = match (open(gates.input)?, open(gates.forget)?) {
            (Some(input), Some(forget)) => (input, forget),
            (Some(input), None) => (input, b.sub(1.0, input)?),
            (None, Some(forget)) => (b.sub(1.0, forget)?, forget),
            (None, None) => bail!("an LSTM needs an input gate or a forget gate"),
        };
        let candidate = self.open(b, self.candidate, gates.candidate, cell)?;
        let mut cell = b.expr(forget * cell + input * candidate)?;
        if self.cell_clip > 0.0 {
            cell = b.clamp(cell, -self.cell_clip, self.cell_clip)?;
        }
        let output = self.open(b, self.gate, gates.output, cell)?;
        let squashed = self.squash.apply(b, cell)?;
        Ok(LstmStep { input, forget, candidate, output, cell, squashed, hidden: b.mul(output, squashed)? })
    }

    /// From the sums of the two gates. `candidate_sum` gets the reset gate, which formats apply in different places.
    pub fn gru(
        &self,
        b: &mut Builder,
        [reset, update]: [Value; 2],
        hidden: Value,
        candidate_sum: impl FnOnce(&mut Builder, Value) -> Result<Value>,
    ) -> Result<GruStep> {
        let reset = self.activate(b, self.gate, reset)?;
        let update = self.activate(b, self.gate, update)?;
        let sum = candidate_sum(b, reset)?;
        let candidate = self.activate(b, self.candidate, sum)?;
        Ok(GruStep { reset, update, candidate, hidden: b.expr(update * (hidden - candidate) + candidate)? })
    }

    /// Bounds a sum, and applies one of the activations.
    pub fn activate(&self, b: &mut Builder, activation: Activation, sum: Value) -> Result<Value> {
        let bounded = b.clamp(sum, -self.sum_clip, self.sum_clip)?;
        activation.apply(b, bounded)
    }

    fn open(&self, b: &mut Builder, activation: Activation, gate: Gate, cell: Value) -> Result<Value> {
        /// LiteRT's, which alone has such a norm.
        const EPSILON: f32 = 1e-8;
        let mut sum = gate.peephole.map_or(Ok(gate.sum), |weights| b.expr(gate.sum + cell * weights))?;
        if let Some((scale, shift)) = gate.norm {
            sum = Normalization { kind: Norm::Standardize, epsilon: EPSILON, scale, shift }.over(b, sum, [1])?;
        }
        self.activate(b, activation, sum)
    }
}
