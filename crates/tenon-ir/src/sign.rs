//! What the nodes before a value show of its sign.

use crate::op::{Pool, Unary};
use crate::{Graph, Op, Value};

/// How many nodes are looked at, one before the other.
const DEPTH: usize = 4;

impl Graph {
    /// Whether the type of `x`, or one of the few nodes before it, shows that no element is below zero.
    pub fn is_never_negative(&self, x: Value) -> bool {
        self.is_never_negative_within(x, DEPTH)
    }

    fn is_never_negative_within(&self, x: Value, depth: usize) -> bool {
        let ty = self.ty(x);
        let lowest = ty.dtype.range().map(|range| *range.start());
        let zeros = ty.quant.as_ref().map_or(&[0][..], |quant| &quant.zero_points);
        if zeros.iter().all(|&zero| lowest == Some(zero.into())) {
            return true;
        }
        let Some(node) = self.producer(x).filter(|_| depth > 0) else { return false };
        let inherits = |&operand: &Value| self.is_never_negative_within(operand, depth - 1);
        match &node.op {
            Op::Clamp { min, .. } => *min >= 0.0,
            Op::Unary(Unary::Sigmoid | Unary::Exp | Unary::Abs | Unary::Square | Unary::Sqrt) => ty.dtype.is_float(),
            Op::Concat { .. } => node.inputs.len() <= 8 && node.inputs.iter().all(inherits),
            Op::Pool { kind: Pool::Average, .. } | Op::Resize { .. } => inherits(&node.inputs[0]),
            op => op.is_movement() && inherits(&node.inputs[0]),
        }
    }
}
