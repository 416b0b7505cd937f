//! XNNPACK runs a depthwise window past its largest kernel as a general convolution, several times slower.
//!
//! Such a window becomes a sum of parts that fit. Each part is dilated and stays centred, so that it reads the same
//! input with SAME padding, and nothing is copied.

use tenon_ir::op::{Span, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Value};
use tenon_passes::rules::*;

pub(super) const RULES: &[Rule] = rules![rounding(split_large_window)];

/// The taps of the largest depthwise kernel, which is the same on every processor.
pub(super) const KERNEL_TAPS: usize = 25;

/// Larger windows are filter banks, which would become thousands of ops.
const MAX_TAPS: usize = 1024;

/// Evenly spaced taps of one axis.
#[derive(Clone, Copy)]
struct Taps {
    first: usize,
    count: usize,
    step: usize,
}

/// Cuts a window into parts of at most `max` taps. Seven by seven becomes 4x5, 4x2 and 3x7.
fn parts(window: Vec<Taps>, max: usize) -> Vec<Vec<Taps>> {
    let total: usize = window.iter().map(|taps| taps.count).product();
    let Some(axis) = (0..window.len()).rev().max_by_key(|&axis| window[axis].count).filter(|_| total > max) else {
        return vec![window];
    };
    let Taps { first, count, step } = window[axis];
    let halves = if count > 2 && total / count * (count - 2) <= max {
        [Taps { first: first + step, count: count - 2, step }, Taps { first, count: 2, step: step * (count - 1) }]
    } else {
        [
            Taps { first, count: count.div_ceil(2), step: 2 * step },
            Taps { first: first + step, count: count / 2, step: 2 * step },
        ]
    };
    let with = |taps| [&window[..axis], &[taps], &window[axis + 1..]].concat();
    halves.into_iter().flat_map(|taps| parts(with(taps), max)).collect()
}

fn split_large_window(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups } = at.op else { return Err(Miss) };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    require(*groups > 1 && *groups == layer.outputs && b.shape(layer.weights).last() == Some(&Dim::ONE))?;
    let taps = volume(&window.iter().map(|axis| axis.size).collect());
    require(taps > KERNEL_TAPS as f64 && taps <= MAX_TAPS as f64 && b.is_weights(layer.weights))?;

    let whole = window.iter().map(|axis| Taps { first: 0, count: axis.size, step: 1 }).collect();
    let mut terms = Vec::new();
    for part in parts(whole, KERNEL_TAPS) {
        let (mut x, mut weights, mut narrowed) = (layer.x, layer.weights, Vec::new());
        for (position, (axis, taps)) in window.iter().zip(part).enumerate() {
            let span = Span { start: taps.first.into(), len: taps.count.into(), step: taps.step as i64 };
            weights = slice_weights(b, weights, position + 1, span)?;
            let skipped_last = axis.size - 1 - taps.first - (taps.count - 1) * taps.step;
            let (before, after) =
                (&axis.before - taps.first * axis.dilation, &axis.after - skipped_last * axis.dilation);
            // Padding that would be negative is cut from the input.
            let (start, end) = ((-&before).max(0), (-&after).max(0));
            x = b.slice_axis(x, position + 1, &start, b.dim(x, position + 1)? - &start - end)?;
            narrowed.push(
                WindowAxis::new(taps.count, axis.stride, axis.dilation * taps.step).padded(before.max(0), after.max(0)),
            );
        }
        let (op, bias) = (Op::Conv { window: narrowed, groups: *groups }, layer.bias.filter(|_| terms.is_empty()));
        terms.push(Weighted { op, x, weights, bias, ..layer }.emit(b)?);
    }
    sum(b, &terms)
}

/// Weights that are stored as `f16` stay so.
fn slice_weights(b: &mut Builder, weights: Value, axis: usize, span: Span) -> Match {
    let stored = b.decoded_from(weights);
    let part = b.slice_span(stored.unwrap_or(weights), axis, span)?;
    b.as_constant(part).ok_or(Miss)?;
    Ok(if stored.is_some() { b.emit(Op::Dequantize, &[part])? } else { part })
}
