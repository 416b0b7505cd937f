//! Products of integers, whose scales are not part of the operator or are known only at run time.
//!
//! Targets have fast kernels for floats, and `f32` sums integers exactly up to 2^24. So an exact `i32` result is the
//! sum of float products over stretches of the depth that are short enough.

use tenon_ir::op::Span;

use super::conv::conv;
use super::hybrid;
use super::prelude::*;
use super::quantize::{Scaling, quantize_by_range};

pub(super) const OPERATORS: Table = &[
    ("ConvInteger", One(conv_integer)),
    ("MatMulInteger", One(matmul_integer)),
    ("com.microsoft:DynamicQuantizeMatMul", One(dynamic_quantize_matmul)),
    ("com.microsoft:MatMulIntegerToFloat", One(matmul_to_float)),
];

/// How many products of two differences of bytes can be summed exactly.
const EXACT_TERMS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

/// The quantized values of the input at `position` less their zero point, as floats. Several zero points lie along
/// `axis`.
///
/// This is a dequantize with a scale of 1, so that weights stay bytes in the file and are widened only once.
fn centred(b: &mut Builder, node: &Node, position: usize, q_values: Value, axis: i64) -> Result<Value> {
    let zero_point = node.optional(position + 2)?;

    let scale = match zero_point.and_then(|zero_point| b.as_constant(zero_point)) {
        Some(known) => b.constant(Tensor::new(known.shape(), vec![1.0_f32; known.len()])),
        None => b.operand(DType::F32, 1.0),
    };
    Scaling { scale, zero_point, axis, block: 0 }.dequantize(b, q_values)
}

/// A stretch of one axis, which for weights is a constant again.
fn stretch_of(b: &mut Builder, x: Value, axis: usize, span: Span) -> Result<Value> {
    let mut spans: Vec<Span> = b.shape(x).iter().map(Span::whole).collect();
    spans[axis] = span;
    b.emit_now(Op::Slice(spans), &[x])
}

/// The `i32` sum of `partial` over stretches of `depth`, each at most `stretch` long.
fn exact_sum(
    b: &mut Builder,
    depth: usize,
    stretch: usize,
    partial: impl Fn(&mut Builder, Span) -> Result<Value>,
) -> Result<Value> {
    const MAX_STRETCHES: usize = 4096;
    ensure!(depth <= stretch * MAX_STRETCHES, "a sum this long cannot be computed exactly");
    let mut terms = Vec::new();
    for start in (0..depth.max(1)).step_by(stretch.max(1)) {
        let term = partial(b, Span::new(start, stretch.min(depth - start)))?;
        terms.push(b.cast(term, DType::I32)?);
    }
    b.combine(&terms, Builder::add)
}

fn matmul_integer(b: &mut Builder, node: &Node) -> Result<Value> {
    let (left, right) = (centred(b, node, 0, node.input(0)?, -2)?, node.input(1)?);
    let (left_axis, right_axis) = (b.rank(left).saturating_sub(1), b.rank(right).saturating_sub(2));
    let depth = b.known_size(right, right_axis)?;
    ensure!(b.dim(left, left_axis)?.may_equal(depth), "the operands' inner sizes differ");
    exact_sum(b, depth, EXACT_TERMS, |b, span| {
        let (left, q_values) = (b.slice_span(left, left_axis, span.clone())?, stretch_of(b, right, right_axis, span)?);
        let right = centred(b, node, 1, q_values, -1)?;
        b.matmul(left, right)
    })
}

fn conv_integer(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, weights) = (centred(b, node, 0, node.input(0)?, 1)?, node.input(1)?);
    let (depth, grouped) = (b.known_size(weights, 1)?, b.split_axis(x, 1, node.count("group", 1)?)?);
    ensure!(b.dim(grouped, 2)?.may_equal(depth), "the weights do not fit the input's channels");
    let taps = super::window::taps_of(b, node, weights)?.iter().product::<usize>();
    exact_sum(b, depth, EXACT_TERMS / taps.max(1), |b, span| {
        let (channels, q_values) = (b.slice_span(grouped, 2, span.clone())?, stretch_of(b, weights, 1, span)?);
        let operands = [b.merge_axes(channels, 1..3)?, centred(b, node, 1, q_values, 0)?];
        conv(b, node, operands, None)
    })
}

/// The real product of two inputs of quantized values, plus a bias.
pub(super) fn real_product(b: &mut Builder, operands: [(Value, Scaling); 2], bias: Option<Value>) -> Result<Value> {
    let [left, right] = operands.map(|(q_values, scaling)| scaling.dequantize(b, q_values));
    let product = b.matmul(left?, right?)?;
    b.add_optional(product, bias)
}

fn matmul_to_float(b: &mut Builder, node: &Node) -> Result<Value> {
    let operand = |position, axis| {
        let scaling =
            Scaling { scale: node.input(position + 2)?, zero_point: node.optional(position + 4)?, axis, block: 0 };
        Ok((node.input(position)?, scaling))
    };
    real_product(b, [operand(0, -2)?, operand(1, -1)?], node.optional(6)?)
}

fn dynamic_quantize_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    dynamic_product(b, node.input(0)?, (node.input(1)?, Scaling::at(node, 2, -1)?), node.optional(4)?)
}

/// The product of a float, which is quantized by its range, and quantized values.
pub(super) fn dynamic_product(
    b: &mut Builder,
    x: Value,
    right: (Value, Scaling),
    bias: Option<Value>,
) -> Result<Value> {
    if let Some(weights) = hybrid::weights(b, right.0, right.1).filter(|_| b.dtype(x) == DType::F32) {
        return hybrid::product(b, x, weights).and_then(|product| b.add_optional(product, bias));
    }
    let [q_values, scale, zero_point] = quantize_by_range(b, x)?;
    real_product(b, [(q_values, Scaling { scale, zero_point: Some(zero_point), axis: 0, block: 0 }), right], bias)
}
