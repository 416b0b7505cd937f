//! A transposed convolution as a plain one.
//!
//! Results whose positions are equal modulo the stride see the same taps. So each such phase gets its own filters, and
//! the phases' results are interleaved. Unlike spreading the input out with zeros, this adds next to no products.

use tenon_ir::op::{PadMode, Span, WindowAxis};
use tenon_ir::{Builder, Dim, Element, Op, Quant, Result, Shape, Tensor, Type, Value, limit};

use super::product::real_weights;
use crate::rewrite::emit_on_weights;

/// Limits on the zeros that the weights are filled up with.
const MAX_GROWTH: usize = 64;
const SMALL_WEIGHT_BYTES: usize = 64 << 20;

/// Quantized weights must have one zero point, and scales for the whole tensor or for each filter.
pub fn in_phases(
    b: &mut Builder,
    operands: &[Value],
    window: &[WindowAxis],
    groups: usize,
    result: &Type,
) -> Result<Value> {
    let x = operands[0];
    let weights = if result.is_quantized() { operands[1] } else { real_weights(b, operands[1])? };
    let filters = &result.shape[window.len() + 1];
    let mut plain_operands = vec![x, weights_by_phase(b, weights, window, groups)?];
    if let Some(&bias) = operands.get(2) {
        let plain = without_scales(b, bias)?;
        let by_group = b.reshape(plain, [groups.into(), filters.floor_div(groups)])?;
        let repeated = emit_on_weights(b, Op::Tile(vec![Dim::ONE, phases(window).into()]), by_group)?;
        let repeated = b.reshape(repeated, [filters * phases(window)])?;
        plain_operands.push(with_scales_of(b, repeated, bias, phases(window), groups)?);
    }

    // Before it is cut, the result at `step * stride + phase` is the sum of `x[step - m] * weights[m * stride + phase]`.
    let mut plain = Vec::new();
    let mut spans: Vec<Span> = result.shape.iter().map(Span::whole).collect();
    for (axis, along) in (1..).zip(window) {
        let taps = taps_of_a_phase(along);
        let first_step = along.before.floor_div(along.stride).min(taps - 1);
        let end_step = (&along.before + &result.shape[axis]).ceil_div(along.stride);
        let after = (end_step - b.dim(x, axis)?).max(0);
        plain.push(WindowAxis::new(taps, 1, 1).padded(Dim::from(taps - 1) - &first_step, after));
        spans[axis].start = &along.before - first_step * along.stride;
    }
    let by_phase = b.emit_as(Op::Conv { window: plain, groups }, &plain_operands, result.element())?;
    let uncut = interleaved(b, by_phase, window, groups, filters)?;
    b.emit(Op::Slice(spans), &[uncut])
}

fn phases(window: &[WindowAxis]) -> usize {
    window.iter().fold(1, |phases, along| phases.saturating_mul(along.stride))
}

fn taps_of_a_phase(along: &WindowAxis) -> usize {
    along.span().div_ceil(along.stride)
}

/// From `[n, steps.., (group, phases.., filter)]` to `[n, (step, phase).., (group, filter)]`.
fn interleaved(b: &mut Builder, y: Value, window: &[WindowAxis], groups: usize, filters: &Dim) -> Result<Value> {
    if let ([down, across], 1) = (window, groups)
        && down.stride == across.stride
        && down.stride > 1
    {
        return b.emit(Op::DepthToSpace { block: down.stride }, &[y]);
    }
    let rank = window.len();
    let steps = b.shape(y)[..=rank].to_vec();
    let strides = window.iter().map(|along| Dim::from(along.stride));
    let channels = [groups.into()].into_iter().chain(strides).chain([filters.floor_div(groups)]);
    let apart = b.reshape(y, steps.iter().cloned().chain(channels).collect::<Shape>())?;
    let pairs = (1..=rank).flat_map(|axis| [axis, rank + 1 + axis]);
    let paired =
        b.transpose(apart, &[0].into_iter().chain(pairs).chain([rank + 1, 2 * rank + 2]).collect::<Vec<_>>())?;
    let spread = steps[1..].iter().zip(window).map(|(size, along)| size * along.stride);
    b.reshape(paired, [steps[0].clone()].into_iter().chain(spread).chain([filters.clone()]).collect::<Shape>())
}

/// From `[(group, filter), taps.., in]` to `[(group, phases.., filter), taps of a phase.., in]`.
fn weights_by_phase(b: &mut Builder, weights: Value, window: &[WindowAxis], groups: usize) -> Result<Value> {
    let ty = b.ty(weights).clone();
    let bytes = ty.bytes().unwrap_or(0);
    let grow = |bytes: usize, along: &WindowAxis| {
        bytes.saturating_mul(along.size * along.dilation + along.stride) / along.size
    };
    limit!(
        window.iter().fold(bytes, grow) <= bytes.saturating_mul(MAX_GROWTH).max(SMALL_WEIGHT_BYTES),
        "its stride or dilation would make the weights more than {MAX_GROWTH} times as large"
    );
    let zero_point = ty.quant.as_ref().map_or(0, |quant| quant.zero_points[0]);
    let mut dealt = without_scales(b, weights)?;
    for (axis, along) in (1..).zip(window) {
        dealt = deal_taps(b, dealt, axis, along, ty.shape[0].floor_div(groups), zero_point)?;
    }
    with_scales_of(b, dealt, weights, phases(window), groups)
}

/// Deals the taps of one axis out to the phases, in reverse. The phase goes just ahead of each run of `filters`.
fn deal_taps(
    b: &mut Builder,
    weights: Value,
    axis: usize,
    along: &WindowAxis,
    filters: Dim,
    zero_point: i32,
) -> Result<Value> {
    let shape = b.shape(weights).clone();
    let taps = taps_of_a_phase(along);
    let outer: Dim = shape[..axis].iter().product();
    let inner: Dim = shape[axis + 1..].iter().product();
    let zero = b.constant(Tensor::from_i64s(b.dtype(weights), [], [zero_point.into()]));
    let pad_end = |b: &mut Builder, x: Value, width: usize| {
        let widths = [0, width, 0].map(|after| [Dim::ZERO, after.into()]).to_vec();
        b.emit_folded(Op::Pad { mode: PadMode::Constant, widths }, &[x, zero]).map(|results| results[0])
    };
    let single = b.reshape(weights, [&outer * along.size, Dim::ONE, inner.clone()])?;
    let dilated = pad_end(b, single, along.dilation - 1)?;
    let dilated = b.reshape(dilated, [outer, Dim::from(along.size) * along.dilation, inner.clone()])?;
    let trimmed = b.slice_axis(dilated, 1, 0, along.span())?;
    let whole = pad_end(b, trimmed, taps * along.stride - along.span())?;
    let runs = shape[0].floor_div(&filters);
    let between = filters * shape[1..axis].iter().product::<Dim>();
    let split = b.reshape(whole, [runs, between, taps.into(), along.stride.into(), inner])?;
    let reversed = b.reverse(split, 2)?;
    let by_phase = b.move_axis(reversed, 3, 1)?;
    b.reshape(by_phase, shape.with(0, &shape[0] * along.stride).with(axis, taps))
}

fn without_scales(b: &mut Builder, x: Value) -> Result<Value> {
    emit_on_weights(b, Op::Retype(b.dtype(x).into()), x)
}

/// Gives `x` the scales of the `parameter` that it repeats for each phase.
fn with_scales_of(b: &mut Builder, x: Value, parameter: Value, phases: usize, groups: usize) -> Result<Value> {
    let Some(quant) = b.ty(parameter).quant.clone() else { return Ok(x) };
    let quant = match quant.axis {
        Some(axis) => {
            let scales = quant.scales.chunks(quant.scales.len() / groups).flat_map(|group| group.repeat(phases));
            Quant::per_axis(scales.collect(), quant.zero_points.repeat(phases), axis)
        }
        None => quant,
    };
    emit_on_weights(b, Op::Retype(Element::quantized(b.dtype(x), quant)), x)
}
