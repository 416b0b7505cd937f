//! Matrices whose weights have a scale for each block of a row.

use tenon_ir::requantize::quantize_at_run_time;
use tenon_ir::{Result, Tensor, error};

use crate::kernels::gemm::{Matrix, Scalar};
use crate::kernels::parallel;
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
    for ((out, levels), (&scale, &zero_point)) in runs.zip(parameters) {
        for (out, &level) in out.iter_mut().zip(levels) {
            *out = (i32::from(level as i8) - zero_point) as f32 * scale;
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
    let (columns, depth) = (weights.shape()[0], weights.shape()[1]);
    let rows = x.len() / depth;
    let inputs = Matrix::new(&rounded, rows, depth, depth).transposed();
    let mut by_column = vec![0.0; columns * rows];
    parallel::blocks(&mut by_column, rows, (DECODED_WEIGHTS / depth).max(rows.min(256)), &|first, out| {
        let count = out.len() / rows;
        let mut decoded = vec![0.0; count * depth];
        decode_rows(weights, first, &mut decoded);
        f32::add_product(Matrix::new(&decoded, count, depth, depth), inputs, out, rows);
    });
    let mut out = vec![0.0; by_column.len()];
    for (strip, sums) in by_column.chunks(16 * rows).enumerate() {
        for (row, out) in out.chunks_mut(columns).enumerate() {
            out[16 * strip..].iter_mut().zip(sums[row..].iter().step_by(rows)).for_each(|(out, &sum)| *out = sum);
        }
    }
    out
}
