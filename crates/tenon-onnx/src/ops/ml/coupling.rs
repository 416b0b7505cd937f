//! The probabilities of a support vector machine's classes, from the scores of their pairs.
//!
//! This is the second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by Pairwise
//! Coupling". It minimises `pᵀ Q p` one class at a time. It stops early, so the results depend on when it does.

use tenon_ir::expr::{abs, max, min, sigmoid};
use tenon_ops::unroll_or_repeat;

use super::vector;
use crate::ops::prelude::*;

// The limits of LIBSVM, which ONNX Runtime shares. The tolerance is divided among the classes.
const MAX_ROUNDS: i32 = 100;
const TOLERANCE: f32 = 0.005;
const LEAST_CHANCE: f32 = 1e-7;

const MAX_UNROLLED_CLASSES: usize = 4;

/// From `scores [samples, pairs]`, and the slope and the offset of each pair's sigmoid.
pub(super) fn probabilities(
    b: &mut Builder,
    scores: Value,
    curves: [&[f32]; 2],
    pairs: &[[usize; 2]],
) -> Result<Value> {
    ensure!(
        curves.iter().all(|curve| curve.len() == pairs.len()),
        "prob_a and prob_b need a number for each pair of classes"
    );
    let classes = pairs.last().map_or(0, |last| last[1] + 1);
    let [slope, offset] = curves.map(|curve| vector(b, curve));
    let wins = b.expr(min(max(sigmoid(-(scores * slope + offset)), LEAST_CHANCE), 1.0 - LEAST_CHANCE))?;
    let (q, diagonal) = quadratic_form(b, wins, pairs, classes)?;
    let is_unsettled = |b: &mut Builder, p| {
        let errors = excess(b, q, p).and_then(|excess| b.expr(abs(excess)))?;
        let largest = b.reduce(Reduce::Max, errors, &[1], true)?;
        b.compare(Compare::GreaterEqual, largest, TOLERANCE / classes as f32)
    };

    let initial = [b.operand(DType::I32, 0), b.full(DType::F32, b.shape(diagonal).clone(), 1.0 / classes as f32)?];
    let goes_on = |b: &mut Builder, variables: &[Value]| {
        let any = is_unsettled(b, variables[1]).and_then(|samples| b.reduce(Reduce::Any, samples, &[0, 1], false))?;
        b.compare(Compare::Less, variables[0], MAX_ROUNDS).and_then(|has_time| b.and(has_time, any))
    };
    let last = Builder::while_loop(b, &initial, goes_on, |b, variables| {
        let improved = unroll_or_repeat(b, &classes.into(), MAX_UNROLLED_CLASSES, &variables[1..], |b, class, p| {
            let (all, excess) = (b.iota(DType::I32, classes)?, excess(b, q, p[0])?);
            let steps = b.expr(-(excess / diagonal))?;
            let moved = b.choose((all, Compare::Equal, class), steps, 0.0).and_then(|step| b.add(p[0], step))?;
            let total = b.reduce(Reduce::Sum, moved, &[1], true)?;
            Ok(vec![b.div(moved, total)?])
        })?;
        let is_unsettled = is_unsettled(b, variables[1])?;
        Ok(vec![b.add(variables[0], 1)?, b.select(is_unsettled, improved[0], variables[1])?])
    })?;
    Ok(last[1])
}

/// `Q [samples, classes, classes]` and its diagonal, from the chance that the first of each pair wins.
fn quadratic_form(b: &mut Builder, wins: Value, pairs: &[[usize; 2]], classes: usize) -> Result<(Value, Value)> {
    let mut places = vec![2 * pairs.len() as i32; classes * classes];
    for (at, [first, second]) in (0..).zip(pairs) {
        (places[first * classes + second], places[second * classes + first]) = (at, pairs.len() as i32 + at);
    }
    let (places, losses) = (b.constant(Tensor::new([classes, classes], places)), b.sub(1.0, wins)?);
    let chances = b.concat(&[wins, losses], 1).and_then(|both| b.pad_axis(both, 1, [Dim::ZERO, Dim::ONE]))?;
    let beats = b.gather(chances, places, 1)?;
    let is_beaten = b.transpose(beats, &[0, 2, 1])?;
    let diagonal = b.square(is_beaten).and_then(|squares| b.reduce(Reduce::Sum, squares, &[2], false))?;
    let (rows, columns) = (b.positions(DType::I32, classes, 0, 2)?, b.iota(DType::I32, classes)?);
    let (own, others) = (b.unsqueeze(diagonal, &[2])?, b.expr(-(beats * is_beaten))?);
    Ok((b.choose((rows, Compare::Equal, columns), own, others)?, diagonal))
}

/// `Q p - pᵀ Q p`, which is 0 at the minimum.
fn excess(b: &mut Builder, q: Value, p: Value) -> Result<Value> {
    let terms = b.unsqueeze(p, &[1]).and_then(|row| b.mul(q, row))?;
    let slopes = b.reduce(Reduce::Sum, terms, &[2], false)?;
    let value = b.mul(slopes, p).and_then(|terms| b.reduce(Reduce::Sum, terms, &[1], true))?;
    b.sub(slopes, value)
}
