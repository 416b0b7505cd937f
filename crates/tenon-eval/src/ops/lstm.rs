//! The fused LSTM.

use tenon_ir::op::Lstm;
use tenon_ir::{DType, Result, Tensor, Type};

use super::elementwise::sigmoid;
use super::linear::fully_connected;
use crate::requantize::IntegerLstm;
use crate::values::{Output, affine, q_values, reals};

pub(super) fn lstm(lstm: &Lstm, operands: &[&Tensor], outputs: &[Output]) -> Result<Vec<Tensor>> {
    if operands[0].quant().is_some() {
        on_quantized(lstm, operands, outputs)
    } else {
        on_reals(lstm, operands, outputs)
    }
}

/// The four gates of one unit, from the row that holds those of all.
fn gates<T: Copy>(row: &[T], unit: usize) -> [T; 4] {
    [0, 1, 2, 3].map(|gate| row[gate * row.len() / 4 + unit])
}

fn on_reals(lstm: &Lstm, operands: &[&Tensor], outputs: &[Output]) -> Result<Vec<Tensor>> {
    let [x, hidden, cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| operands[at]);
    let (batch, time, units) = (x.shape()[0], x.shape()[1], hidden.shape()[1]);
    let (mut hidden, mut cell) = (reals(hidden).into_owned(), reals(cell).into_owned());
    let bound = if lstm.cell_clip > 0.0 { lstm.cell_clip } else { f32::INFINITY };
    let product = |operands: &[&Tensor], rows| {
        fully_connected(lstm.asymmetric, operands, &Output { element: DType::F32.into(), shape: vec![rows, 4 * units] })
    };

    let mut y = vec![0.0; outputs[0].len()];
    if !y.is_empty() {
        let from_input = product(&[x, weights, bias], batch * time)?;
        let from_input = reals(&from_input);
        for step in 0..time {
            let from_hidden = product(&[&Tensor::try_new([batch, units], hidden.clone())?, recurrent], batch)?;
            for (sample, from_hidden) in reals(&from_hidden).chunks_exact(4 * units).enumerate() {
                let position = (sample * time + step) * units;
                let sums: Vec<f32> = from_input[4 * position..].iter().zip(from_hidden).map(|(a, b)| a + b).collect();
                for (unit, state) in (sample * units..).take(units).enumerate() {
                    let [input, forget, candidate, output] = gates(&sums, unit);
                    let unbounded = sigmoid(forget) * cell[state] + sigmoid(input) * candidate.tanh();
                    cell[state] = unbounded.clamp(-bound, bound);
                    hidden[state] = sigmoid(output) * cell[state].tanh();
                    y[position + unit] = hidden[state];
                }
            }
        }
    }
    outputs.iter().zip([y, hidden, cell]).map(|(out, values)| out.of_reals(values)).collect()
}

fn on_quantized(lstm: &Lstm, operands: &[&Tensor], outputs: &[Output]) -> Result<Vec<Tensor>> {
    let types: Vec<Type> = operands.iter().map(|operand| operand.ty()).collect();
    let arithmetic = IntegerLstm::new(&types.iter().collect::<Vec<_>>(), lstm.cell_clip)?;
    let [x, mut hidden, mut cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| q_values(operands[at]));
    let (time, inputs, units) = (operands[0].shape()[1], operands[0].shape()[2], operands[1].shape()[1]);
    let (input_zero, hidden_zero) = (affine(operands[0].element())?.zero_point, arithmetic.hidden.zero_point);
    let dot = |row: &[i32], q_values: &[i32], zero: i32| {
        let products = row.iter().zip(q_values).map(|(weight, q)| weight.wrapping_mul(q.wrapping_sub(zero)));
        products.fold(0, i32::wrapping_add)
    };

    let mut y = vec![0; outputs[0].len()];
    for (step, y) in y.chunks_exact_mut(units).enumerate() {
        let (x, state) = (&x[step * inputs..][..inputs], step / time * units..(step / time + 1) * units);
        let rows = 0..4 * units;
        let from_input = rows.clone().map(|row| dot(&weights[row * inputs..], x, input_zero).wrapping_add(bias[row]));
        let from_hidden = rows.map(|row| dot(&recurrent[row * units..], &hidden[state.clone()], hidden_zero));
        let (from_input, from_hidden): (Vec<i32>, Vec<i32>) = from_input.zip(from_hidden).unzip();
        for (unit, (cell, y)) in cell[state.clone()].iter_mut().zip(y.iter_mut()).enumerate() {
            (*cell, *y) = arithmetic.apply(gates(&from_input, unit), gates(&from_hidden, unit), *cell);
        }
        hidden[state].copy_from_slice(y);
    }
    outputs.iter().zip([y, hidden, cell]).map(|(out, values)| out.of_quantized(values)).collect()
}
