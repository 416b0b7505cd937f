//! The simple recurrent layers, and what they share with LSTMs.

use tenon_ir::op::{Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, bail, ensure};

use super::dense::weights_for;
use super::sources::single_dim;
use crate::read::importer::{Importer, Slot};
use crate::read::node::{Node, activate};
use crate::read::tensors::size;
use crate::schema::{Activation, RnnOptions, SequenceRnnOptions, SvdfOptions};

/// Gives the variable tensor at an input its next value.
pub(super) fn store(importer: &mut Importer, node: &Node, position: usize, value: Value) -> Result<()> {
    let Slot::Mutable(variable, earlier) = node.slot(position)? else { bail!("input {position} must be a variable") };
    let value = importer.b.reshape(value, importer.b.shape(earlier).clone())?;
    importer.variables.values.insert(variable, value);
    Ok(())
}

/// Recurrent kernels do apply tanh as a fused activation.
pub(super) fn squash(b: &mut Builder, x: Value, activation: Activation) -> Result<Value> {
    if activation == Activation::Tanh { b.tanh(x) } else { activate(b, x, activation) }
}

/// A fully connected layer on floats, whose weights may be quantized.
pub(super) fn product(
    b: &mut Builder,
    x: Value,
    weights: Value,
    bias: Option<Value>,
    asymmetric: bool,
) -> Result<Value> {
    ensure!(b.dtype(x).is_float(), "this kind of layer is supported only on floats, and its input is {}", b.ty(x));
    let operands: Vec<Value> = [x, weights_for(b, x, weights)?].into_iter().chain(bias).collect();
    b.emit(Op::FullyConnected { asymmetric }, &operands)
}

/// Swaps the batch and the time axis if time comes first. That is its own inverse.
pub(super) fn batch_first(b: &mut Builder, x: Value, time_major: bool) -> Result<Value> {
    ensure!(b.rank(x) == 3, "a sequence must have rank 3, and has the shape {}", b.shape(x));
    if time_major { b.transpose(x, &[1, 0, 2]) } else { Ok(x) }
}

/// Runs `step` over `x [batch, time, in]`. Gives the first state at each time, and all the last states.
pub(super) fn scan(
    b: &mut Builder,
    x: Value,
    states: &[Value],
    step: impl Fn(&mut Builder, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<(Value, Vec<Value>)> {
    let (batch, time) = (b.dim(states[0], 0)?, b.dim(x, 1)?);
    if time == 1 {
        let x = b.squeeze(x, &[1])?;
        let states = step(b, x, states)?;
        return Ok((b.unsqueeze(states[0], &[1])?, states));
    }
    let blank = b.full(DType::F32, [batch, time.clone(), b.dim(states[0], 1)?], 0)?;
    let initial = [&[b.operand(DType::I32, 0), blank], states].concat();
    let condition = |b: &mut Builder, values: &[Value]| {
        let end = b.dim_scalar(DType::I32, &time)?;
        b.compare(Compare::Less, values[0], end)
    };
    let last = Builder::while_loop(b, &initial, condition, |b, values| {
        let x = b.gather(x, values[0], 1)?;
        let states = step(b, x, &values[2..])?;
        let starts = vec![Dim::ZERO, single_dim(b, values[0], Builder::as_sizes)?, Dim::ZERO];
        let shown = b.unsqueeze(states[0], &[1])?;
        Ok([vec![b.add(values[0], 1)?, b.emit(Op::UpdateSlice { starts }, &[values[1], shown])?], states].concat())
    })?;
    Ok((last[1], last[2..].to_vec()))
}

fn simple_rnn(
    importer: &mut Importer,
    node: &Node,
    x: Value,
    activation: Activation,
    asymmetric: bool,
) -> Result<Value> {
    let from_input = product(&mut importer.b, x, node.input(1)?, node.optional(3)?, asymmetric)?;
    let (y, last) = scan(&mut importer.b, from_input, &[node.input(4)?], |b, from_input, states| {
        let from_hidden = product(b, states[0], node.input(2)?, None, asymmetric)?;
        let sum = b.add(from_input, from_hidden)?;
        Ok(vec![squash(b, sum, activation)?])
    })?;
    store(importer, node, 4, last[0])?;
    Ok(y)
}

pub(super) fn rnn(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let RnnOptions { activation, asymmetric } = node.options();
    let x = importer.b.unsqueeze(node.input(0)?, &[1])?;
    let y = simple_rnn(importer, node, x, activation, asymmetric)?;
    Ok(vec![Slot::Value(importer.b.squeeze(y, &[1])?)])
}

pub(super) fn sequence_rnn(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let SequenceRnnOptions { time_major, activation, asymmetric } = node.options();
    let x = batch_first(&mut importer.b, node.input(0)?, time_major)?;
    let y = simple_rnn(importer, node, x, activation, asymmetric)?;
    Ok(vec![Slot::Value(batch_first(&mut importer.b, y, time_major)?)])
}

/// Each filter keeps its last responses to the input and weighs them by age. A unit sums `rank` filters.
pub(super) fn svdf(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let (b, SvdfOptions { rank, activation, asymmetric }) = (&mut importer.b, node.options());
    let newest = product(b, node.input(0)?, node.input(1)?, None, asymmetric)?;
    let mut by_age = weights_for(b, newest, node.input(2)?)?;
    if b.ty(by_age).is_quantized() {
        by_age = b.emit(Op::Dequantize, &[by_age])?;
    }
    let (batch, filters, memory) = (b.dim(newest, 0)?, b.dim(by_age, 0)?, b.dim(by_age, 1)?);

    let kept = b.reshape(node.input(4)?, [&batch, &filters, &memory])?;
    let (kept, newest) = (b.slice_axis(kept, 2, 1, &memory - 1)?, b.unsqueeze(newest, &[2])?);
    let responses = b.concat(&[kept, newest], 2)?;
    let weighed = b.mul(responses, by_age)?;
    let by_unit = b.reshape(weighed, [batch, filters.floor_div(size(rank)?.max(1)), memory * rank])?;
    let y = b.reduce(Reduce::Sum, by_unit, &[2], false)?;
    let y = node.optional(3)?.map_or(Ok(y), |bias| b.add(y, bias))?;
    let y = squash(b, y, activation)?;
    store(importer, node, 4, responses)?;
    Ok(vec![Slot::Value(y)])
}
