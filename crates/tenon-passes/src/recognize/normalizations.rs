//! Weighted norm, RMS norm and softmax.

use tenon_ir::op::{Binary, Norm, Reduce, Unary};
use tenon_ir::{Builder, Op, Value};

use super::formulas::with_number;
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![precise(rms_norm), precise(layer_norm), precise(softmax)];

/// The operand and the axes of a reduction.
fn reduction(b: &Builder, value: Value, wanted: Reduce) -> Match<(Value, Vec<usize>)> {
    let node = producer(b, value)?;
    match node.op {
        Op::Reduce { kind, axes } if kind == wanted => Ok((node.inputs[0], axes)),
        _ => Err(Miss),
    }
}

/// The `x` and the axes of `x - reduce(x)`.
fn less_its(b: &Builder, value: Value, kind: Reduce) -> Match<(Value, Vec<usize>)> {
    let difference = producer(b, value)?;
    require(difference.op == Op::Binary(Binary::Sub))?;
    let (x, axes) = reduction(b, difference.inputs[1], kind)?;
    require(x == difference.inputs[0])?;
    Ok((x, axes))
}

/// `x / sqrt(mean(x^2) + epsilon)`
fn rms_norm(b: &mut Builder, at: At) -> Match {
    let (x, radicand) = match at.binary(Binary::Div) {
        Ok([x, root]) => (x, single_use_unary(b, root, Unary::Sqrt)?),
        Err(_) => either_order(at.binary(Binary::Mul)?, |x, root| Ok((x, single_use_unary(b, root, Unary::Rsqrt)?)))?,
    };
    let (mean, epsilon) = with_number(b, radicand, Binary::Add)?;
    let (squares, axes) = reduction(b, mean, Reduce::Mean)?;
    require(b.uses(mean) == 1 && epsilon >= 0.0 && is_square_of(b, squares, x)?)?;
    Ok(b.emit(Op::Normalize { kind: Norm::Rms, axes, epsilon: epsilon as f32 }, &[x])?)
}

fn is_square_of(b: &Builder, squares: Value, x: Value) -> Match<bool> {
    match single_use_binary(b, squares, Binary::SquaredDifference) {
        Ok(operands) => producer(b, x).map(|node| node.op == Op::Binary(Binary::Sub) && *node.inputs == operands),
        Err(_) => Ok(single_use_unary(b, squares, Unary::Square)? == x),
    }
}

/// The RMS norm of `x - mean(x)`.
fn layer_norm(b: &mut Builder, at: At) -> Match {
    let (Op::Normalize { kind: Norm::Rms, axes, epsilon }, &[centred]) = (at.op, at.inputs) else { return Err(Miss) };
    let (x, mean_axes) = less_its(b, centred, Reduce::Mean)?;
    require(b.uses(centred) == 1 && mean_axes == *axes)?;
    Ok(b.emit(Op::Normalize { kind: Norm::Standardize, axes: mean_axes, epsilon: *epsilon }, &[x])?)
}

/// `exp(x) / sum(exp(x))`, where `x` may have had its maximum taken off.
fn softmax(b: &mut Builder, at: At) -> Match {
    let [exponentials, total] = at.binary(Binary::Div)?;
    let (summed, axes) = reduction(b, total, Reduce::Sum)?;
    let (exp, &[axis]) = (producer(b, exponentials)?, axes.as_slice()) else { return Err(Miss) };
    require(exp.op == Op::Unary(Unary::Exp) && summed == exponentials && b.uses(summed) == 2 && b.uses(total) == 1)?;
    let x = match less_its(b, exp.inputs[0], Reduce::Max) {
        Ok((x, max_axes)) if max_axes == axes => x,
        _ => exp.inputs[0],
    };
    Ok(b.emit(Op::Softmax { axis, beta: 1.0 }, &[x])?)
}
