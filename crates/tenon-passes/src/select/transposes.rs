//! Transposes that a target's rules leave behind, and that need not move anything.

use tenon_ir::{Builder, Op, Value};

use crate::layout::as_reshape;
use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(concat_in_place), exact(as_reshape)];

/// Slices of size 1, such as the heads of an attention, are joined where the transpose after them would put them.
fn concat_in_place(b: &mut Builder, at: At) -> Match {
    let Op::Transpose(perm) = at.op else { return Err(Miss) };
    let joined = single_use(b, at.inputs[0])?;
    let Op::Concat { axis } = joined.op else { return Err(Miss) };
    let others = perm.iter().filter(|&&other| other != axis);
    let position = perm.iter().position(|&other| other == axis).ok_or(Miss)?;
    require(is_f32(at.ty()) && position + 1 < perm.len() && others.is_sorted())?;
    require(joined.inputs.iter().all(|&part| b.shape(part)[axis] == 1))?;
    let parts = joined.inputs.iter().map(|&part| Ok(b.reshape(part, at.shape().with(position, 1))?));
    let parts: Vec<Value> = parts.collect::<Match<_>>()?;
    Ok(b.concat(&parts, position)?)
}
