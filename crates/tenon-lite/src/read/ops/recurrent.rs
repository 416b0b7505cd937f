//! The simple recurrent layers, and what they share with LSTMs.

use tenon_ir::{Builder, Op, Result, Value, bail, ensure};

use super::dense::weights_for;
use crate::read::importer::{Importer, Slot};
use crate::read::node::{Node, bounds};
use crate::schema::{Activation, RnnOptions, SequenceRnnOptions};

/// Gives the variable tensor at an input its next value.
pub(super) fn store(importer: &mut Importer, node: &Node, position: usize, value: Value) -> Result<()> {
    let Slot::Mutable(variable, earlier) = node.slot(position)? else { bail!("input {position} must be a variable") };
    let value = importer.b.reshape(value, importer.b.shape(earlier).clone())?;
    importer.variables.values.insert(variable, value);
    Ok(())
}

/// Recurrent kernels do apply tanh as a fused activation.
pub(super) fn squash(activation: Activation) -> Result<tenon_ops::Activation> {
    match bounds(activation) {
        Some((min, max)) => Ok(tenon_ops::Activation::Clamp(min, max)),
        None if activation == Activation::Tanh => Ok(tenon_ops::Activation::Tanh),
        None => bail!("the fused activation {activation:?} is not supported"),
    }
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

fn simple_rnn(
    importer: &mut Importer,
    node: &Node,
    x: Value,
    activation: Activation,
    asymmetric: bool,
) -> Result<Value> {
    let from_input = product(&mut importer.b, x, node.input(1)?, node.optional(3)?, asymmetric)?;
    let (y, last) = importer.b.scan(&[from_input], 1, &[node.input(4)?], |b, from_input, states| {
        let from_hidden = product(b, states[0], node.input(2)?, None, asymmetric)?;
        let sum = b.add(from_input[0], from_hidden)?;
        Ok(vec![squash(activation)?.apply(b, sum)?])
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
