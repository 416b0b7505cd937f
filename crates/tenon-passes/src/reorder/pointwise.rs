//! A pointwise convolution commutes with whatever takes weighted averages of pixels.

use tenon_ir::op::{Pool, Reduce};
use tenon_ir::{Builder, Op};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(before_upsampling), rounding(after_averaging)];

/// More output channels than this many times the input's make resizing them cost more than is saved.
const MAX_WIDENING: f64 = 2.0;

fn before_upsampling(b: &mut Builder, at: At) -> Match {
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let resized = single_use(b, layer.x)?;
    let (x, large) = (resized.inputs[0], volume(b.shape(layer.x)));
    require(layer.is_pointwise() && matches!(resized.op, Op::Resize { .. }))?;
    require(volume(b.shape(x)) < large && volume(at.shape()) <= MAX_WIDENING * large)?;
    let small = Weighted { x, ..layer }.emit(b)?;
    Ok(b.emit(resized.op, &[small])?)
}

fn after_averaging(b: &mut Builder, at: At) -> Match {
    let averages = match at.op {
        Op::Reduce { kind: Reduce::Mean, axes } => !axes.contains(&(at.ty().rank() - 1)),
        op => matches!(op, Op::Pool { kind: Pool::Average, .. }),
    };
    require(averages && volume(at.shape()) < volume(b.shape(at.inputs[0])))?;
    let layer = Weighted::behind(b, at.inputs[0])?;
    require(layer.is_pointwise() && b.is_weights(layer.weights))?;
    Weighted { x: at.on(b, &[layer.x])?, ..layer }.emit(b)
}
