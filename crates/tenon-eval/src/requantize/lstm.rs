//! The LSTM with 8-bit inputs and weights, and a 16-bit cell.

use tenon_ir::{Affine, DType, Result, Type, bail, ensure};

use super::{Multiplier, rounding_shift, sigmoid_q15, tanh_q15};

/// The scale of a gate before its activation: Q3.12.
const GATE_SCALE: f32 = 1.0 / 4096.0;

/// One unit's step, from the sums of products of its four gates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntegerLstm {
    /// For each gate, from the sum over the input, bias included, to Q3.12.
    pub from_input: [Multiplier; 4],
    /// Likewise from the sum over the hidden state.
    pub from_hidden: [Multiplier; 4],
    /// The cell's integer bits, of 15.
    pub cell_bits: u32,
    /// The cell's lowest and highest quantized value.
    pub cell_bounds: (i32, i32),
    /// From Q0.30 to the steps of `hidden`.
    pub to_hidden: Multiplier,
    pub hidden: Affine,
}

impl IntegerLstm {
    /// For the operands of an [`Op::Lstm`](tenon_ir::Op::Lstm).
    pub fn new(operands: &[&Type], cell_clip: f32) -> Result<Self> {
        let dtypes = operands.iter().map(|ty| ty.dtype);
        let expected = [DType::I8, DType::I8, DType::I16, DType::I8, DType::I8, DType::I32];
        ensure!(dtypes.eq(expected), "an integer LSTM takes int8 inputs and weights, an int16 cell and int32 biases");
        let [Some(x), Some(hidden), Some(cell)] = [0, 1, 2].map(|at| Affine::of(&operands[at].element())) else {
            bail!("the input and the states of an integer LSTM must each have one scale");
        };
        let cell_bits = cell.scale.log2() + 15.0;
        let is_power_of_two = (cell_bits - cell_bits.round()).abs() < 1e-3 && (0.0..=6.0).contains(&cell_bits.round());
        ensure!(is_power_of_two, "the cell's scale is {}, and must be a power of two from 2^-15 to 2^-9", cell.scale);

        let multipliers = |weights: &Type, operand: Affine| {
            let Some(quant) = &weights.quant else { bail!("the weights of an integer LSTM have no scale") };
            let scale = |gate: usize| quant.scales.get(gate * quant.scales.len() / 4).copied().unwrap_or_default();
            Ok([0, 1, 2, 3].map(|gate| Multiplier::new(scale(gate) * operand.scale / GATE_SCALE)))
        };
        let clip = i32::from((cell_clip / cell.scale) as i16);
        Ok(Self {
            from_input: multipliers(operands[3], x)?,
            from_hidden: multipliers(operands[4], hidden)?,
            cell_bits: cell_bits.round() as u32,
            cell_bounds: if clip > 0 { (-clip, clip) } else { cell.bounds() },
            to_hidden: Multiplier::new(2f32.powi(-30) / hidden.scale),
            hidden,
        })
    }

    /// The new quantized values of the cell and of the hidden state. The sums are over steps above the zero points.
    pub fn apply(&self, input_sums: [i32; 4], hidden_sums: [i32; 4], cell: i32) -> (i32, i32) {
        let saturate = |value: i32| value.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
        let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| {
            let from_input = saturate(self.from_input[gate].apply(input_sums[gate]));
            saturate(self.from_hidden[gate].apply(hidden_sums[gate]).saturating_add(from_input.into()))
        });
        let sigmoid = |gate| i32::from(sigmoid_q15(gate));
        let kept = rounding_shift(sigmoid(forget) * cell, 15);
        let added = rounding_shift(sigmoid(input) * i32::from(tanh_q15(candidate, 3)), 15 + self.cell_bits);
        let cell = (kept + added).clamp(self.cell_bounds.0, self.cell_bounds.1);
        let shown = sigmoid(output) * i32::from(tanh_q15(cell as i16, self.cell_bits));
        (cell, self.hidden.saturate(self.to_hidden.apply(shown)))
    }
}
