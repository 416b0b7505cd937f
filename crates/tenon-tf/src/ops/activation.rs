//! Activation functions.

use tenon_ir::op::{Compare, Unary};
use tenon_ir::{Builder, Op, Result, Value, resolve_axis};

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Relu", |b, node| bounded(b, node.input(0)?, None)),
    one("Relu6", |b, node| bounded(b, node.input(0)?, Some(6.0))),
    one("LeakyRelu", |b, node| b.emit(Op::LeakyRelu { alpha: node.float("alpha", 0.2)? }, &node.inputs()?)),
    one("Elu", |b, node| b.unary(Unary::Elu, node.input(0)?)),
    one("Selu", selu),
    one("Sigmoid", |b, node| b.sigmoid(node.input(0)?)),
    one("Tanh", |b, node| b.tanh(node.input(0)?)),
    one("Softsign", softsign),
    one("Softmax", |b, node| b.emit(Op::Softmax { axis: last_axis(b, node)?, beta: 1.0 }, &node.inputs()?)),
    one("LogSoftmax", |b, node| b.emit(Op::LogSoftmax { axis: last_axis(b, node)? }, &node.inputs()?)),
];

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

fn selu(b: &mut Builder, node: &Node) -> Result<Value> {
    const SCALE: f64 = 1.050_700_987_355_480_5;
    const ALPHA: f64 = 1.673_263_242_354_377_2;
    let [x] = node.operands()?;
    let (elu, negative) = (b.unary(Unary::Elu, x)?, b.compare(Compare::Less, x, 0)?);
    let (below, above) = (b.mul(elu, SCALE * ALPHA)?, b.mul(elu, SCALE)?);
    b.select(negative, below, above)
}

fn softsign(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x] = node.operands()?;
    let magnitude = b.abs(x)?;
    let divisor = b.add(magnitude, 1)?;
    b.div(x, divisor)
}
