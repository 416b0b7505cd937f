//! Causal attention over a cache.

use tenon_ir::{Result, Tensor, ensure};

use crate::kernels::gemm::dot;
use crate::kernels::parallel;
use crate::values::{Output, reals};

pub(super) fn attention(start: usize, window: usize, scale: f32, operands: &[&Tensor], out: &Output) -> Result<Tensor> {
    let [count, heads, width] = [1, 2, 3].map(|axis| out.shape[axis]);
    let [cached_heads, capacity] = [1, 2].map(|axis| operands[1].shape()[axis]);
    ensure!(start + count <= capacity, "{count} queries from position {start} pass the end of a cache of {capacity}");
    let [queries, keys, values] = [0, 1, 2].map(|at| reals(operands[at]));
    let mut results = vec![0.0; out.len()];
    parallel::rows(&mut results, width, (start + count) * width / 4, &|first, results| {
        for (row, result) in (first..).zip(results.chunks_mut(width)) {
            let (batch, position) = (row / heads / count, start + row / heads % count);
            let cache = (batch * cached_heads + row % heads / (heads / cached_heads)) * capacity;
            let seen = (cache + (position + 1).saturating_sub(window)) * width..(cache + position + 1) * width;
            let query = &queries[row * width..][..width];
            let scores: Vec<f32> = keys[seen.clone()].chunks(width).map(|key| dot(query, key) * scale).collect();
            let peak = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let mut total = 0.0;
            for (score, value) in scores.iter().zip(values[seen].chunks(width)) {
                let weight = libm::expf(score - peak);
                total += weight;
                result.iter_mut().zip(value).for_each(|(sum, value)| *sum += weight * value);
            }
            result.iter_mut().for_each(|sum| *sum /= total);
        }
    });
    out.of_reals(results)
}
