//! Roots of sums of squares, as in every norm. In `f16` a square overflows from 256 on, and vanishes below 1/128.
//!
//! The root is taken of `x / s` and multiplied by `s`, where `s` follows the largest magnitude in each sum.

use tenon_ir::expr::{abs, rsqrt, sqrt, square};
use tenon_ir::op::{Binary, Reduce, Unary};
use tenon_ir::{Builder, Dim, Node, Op, Value};

use super::guards::{Guard, as_guard};
use super::{LARGEST, LEAST};
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(scaled_root)];

/// From a root back to its sum lie an epsilon, a factor and a reshape or two.
const MAX_DISTANCE: usize = 6;
/// What the largest element becomes. Its square is far from both ends of the range.
const HEADROOM: f32 = 16.0;

/// What a node does between the sum and the root.
enum Step {
    Move(Op),
    Scale(f32),
    Guard(Guard, f32),
}

fn scaled_root(b: &mut Builder, at: At) -> Match {
    let is_reciprocal = match at.op {
        Op::Unary(kind @ (Unary::Sqrt | Unary::Rsqrt)) => *kind == Unary::Rsqrt,
        Op::Binary(Binary::Pow) if number(b, at.inputs[1])?.abs() == 0.5 => number(b, at.inputs[1])? < 0.0,
        _ => return Err(Miss),
    };
    require(is_f32(at.ty()))?;
    let (sum, steps) = sum_behind(b, at.inputs[0])?;
    let Op::Reduce { kind: kind @ (Reduce::Sum | Reduce::Mean), axes } = &sum.op else { return Err(Miss) };
    let x = root_of(b, sum.inputs[0])?;

    let count = axes.iter().map(|&axis| &b.shape(x)[axis]).product::<Dim>().size().ok_or(Miss)?;
    let terms = if *kind == Reduce::Sum { count as f32 } else { 1.0 };
    let headroom = HEADROOM.min((LARGEST / 2.0 / terms).sqrt());
    let epsilons = steps.iter().map(|step| if let Step::Guard(_, epsilon) = step { epsilon.sqrt() } else { 0.0 });
    let magnitudes = b.expr(abs(x))?;
    let largest = b.reduce(Reduce::Max, magnitudes, axes, true)?;
    let scale = b.mul(largest, headroom.recip())?;
    let mut scale = b.max(scale, epsilons.fold(LEAST, f32::max))?;

    let squares = b.expr(square(x / scale))?;
    let mut radicand = b.emit(sum.op.clone(), &[squares])?;
    for step in steps.into_iter().rev() {
        radicand = match step {
            Step::Move(op) => {
                scale = b.emit(op.clone(), &[scale])?;
                b.emit(op, &[radicand])?
            }
            Step::Scale(factor) => b.mul(radicand, factor)?,
            Step::Guard(guard, epsilon) => {
                let root = b.div(epsilon.sqrt(), scale)?;
                let epsilon = b.square(root)?;
                b.binary(if matches!(guard, Guard::Added) { Binary::Add } else { Binary::Max }, radicand, epsilon)?
            }
        };
    }
    Ok(b.expr(if is_reciprocal { rsqrt(radicand) / scale } else { sqrt(radicand) * scale })?)
}

/// The reduction that `value` follows from, and the steps between them from the last to the first.
fn sum_behind(b: &Builder, mut value: Value) -> Match<(Node, Vec<Step>)> {
    let mut steps = Vec::new();
    while steps.len() < MAX_DISTANCE {
        let node = producer(b, value)?;
        let (operand, step) = match (&node.op, as_guard(b, &node)) {
            (Op::Reduce { .. }, _) => return Ok((node, steps)),
            (_, Ok((operand, guard, epsilon))) => (operand, Step::Guard(guard, epsilon)),
            (Op::Reshape(_) | Op::Transpose(_) | Op::Broadcast(_), _) => (node.inputs[0], Step::Move(node.op.clone())),
            (Op::Binary(Binary::Mul), _) => (node.inputs[0], Step::Scale(number(b, node.inputs[1])? as f32)),
            (Op::Binary(Binary::Div), _) => (node.inputs[0], Step::Scale(number(b, node.inputs[1])?.recip() as f32)),
            _ => return Err(Miss),
        };
        steps.push(step);
        value = operand;
    }
    Err(Miss)
}

/// What `squares` are the squares of.
fn root_of(b: &mut Builder, squares: Value) -> Match {
    let node = producer(b, squares)?;
    match (&node.op, node.inputs.as_slice()) {
        (Op::Unary(Unary::Square), &[x]) => Ok(x),
        (Op::Binary(Binary::Mul), &[x, y]) if x == y => Ok(x),
        (Op::Binary(Binary::Pow), &[x, power]) if number(b, power)? == 2.0 => Ok(x),
        (Op::Binary(Binary::SquaredDifference), &[x, y]) => Ok(b.sub(x, y)?),
        (Op::Reshape(_) | Op::Transpose(_), &[moved]) => {
            let x = root_of(b, moved)?;
            Ok(b.emit(node.op.clone(), &[x])?)
        }
        _ => Err(Miss),
    }
}
