//! Explicit padding becomes that of the window after it.

use tenon_ir::op::{PadMode, Pool, WindowAxis};
use tenon_ir::{Builder, Op, Value, Values};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(into_convolution), exact(into_max_pool)];

/// The operands of the pad that computes `padded`, and `window` with that padding as its own.
fn unpadded(b: &Builder, padded: Value, window: &[WindowAxis]) -> Match<(Values, Vec<WindowAxis>)> {
    let pad = single_use(b, padded)?;
    let Op::Pad { mode: PadMode::Constant, widths } = &pad.op else { return Err(Miss) };
    let [batch, spatial @ .., channels] = widths.as_slice() else { return Err(Miss) };
    require(batch.iter().chain(channels).all(|width| *width == 0))?;
    let axes = window.iter().zip(spatial);
    let window = axes.map(|(axis, [before, after])| axis.padded(&axis.before + before, &axis.after + after)).collect();
    Ok((pad.inputs, window))
}

fn into_convolution(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups } = at.op else { return Err(Miss) };
    let (operands, window) = unpadded(b, at.inputs[0], window)?;
    require(operands.len() == 1)?;
    let operands = [&operands, &at.inputs[1..]].concat();
    Ok(b.emit_like(Op::Conv { window, groups: *groups }, &operands, at.types)?[0])
}

/// Right if the padding never wins: it is no greater than any element, and each window holds a real one.
fn into_max_pool(b: &mut Builder, at: At) -> Match {
    let Op::Pool { kind: Pool::Max, window } = at.op else { return Err(Miss) };
    let (operands, window) = unpadded(b, at.inputs[0], window)?;
    let fill = operands.get(1).map_or(Ok(0.0), |&fill| number(b, fill))?;
    let never_wins = fill == f64::NEG_INFINITY || (fill <= 0.0 && b.is_never_negative(operands[0]));
    require(is_f32(at.ty()) && never_wins && window.iter().all(always_meets_input))?;
    Ok(b.emit(Op::Pool { kind: Pool::Max, window }, &operands[..1])?)
}
