//! Operators that scale each row by something of the whole row.

use tenon_ir::op::Norm;
use tenon_ir::{Builder, Op, Result, Value, ensure, resolve_axis};
use tenon_ops::Normalization;

use crate::read::node::{Node, activate};
use crate::read::tensors::size;
use crate::schema::{InstanceNormOptions, L2NormOptions, LrnOptions, RmsNormOptions, SoftmaxOptions};

fn last_axis(b: &Builder, node: &Node) -> Result<usize> {
    resolve_axis(-1, b.rank(node.input(0)?))
}

pub(super) fn softmax(b: &mut Builder, node: &Node) -> Result<Value> {
    let op = Op::Softmax { axis: last_axis(b, node)?, beta: node.options::<SoftmaxOptions>().beta };
    node.emit(b, op, &[node.input(0)?])
}

pub(super) fn log_softmax(b: &mut Builder, node: &Node) -> Result<Value> {
    node.emit(b, Op::LogSoftmax { axis: last_axis(b, node)? }, &[node.input(0)?])
}

pub(super) fn l2(b: &mut Builder, node: &Node) -> Result<Value> {
    let op = Op::Normalize { kind: Norm::L2, axes: vec![last_axis(b, node)?], epsilon: 1e-6 };
    let y = node.emit(b, op, &[node.input(0)?])?;
    activate(b, y, node.options::<L2NormOptions>().activation)
}

pub(super) fn local_response(b: &mut Builder, node: &Node) -> Result<Value> {
    let LrnOptions { radius, bias, alpha, beta } = node.options();
    node.emit(b, Op::Lrn { radius: size(radius)?, bias, alpha, beta }, &[node.input(0)?])
}

fn float_input(b: &Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    ensure!(b.dtype(x).is_float(), "only floats are supported, and the input is {}", b.ty(x));
    Ok(x)
}

/// Circle has the channels last at rank 4, and in the middle at rank 3.
pub(super) fn instance(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, InstanceNormOptions { epsilon, activation }) = (float_input(b, node)?, node.options());
    ensure!(matches!(b.rank(x), 3 | 4), "the input must have rank 3 or 4, and has the shape {}", b.shape(x));
    let (axes, inner) = if b.rank(x) == 4 { (vec![1, 2], None) } else { (vec![2], Some(1.into())) };
    let mut for_channels =
        |x: Value| b.reshape(x, [b.shape(x).elements()].into_iter().chain(inner.clone()).collect::<Vec<_>>());
    let (scale, shift) = (for_channels(node.input(1)?)?, for_channels(node.input(2)?)?);
    let y = Normalization { kind: Norm::Standardize, epsilon, scale, shift: Some(shift) }.over(b, x, axes)?;
    activate(b, y, activation)
}

pub(super) fn rms(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, RmsNormOptions { epsilon }) = (float_input(b, node)?, node.options());
    Normalization { kind: Norm::Rms, epsilon, scale: node.input(1)?, shift: node.optional(2)? }.over_axes_from(b, x, -1)
}
