//! Scales and shifts before a layer: input normalisation, and the scale and bias of a layer norm.

use tenon_ir::op::Binary;
use tenon_ir::{Builder, Op, Tensor, Value};

use super::Sequel;
use crate::rules::*;

pub(super) fn rules(sequel: Sequel) -> &'static [Rule] {
    const ALL: &[Rule] = rules![rounding(into_layer), rounding(reversed_channels)];
    const BEFORE_CALIBRATION: &[Rule] = rules![rounding(into_calibrated_layer), rounding(reversed_channels)];
    const BEFORE_ROUNDING: &[Rule] = rules![rounding(even_scale_into_layer), rounding(reversed_channels)];
    match sequel {
        Sequel::Nothing => ALL,
        Sequel::Calibration => BEFORE_CALIBRATION,
        Sequel::Rounding => BEFORE_ROUNDING,
    }
}

/// A larger shift may cancel most of its operand, and the sums would lose those digits.
const MAX_SHIFT: f32 = 256.0;

/// Whether scales are so alike that it costs under 2 dB to round their operand in place of their result.
pub fn is_even(scales: &[f32]) -> bool {
    const MAX_RATIO: f32 = 1.25;
    let largest = scales.iter().fold(0f32, |largest, scale| largest.max(scale.abs()));
    scales.iter().all(|scale| scale.abs() * MAX_RATIO >= largest)
}

fn into_layer(b: &mut Builder, at: At) -> Match {
    fold(b, at, Sequel::Nothing)
}

/// Calibration evens channels out through the layer that makes them. Raw features have none, and keep their scales.
fn into_calibrated_layer(b: &mut Builder, at: At) -> Match {
    fold(b, at, Sequel::Calibration)
}

/// Without a shift or an uneven scale, the input that a layer rounds could be far from even and centred.
fn even_scale_into_layer(b: &mut Builder, at: At) -> Match {
    fold(b, at, Sequel::Rounding)
}

/// Whether nothing but moves and constants lie between the value and an input.
fn is_raw(b: &Builder, value: Value) -> bool {
    const MAX_DISTANCE: usize = 16;
    let source = |&x: &Value| {
        let node = b.producer(x)?;
        let is_affine = matches!(node.op, Op::Binary(_)) && b.as_constant(node.inputs[1]).is_some();
        (is_affine || node.op.is_movement()).then(|| node.inputs[0])
    };
    std::iter::successors(Some(value), source).take(MAX_DISTANCE).any(|x| b.producer(x).is_none())
}

fn fold(b: &mut Builder, at: At, sequel: Sequel) -> Match {
    let mut layer = Weighted::new(b, at.op, at.inputs)?;
    // All layers that read the value take it in, as those for queries, keys and values do, or none gains.
    require(b.uses(layer.x) == 1 || (at.siblings_alike && matches!(at.op, Op::FullyConnected { .. })))?;
    let weights = layer.own_weights(b)?;
    let filters = Filters { weights: &weights, groups: layer.groups() };

    let takes_any_scale = sequel == Sequel::Nothing || (sequel == Sequel::Calibration && !is_raw(b, layer.x));
    let scale_of = |b: &Builder, x| {
        channel_op(b, x, Binary::Mul).and_then(|scaled| require(takes_any_scale || is_even(&scaled.1)).map(|()| scaled))
    };
    let mut scaled = scale_of(b, layer.x);
    let mut shift_first = None;
    if let Ok((x, shifts)) = channel_op(b, layer.x, Binary::Add) {
        scaled = scale_of(b, x).and_then(|scaled| require(b.uses(x) == 1).map(|()| scaled));
        let takes_shift = sequel != Sequel::Rounding && sees_only_real_elements(at.op);
        if takes_shift && shifts.iter().all(|shift| shift.abs() <= MAX_SHIFT) {
            layer.shift(b, filters.applied_to(&shifts))?;
            layer.x = x;
        } else {
            // Padding must stay zero, so the shift stays. It can go before the scale, which then folds.
            shift_first = Some(divided(&shifts, &scaled.as_ref().or(Err(Miss))?.1)?);
        }
    }
    if let Ok((x, scales)) = scaled {
        layer.weights = b.constant(filters.scaled(&scales));
        layer.x = x;
    }
    if let Some(shifts) = shift_first {
        let shifts = b.constant(Tensor::vector(shifts));
        layer.x = b.add(layer.x, shifts)?;
    }
    require(layer.x != at.inputs[0])?;
    layer.emit(b)
}

/// As from swapping red and blue.
fn reversed_channels(b: &mut Builder, at: At) -> Match {
    let mut layer = Weighted::new(b, at.op, at.inputs)?;
    let reversal = single_use(b, layer.x)?;
    let Op::Slice(spans) = &reversal.op else { return Err(Miss) };
    let (x, last) = (reversal.inputs[0], spans.len() - 1);
    require(
        b.shape(x) == b.shape(layer.x) && spans[last].step == -1 && spans[..last].iter().all(|span| span.step == 1),
    )?;
    require(layer.groups() == 1 && layer.own_weights(b).is_ok())?;
    (layer.x, layer.weights) = (x, b.reverse(layer.weights, b.rank(layer.weights) - 1)?);
    layer.emit(b)
}

/// `value` as `kind` of an operand and one number for each channel.
fn channel_op(b: &Builder, value: Value, kind: Binary) -> Match<(Value, Vec<f32>)> {
    let node = b.producer(value).filter(|node| node.op == Op::Binary(kind)).ok_or(Miss)?;
    require(b.shape(node.inputs[0]) == b.shape(value))?;
    let channels = b.shape(value).last().and_then(|size| size.size()).ok_or(Miss)?;
    Ok((node.inputs[0], per_channel(b, node.inputs[1], channels)?))
}

fn sees_only_real_elements(op: &Op) -> bool {
    match op {
        Op::Conv { window, .. } => !window.iter().any(|axis| axis.is_padded()),
        _ => matches!(op, Op::FullyConnected { .. }),
    }
}

fn divided(shifts: &[f32], scales: &[f32]) -> Match<Vec<f32>> {
    let quotients: Vec<f32> = shifts.iter().zip(scales).map(|(shift, scale)| shift / scale).collect();
    require(quotients.iter().all(|quotient| quotient.abs() <= MAX_SHIFT))?;
    Ok(quotients)
}

/// Weights `[out, .., in / groups]`.
struct Filters<'a> {
    weights: &'a Tensor,
    groups: usize,
}

impl Filters<'_> {
    fn size(&self) -> usize {
        self.weights.len() / self.weights.shape()[0]
    }

    /// Of one number for each input channel, those that a filter reads.
    fn read_by<'a>(&self, filter: usize, channels: &'a [f32]) -> &'a [f32] {
        let (count, group) = (channels.len() / self.groups, filter / (self.weights.shape()[0] / self.groups));
        &channels[group * count..][..count]
    }

    fn scaled(&self, scales: &[f32]) -> Tensor {
        let mut scaled: Vec<f32> = self.weights.iter().collect();
        for (index, filter) in scaled.chunks_mut(self.size()).enumerate() {
            let scales = self.read_by(index, scales);
            for tap in filter.chunks_mut(scales.len()) {
                tap.iter_mut().zip(scales).for_each(|(weight, scale)| *weight *= scale);
            }
        }
        Tensor::new(self.weights.shape(), scaled)
    }

    /// What each filter gives where every position holds `channels`.
    fn applied_to(&self, channels: &[f32]) -> Vec<f32> {
        let response = |(index, filter): (usize, &[f32])| {
            let inputs = self.read_by(index, channels).iter().cycle();
            filter.iter().zip(inputs).map(|(&weight, &input)| f64::from(weight) * f64::from(input)).sum::<f64>() as f32
        };
        self.weights.values::<f32>().chunks(self.size()).enumerate().map(response).collect()
    }
}
