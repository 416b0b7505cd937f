//! Strided 8-bit convolutions of few channels, as the first layer of an image model is.
//!
//! The integer kernels fill each tap up to a whole number of dot products, so 3 channels take as long as 8. Seen as one
//! pixel, the neighbours that a stride covers need fewer taps, and no copy.

use tenon_ir::op::{PadMode, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op};
use tenon_passes::rules::*;

use super::integers::MIN_ELEMENTS;

pub(super) const RULES: &[Rule] = rules![exact(join_pixels)];

/// The bytes that a kernel takes from a tap at a time: with ARM's `sdot`, and with `smmla` or on x86.
const DOT_WIDTHS: [usize; 2] = [4, 8];
/// Finding a tap's pixels takes as long as multiplying this many of their channels.
const TAP_IN_CHANNELS: usize = 6;

fn join_pixels(b: &mut Builder, at: At) -> Match {
    let (Op::Conv { window, groups: 1 }, &[x, weights, ..]) = (at.op, at.inputs) else { return Err(Miss) };
    let (across, others) = window.split_last().ok_or(Miss)?;
    let (axis, stride) = (window.len(), across.stride);
    require(stride > 1 && across.dilation == 1 && volume(at.shape()) >= MIN_ELEMENTS)?;
    require(b.as_constant(weights).is_some() && b.ty(weights).is_quantized() && b.uses(weights) <= 1)?;
    require(b.dtype(x) != DType::I16)?;
    let sizes = [&across.before, &b.shape(x)[axis], &b.shape(x)[axis + 1], &at.shape()[axis]].map(Dim::size);
    let [Some(before), Some(width), Some(channels), Some(outputs)] = sizes else { return Err(Miss) };

    let joined_before = before.div_ceil(stride);
    let leading_zeros = joined_before * stride - before;
    let taps = (leading_zeros + across.size).div_ceil(stride);
    let joined_after = (outputs + taps - 1).checked_sub(joined_before + width / stride).ok_or(Miss)?;
    let cost = |taps: usize, depth: usize, dot: usize| taps * (depth.next_multiple_of(dot) + TAP_IN_CHANNELS);
    let is_faster = |dot| cost(taps, stride * channels, dot) < cost(across.size, channels, dot);
    require(width.is_multiple_of(stride) && DOT_WIDTHS.into_iter().all(is_faster))?;

    let mut widths = vec![[Dim::ZERO, Dim::ZERO]; axis + 2];
    widths[axis] = [leading_zeros, taps * stride - leading_zeros - across.size].map(Dim::from);
    let mut operands = at.inputs.to_vec();
    operands[1] = b.emit_folded(Op::Pad { mode: PadMode::Constant, widths }, &[weights])?[0];
    for (operand, pixels) in operands.iter_mut().zip([width / stride, taps]) {
        let shape = [&b.shape(*operand)[..axis], &[pixels.into(), (stride * channels).into()]].concat();
        *operand = b.reshape(*operand, shape)?;
    }
    let window = [others, &[WindowAxis::new(taps, 1, 1).padded(joined_before, joined_after)]].concat();
    Ok(b.emit_as(Op::Conv { window, groups: 1 }, &operands, at.ty().element())?)
}
