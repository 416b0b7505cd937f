//! Products of integer levels, whose scales are not part of the operator or are known only at run time.
//!
//! Targets have fast kernels for floats, and `f32` sums integers exactly up to 2^24. So an exact `i32` result is the
//! sum of float products over stretches of the depth that are short enough.

use super::conv::conv;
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

/// Levels less their zero point, as floats. Several zero points lie along `axis`.
fn centred(b: &mut Builder, levels: Value, zero_point: Option<Value>, axis: i64) -> Result<Value> {
    let real = b.cast(levels, DType::F32)?;
    let Some(zero_point) = zero_point else { return Ok(real) };
    let mut zero_point = b.cast(zero_point, DType::F32)?;
    if b.rank(zero_point) == 1 && b.rank(levels) > 1 {
        zero_point = b.along(zero_point, tenon_ir::resolve_axis(axis, b.rank(levels))?, b.rank(levels))?;
    }
    b.sub(real, zero_point)
}

/// The `i32` sum of `partial(start, len)` over stretches of `depth`, each at most `stretch` long.
fn exact_sum(
    b: &mut Builder,
    depth: usize,
    stretch: usize,
    partial: impl Fn(&mut Builder, usize, usize) -> Result<Value>,
) -> Result<Value> {
    const MAX_STRETCHES: usize = 4096;
    ensure!(depth <= stretch * MAX_STRETCHES, "a sum this long cannot be computed exactly");
    let mut terms = Vec::new();
    for start in (0..depth.max(1)).step_by(stretch.max(1)) {
        let term = partial(b, start, stretch.min(depth - start))?;
        terms.push(b.cast(term, DType::I32)?);
    }
    b.fold(&terms, Builder::add)
}

fn matmul_integer(b: &mut Builder, node: &Node) -> Result<Value> {
    let left = centred(b, node.input(0)?, node.optional(2)?, -2)?;
    let right = centred(b, node.input(1)?, node.optional(3)?, -1)?;
    let (left_axis, right_axis) = (b.rank(left).saturating_sub(1), b.rank(right).saturating_sub(2));
    let depth = b.known_size(right, right_axis)?;
    ensure!(b.dim(left, left_axis)?.may_equal(depth), "the operands' inner sizes differ");
    exact_sum(b, depth, EXACT_TERMS, |b, start, len| {
        let (left, right) = (b.slice_axis(left, left_axis, start, len)?, b.slice_axis(right, right_axis, start, len)?);
        b.matmul(left, right)
    })
}

fn conv_integer(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = centred(b, node.input(0)?, node.optional(2)?, 1)?;
    let weights = centred(b, node.input(1)?, node.optional(3)?, 0)?;
    let (depth, grouped) = (b.known_size(weights, 1)?, b.split_axis(x, 1, node.count("group", 1)?)?);
    ensure!(b.dim(grouped, 2)?.may_equal(depth), "the weights do not fit the input's channels");
    let taps = super::window::taps_of(b, node, weights)?.iter().product::<usize>();
    exact_sum(b, depth, EXACT_TERMS / taps.max(1), |b, start, len| {
        let channels = b.slice_axis(grouped, 2, start, len)?;
        let operands = [b.merge_axes(channels, 1..3)?, b.slice_axis(weights, 1, start, len)?];
        conv(b, node, operands, None)
    })
}

/// The real product of two inputs of levels, plus a bias.
fn real_product(b: &mut Builder, operands: [(Value, Scaling); 2], bias: Option<Value>) -> Result<Value> {
    let [left, right] = operands.map(|(levels, scaling)| scaling.dequantize(b, levels));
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
    let [levels, scale, zero_point] = quantize_by_range(b, node.input(0)?)?;
    let input = (levels, Scaling { scale, zero_point: Some(zero_point), axis: 0, block: 0 });
    real_product(b, [input, (node.input(1)?, Scaling::at(node, 2, -1)?)], node.optional(4)?)
}
