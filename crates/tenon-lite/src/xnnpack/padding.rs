//! Padding, which runtimes do an element or a pixel at a time.

use std::ops::RangeInclusive;

use tenon_ir::op::{PadMode, Pool};
use tenon_ir::{Builder, Dim, Op, Tensor};
use tenon_passes::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(pad_whole_rows), exact(gather_mirrored_edges)];

const MAX_CHANNELS: usize = 32;

/// Narrower edges become slices, which stay in the delegate. Wider ones would need long tables.
const GATHERED_WIDTHS: RangeInclusive<usize> = 16..=4096;

/// Whole rows go faster than pixels of few channels. This is for a max pool whose padding needs an op of its own,
/// after a ReLU, so that zeros never win.
fn pad_whole_rows(b: &mut Builder, at: At) -> Match {
    let (Op::Pool { kind: Pool::Max, window }, &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    let (&[batch, height, width, channels], [down, across]) = (&b.shape(x).sizes().ok_or(Miss)?[..], &window[..])
    else {
        return Err(Miss);
    };
    let (height, width) = (Dim::from(height), Dim::from(width));
    let is_implicit =
        (down.is_same(&height) && across.is_same(&width)) || (down.is_valid(&height) && across.is_valid(&width));
    require(is_f32(at.ty()) && channels <= MAX_CHANNELS && !is_implicit)?;
    require(b.is_never_negative(x) && window.iter().all(always_meets_input))?;

    let rows = b.reshape(x, [batch.into(), height, &width * channels])?;
    let sides = [&across.before * channels, &across.after * channels];
    let padded = b.pad(rows, vec![[Dim::ZERO, Dim::ZERO], [down.before.clone(), down.after.clone()], sides])?;
    let image =
        b.reshape(padded, [batch.into(), b.dim(padded, 1)?, width + &across.before + &across.after, channels.into()])?;
    let window = window.iter().map(|axis| axis.padded(0, 0)).collect();
    Ok(b.emit(Op::Pool { kind: Pool::Max, window }, &[image])?)
}

/// The kernel for mirror padding finds the source of every element. Only the edges of a long signal need that.
fn gather_mirrored_edges(b: &mut Builder, at: At) -> Match {
    let (Op::Pad { mode: mode @ (PadMode::Reflect | PadMode::Symmetric), widths }, &[x]) = (at.op, at.inputs) else {
        return Err(Miss);
    };
    let padded: Vec<usize> = (0..widths.len()).filter(|&axis| widths[axis].iter().any(|width| *width != 0)).collect();
    let [axis] = padded[..] else { return Err(Miss) };
    let sizes = [&widths[axis][0], &b.shape(x)[axis], &widths[axis][1]].map(Dim::size);
    let [Some(before), Some(size), Some(after)] = sizes else { return Err(Miss) };
    require(is_f32(at.ty()) && GATHERED_WIDTHS.contains(&(before + after)))?;
    require(2 * (before + after) <= size)?;

    let skipped = usize::from(*mode == PadMode::Reflect);
    let mut edge = |start: usize, width: usize| {
        let positions =
            b.constant(Tensor::vector((start..start + width).rev().map(|position| position as i32).collect()));
        b.gather(x, positions, axis)
    };
    let parts = [edge(skipped, before)?, x, edge(size - skipped - after, after)?];
    Ok(b.concat(&parts, axis)?)
}
