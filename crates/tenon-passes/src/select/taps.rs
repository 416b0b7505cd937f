//! Convolutions whose taps mostly meet padding.

use std::ops::Range;

use tenon_ir::op::{Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op};

use crate::rules::Rule::{self, Exact, Rounding};
use crate::rules::*;

pub(super) const RULES: &[Rule] = &[Exact(drop_idle_taps), Rounding(tap_by_tap)];

/// Splitting a window into single taps pays if no more than this share of its products is with real elements.
const MAX_USEFUL_SHARE: f64 = 0.5;

/// With fewer channels, the slices and sums cost as much as the products that they save.
const MIN_CHANNELS: usize = 64;

/// The output positions at which a tap meets the input, and not its padding.
fn reach(axis: &WindowAxis, tap: usize, size: &Dim) -> Match<Range<usize>> {
    let known = |dim: &Dim| dim.size().ok_or(Miss);
    let (offset, before) = (tap * axis.dilation, known(&axis.before)?);
    let first_at = |position: usize| position.saturating_sub(offset).div_ceil(axis.stride);
    Ok(first_at(before)..first_at(before + known(size)?).min(known(&axis.output(size))?))
}

/// A dilated window on a small image has taps that only ever meet padding.
fn drop_idle_taps(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups } = at.op else { return Err(Miss) };
    let (mut trimmed, mut operands) = (window.clone(), at.inputs.to_vec());
    require(b.as_constant(operands[1]).is_some() && window.iter().any(WindowAxis::is_padded))?;
    let mut spans: Vec<Span> = b.shape(operands[1]).iter().map(Span::whole).collect();
    for (position, axis) in trimmed.iter_mut().enumerate() {
        let size = b.dim(operands[0], position + 1)?;
        let is_busy = |&tap: &usize| reach(axis, tap, &size).map_or(true, |outputs| !outputs.is_empty());
        let (first, last) = (0..axis.size).find(is_busy).zip((0..axis.size).rfind(is_busy)).ok_or(Miss)?;
        let dilation = if first == last { 1 } else { axis.dilation };
        let (before, after) =
            (&axis.before - first * axis.dilation, &axis.after - (axis.size - 1 - last) * axis.dilation);
        *axis = WindowAxis::new(last + 1 - first, axis.stride, dilation).padded(before, after.max(0));
        spans[position + 1] = Span::new(first, axis.size);
    }
    require(trimmed.iter().zip(window).any(|(new, old)| new.size < old.size))?;
    operands[1] = b.emit(Op::Slice(spans), &[operands[1]])?;
    Ok(b.emit_like(Op::Conv { window: trimmed, groups: *groups }, &operands, at.types)?[0])
}

/// Where most taps mostly meet padding, each becomes a pointwise convolution of only the part that it meets.
fn tap_by_tap(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups: 1 } = at.op else { return Err(Miss) };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let (&[_, height, width, channels], [rows, columns]) = (&b.shape(layer.x).sizes().ok_or(Miss)?[..], &window[..])
    else {
        return Err(Miss);
    };
    require(at.tuning.delegated && channels.min(layer.outputs) >= MIN_CHANNELS && layer.own_weights(b).is_ok())?;
    require(window.iter().all(|axis| axis.stride == 1 && axis.size <= 3))?;
    let reaches = |axis: &WindowAxis, size: usize| (0..axis.size).map(|tap| reach(axis, tap, &size.into())).collect();
    let [down, across]: [Match<Vec<_>>; 2] = [reaches(rows, height), reaches(columns, width)];
    let (down, across) = (down?, across?);
    let useful = |reaches: &[Range<usize>]| reaches.iter().map(Range::len).sum::<usize>() as f64 / reaches.len() as f64;
    require(useful(&down) * useful(&across) <= MAX_USEFUL_SHARE * volume(&at.shape()[1..3].into()))?;

    let (mut bias, mut terms) = (layer.bias, Vec::new());
    for (row, column) in (0..rows.size).flat_map(|row| (0..columns.size).map(move |column| (row, column))) {
        let (mut part, mut weights, mut widths) = (layer.x, layer.weights, vec![[Dim::ZERO, Dim::ZERO]; 4]);
        for (axis, tap, outputs) in [(1, row, &down[row]), (2, column, &across[column])] {
            let start = Dim::from(outputs.start + tap * window[axis - 1].dilation) - &window[axis - 1].before;
            part = b.slice_axis(part, axis, start, outputs.len())?;
            weights = b.slice_axis(weights, axis, tap, 1)?;
            widths[axis] = [outputs.start.into(), &at.shape()[axis] - outputs.end];
        }
        let covers_all = widths.iter().flatten().all(|width| *width == 0);
        let op = Op::Conv { window: vec![WindowAxis::new(1, 1, 1); 2], groups: 1 };
        let term = Weighted { op, x: part, weights, bias: bias.take_if(|_| covers_all), ..layer }.emit(b)?;
        terms.push(b.pad(term, widths)?);
    }
    terms.extend(bias);
    sum(b, &terms)
}
