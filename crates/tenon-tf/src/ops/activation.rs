//! Activation functions.

use tenon_ir::op::Unary;
use tenon_ir::{Builder, Op, Result, Value, resolve_axis};

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Relu", |b, node| bounded(b, node.input(0)?, None)),
    one("Relu6", |b, node| bounded(b, node.input(0)?, Some(6.0))),
    one("LeakyRelu", |b, node| b.emit(Op::LeakyRelu { alpha: node.float("alpha", 0.2)? }, &node.inputs()?)),
    one("Elu", |b, node| b.unary(Unary::Elu, node.input(0)?)),
    one("Selu", |b, node| tenon_ops::elu(b, node.input(0)?, SELU_ALPHA).and_then(|elu| b.mul(elu, SELU_SCALE))),
    one("Sigmoid", |b, node| b.sigmoid(node.input(0)?)),
    one("Softplus", |b, node| tenon_ops::softplus(b, node.input(0)?)),
    one("Softsign", |b, node| tenon_ops::softsign(b, node.input(0)?)),
    one("Softmax", |b, node| b.emit(Op::Softmax { axis: last_axis(b, node)?, beta: 1.0 }, &node.inputs()?)),
    one("LogSoftmax", |b, node| b.emit(Op::LogSoftmax { axis: last_axis(b, node)? }, &node.inputs()?)),
];

const SELU_ALPHA: f32 = 1.673_263_2;
const SELU_SCALE: f32 = 1.050_701;

fn last_axis(b: &Builder, node: &Node) -> Result<usize> {
    resolve_axis(-1, b.rank(node.input(0)?))
}

/// `x` between 0 and `limit`.
fn bounded(b: &mut Builder, x: Value, limit: Option<f32>) -> Result<Value> {
    if b.dtype(x).is_float() {
        return b.clamp(x, 0.0, limit.unwrap_or(f32::INFINITY));
    }
    let positive = b.max(x, 0)?;
    limit.map_or(Ok(positive), |limit| b.min(positive, limit))
}
