//! Operators on each element by itself.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Affine, Builder, DType, Op, Result, Tensor, Value, ensure};

use crate::read::node::{Node, activate, plain};
use crate::schema::{AddOptions, DivOptions, FakeQuantOptions, GeluOptions, LeakyReluOptions, MulOptions, SubOptions};

pub(super) fn unary(b: &mut Builder, node: &Node, kind: Unary) -> Result<Value> {
    node.emit(b, Op::Unary(kind), &[node.input(0)?])
}

pub(super) fn gelu(b: &mut Builder, node: &Node) -> Result<Value> {
    unary(b, node, if node.options::<GeluOptions>().approximate { Unary::GeluTanh } else { Unary::Gelu })
}

pub(super) fn leaky_relu(b: &mut Builder, node: &Node) -> Result<Value> {
    node.emit(b, Op::LeakyRelu { alpha: node.options::<LeakyReluOptions>().alpha }, &[node.input(0)?])
}

pub(super) fn clamp(b: &mut Builder, node: &Node, min: f32, max: f32) -> Result<Value> {
    node.emit(b, Op::Clamp { min, max }, &[node.input(0)?])
}

pub(super) fn binary(b: &mut Builder, node: &Node, kind: Binary) -> Result<Value> {
    let operands = b.align_ranks(&node.inputs()?)?;
    node.emit(b, Op::Binary(kind), &operands)
}

pub(super) fn add(b: &mut Builder, node: &Node) -> Result<Value> {
    let AddOptions { activation, power_of_two_scales } = node.options();
    let sum = sum(b, node, Binary::Add, power_of_two_scales)?;
    activate(b, sum, activation)
}

pub(super) fn sub(b: &mut Builder, node: &Node) -> Result<Value> {
    let SubOptions { activation, power_of_two_scales } = node.options();
    let difference = sum(b, node, Binary::Sub, power_of_two_scales)?;
    activate(b, difference, activation)
}

/// The int16 kernel for scales that are powers of two rounds the finer operand, where the general one rounds the sum.
fn sum(b: &mut Builder, node: &Node, kind: Binary, power_of_two_scales: bool) -> Result<Value> {
    let (mut operands, result) = (b.align_ranks(&node.inputs()?)?, node.element()?);
    let is_shifted =
        |affine: Affine| affine.dtype == DType::I16 && (affine.scale.log2() - affine.scale.log2().round()).abs() < 1e-3;
    let mut elements = operands.iter().map(|&operand| b.ty(operand).element()).chain([result.clone()]);
    if power_of_two_scales && elements.all(|element| Affine::of(&element).is_some_and(is_shifted)) {
        for operand in &mut operands {
            let ty = b.ty(*operand).clone();
            if ty.element() != result {
                let zero = b.constant(Tensor::zeros(ty.element(), vec![1; ty.rank()])?);
                *operand = node.emit(b, Op::Binary(Binary::Add), &[*operand, zero])?;
            }
        }
    }
    node.emit(b, Op::Binary(kind), &operands)
}

pub(super) fn mul(b: &mut Builder, node: &Node) -> Result<Value> {
    let product = binary(b, node, Binary::Mul)?;
    activate(b, product, node.options::<MulOptions>().activation)
}

pub(super) fn div(b: &mut Builder, node: &Node) -> Result<Value> {
    let quotient = binary(b, node, Binary::Div)?;
    activate(b, quotient, node.options::<DivOptions>().activation)
}

pub(super) fn add_n(b: &mut Builder, node: &Node) -> Result<Value> {
    b.combine(&node.inputs()?, Builder::add)
}

pub(super) fn extreme(b: &mut Builder, node: &Node, kind: Binary) -> Result<Value> {
    let (left, right) = (node.on_result_scale(b, node.input(0)?)?, node.on_result_scale(b, node.input(1)?)?);
    b.binary(kind, left, right)
}

pub(super) fn compare(b: &mut Builder, node: &Node, kind: Compare) -> Result<Value> {
    b.compare(kind, node.input(0)?, node.input(1)?)
}

pub(super) fn select(b: &mut Builder, node: &Node, condition: Value) -> Result<Value> {
    let (yes, no) = (node.on_result_scale(b, node.input(1)?)?, node.on_result_scale(b, node.input(2)?)?);
    b.select(condition, yes, no)
}

/// The first SELECT, in which a vector of conditions goes with the first axis.
pub(super) fn select_rows(b: &mut Builder, node: &Node) -> Result<Value> {
    let condition = node.input(0)?;
    let added: Vec<usize> = (b.rank(condition)..b.rank(node.input(1)?)).collect();
    let condition = b.unsqueeze(condition, &added)?;
    select(b, node, condition)
}

pub(super) fn cast(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = plain(b, node.input(0)?)?;
    b.cast(x, node.result_dtype(0)?)
}

/// Rounds to the quantized values of a range, once that is moved so that zero is one of them.
pub(super) fn fake_quant(b: &mut Builder, node: &Node) -> Result<Value> {
    let FakeQuantOptions { min, max, bits, narrow_range } = node.options();
    ensure!(!narrow_range, "narrow_range is not supported, as it is not in LiteRT");
    ensure!(
        min <= 0.0 && 0.0 <= max && min < max && (2..=16).contains(&bits),
        "{bits} bits cannot span {min} to {max}"
    );
    let top = ((1 << bits) - 1) as f32;
    let scale = (max - min) / top;
    let zero = (-min / scale).round().clamp(0.0, top);
    let (low, high) = (-zero * scale, (top - zero) * scale);

    let clamped = b.clamp(node.input(0)?, low, high)?;
    let shifted = b.sub(clamped, low)?;
    let steps = b.div(shifted, scale)?;
    let steps = b.add(steps, 0.5)?;
    let q = b.floor(steps)?;
    let scaled = b.mul(q, scale)?;
    b.add(scaled, low)
}
