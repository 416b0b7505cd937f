//! A convolution of an image whose pixels were repeated multiplies by the same pixel again and again.

use tenon_ir::op::{Coordinates, Interpolation, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Value};
use tenon_passes::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(as_transposed_convolution), rounding(part_by_part)];

/// The weights grow with the square of the factor.
const MAX_FACTOR: usize = 8;
const MAX_TAPS: usize = 9;

/// With fewer channels in a part, adding up the parts costs more than is saved.
const MIN_CHANNELS: usize = 16;

/// The image that `value` repeats the pixels of, and how often along each axis.
fn upsampled(b: &Builder, value: Value) -> Match<(Value, [usize; 2])> {
    let node = single_use(b, value)?;
    let Op::Resize { interpolation: Interpolation::Nearest, coordinates, size } = &node.op else { return Err(Miss) };
    require(*coordinates != Coordinates::AlignCorners)?;
    let factor = |axis: usize| size[axis].exact_div(&b.shape(node.inputs[0])[axis + 1])?.size();
    let factors = [factor(0).ok_or(Miss)?, factor(1).ok_or(Miss)?];
    require(factors.iter().all(|factor| (2..=MAX_FACTOR).contains(factor)))?;
    Ok((node.inputs[0], factors))
}

fn dense_layer<'a>(b: &Builder, at: At<'a>) -> Match<(Weighted, &'a [WindowAxis])> {
    let Op::Conv { window, groups: 1 } = at.op else { return Err(Miss) };
    let is_dense = |axis: &WindowAxis| {
        let keeps_size = axis.before == axis.after && &axis.before * 2 + 1 == Dim::from(axis.size);
        (2..=MAX_TAPS).contains(&axis.size) && axis.stride == 1 && axis.dilation == 1 && keeps_size
    };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    require(window.iter().all(is_dense) && layer.own_weights(b).is_ok())?;
    Ok((layer, window))
}

/// The taps that meet one pixel are summed beforehand: after doubling, 16 products for each pixel in place of 36.
fn as_transposed_convolution(b: &mut Builder, at: At) -> Match {
    let (layer, window) = dense_layer(b, at)?;
    transposed(b, layer, window)
}

fn transposed(b: &mut Builder, mut layer: Weighted, window: &[WindowAxis]) -> Match {
    let (x, factors) = upsampled(b, layer.x)?;
    let mut spread = Vec::new();
    for (position, (axis, factor)) in window.iter().zip(factors).enumerate() {
        let meets = |new: usize, old: usize| (axis.size - 1..axis.size - 1 + factor).contains(&(new + old));
        let row = |new| (0..axis.size).map(|old| f32::from(meets(new, old))).collect();
        let rows: Vec<Vec<f32>> = (0..axis.size + factor - 1).map(row).collect();
        layer.weights = mix_taps(b, layer.weights, position + 1, &rows)?;
        spread.push(WindowAxis::new(rows.len(), factor, 1).padded(&axis.before, &axis.after));
    }
    Weighted { op: Op::ConvTranspose { window: spread, groups: 1 }, x, ..layer }.emit(b)
}

/// A convolution of joined channels is the sum of one for each part, as in a U-Net's decoder.
fn part_by_part(b: &mut Builder, at: At) -> Match {
    let (layer, window) = dense_layer(b, at)?;
    let joined = single_use(b, layer.x)?;
    require(joined.op == Op::Concat { axis: 3 } && joined.inputs.iter().any(|&part| upsampled(b, part).is_ok()))?;
    let (mut start, mut terms) = (0, Vec::new());
    for x in joined.inputs {
        let channels = b.dim(x, 3)?.size().filter(|&channels| channels >= MIN_CHANNELS).ok_or(Miss)?;
        let weights = b.slice_axis(layer.weights, 3, start, channels)?;
        let part = Weighted { op: layer.op.clone(), x, weights, bias: layer.bias.filter(|_| start == 0), ..layer };
        terms.push(if upsampled(b, x).is_ok() { transposed(b, part, window)? } else { part.emit(b)? });
        start += channels;
    }
    sum(b, &terms)
}
