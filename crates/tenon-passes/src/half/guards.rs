//! Epsilons that are 0 in `f16`, and so no longer keep a value off a pole.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, DType, Node, Op, Value};

use super::{LARGEST, LEAST};
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(bound_result), exact(nonzero_divisor)];

/// From a divisor back to its epsilon lie a root, a broadcast and a reshape or two.
const MAX_DISTANCE: usize = 5;

/// How a node keeps its operand at or above an epsilon.
#[derive(Clone, Copy)]
pub(super) enum Guard {
    Added,
    Bounded,
}

/// The node as an operand, a guard and its epsilon.
pub(super) fn as_guard(b: &Builder, node: &Node) -> Match<(Value, Guard, f32)> {
    let by =
        |guard| either_order([node.inputs[0], node.inputs[1]], |x, epsilon| Ok((x, guard, number(b, epsilon)? as f32)));
    let (x, guard, epsilon) = match node.op {
        Op::Binary(Binary::Add) => by(Guard::Added)?,
        Op::Binary(Binary::Max) => by(Guard::Bounded)?,
        Op::Clamp { min, max } if max >= LARGEST => (node.inputs[0], Guard::Bounded, min),
        _ => return Err(Miss),
    };
    require(epsilon >= 0.0 && b.shape(x) == b.shape(node.outputs[0]))?;
    Ok((x, guard, epsilon))
}

/// The epsilon that `value` would be where it is 0 in `f16`, and whether a root was taken of that.
fn lost_epsilon(b: &Builder, mut value: Value) -> Match<(f32, bool)> {
    let mut has_root = false;
    for _ in 0..MAX_DISTANCE {
        let node = producer(b, value)?;
        if let Ok((.., epsilon)) = as_guard(b, &node) {
            return require(epsilon > 0.0 && epsilon < LEAST).map(|()| (epsilon, has_root));
        }
        require(node.op.is_movement() || (!has_root && node.op == Op::Unary(Unary::Sqrt)))?;
        (value, has_root) = (node.inputs[0], has_root || !node.op.is_movement());
    }
    Err(Miss)
}

/// The function of the epsilon is within range, though the epsilon is not.
fn bound_result(b: &mut Builder, at: At) -> Match {
    require(is_f32(at.ty()) && matches!(at.op, Op::Unary(Unary::Log | Unary::Rsqrt)))?;
    let (epsilon, has_root) = lost_epsilon(b, at.inputs[0])?;
    let (least, result) = (if has_root { epsilon.sqrt() } else { epsilon }, at.on(b, at.inputs)?);
    Ok(match at.op {
        Op::Unary(Unary::Log) => b.max(result, least.ln())?,
        _ => b.min(result, least.sqrt().recip().min(LARGEST))?,
    })
}

/// Where such a divisor is 0, so is what it divides, as in the mean of no elements or the direction of no vector.
fn nonzero_divisor(b: &mut Builder, at: At) -> Match {
    let [x, divisor] = at.binary(Binary::Div)?;
    require(is_f32(at.ty()))?;
    let (epsilon, has_root) = lost_epsilon(b, divisor)?;
    let is_zero = b.compare(Compare::Equal, divisor, 0.0)?;
    let is_zero = b.cast(is_zero, DType::F32)?;
    let least = if has_root { epsilon.sqrt().max(LEAST) } else { LEAST };
    Ok(b.expr(x / (divisor + is_zero * least))?)
}
