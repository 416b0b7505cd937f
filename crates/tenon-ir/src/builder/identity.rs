//! Ops that need no node: they do nothing, or merge with the node before them at no cost.

use super::Builder;
use crate::{Op, Result, Tensor, Type, Value, permutation};

impl Builder {
    pub(super) fn simplified(&mut self, op: &Op, operands: &[Value], types: &[Type]) -> Result<Option<Vec<Value>>> {
        if let Op::Dims { dtype, shape, values } = op
            && let Some(known) = values.iter().map(|dim| dim.known()).collect::<Option<Vec<_>>>()
        {
            return Ok(Some(vec![self.constant(Tensor::from_i64s(*dtype, shape.as_slice(), known))]));
        }
        let Some(&x) = operands.first() else { return Ok(None) };
        if let [ty] = types
            && ty == self.ty(x)
            && keeps_elements_in_place(op, operands.len())
        {
            return Ok(Some(vec![x]));
        }
        let producer = self.producer(x).map(|node| (&node.op, node.inputs.as_slice()));
        let result = match (op, producer) {
            (Op::Reshape(_), Some((Op::Reshape(_), &[source]))) => self.emit(op.clone(), &[source])?,
            (Op::Transpose(second), Some((Op::Transpose(first), &[source]))) => {
                self.emit(Op::Transpose(permutation::apply(first, second)), &[source])?
            }
            (Op::Reshape(_) | Op::Retype(_), Some((Op::Constant(tensor), _))) => {
                let Some(sizes) = types[0].shape.sizes() else { return Ok(None) };
                self.constant(Tensor::from_bytes(types[0].element(), sizes, tensor.bytes().clone())?)
            }
            (Op::Concat { axis }, _) => {
                let filled: Vec<Value> =
                    operands.iter().copied().filter(|&part| self.shape(part)[*axis] != 0).collect();
                if filled.is_empty() || filled.len() == operands.len() {
                    return Ok(None);
                }
                return self.emit_like(op.clone(), &filled, types).map(Some);
            }
            (Op::Require { .. }, _) if self.as_bool(x) == Some(true) => operands[1],
            (Op::If { then, otherwise }, _) => {
                let Some(taken) = self.as_bool(x) else { return Ok(None) };
                let branch = if taken { then } else { otherwise };
                return self.inline((**branch).clone(), &operands[1..]).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }

    /// The truth of a constant whose elements are all the same.
    pub fn as_bool(&self, value: Value) -> Option<bool> {
        self.as_constant(value)?.splat().map(|stored| stored != 0.0)
    }
}

/// Whether the op does nothing, given that its result has the type of its first operand.
fn keeps_elements_in_place(op: &Op, operand_count: usize) -> bool {
    match op {
        Op::Reshape(_) | Op::Broadcast(_) | Op::Tile(_) | Op::Pad { .. } | Op::Split { .. } => true,
        Op::Cast(_) | Op::Retype(_) | Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } | Op::Reduce { .. } => true,
        Op::Transpose(perm) => permutation::is_identity(perm),
        Op::Slice(spans) => spans.iter().all(|span| span.is_whole(&span.len)),
        Op::Concat { .. } => operand_count == 1,
        Op::Clamp { min, max } => *min == f32::NEG_INFINITY && *max == f32::INFINITY,
        _ => false,
    }
}
