//! A delegate pads one pixel at a time, which is slow where a pixel has few channels. Whole rows go faster.

use tenon_ir::op::Pool;
use tenon_ir::{Builder, Dim, Op};

use crate::rules::Rule::{self, Exact};
use crate::rules::*;

pub(super) const RULES: &[Rule] = &[Exact(pad_whole_rows)];

const MAX_CHANNELS: usize = 32;

/// For a max pool whose padding needs an op of its own, after a ReLU, so that zeros never win.
fn pad_whole_rows(b: &mut Builder, at: At) -> Match {
    let (Op::Pool { kind: Pool::Max, window }, &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    let (&[batch, height, width, channels], [down, across]) = (&b.shape(x).sizes().ok_or(Miss)?[..], &window[..])
    else {
        return Err(Miss);
    };
    let (height, width) = (Dim::from(height), Dim::from(width));
    let is_implicit =
        (down.is_same(&height) && across.is_same(&width)) || (down.is_valid(&height) && across.is_valid(&width));
    require(at.tuning.delegated && is_f32(at.ty()) && channels <= MAX_CHANNELS && !is_implicit)?;
    require(lower_bound(b, x) >= 0.0 && window.iter().all(always_meets_input))?;

    let rows = b.reshape(x, [batch.into(), height, &width * channels])?;
    let sides = [&across.before * channels, &across.after * channels];
    let padded = b.pad(rows, vec![[Dim::ZERO, Dim::ZERO], [down.before.clone(), down.after.clone()], sides])?;
    let picture =
        b.reshape(padded, [batch.into(), b.dim(padded, 1)?, width + &across.before + &across.after, channels.into()])?;
    let window = window.iter().map(|axis| axis.padded(0, 0)).collect();
    Ok(b.emit(Op::Pool { kind: Pool::Max, window }, &[picture])?)
}
