//! The low-rank recurrent layer of keyword spotters.
//!
//! Each filter keeps its last responses to the input and weighs them by age. A unit sums `rank` filters.

use tenon_eval::requantize::Multiplier;
use tenon_ir::op::Reduce;
use tenon_ir::{Affine, Builder, DType, Element, Op, Result, Value, bail, ensure, error};

use super::dense::weights_for;
use super::recurrent::{product, squash, store};
use crate::read::importer::{Importer, Slot};
use crate::read::node::{Node, plain};
use crate::schema::{Activation, SvdfOptions};

const STATE: usize = 4;

pub(super) fn svdf(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let b = &mut importer.b;
    let (y, responses) = if b.dtype(node.input(0)?).is_float() { on_floats(b, node)? } else { on_quantized(b, node)? };
    store(importer, node, STATE, responses)?;
    Ok(vec![Slot::Value(y)])
}

fn on_floats(b: &mut Builder, node: &Node) -> Result<(Value, Value)> {
    let SvdfOptions { activation, asymmetric, .. } = node.options();
    let newest = product(b, node.input(0)?, node.input(1)?, None, asymmetric)?;
    let mut by_age = weights_for(b, newest, node.input(2)?)?;
    if b.ty(by_age).is_quantized() {
        by_age = b.emit(Op::Dequantize, &[by_age])?;
    }
    let responses = remember(b, node, newest)?;
    let y = weigh(b, node, responses, by_age, node.optional(3)?)?;
    Ok((squash(activation)?.apply(b, y)?, responses))
}

fn on_quantized(b: &mut Builder, node: &Node) -> Result<(Value, Value)> {
    let affines = [0, 1, 2, STATE].map(|at| node.input(at).ok().and_then(|x| Affine::of(&b.ty(x).element())));
    let ([Some(x), Some(weights), Some(by_age), Some(state)], Some(y)) = (affines, Affine::of(&node.element()?)) else {
        bail!("each of its tensors must have one scale");
    };
    let fits = [x, weights, y].iter().all(|it| it.dtype == DType::I8)
        && [by_age, state].iter().all(|it| it.dtype == DType::I16 && it.zero_point == 0);
    ensure!(fits, "on integers it must be int8, with a symmetric int16 state and time weights");
    // The kernel demands this activation, and leaves it to the range of the result.
    ensure!(node.options::<SvdfOptions>().activation == Activation::Relu, "on integers its activation must be RELU");
    let words = |b: &mut Builder, x: Value| plain(b, x).and_then(|q_values| b.cast(q_values, DType::I32));
    let ratio = |x: Affine, w: Affine, y: Affine| f64::from(x.scale) * f64::from(w.scale) / f64::from(y.scale);

    let (q_values, filters) = (words(b, node.input(0)?)?, words(b, node.input(1)?)?);
    let steps = b.sub(q_values, x.zero_point)?;
    let sums = b.emit(Op::MatMul { transpose_a: false, transpose_b: true }, &[steps, filters])?;
    let newest = rescaled(b, sums, ratio(x, weights, state), state)?;
    let responses = remember(b, node, newest)?;

    let (q_values, ages) = (words(b, responses)?, words(b, node.input(2)?)?);
    let bias = node.optional(3)?.map(|bias| words(b, bias)).transpose()?;
    let sums = weigh(b, node, q_values, ages, bias)?;
    Ok((rescaled(b, sums, ratio(state, by_age, y), y)?, responses))
}

/// The state `[batch, filters, memory]` without its oldest responses, and with the newest.
fn remember(b: &mut Builder, node: &Node, newest: Value) -> Result<Value> {
    let memory = b.dim(node.input(2)?, 1)?;
    let kept = b.reshape(node.input(STATE)?, [&b.dim(newest, 0)?, &b.dim(newest, 1)?, &memory])?;
    let (kept, newest) = (b.slice_axis(kept, 2, 1, memory - 1)?, b.unsqueeze(newest, &[2])?);
    b.concat(&[kept, newest], 2)
}

fn weigh(b: &mut Builder, node: &Node, responses: Value, by_age: Value, bias: Option<Value>) -> Result<Value> {
    let (rank, weighed) = (node.options::<SvdfOptions>().rank, b.mul(responses, by_age)?);
    ensure!(rank > 0, "its rank must be positive");
    let by_unit = [b.dim(weighed, 0)?, b.dim(weighed, 1)?.floor_div(rank), b.dim(weighed, 2)? * rank];
    let by_unit = b.reshape(weighed, by_unit)?;
    let y = b.reduce(Reduce::Sum, by_unit, &[2], false)?;
    bias.map_or(Ok(y), |bias| b.add(y, bias))
}

/// `sums * ratio` as quantized values of `to`, rounded as the kernel rounds.
///
/// A requantization divides two `f32` scales, so this looks for a pair whose quotient has all the multiplier's bits.
fn rescaled(b: &mut Builder, sums: Value, ratio: f64, to: Affine) -> Result<Value> {
    let mut scales =
        (0..1 << 16).map(|step| 1.0 + step as f32 / 65536.0).map(|to| ((ratio * f64::from(to)) as f32, to));
    let is_exact =
        |&(from, to): &(f32, f32)| Multiplier::new(f64::from(from) / f64::from(to)) == Multiplier::new(ratio);
    let (from, scale) = scales.find(is_exact).ok_or_else(|| error!("its scales have the ratio {ratio}"))?;
    let sums = b.emit(Op::Retype(Affine { dtype: DType::I32, scale: from, zero_point: 0 }.into()), &[sums])?;
    let q_values = b.emit(Op::Quantize(Affine { scale, ..to }.into()), &[sums])?;
    b.emit(Op::Retype(Element::from(to)), &[q_values])
}
