//! A transposed convolution as a plain one that gives a whole block of output for each position.
//!
//! XNNPACK's own kernel for it works a pixel at a time, and takes three to ten times as long.

use tenon_ir::op::{Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Shape};
use tenon_passes::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(with_whole_strides)];
pub(super) const GROWING_RULES: &[Rule] = rules![rounding(with_any_window)];

/// Reordering the weights takes a table of the square of this.
const MAX_TAPS: usize = 1024;

/// Such a window needs no more weights than it had.
fn with_whole_strides(b: &mut Builder, at: At) -> Match {
    let Op::ConvTranspose { window, .. } = at.op else { return Err(Miss) };
    require(window.iter().all(|axis| axis.size.is_multiple_of(axis.stride)))?;
    with_any_window(b, at)
}

/// The window is filled up with zeros to a whole number of strides.
fn with_any_window(b: &mut Builder, at: At) -> Match {
    let Op::ConvTranspose { window, groups: 1 } = at.op else { return Err(Miss) };
    let mut layer = Weighted::new(b, at.op, at.inputs)?;
    let (block, rank) = (window.first().ok_or(Miss)?.stride, window.len());
    let suits =
        |axis: &WindowAxis| axis.stride == block && axis.dilation == 1 && (block..=MAX_TAPS).contains(&axis.size);
    require(rank <= 2 && window.iter().all(suits) && layer.own_weights(b).is_ok())?;

    // Before it is cut, output `j * block + phase` is the sum of `x[j - m] * weights[m * block + phase]` over `m`.
    let (mut plain, mut cuts, mut split) = (Vec::new(), Vec::new(), Shape::from([layer.outputs]));
    for (axis, position) in window.iter().zip(1..) {
        let taps = axis.size.div_ceil(block);
        let old_tap = |new: usize| (taps - 1 - new / block) * block + new % block;
        let row = |new| (0..axis.size).map(|old| f32::from(old == old_tap(new))).collect();
        layer.weights = mix_taps(b, layer.weights, position, &(0..taps * block).map(row).collect::<Vec<Vec<_>>>())?;
        split.extend([Dim::from(taps), Dim::from(block)]);
        let (first, end) = (axis.before.floor_div(block), (&axis.before + &at.shape()[position]).ceil_div(block));
        plain.push(WindowAxis::new(taps, 1, 1).padded(Dim::from(taps - 1) - &first, end - b.dim(layer.x, position)?));
        cuts.push(&axis.before - first * block);
    }
    let (channels, phases) = (b.dim(layer.weights, rank + 1)?, block.pow(rank as u32));
    split.push(channels.clone());
    let split = b.reshape(layer.weights, split)?;
    let phases_first = b.transpose(split, if rank == 1 { &[2, 0, 1, 3] } else { &[2, 4, 0, 1, 3, 5] })?;
    let filters = std::iter::once(phases * layer.outputs).chain(plain.iter().map(|axis| axis.size));
    layer.weights = b.reshape(phases_first, filters.map(Dim::from).chain([channels]).collect::<Shape>())?;
    if let Some(bias) = layer.bias {
        layer.bias = Some(b.emit_folded(Op::Tile(vec![phases.into()]), &[bias])?[0]);
    }

    let blocks = Weighted { op: Op::Conv { window: plain, groups: 1 }, ..layer }.emit(b)?;
    let uncut = match rank {
        1 => b.reshape(blocks, at.shape().with(1, b.dim(blocks, 1)? * block))?,
        _ => b.emit(Op::DepthToSpace { block }, &[blocks])?,
    };
    let mut spans: Vec<_> = at.shape().iter().map(Span::whole).collect();
    spans[1..].iter_mut().zip(cuts).for_each(|(span, start)| span.start = start);
    Ok(b.emit(Op::Slice(spans), &[uncut])?)
}
