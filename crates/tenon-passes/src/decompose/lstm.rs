//! An LSTM layer as a loop over its steps.

use tenon_ir::op::Lstm;
use tenon_ir::{Builder, Op, Result, Value};
use tenon_ops::{Cell, LstmGates, Shorthands};

use crate::rewrite::{few_enough, known};

pub(super) fn lstm(b: &mut Builder, layer: &Lstm, operands: &[Value], unroll: bool) -> Result<Vec<Value>> {
    let [x, hidden, cell, weights, recurrent, bias] = [0, 1, 2, 3, 4, 5].map(|at| operands[at]);
    // The input's share of all steps is one product, outside the loop.
    let by_time = b.transpose(x, &[1, 0, 2])?;
    let product = Op::FullyConnected { asymmetric: layer.asymmetric };
    let from_input = b.emit(product.clone(), &[by_time, weights, bias])?;
    let step = |b: &mut Builder, from_input: &[Value], state: &[Value]| {
        let from_hidden = b.emit(product.clone(), &[state[0], recurrent])?;
        let sums = b.add(from_input[0], from_hidden)?;
        let gates = LstmGates::new(b.chunks(sums, 1)?);
        let next = Cell { cell_clip: layer.cell_clip, ..Cell::default() }.lstm(b, gates, state[1])?;
        Ok(vec![next.hidden, next.cell])
    };
    let (all, last) = if unroll {
        let (mut all, mut state) = (Vec::new(), vec![hidden, cell]);
        for at in 0..few_enough(known(&b.dim(x, 1)?, "an LSTM without a loop")?, "steps of an LSTM")? {
            let now = b.pick(from_input, 0, at)?;
            state = step(b, &[now], &state)?;
            all.push(state[0]);
        }
        (b.stack(&all, 0)?, state)
    } else {
        b.scan(&[from_input], 0, &[hidden, cell], step)?
    };
    Ok([vec![b.transpose(all, &[1, 0, 2])?], last].concat())
}
