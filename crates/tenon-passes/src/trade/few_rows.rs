//! A wide layer with few rows, as in a transformer on a short text, takes its weights as the left factor.
//!
//! A delegate holds a panel of the right factor in the cache, and streams the left one past it. With few rows, the
//! product waits for each new panel of weights. Swapped, the weights arrive evenly, and the rows fill whole tiles.

use tenon_ir::{Builder, Op};

use crate::rules::Rule::{self, Rounding};
use crate::rules::*;

pub(super) const RULES: &[Rule] = &[Rounding(weights_first)];

/// The rows and columns of XNNPACK's tile with AVX-512. The columns are a multiple of those on other processors.
const TILE: [usize; 2] = [7, 32];
/// What reading an element and writing one costs, in multiply-adds.
const MOVE: f64 = 12.0;
/// Waiting for a panel of weights takes as long as so many rows do.
const WAIT_IN_ROWS: usize = 3;
/// The share of the time that must be saved.
const MIN_GAIN: f64 = 0.06;

fn weights_first(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::FullyConnected { .. }))?;
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let &[outputs, inputs] = layer.own_weights(b)?.shape() else { return Err(Miss) };
    let rows = b.shape(layer.x).elements().size().ok_or(Miss)? / inputs;
    let weights = (outputs * inputs) as f64;
    let plain = (rows.next_multiple_of(TILE[0]) + WAIT_IN_ROWS) as f64 * weights;
    // The rows are packed on the way in. On the way out they are transposed, and get their bias.
    let swapped = rows.next_multiple_of(TILE[1]) as f64 * weights + MOVE * (rows * (inputs + 2 * outputs)) as f64;
    require(rows > 0 && swapped < (1.0 - MIN_GAIN) * plain)?;

    let matrix = b.reshape(layer.x, [rows, inputs])?;
    let columns = b.emit(Op::MatMul { transpose_a: false, transpose_b: true }, &[layer.weights, matrix])?;
    let product = b.transpose(columns, &[1, 0])?;
    let product = b.reshape(product, at.shape())?;
    sum(b, &Vec::from_iter([product].into_iter().chain(layer.bias)))
}
