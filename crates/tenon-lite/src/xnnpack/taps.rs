//! Convolutions whose taps mostly meet padding.

use std::ops::Range;

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Dim, Op};
use tenon_passes::rules::*;

use super::cost::worst;

pub(super) const RULES: &[Rule] = rules![rounding(tap_by_tap)];

/// Splitting a window into single taps pays if no more than this share of its products is with real elements.
const MAX_USEFUL_SHARE: f64 = 0.5;

/// Where most taps mostly meet padding, each becomes a pointwise convolution of only the part that it meets.
fn tap_by_tap(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups: 1 } = at.op else { return Err(Miss) };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let (&[_, height, width, channels], [rows, columns]) = (&b.shape(layer.x).sizes().ok_or(Miss)?[..], &window[..])
    else {
        return Err(Miss);
    };
    require(channels.min(layer.outputs) >= worst(|cpu| cpu.add_in_macs) && layer.own_weights(b).is_ok())?;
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
