//! Matrices whose weights have a scale for each row, or for each block of a row.

use tenon_ir::{Result, Tensor, error};

use crate::kernels::gemm::{Matrix, Scalar};
use crate::kernels::parallel;
use crate::requantize::quantize_at_run_time;
use crate::values::{Output, reals};

/// So many weights are decoded at a time, and stay in the cache until they are used.
const DECODED_WEIGHTS: usize = 1 << 16;

/// Decodes rows of a quantized `i8` matrix, from the row `first` on, until `out` is full.
fn decode_rows(matrix: &Tensor, first: usize, out: &mut [f32]) {
    let Some(quant) = matrix.quant() else { return };
    let run = matrix.len() / quant.scales.len();
    let start = first * matrix.shape()[1];
    let parameters = quant.scales[start / run..].iter().zip(&quant.zero_points[start / run..]);
    let runs = out.chunks_mut(run).zip(matrix.bytes()[start..].chunks(run));
    for ((out, q_values), (&scale, &zero_point)) in runs.zip(parameters) {
        for (out, &q) in out.iter_mut().zip(q_values) {
            *out = (i32::from(q as i8) - zero_point) as f32 * scale;
        }
    }
}

pub(super) fn dequantize(matrix: &Tensor) -> Vec<f32> {
    let width = matrix.shape()[1];
    let mut out = vec![0.0; matrix.len()];
    parallel::rows(&mut out, width, width, &|first, out| decode_rows(matrix, first, out));
    out
}

pub(super) fn lookup(table: &Tensor, indices: &Tensor, out: &Output) -> Result<Tensor> {
    let rows = table.shape()[0];
    let mut values = vec![0.0; out.len()];
    for (values, index) in values.chunks_mut(table.shape()[1]).zip(indices.to_i64s()) {
        let row = usize::try_from(index).ok().filter(|&row| row < rows);
        decode_rows(table, row.ok_or_else(|| error!("the index {index} is outside a table of {rows} rows"))?, values);
    }
    out.of_reals(values)
}

/// `x` times the transposed weights, once each `part` of `x` is rounded to 8 bits.
pub(super) fn product(x: &Tensor, weights: &Tensor, part: usize, asymmetric: bool) -> Vec<f32> {
    let mut rounded = Vec::with_capacity(x.len());
    for part in reals(x).chunks(part) {
        let (scale, steps) = quantize_at_run_time(part, asymmetric);
        rounded.extend(steps.map(|steps| steps as f32 * scale));
    }
    let depth = weights.shape()[1];
    let rows = x.len() / depth;
    let inputs = Matrix::new(&rounded, rows, depth, depth).transposed();
    by_columns(weights, rows, &|first, out| {
        let mut decoded = vec![0.0; out.len() / rows * depth];
        decode_rows(weights, first, &mut decoded);
        f32::add_product(Matrix::new(&decoded, out.len() / rows, depth, depth), inputs, out, rows);
    })
}

/// The same for symmetric weights with one of `scales` for each row. The sums are exact, as an integer kernel's are.
pub(super) fn exact_product(x: &Tensor, weights: &Tensor, scales: &[f32], asymmetric: bool) -> Vec<f32> {
    /// So many products of bytes add up to a number that `f32` still holds.
    const RUN: usize = (1 << 24) / (255 * 128);
    let depth = weights.shape()[1];
    let (mut steps, mut row_scales) = (Vec::with_capacity(x.len()), Vec::new());
    for row in reals(x).chunks(depth) {
        let (scale, row) = quantize_at_run_time(row, asymmetric);
        steps.extend(row.map(|steps| steps as f32));
        row_scales.push(scale);
    }
    let rows = row_scales.len();
    by_columns(weights, rows, &|first, out| {
        let count = out.len() / rows;
        let q_values: Vec<f32> =
            weights.bytes()[first * depth..][..count * depth].iter().map(|&it| f32::from(it as i8)).collect();
        let mut sums = vec![0.0; out.len()];
        for start in (0..depth).step_by(RUN) {
            let run = |all, count| Matrix::new(all, count, RUN.min(depth - start), depth);
            f32::add_product(run(&q_values[start..], count), run(&steps[start..], rows).transposed(), out, rows);
            sums.iter_mut().zip(&mut *out).for_each(|(sum, part)| *sum += f64::from(std::mem::take(part)));
        }
        for ((out, sums), scale) in out.chunks_mut(rows).zip(sums.chunks(rows)).zip(&scales[first..]) {
            out.iter_mut().zip(sums).zip(&row_scales).for_each(|((out, &sum), own)| *out = sum as f32 * (own * scale));
        }
    })
}

/// Has `fill(first column, results)` compute runs of columns, and gives the results by rows.
fn by_columns(weights: &Tensor, rows: usize, fill: &(dyn Fn(usize, &mut [f32]) + Sync)) -> Vec<f32> {
    const STRIP: usize = 16;
    let (columns, depth) = (weights.shape()[0], weights.shape()[1]);
    let mut by_column = vec![0.0; columns * rows];
    parallel::blocks(&mut by_column, rows, (DECODED_WEIGHTS / depth).max(rows.min(256)).next_multiple_of(STRIP), fill);
    let mut out = vec![0.0; by_column.len()];
    for (strip, sums) in by_column.chunks(STRIP * rows).enumerate() {
        for (row, out) in out.chunks_mut(columns).enumerate() {
            out[STRIP * strip..].iter_mut().zip(sums[row..].iter().step_by(rows)).for_each(|(out, &sum)| *out = sum);
        }
    }
    out
}
