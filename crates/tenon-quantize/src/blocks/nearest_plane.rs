//! Rounds to 4 bits in blocks, so that each weight makes up for the errors of those rounded before it.
//!
//! This is Babai's nearest plane, which GPTQ computes (<https://arxiv.org/abs/2210.17323>). If the products of the
//! inputs are `L Lᵀ`, errors `e` add the power `|Lᵀe|²` to a result. Its term `j` holds only the errors from `j` on, so
//! going backwards, weight `j` can take the quantized value that makes that term least. The loudest inputs go first,
//! while most others can still make up for them. Each block is rounded with several scales at once, and keeps the best.

use rayon::prelude::*;
use tenon_eval::gemm::{Matrix, Scalar, dot};
use tenon_ir::Blocks;

use super::{InputMoments, NARROW, ROUNDER, Rounded, Weights};
use crate::report::relative;

const SIZE: usize = NARROW.size;
const CANDIDATES: usize = 16;
/// Rows that one core takes together.
const ROWS: usize = 96;
/// The least positive `float16`.
const MIN_SCALE: f32 = 1.0 / (1 << 24) as f32;

/// The part of `L` that lies within one block.
type Triangle = [[f32; SIZE]; SIZE];

/// The inputs in the reverse of the order of rounding, and their factor `L` if anything is known of them.
struct Basis {
    order: Vec<usize>,
    factor: Option<Vec<f32>>,
    triangles: Vec<Triangle>,
}

/// A negative scale, if `signed`, lets the largest weight of any sign have the quantized value -8.
pub(super) fn round(weights: Weights, inputs: Option<&InputMoments>, signed: bool) -> Rounded {
    let basis = Basis::new(weights, inputs);
    let mut q_values = vec![0; weights.reals.len()];
    let mut scales = vec![0.0; q_values.len() / SIZE];
    let chunks = q_values.par_chunks_mut(ROWS * weights.width).zip(scales.par_chunks_mut(ROWS * weights.width / SIZE));
    let powers: Vec<[f64; 2]> = chunks
        .enumerate()
        .map(|(chunk, (q_values, scales))| {
            let rows = (0..q_values.len() / weights.width).map(|row| weights.row(chunk * ROWS + row));
            let reals: Vec<f32> = rows.flat_map(|row| basis.order.iter().map(move |&input| row[input])).collect();
            [basis.round_rows(&reals, signed, q_values, scales), basis.signal(&reals)]
        })
        .collect();
    let [noise, signal] = [0, 1].map(|at| powers.iter().map(|power| power[at]).sum());
    Rounded { q_values, scales, blocks: Some(NARROW), noise: relative(noise, signal) }
}

impl Basis {
    fn new(Weights { width, gains, .. }: Weights, inputs: Option<&InputMoments>) -> Self {
        let mut order: Vec<usize> = (0..width).collect();
        let factor = inputs.and_then(|inputs| Some((inputs, inputs.powers(gains)?))).map(|(inputs, powers)| {
            let blocks = order.as_chunks_mut::<SIZE>().0;
            blocks.iter_mut().for_each(|block| block.sort_by(|&a, &b| powers[a].total_cmp(&powers[b])));
            blocks.sort_by(|a, b| powers[a[SIZE - 1]].total_cmp(&powers[b[SIZE - 1]]));
            inputs.factor(&order, gains, &powers)
        });
        let entry = |i: usize, j: usize| factor.as_ref().map_or(f32::from(i == j), |factor| factor[i * width + j]);
        let triangle = |first: usize| std::array::from_fn(|i| std::array::from_fn(|j| entry(first + i, first + j)));
        Self { triangles: (0..width).step_by(SIZE).map(triangle).collect(), order, factor }
    }

    /// Gives the power of the errors.
    fn round_rows(&self, reals: &[f32], signed: bool, q_values: &mut [i8], scales: &mut [f32]) -> f64 {
        let width = self.order.len();
        let rows = reals.len() / width;
        let (mut terms, mut errors, mut noise) = (vec![0.0; reals.len()], vec![0.0; rows * SIZE], 0.0);
        for (block, triangle) in self.triangles.iter().enumerate().rev() {
            let (first, inputs) = (block * SIZE, &self.order[block * SIZE..][..SIZE]);
            for (row, errors) in errors.chunks_mut(SIZE).enumerate() {
                let [reals, terms] = [reals, &terms].map(|all| &all[row * width..].as_chunks().0[block]);
                let best = round_block(reals, terms, triangle, signed);
                for (((error, real), q), input) in errors.iter_mut().zip(reals).zip(best.q_values).zip(inputs) {
                    *error = q * best.scale - real;
                    q_values[row * width + input] = q as i8;
                }
                scales[(row * width + inputs[0]) / SIZE] = best.scale;
                noise += f64::from(best.noise);
            }
            if let Some(factor) = self.factor.as_ref().filter(|_| first > 0) {
                let strip = Matrix::new(&factor[first * width..], SIZE, first, width);
                f32::add_product(Matrix::new(&errors, rows, SIZE, SIZE), strip, &mut terms, width);
            }
        }
        noise
    }

    /// The power of the rows' results, from every eighth of them.
    fn signal(&self, reals: &[f32]) -> f64 {
        let Some(factor) = &self.factor else { return dot(reals, reals).into() };
        let width = self.order.len();
        let (rows, taken) = (reals.len() / width, (reals.len() / width).div_ceil(8));
        let mut terms = vec![0.0; taken * width];
        let some = Matrix::new(reals, taken, width, 8 * width);
        f32::add_product(some, Matrix::new(factor, width, width, width), &mut terms, width);
        f64::from(dot(&terms, &terms)) * rows as f64 / taken as f64
    }
}

struct RoundedBlock {
    q_values: [f32; SIZE],
    scale: f32,
    noise: f32,
}

/// `earlier` is what the errors of the blocks before have put into this block's terms.
fn round_block(reals: &[f32; SIZE], earlier: &[f32; SIZE], triangle: &Triangle, signed: bool) -> RoundedBlock {
    let scales = candidate_scales(&compensated(reals, earlier, triangle), signed);
    let inverses = scales.map(f32::recip);
    let (mut errors, mut q_values) = ([[0.0; CANDIDATES]; SIZE], [[0.0; CANDIDATES]; SIZE]);
    let mut noises = [0.0; CANDIDATES];
    for j in (0..SIZE).rev() {
        let mut terms = [earlier[j]; CANDIDATES];
        for (row, errors) in triangle[j + 1..].iter().zip(&errors[j + 1..]) {
            (0..CANDIDATES).for_each(|at| terms[at] += row[j] * errors[at]);
        }
        let (pivot, per_pivot) = (triangle[j][j], triangle[j][j].recip());
        for at in 0..CANDIDATES {
            let steps = (reals[j] - terms[at] * per_pivot) * inverses[at];
            q_values[j][at] = steps.clamp(-8.0, 7.0) + ROUNDER - ROUNDER;
            errors[j][at] = q_values[j][at] * scales[at] - reals[j];
            let term = terms[at] + pivot * errors[j][at];
            noises[at] += term * term;
        }
    }
    let best = (0..CANDIDATES).fold(0, |best, at| if noises[at] < noises[best] { at } else { best });
    RoundedBlock { q_values: q_values.map(|q_values| q_values[best]), scale: scales[best], noise: noises[best] }
}

/// The real weights that would cancel the earlier errors.
fn compensated(reals: &[f32; SIZE], earlier: &[f32; SIZE], triangle: &Triangle) -> [f32; SIZE] {
    let (mut terms, mut wanted) = (*earlier, *reals);
    for j in (0..SIZE).rev() {
        let change = -terms[j] / triangle[j][j];
        wanted[j] += change;
        terms.iter_mut().zip(&triangle[j]).for_each(|(term, factor)| *term += factor * change);
    }
    wanted
}

/// From somewhat below the scale that just holds all weights, which clips the largest, to a little above it.
fn candidate_scales(reals: &[f32; SIZE], signed: bool) -> [f32; CANDIDATES] {
    let (low, high) = reals.iter().fold((0f32, 0f32), |(low, high), &real| (low.min(real), high.max(real)));
    let (sign, low, high) = if signed && high > -low { (-1.0, -high, -low) } else { (1.0, low, high) };
    let holding = (-low / 8.0).max(high / 7.0);
    let scale = |at: usize| holding * (0.85 + 0.25 * at as f32 / CANDIDATES as f32);
    std::array::from_fn(|at| sign * Blocks::nearest_scale(scale(at)).max(MIN_SCALE))
}
