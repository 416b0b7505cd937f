//! An activation costs nothing right after the layer or the sum that it can be fused with.

use tenon_ir::op::Binary;
use tenon_ir::{Builder, Op, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(clamp_before_moving)];

const MAX_DISTANCE: usize = 4;

fn can_fuse(op: &Op) -> bool {
    matches!(op, Op::Binary(Binary::Add) | Op::Conv { .. } | Op::FullyConnected { .. })
}

fn clamp_before_moving(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::Clamp { .. }) && is_f32(at.ty()) && !can_fuse(&single_use(b, at.inputs[0])?.op))?;
    clamped(b, at.op, at.inputs[0], MAX_DISTANCE)
}

fn clamped(b: &mut Builder, clamp: &Op, value: Value, distance: usize) -> Match {
    let (node, distance) = (single_use(b, value)?, distance.checked_sub(1).ok_or(Miss)?);
    if can_fuse(&node.op) {
        return Ok(b.emit(clamp.clone(), &[value])?);
    }
    require(matches!(node.op, Op::Slice(_) | Op::Reshape(_) | Op::Concat { .. } | Op::DepthToSpace { .. }))?;
    let parts: Vec<Value> = node.inputs.iter().map(|&part| clamped(b, clamp, part, distance)).collect::<Match<_>>()?;
    Ok(b.emit(node.op, &parts)?)
}
