//! Ops that find positions.

use std::cmp::Reverse;

use tenon_ir::op::Extreme;
use tenon_ir::{DType, Result, Tensor, Type, ensure};

use super::index::take;
use super::rows::Rows;
use crate::values::{Output, reals};

/// Integers in the same order as the elements. Both zeros are equal, and NaN is above all else.
fn ranks(x: &Tensor) -> Vec<i64> {
    let rank = |value: &f32| match i64::from(value.abs().to_bits()) {
        _ if value.is_nan() => i64::MAX,
        magnitude if *value < 0.0 => -magnitude,
        magnitude => magnitude,
    };
    if x.dtype().is_float() { reals(x).iter().map(rank).collect() } else { x.to_i64s() }
}

pub(super) fn arg_reduce(kind: Extreme, axis: usize, x: &Tensor, out: &Output) -> Result<Tensor> {
    let rows = Rows::new(x, &[axis])?;
    ensure!(rows.width > 0, "axis {axis} is empty, so it has no extreme");
    out.of_integers(rows.fold(&ranks(&rows.tensor), out.len(), &|row| {
        let first = (0..row.len()).min_by_key(|&at| if kind == Extreme::Max { !row[at] } else { row[at] });
        first.unwrap_or_default() as i64
    }))
}

pub(super) fn top_k(x: &Tensor, values: &Output, positions: &Output) -> Result<Vec<Tensor>> {
    let (width, k) = (x.shape().last().copied().unwrap_or(1), values.shape.last().copied().unwrap_or(1));
    ensure!(k <= width, "there are no {k} largest among {width} elements");
    let ranks = ranks(x);
    let mut best = Vec::with_capacity(values.len());
    for start in (0..x.len()).step_by(width) {
        let mut order: Vec<usize> = (start..start + width).collect();
        let key = |&at: &usize| (Reverse(ranks[at]), at);
        order.select_nth_unstable_by_key(k - 1, key);
        order[..k].sort_unstable_by_key(key);
        best.extend_from_slice(&order[..k]);
    }
    Ok(vec![
        values.of_bytes(take(x.bytes(), &[x.len()], x.dtype().size(), 0, &best))?,
        positions.of_integers(best.iter().map(|at| (at % width) as i64).collect())?,
    ])
}

pub(super) fn non_zero(x: &Tensor) -> Result<Tensor> {
    let found: Vec<usize> = ranks(x).iter().enumerate().filter(|(_, rank)| **rank != 0).map(|(at, _)| at).collect();
    let out = Output::new(&Type::new(DType::I64, &[found.len(), x.shape().len()][..]))?;
    let mut positions = vec![0; out.len()];
    for (mut at, position) in found.into_iter().zip(positions.chunks_exact_mut(x.shape().len().max(1))) {
        for (part, length) in position.iter_mut().zip(x.shape()).rev() {
            (*part, at) = ((at % length) as i64, at / length);
        }
    }
    out.of_integers(positions)
}

pub(super) fn non_max_suppression(operands: &[&Tensor], positions: &Output, count: &Output) -> Result<Vec<Tensor>> {
    let [boxes, scores, most_overlap, least_score] = [0, 1, 2, 3].map(|at| reals(operands[at]));
    let boxes = boxes.as_chunks().0;
    let mut candidates: Vec<usize> = (0..scores.len()).filter(|&at| scores[at] > least_score[0]).collect();
    candidates.sort_by(|&a, &b| (scores[b] + 0.0).total_cmp(&(scores[a] + 0.0)));
    let mut picked: Vec<i64> = Vec::new();
    for candidate in candidates {
        let overlaps = |&other: &i64| overlap(boxes[candidate], boxes[other as usize]) > most_overlap[0];
        if picked.len() < positions.len() && !picked.iter().any(overlaps) {
            picked.push(candidate as i64);
        }
    }
    let count = count.of_integers(vec![picked.len() as i64])?;
    picked.resize(positions.len(), 0);
    Ok(vec![positions.of_integers(picked)?, count])
}

/// Intersection over union.
fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
    let side =
        |corners: [f32; 4], axis: usize| (corners[axis].min(corners[axis + 2]), corners[axis].max(corners[axis + 2]));
    let area = |corners: [f32; 4]| ((corners[2] - corners[0]) * (corners[3] - corners[1])).abs();
    let shared = |axis| (side(a, axis).1.min(side(b, axis).1) - side(a, axis).0.max(side(b, axis).0)).max(0.0);
    let intersection = shared(0) * shared(1);
    if intersection > 0.0 { intersection / (area(a) + area(b) - intersection) } else { 0.0 }
}
