//! The fused LSTM.

use tenon_ir::op::Lstm;
use tenon_ir::{Result, Tensor};

use super::elementwise::sigmoid;
use super::no_kernel;
use crate::kernels::gemm::{Matrix, add_product};
use crate::values::{Output, reals};

pub(super) fn lstm(lstm: &Lstm, operands: &[&Tensor], outputs: &[Output]) -> Result<Vec<Tensor>> {
    if let Some(quantized) = operands.iter().find(|operand| operand.quant().is_some()) {
        return Err(no_kernel("lstm", quantized));
    }
    let [x, hidden, cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| reals(operands[at]));
    let (mut hidden, mut cell) = (hidden.into_owned(), cell.into_owned());
    let [batch, time, inputs] = [0, 1, 2].map(|axis| operands[0].shape()[axis]);
    let units = operands[1].shape()[1];
    let bound = if lstm.cell_clip > 0.0 { lstm.cell_clip } else { f32::INFINITY };

    let mut from_input = bias.repeat(batch * time);
    let weights = Matrix::new(&weights, 4 * units, inputs, inputs).transposed();
    add_product(Matrix::new(&x, batch * time, inputs, inputs), weights, &mut from_input);
    let recurrent = Matrix::new(&recurrent, 4 * units, units, units).transposed();
    let mut y = vec![0.0; outputs[0].len()];
    for (step, (gates, y)) in from_input.chunks_exact_mut(4 * units).zip(y.chunks_exact_mut(units)).enumerate() {
        let state = step / time * units..(step / time + 1) * units;
        add_product(Matrix::new(&hidden[state.clone()], 1, units, units), recurrent, gates);
        for (unit, (cell, y)) in cell[state.clone()].iter_mut().zip(y.iter_mut()).enumerate() {
            let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| gates[gate * units + unit]);
            *cell = (sigmoid(forget) * *cell + sigmoid(input) * candidate.tanh()).clamp(-bound, bound);
            *y = sigmoid(output) * cell.tanh();
        }
        hidden[state].copy_from_slice(y);
    }
    outputs.iter().zip([y, hidden, cell]).map(|(out, values)| out.of_reals(values)).collect()
}
