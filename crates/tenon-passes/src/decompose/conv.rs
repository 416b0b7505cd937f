//! Convolutions as simpler ones, and in the end as matrix products.

use tenon_ir::op::{PadMode, Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Quant, Result, Shape, Site, Tensor, Value, error};
use tenon_ops::Shorthands;

use super::product::{real_weights, with_bias};
use crate::rewrite::{emit_instead, emit_on_weights, every, few_enough, known};

/// Takes away the first spatial axis: each of its taps is a convolution over the others, and they add up.
pub(super) fn conv(b: &mut Builder, site: Site, window: &[WindowAxis], groups: usize) -> Result<Value> {
    let (x, weights, result) = (site.inputs[0], real_weights(b, site.inputs[1])?, &site.types[0].shape);
    let Some((first, others)) = window.split_first() else {
        return if groups == 1 { b.emit(Op::FULLY_CONNECTED, site.inputs) } else { in_groups(b, site) };
    };
    let padded = b.pad_axis(x, 1, [first.before.clone(), first.after.clone()])?;
    let term = |tap: usize| {
        let planes = every(b, padded, 1, tap * first.dilation, &result[1], first.stride)?;
        let batch = b.reshape(planes, [&[&result[0] * &result[1]], &b.shape(planes)[2..]].concat())?;
        let filters = b.slice_axis(weights, 1, tap, 1)?;
        let mut operands = vec![batch, b.squeeze(filters, &[1])?];
        operands.extend(site.inputs.get(2).filter(|_| tap == 0));
        b.emit(Op::Conv { window: others.to_vec(), groups }, &operands)
    };
    let terms = (0..few_enough(first.size, "taps")?).map(term).collect::<Result<Vec<_>>>()?;
    let sum = b.combine(&terms, Builder::add)?;
    b.reshape(sum, result)
}

/// A convolution, or a transposed one, as one for each group.
pub(crate) fn in_groups(b: &mut Builder, site: Site) -> Result<Value> {
    let mut single = site.op.clone();
    let (Op::Conv { groups, .. } | Op::ConvTranspose { groups, .. }) = &mut single else {
        return Err(error!("{} has no groups", site.op.name()));
    };
    let groups = few_enough(std::mem::replace(groups, 1), "groups")?;
    let (x, weights, last) = (site.inputs[0], site.inputs[1], b.rank(site.inputs[0]) - 1);
    let (channels, filters) = (b.dim(weights, last)?, known(&b.dim(weights, 0)?, "a grouped convolution")? / groups);
    let part = |group: usize| {
        let mut operands = vec![b.slice_axis(x, last, &channels * group, &channels)?];
        for &parameter in &site.inputs[1..] {
            operands.push(some_filters(b, parameter, group * filters, filters)?);
        }
        emit_instead(b, site, single.clone(), &operands)
    };
    let parts = (0..groups).map(part).collect::<Result<Vec<_>>>()?;
    b.concat(&parts, last)
}

/// A run of the first axis, with its share of the scales.
fn some_filters(b: &mut Builder, parameter: Value, start: usize, len: usize) -> Result<Value> {
    if let Some(stored) = b.decoded_from(parameter) {
        let stored = some_filters(b, stored, start, len)?;
        return b.emit(Op::Dequantize, &[stored]);
    }
    let per_filter = b.as_constant(parameter).filter(|tensor| tensor.ty().quantized_axis() == Some(0));
    let Some((tensor, quant)) = per_filter.and_then(|tensor| Some((tensor, tensor.quant()?))) else {
        return b.slice_axis(parameter, 0, start, len);
    };
    let (run, filter_bytes) = (start..start + len, tensor.bytes().len() / tensor.shape()[0]);
    let quant = Quant::per_axis(quant.scales[run.clone()].to_vec(), quant.zero_points[run.clone()].to_vec(), 0);
    let bytes = tensor.bytes().slice(run.start * filter_bytes..run.end * filter_bytes);
    let element = tenon_ir::Element::quantized(tensor.dtype(), quant);
    let part = Tensor::from_bytes(element, [&[len], &tensor.shape()[1..]].concat(), bytes)?;
    Ok(b.constant(part))
}

/// A plain convolution with a filter for each phase of the stride, whose results are then interleaved.
///
/// Unlike spreading the input out with zeros, this multiplies no more than the transposed convolution does.
pub(super) fn conv_transpose(
    b: &mut Builder,
    operands: &[Value],
    window: &[WindowAxis],
    groups: usize,
) -> Result<Value> {
    let (x, mut weights) = (operands[0], real_weights(b, operands[1])?);
    let (shape, filters) = (b.shape(x).clone(), b.dim(weights, 0)?);
    let mut plain = Vec::new();
    for (axis, along) in (1..).zip(window) {
        weights = by_phase(b, weights, axis, along)?;
        let taps = along.span().div_ceil(along.stride);
        plain.push(WindowAxis::new(taps, 1, 1).padded(taps - 1, taps - 1));
    }
    let phases = b.emit(Op::Conv { window: plain, groups }, &[x, weights])?;

    // From [n, positions.., filter, phases..] to [n, (position, phase).., filter].
    let (count, positions) = (window.len(), b.shape(phases)[..=window.len()].to_vec());
    let strides = window.iter().map(|along| Dim::from(along.stride));
    let apart =
        b.reshape(phases, positions.iter().cloned().chain([filters.clone()]).chain(strides).collect::<Shape>())?;
    let pairs = (1..=count).flat_map(|axis| [axis, count + 1 + axis]);
    let interleaved = b.transpose(apart, &[0].into_iter().chain(pairs).chain([count + 1]).collect::<Vec<_>>())?;
    let spread = positions[1..].iter().zip(window).map(|(size, along)| size * along.stride);
    let mut result =
        b.reshape(interleaved, [shape[0].clone()].into_iter().chain(spread).chain([filters]).collect::<Shape>())?;

    for (axis, along) in (1..).zip(window) {
        let (size, start) = (along.transposed_output(&shape[axis]), along.before.max(0));
        let missing = (&along.before + &size - b.dim(result, axis)?).max(0);
        result = b.pad_axis(result, axis, [&start - &along.before, missing])?;
        result = b.slice_axis(result, axis, start, size)?;
    }
    with_bias(b, result, operands)
}

/// Deals the taps of one axis out to a filter for each phase, in reverse. The phase varies fastest among the filters.
fn by_phase(b: &mut Builder, weights: Value, axis: usize, along: &WindowAxis) -> Result<Value> {
    let (shape, taps) = (b.shape(weights).clone(), along.span().div_ceil(along.stride));
    let (between, inner): (Dim, Dim) = (shape[1..axis].iter().product(), shape[axis + 1..].iter().product());
    let pad_end = |b: &mut Builder, x: Value, width: usize| {
        let widths = [0, width, 0].map(|after| [Dim::ZERO, after.into()]).to_vec();
        emit_on_weights(b, Op::Pad { mode: PadMode::Constant, widths }, x)
    };
    let outer = &shape[0] * &between;
    let single = b.reshape(weights, [&outer * along.size, Dim::ONE, inner.clone()])?;
    let dilated = pad_end(b, single, along.dilation - 1)?;
    let dilated = b.reshape(dilated, [outer, Dim::from(along.size) * along.dilation, inner.clone()])?;
    let trimmed = b.slice_axis(dilated, 1, 0, along.span())?;
    let whole = pad_end(b, trimmed, taps * along.stride - along.span())?;
    let dealt = b.reshape(whole, [shape[0].clone(), between, taps.into(), along.stride.into(), inner])?;
    let reversed = b.slice_span(dealt, 2, Span { start: (taps - 1).into(), len: taps.into(), step: -1 })?;
    let by_phase = b.move_axis(reversed, 3, 1)?;
    b.reshape(by_phase, shape.with(0, &shape[0] * along.stride).with(axis, taps))
}
