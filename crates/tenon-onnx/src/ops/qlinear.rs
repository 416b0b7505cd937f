//! Operators on quantized tensors, each as its float operator between a dequantize and a quantize.
//!
//! That is also how models in QDQ form arrive, so one pass makes integer ops of both.

use super::prelude::*;
use super::quantize::Scaling;
use super::{activation, conv, linear, pool};

pub(super) const OPERATORS: Table = &[
    ("QLinearConv", One(convolution)),
    ("QLinearMatMul", One(matmul)),
    ("com.microsoft:QGemm", One(gemm)),
    ("com.microsoft:QLinearAdd", One(|b, node| binary(b, node, Binary::Add))),
    ("com.microsoft:QLinearAveragePool", One(|b, node| pooled(b, node, pool::average_pool))),
    ("com.microsoft:QLinearConcat", One(concat)),
    (
        "com.microsoft:QLinearGlobalAveragePool",
        One(|b, node| pooled(b, node, |b, _, x| pool::global(b, x, Reduce::Mean))),
    ),
    ("com.microsoft:QLinearLeakyRelu", One(leaky_relu)),
    ("com.microsoft:QLinearMul", One(|b, node| binary(b, node, Binary::Mul))),
    ("com.microsoft:QLinearSigmoid", One(|b, node| unary(b, node, Builder::sigmoid))),
    ("com.microsoft:QLinearSoftmax", One(softmax)),
    ("com.microsoft:QLinearWhere", One(select)),
];

/// The real values of an input that its scale and its zero point follow. Several scales lie along `axis`.
fn real(b: &mut Builder, node: &Node, position: usize, axis: i64) -> Result<Value> {
    Scaling::at(node, position + 1, axis)?.dequantize(b, node.input(position)?)
}

/// The quantized values of a result whose scale is at `position`. Without a zero point, they have the first input's
/// type.
fn q_values(b: &mut Builder, node: &Node, position: usize, result: Value) -> Result<Value> {
    Scaling::at(node, position, -2)?.quantize(b, result, b.dtype(node.input(0)?))
}

/// A bias whose scale is the product of the input's, the weights' and `factor`.
fn real_bias(b: &mut Builder, node: &Node, position: usize, factor: f32) -> Result<Option<Value>> {
    let Some(bias) = node.optional(position)? else { return Ok(None) };
    let scales = [b.scalar(node.input(1)?)?, node.input(4)?];
    let product = b.emit_now(Op::Binary(Binary::Mul), &scales)?;
    Scaling { scale: b.scale(product, factor)?, zero_point: None, axis: -1, block: 0 }.dequantize(b, bias).map(Some)
}

fn convolution(b: &mut Builder, node: &Node) -> Result<Value> {
    let (operands, bias) = ([real(b, node, 0, 1)?, real(b, node, 3, 0)?], real_bias(b, node, 8, 1.0)?);
    let result = conv::conv(b, node, operands, bias)?;
    q_values(b, node, 6, result)
}

fn matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let (left, right) = (real(b, node, 0, -2)?, real(b, node, 3, -1)?);
    let product = b.matmul(left, right)?;
    q_values(b, node, 6, product)
}

/// Without a scale for it, the result is real.
fn gemm(b: &mut Builder, node: &Node) -> Result<Value> {
    let columns = if node.flag("transB", false)? { 0 } else { 1 };
    let (operands, alpha) = ([real(b, node, 0, 0)?, real(b, node, 3, columns)?], node.float("alpha", 1.0)?);
    let bias = real_bias(b, node, 6, alpha)?;
    let result = linear::gemm(b, node, operands, bias)?;
    if node.optional(7)?.is_some() { q_values(b, node, 7, result) } else { Ok(result) }
}

fn binary(b: &mut Builder, node: &Node, kind: Binary) -> Result<Value> {
    let (left, right) = (real(b, node, 0, 1)?, real(b, node, 3, 1)?);
    let result = b.binary(kind, left, right)?;
    q_values(b, node, 6, result)
}

fn unary(b: &mut Builder, node: &Node, apply: impl FnOnce(&mut Builder, Value) -> Result<Value>) -> Result<Value> {
    let x = real(b, node, 0, 1)?;
    let result = apply(b, x)?;
    q_values(b, node, 3, result)
}

fn leaky_relu(b: &mut Builder, node: &Node) -> Result<Value> {
    unary(b, node, |b, x| b.emit(Op::LeakyRelu { alpha: node.float("alpha", 0.01)? }, &[x]))
}

fn softmax(b: &mut Builder, node: &Node) -> Result<Value> {
    unary(b, node, |b, x| {
        let (axis, opset) = (node.axis(-1, b.rank(x))?, node.required("opset")?);
        activation::over_classes_from(b, x, axis, opset, tenon_ops::softmax)
    })
}

fn pooled(b: &mut Builder, node: &Node, pool: fn(&mut Builder, &Node, Value) -> Result<Value>) -> Result<Value> {
    if !node.flag("channels_last", false)? {
        return unary(b, node, |b, x| pool(b, node, x));
    }
    unary(b, node, |b, x| b.channels_first(x).and_then(|x| pool(b, node, x)).and_then(|x| b.channels_last(x)))
}

fn concat(b: &mut Builder, node: &Node) -> Result<Value> {
    let positions = (2..node.all_inputs()?.len().max(3)).step_by(3);
    let parts = positions.map(|position| real(b, node, position, 1)).collect::<Result<Vec<_>>>()?;
    let joined = b.concat(&parts, tenon_ir::resolve_axis(node.required("axis")?, b.rank(parts[0]))?)?;
    q_values(b, node, 0, joined)
}

fn select(b: &mut Builder, node: &Node) -> Result<Value> {
    let (then, otherwise) = (real(b, node, 1, 1)?, real(b, node, 4, 1)?);
    let chosen = b.select(node.input(0)?, then, otherwise)?;
    q_values(b, node, 7, chosen)
}
