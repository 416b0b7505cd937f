//! Caffe's recurrent layers.
//!
//! Their bottoms are `x [time, batch, ..]`, a marker `[time, batch]` that is 0 where a sequence starts, perhaps an
//! input that is the same at all times, and with `expose_hidden` the first states. Without it, the states last from
//! one call to the next.

use tenon_ir::{Builder, Dim, Result, Value, bail, ensure};
use tenon_ops::{Cell, LstmGates, Shorthands};

use super::dense::product;
use super::movement::flatten_from;
use crate::layer::Layer;
use crate::message::Key;

const WEIGHT_FILLER: Key = (2, "weight_filler");
const BIAS_FILLER: Key = (3, "bias_filler");

/// From the gates' sums, the marker `[batch, 1]` and the states, to the next states.
type Advance = fn(&mut Builder, Value, Value, &[Value]) -> Result<Vec<Value>>;

/// Gives the hidden state at each time and, with `expose_hidden`, the last states.
fn run(b: &mut Builder, layer: &mut Layer, gates: usize, states: &[&str], advance: Advance) -> Result<Vec<Value>> {
    layer.params.ignore(&[(4, "debug_info")]);
    let (units, exposes) = (layer.count((1, "num_output"))?, layer.params.or((5, "expose_hidden"), false)?);
    let bottoms = layer.bottoms.clone();
    let (inputs, exposed) = bottoms.split_at(bottoms.len().saturating_sub(if exposes { states.len() } else { 0 }));
    let &[x, marker, ref fixed @ ..] = inputs else { bail!("its bottoms must start with the input and the markers") };
    ensure!(fixed.len() <= 1, "it has too many bottoms");

    let (x, width) = (flatten_from(b, x, 2)?, Dim::from(gates * units));
    let weights = layer.weights(b, "input weights", WEIGHT_FILLER, [&width, &b.dim(x, 2)?])?;
    let bias = layer.weights(b, "bias", BIAS_FILLER, [&width])?;
    let mut sums = product(b, x, weights, Some(bias))?;
    if let &[fixed] = fixed {
        let fixed = flatten_from(b, fixed, 1)?;
        let weights = layer.weights(b, "static weights", WEIGHT_FILLER, [&width, &b.dim(fixed, 1)?])?;
        let from_fixed = product(b, fixed, weights, None)?;
        sums = b.add(sums, from_fixed)?;
    }
    let recurrent = layer.weights(b, "recurrent weights", WEIGHT_FILLER, [width, units.into()])?;
    let (marker, state_shape) = (b.reshape(marker, b.shape(x).with(2, 1))?, [b.dim(x, 1)?, units.into()]);

    let scan = |b: &mut Builder, first: &[Value]| {
        b.scan(&[sums, marker], 0, first, |b, now, states| {
            let hidden = b.mul(states[0], now[1])?;
            let from_hidden = product(b, hidden, recurrent, None)?;
            let sums = b.add(now[0], from_hidden)?;
            advance(b, sums, now[1], states)
        })
    };
    if !exposes {
        return Ok(vec![layer.with_states(b, states, state_shape, scan)?]);
    }
    let first = exposed.iter().map(|&state| b.reshape(state, state_shape.clone())).collect::<Result<Vec<_>>>()?;
    let (hidden, last) = scan(b, &first)?;
    [Ok(hidden)].into_iter().chain(last.into_iter().map(|state| b.unsqueeze(state, &[0]))).collect()
}

pub(super) fn lstm(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    run(b, layer, 4, &["hidden", "cell"], |b, sums, marker, states| {
        let [input, forget, output, candidate] = b.chunks(sums, 1)?;
        let cell = b.mul(states[1], marker)?;
        let next = Cell::default().lstm(b, LstmGates::new([input, forget, candidate, output]), cell)?;
        Ok(vec![next.hidden, next.cell])
    })
}

/// Its first top is a further layer on the hidden state.
pub(super) fn rnn(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let mut tops = run(b, layer, 1, &["hidden"], |b, sums, _, _| Ok(vec![b.tanh(sums)?]))?;
    let units = b.dim(tops[0], 2)?;
    let weights = layer.weights(b, "output weights", WEIGHT_FILLER, [&units, &units])?;
    let bias = layer.weights(b, "output bias", BIAS_FILLER, [units])?;
    let sums = product(b, tops[0], weights, Some(bias))?;
    tops[0] = b.tanh(sums)?;
    Ok(tops)
}
