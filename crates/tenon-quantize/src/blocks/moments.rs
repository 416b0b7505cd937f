//! What a fully connected layer's inputs are like.

use rayon::prelude::*;
use tenon_eval::gemm::{Matrix, Scalar, dot};

use super::Bits;

/// Matrices are worked on in strips of so many rows or columns.
const STRIP: usize = 64;
/// No input is made more than this many times louder or quieter than the typical one.
const MAX_GAIN: f32 = 32.0;
/// What is added to each input's power, as a share of the typical one, if there are as many samples as inputs.
const DAMPING: f32 = 0.15;
/// And as a share of its own, which keeps the factor of very loud inputs within the precision of `f32`.
const OWN_DAMPING: f32 = 0.002;

/// Sums over the rows of a layer's input.
#[derive(Debug, Clone)]
pub struct InputMoments {
    count: usize,
    /// Each input's share of its row's power. A few rows are far louder than all others, and must not drown them.
    shares: Vec<f32>,
    /// The lower triangle of the products of each two inputs, in a square. Empty if the rounding does not use them.
    products: Vec<f32>,
}

impl InputMoments {
    /// Gathers what rounding to so many bits needs.
    pub fn new(width: usize, bits: Bits) -> Self {
        let products = if bits == Bits::Four { vec![0.0; width * width] } else { Vec::new() };
        Self { count: 0, shares: vec![0.0; width], products }
    }

    /// As if gathered for 8 bits, which takes far less memory.
    pub fn without_products(self) -> Self {
        Self { products: Vec::new(), ..self }
    }

    pub fn add(&mut self, rows: &[f32]) {
        let width = self.shares.len();
        let count = rows.len() / width;
        if count == 0 {
            return;
        }
        self.count += count;
        for row in rows.chunks(width) {
            let inverse = dot(row, row).recip();
            if inverse.is_normal() {
                self.shares.iter_mut().zip(row).for_each(|(share, x)| *share += x * x * inverse);
            }
        }
        self.products.par_chunks_mut(2 * STRIP * width).enumerate().for_each(|(strip, products)| {
            let (first, height) = (2 * STRIP * strip, products.len() / width);
            let own = Matrix::new(&rows[first..], count, height, width).transposed();
            f32::add_product(own, Matrix::new(rows, count, first + height, width), products, width);
        });
    }

    /// Gains for the inputs that leave them and their weights equally uneven (<https://arxiv.org/abs/2211.10438>).
    pub(super) fn balancing_gains(&self, weights: &[f32]) -> Vec<f32> {
        let mut powers = vec![0.0; self.shares.len()];
        for row in weights.chunks(powers.len()) {
            powers.iter_mut().zip(row).for_each(|(power, weight)| *power += weight * weight);
        }
        // An input that was quiet in the samples may not stay so.
        let (typical_share, typical_power) = (median(&self.shares), median(&powers));
        let gain = |(&share, power): (&f32, f32)| {
            let gain = ((power / typical_power).max(0.25) / (share / typical_share).max(0.25)).powf(0.25);
            if gain.is_finite() { gain.clamp(MAX_GAIN.recip(), MAX_GAIN) } else { 1.0 }
        };
        self.shares.iter().zip(powers).map(gain).collect()
    }

    /// The power of each input after its gain. `None` if the products are not known, or tell nothing.
    pub(super) fn powers(&self, gains: Option<&[f32]>) -> Option<Vec<f32>> {
        let diagonal = self.products.iter().step_by(self.shares.len() + 1).enumerate();
        let powers: Vec<f32> =
            diagonal.map(|(at, power)| power * gains.map_or(1.0, |gains| gains[at].powi(2))).collect();
        powers.iter().sum::<f32>().is_normal().then_some(powers)
    }

    /// The lower Cholesky factor, in a square, of the damped products of the inputs in `order`.
    pub(super) fn factor(&self, order: &[usize], gains: Option<&[f32]>, powers: &[f32]) -> Vec<f32> {
        let width = order.len();
        // Few samples leave directions unseen, which must not look like safe places for error.
        let damping = (DAMPING * width as f32 / self.count as f32).max(0.01);
        let typical = median(powers).max(1e-6 * powers.iter().sum::<f32>() / width as f32);
        let gain = |input: usize| gains.map_or(1.0, |gains| gains[input]);
        let mut matrix = vec![0.0; width * width];
        matrix.par_chunks_mut(width).zip(order).enumerate().for_each(|(position, (row, &i))| {
            for (product, &j) in row.iter_mut().zip(&order[..=position]) {
                *product = self.products[i.max(j) * width + i.min(j)] * gain(i) * gain(j) / typical;
            }
            row[position] += damping + OWN_DAMPING * row[position];
        });
        cholesky(&mut matrix, width, damping);
        matrix
    }
}

fn median(values: &[f32]) -> f32 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}

/// Replaces a lower triangle by its factor, a strip of columns at a time. In exact arithmetic no pivot is below `floor`.
fn cholesky(matrix: &mut [f32], width: usize, floor: f32) {
    for first in (0..width).step_by(STRIP) {
        let end = width.min(first + STRIP);
        let earlier = matrix[first * width..end * width].to_vec();
        let known_parts = |rows: &[f32]| {
            let mut parts = vec![0.0; rows.len() / width * STRIP];
            if first > 0 {
                let above = Matrix::new(&earlier, end - first, first, width).transposed();
                f32::add_product(Matrix::new(rows, rows.len() / width, first, width), above, &mut parts, STRIP);
            }
            parts
        };
        let solve = |row: &mut [f32], known: &[f32], above: &[f32]| {
            for (column, pivots) in (first..).zip(above.chunks(width)) {
                let known = known[column - first] + dot(&row[first..column], &pivots[first..column]);
                row[column] = (row[column] - known) / pivots[column];
            }
        };

        let (diagonal, below) = matrix[first * width..].split_at_mut((end - first) * width);
        for (column, known) in (first..end).zip(known_parts(diagonal).chunks(STRIP)) {
            let (above, row) = diagonal.split_at_mut((column - first) * width);
            solve(row, known, above);
            let rest = row[column] - known[column - first] - dot(&row[first..column], &row[first..column]);
            row[column] = rest.max(floor).sqrt();
        }
        below.par_chunks_mut(2 * STRIP * width).for_each(|rows| {
            let parts = known_parts(rows);
            rows.chunks_mut(width).zip(parts.chunks(STRIP)).for_each(|(row, known)| solve(row, known, diagonal));
        });
    }
}
