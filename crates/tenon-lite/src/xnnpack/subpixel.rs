//! A transposed convolution as a plain one that gives a whole block of output for each position.
//!
//! XNNPACK's own kernel for it works a pixel at a time, and takes three to ten times as long.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Op};
use tenon_passes::in_phases;
use tenon_passes::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(with_whole_strides)];
pub(super) const GROWING_RULES: &[Rule] = rules![rounding(with_any_window)];

/// Such a window needs no more weights than it had.
fn with_whole_strides(b: &mut Builder, at: At) -> Match {
    let Op::ConvTranspose { window, .. } = at.op else { return Err(Miss) };
    require(window.iter().all(|axis| axis.size.is_multiple_of(axis.stride)))?;
    with_any_window(b, at)
}

/// The window is filled up with zeros to a whole number of strides.
fn with_any_window(b: &mut Builder, at: At) -> Match {
    let Op::ConvTranspose { window, groups: 1 } = at.op else { return Err(Miss) };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let stride = window.first().ok_or(Miss)?.stride;
    let suits = |axis: &WindowAxis| axis.stride == stride && axis.dilation == 1 && axis.size >= stride;
    require(window.len() <= 2 && window.iter().all(suits) && layer.own_weights(b).is_ok())?;
    Ok(in_phases(b, at.inputs, window, 1, at.ty())?)
}
