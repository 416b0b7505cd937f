//! TensorFlow 1's fused recurrent cells.

use tenon_ir::{Builder, Dim, Result, Value};
use tenon_ops::{Cell, Gate, GruStep, LstmGates, LstmStep, Shorthands, repeat};

use super::{Operator, many};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    many("LSTMBlockCell", lstm_cell).giving(LSTM_RESULTS),
    many("BlockLSTM BlockLSTMV2", lstm_sequence).giving(LSTM_RESULTS),
    many("GRUBlockCell", gru_cell).giving(&["r", "u", "c", "h"]),
];

const LSTM_RESULTS: &[&str] = &["i", "cs", "f", "o", "ci", "co", "h"];

/// `[x, h] * weights + bias`
fn gates(b: &mut Builder, joined: [Value; 2], weights: Value, bias: Value) -> Result<Value> {
    let sums = b.concat(&joined, 1).and_then(|joined| b.matmul(joined, weights))?;
    b.add(sums, bias)
}

/// One step from the input, the cell and the output before.
fn lstm_step(b: &mut Builder, node: &Node, [x, cell, h]: [Value; 3], parameters: [Value; 5]) -> Result<Vec<Value>> {
    let [weights, input_peephole, forget_peephole, output_peephole, bias] = parameters;
    let is_second_version = node.op() == "BlockLSTMV2";
    let (forget_bias, clip) = if is_second_version { (0.0, 0.0) } else { (1.0, 3.0) };
    let (forget_bias, cell_clip) = (node.float("forget_bias", forget_bias)?, node.float("cell_clip", clip)?);
    let peeps = node.flag("use_peephole", false)?;
    let gate = |sum: Value, peephole| Gate { peephole: peeps.then_some(peephole), ..sum.into() };

    let [input, second, third, output] = gates(b, [x, h], weights, bias).and_then(|sums| b.chunks(sums, 1))?;
    let (candidate, forget) = if is_second_version { (third, second) } else { (second, third) };
    let forget = gate(b.add(forget, forget_bias)?, forget_peephole);
    let gates = LstmGates::new([gate(input, input_peephole), forget, candidate.into(), gate(output, output_peephole)]);
    let LstmStep { input, cell, forget, output, candidate, squashed, hidden } =
        Cell { cell_clip, ..Cell::default() }.lstm(b, gates, cell)?;
    Ok(vec![input, cell, forget, output, candidate, squashed, hidden])
}

fn lstm_cell(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x, cell, h, parameters @ ..] = node.operands::<8>()?;
    lstm_step(b, node, [x, cell, h], parameters)
}

/// Runs the first `steps` of `[time, batch, in]`. The results for the others are zeros.
fn lstm_sequence(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [steps, x, cell, h, parameters @ ..] = node.operands::<9>()?;
    let steps = b.as_size(steps)?;
    let results = repeat(b, &steps, &[cell, h], |b, step, state| {
        let x = b.take(x, step, 0)?;
        let rows = lstm_step(b, node, [x, state[0], state[1]], parameters)?;
        Ok([&[rows[1], rows[6]], rows.as_slice()].concat())
    })?;
    let left = b.dim(x, 0)? - steps;
    results[2..].iter().map(|&rows| b.pad_axis(rows, 0, [Dim::ZERO, left.clone()])).collect()
}

fn gru_cell(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x, h, gate_weights, candidate_weights, gate_bias, candidate_bias] = node.operands()?;
    let sums = gates(b, [x, h], gate_weights, gate_bias).and_then(|sums| b.chunks(sums, 1))?;
    let GruStep { reset, update, candidate, hidden } = Cell::default().gru(b, sums, h, |b, reset| {
        let recalled = b.mul(h, reset)?;
        gates(b, [x, recalled], candidate_weights, candidate_bias)
    })?;
    Ok(vec![reset, update, candidate, hidden])
}
