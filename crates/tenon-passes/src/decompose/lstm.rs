//! An LSTM layer as a loop over its steps.

use tenon_ir::op::{Compare, Lstm};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};

use crate::adapt::{few_enough, known};

pub(super) fn lstm(b: &mut Builder, layer: &Lstm, operands: &[Value], unroll: bool) -> Result<Vec<Value>> {
    let [x, hidden, cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| operands[at]);
    let (batch, time, units) = (b.dim(x, 0)?, b.dim(x, 1)?, b.dim(hidden, 1)?);
    // The input's share of all steps is one product, outside the loop.
    let by_time = b.transpose(x, &[1, 0, 2])?;
    let product = Op::FullyConnected { asymmetric: layer.asymmetric };
    let from_input = b.emit(product.clone(), &[by_time, weights, bias])?;
    let step = |b: &mut Builder, from_input: Value, [hidden, cell]: [Value; 2]| {
        let from_input = b.reshape(from_input, [batch.clone(), &units * 4])?;
        let from_hidden = b.emit(product.clone(), &[hidden, recurrent])?;
        let gates = b.add(from_input, from_hidden)?;
        next_state(b, layer, gates, cell)
    };

    let (all, [hidden, cell]) = if unroll || time == 1 {
        let (mut state, mut all) = ([hidden, cell], Vec::new());
        for at in 0..few_enough(known(&time, "an LSTM without a loop")?, "steps of an LSTM")? {
            let now = b.slice_axis(from_input, 0, at, 1)?;
            state = step(b, now, state)?;
            all.push(state[0]);
        }
        (b.stack(&all, 0)?, state)
    } else {
        let (first, count) = (b.operand(DType::I32, 0), b.dim_scalar(DType::I32, &time)?);
        let all = b.full(b.dtype(hidden), [&time, &batch, &units], 0)?;
        let goes_on = |b: &mut Builder, variables: &[Value]| b.compare(Compare::Less, variables[0], count);
        let results = Builder::while_loop(b, &[first, all, hidden, cell], goes_on, |b, variables| {
            let now = b.gather(from_input, variables[0], 0)?;
            let [hidden, cell] = step(b, now, [variables[2], variables[3]])?;
            let (starts, row) =
                (vec![b.as_sizes(variables[0])?.remove(0), Dim::ZERO, Dim::ZERO], b.unsqueeze(hidden, &[0])?);
            let all = b.emit(Op::UpdateSlice { starts }, &[variables[1], row])?;
            Ok(vec![b.add(variables[0], 1)?, all, hidden, cell])
        })?;
        (results[1], [results[2], results[3]])
    };
    Ok(vec![b.transpose(all, &[1, 0, 2])?, hidden, cell])
}

fn next_state(b: &mut Builder, layer: &Lstm, gates: Value, cell: Value) -> Result<[Value; 2]> {
    let gates = b.split(gates, 1, &vec![b.dim(cell, 1)?; 4])?;
    let (input, forget) = (b.sigmoid(gates[0])?, b.sigmoid(gates[1])?);
    let (candidate, output) = (b.tanh(gates[2])?, b.sigmoid(gates[3])?);
    let (kept, added) = (b.mul(forget, cell)?, b.mul(input, candidate)?);
    let mut cell = b.add(kept, added)?;
    if layer.cell_clip > 0.0 {
        cell = b.clamp(cell, -layer.cell_clip, layer.cell_clip)?;
    }
    let squashed = b.tanh(cell)?;
    Ok([b.mul(output, squashed)?, cell])
}
