//! Convolutions with taps that only ever meet padding.

use tenon_ir::op::{Span, WindowAxis};
use tenon_ir::{Builder, Op};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(drop_padding_taps)];

/// A dilated window on a small image has taps that only ever meet padding.
fn drop_padding_taps(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups } = at.op else { return Err(Miss) };
    let (mut trimmed, mut operands) = (window.clone(), at.inputs.to_vec());
    require(b.as_constant(operands[1]).is_some() && window.iter().any(WindowAxis::is_padded))?;
    let mut spans: Vec<Span> = b.shape(operands[1]).iter().map(Span::whole).collect();
    for (position, axis) in trimmed.iter_mut().enumerate() {
        let size = b.dim(operands[0], position + 1)?;
        let is_busy = |&tap: &usize| reach(axis, tap, &size).map_or(true, |outputs| !outputs.is_empty());
        let (first, last) = (0..axis.size).find(is_busy).zip((0..axis.size).rfind(is_busy)).ok_or(Miss)?;
        let dilation = if first == last { 1 } else { axis.dilation };
        let (before, after) =
            (&axis.before - first * axis.dilation, &axis.after - (axis.size - 1 - last) * axis.dilation);
        // A stride can skip the first elements, which no padding expresses.
        require(!before.is_at_most(-1))?;
        *axis = WindowAxis::new(last + 1 - first, axis.stride, dilation).padded(before, after.max(0));
        spans[position + 1] = Span::new(first, axis.size);
    }
    require(trimmed.iter().zip(window).any(|(new, old)| new.size < old.size))?;
    operands[1] = b.emit(Op::Slice(spans), &[operands[1]])?;
    Ok(b.emit_like(Op::Conv { window: trimmed, groups: *groups }, &operands, at.types)?[0])
}
