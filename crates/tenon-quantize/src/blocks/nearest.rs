//! Rounds each weight to the nearest of 255 steps, where errors are too small to be worth more care.

use rayon::prelude::*;
use tenon_ir::Blocks;

use super::{ROUNDER, Rounded, Weights};
use crate::report::relative;

const MAX_WEIGHT: f32 = 127.0;
const MIN_SCALE: f32 = 1e-18;

pub(super) fn by_row(weights: Weights) -> Rounded {
    round(weights, None, |row| magnitude(row.iter().copied()) / MAX_WEIGHT)
}

/// No two neighbours add up to more than 128 steps. Their products with bytes then fit 16 bits, which is a third
/// faster on x86 without VNNI, and the scales are still finer than one for the whole row.
pub(super) fn by_block(weights: Weights, size: usize) -> Rounded {
    round(weights, Some(Blocks { size, bits: 8 }), |block| {
        let pairs = block.as_chunks().0.iter().map(|[first, second]| first + second);
        let scale = magnitude(pairs).max(magnitude(block.iter().copied())) / MAX_WEIGHT;
        // Up to the next bfloat16.
        f32::from_bits(scale.max(MIN_SCALE).to_bits().next_multiple_of(1 << 16))
    })
}

/// The bits of magnitudes are in their order, and a maximum of integers is vectorised.
fn magnitude(values: impl Iterator<Item = f32>) -> f32 {
    f32::from_bits(values.map(|value| value.abs().to_bits() as i32).fold(0, i32::max) as u32)
}

fn round(weights: Weights, blocks: Option<Blocks>, scale_of: impl Fn(&[f32]) -> f32 + Sync) -> Rounded {
    let run = blocks.map_or(weights.width, |blocks| blocks.size);
    let mut q_values = vec![0; weights.reals.len()];
    let mut scales = vec![0.0; q_values.len() / run];
    let rows = q_values.par_chunks_mut(weights.width).zip(scales.par_chunks_mut(weights.width / run)).enumerate();
    let powers: Vec<[f64; 2]> = rows
        .map(|(row, (q_values, scales))| {
            let reals = weights.row(row);
            for ((q_values, reals), scale) in q_values.chunks_mut(run).zip(reals.chunks(run)).zip(&mut *scales) {
                *scale = scale_of(reals).max(MIN_SCALE);
                let inverse = scale.recip();
                q_values.iter_mut().zip(reals).for_each(|(q, real)| *q = (real * inverse + ROUNDER).to_bits() as i8);
            }
            // The errors are spread evenly over one step.
            let noise: f32 = scales.iter().map(|scale| scale * scale * run as f32 / 12.0).sum();
            [noise.into(), tenon_eval::gemm::dot(&reals, &reals).into()]
        })
        .collect();
    let [noise, signal] = [0, 1].map(|at| powers.iter().map(|power| power[at]).sum());
    Rounded { q_values, scales, blocks, noise: relative(noise, signal) }
}
