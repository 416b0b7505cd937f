//! An LSTM layer as a loop over its steps.

use tenon_ir::op::Lstm;
use tenon_ir::{Builder, Op, Result, Value};

use crate::rewrite::{few_enough, known};

pub(super) fn lstm(b: &mut Builder, layer: &Lstm, operands: &[Value], unroll: bool) -> Result<Vec<Value>> {
    let [x, hidden, cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| operands[at]);
    // The input's share of all steps is one product, outside the loop.
    let by_time = b.transpose(x, &[1, 0, 2])?;
    let product = Op::FullyConnected { asymmetric: layer.asymmetric };
    let from_input = b.emit(product.clone(), &[by_time, weights, bias])?;
    let step = |b: &mut Builder, from_input: &[Value], state: &[Value]| {
        let from_hidden = b.emit(product.clone(), &[state[0], recurrent])?;
        let gates = b.add(from_input[0], from_hidden)?;
        next_state(b, layer, gates, state[1]).map(Vec::from)
    };
    let (all, last) = if unroll {
        let (mut all, mut state) = (Vec::new(), vec![hidden, cell]);
        for at in 0..few_enough(known(&b.dim(x, 1)?, "an LSTM without a loop")?, "steps of an LSTM")? {
            let now = b.slice_axis(from_input, 0, at, 1).and_then(|now| b.squeeze(now, &[0]))?;
            state = step(b, &[now], &state)?;
            all.push(state[0]);
        }
        (b.stack(&all, 0)?, state)
    } else {
        b.scan(&[from_input], 0, &[hidden, cell], step)?
    };
    Ok([vec![b.transpose(all, &[1, 0, 2])?], last].concat())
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
