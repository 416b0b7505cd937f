//! Ops on a whole row: softmax, its logarithm, and the L2 norm.

use tenon_ir::{Affine, DType};

use super::fixed::{self, Q31};
use super::{Interpolated, Multiplier, rounding_shift};

/// Softmax and log-softmax of 8-bit values. Both tables are indexed by how far a quantized value lies below its row's
/// largest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Softmax8 {
    /// That distance as a negative real in Q5.26; `i32::MIN` where it is too far to count.
    pub logits: [i32; 256],
    /// Its exponential in Q0.31.
    pub exps: [i32; 256],
}

impl Softmax8 {
    pub fn new(input: Affine, beta: f32) -> Self {
        let factor = f64::from(beta) * f64::from(input.scale) * 2f64.powi(26);
        let multiplier = Multiplier::new(factor);
        let radius = (31.0 * 2f64.powi(26 - multiplier.shift)) as usize;
        let logits = std::array::from_fn(|far| if far <= radius { multiplier.apply(-(far as i32)) } else { i32::MIN });
        Self { logits, exps: logits.map(|logit| if logit == i32::MIN { 0 } else { Q31::exp(logit, 5) }) }
    }

    /// Replaces the quantized values by their distances from the largest, and returns the sum of exponentials in
    /// Q12.19.
    fn distances(&self, row: &mut [i32]) -> i32 {
        let largest = row.iter().copied().max().unwrap_or(0);
        row.iter_mut().for_each(|q| *q = largest - *q);
        row.iter().fold(0, |sum, &far| sum.saturating_add(rounding_shift(self.exps[far as usize], 12)))
    }

    /// The output spans [0, 1) with all its quantized values, of 8 or 16 bits.
    pub fn apply(&self, row: &mut [i32], output: Affine) {
        let sum = self.distances(row);
        let headroom = sum.leading_zeros();
        let reciprocal = Q31::one_over_one_plus(sum.wrapping_shl(headroom) & i32::MAX);
        let shift = 43 - headroom.min(12) - if output.dtype == DType::I16 { 16 } else { 8 };
        let (low, high) = output.bounds();
        for far in row {
            *far = (low + rounding_shift(Q31::mul(reciprocal, self.exps[*far as usize]), shift)).min(high);
        }
    }

    /// The output has the scale 1/16, and its highest quantized value stands for 0.
    pub fn apply_log(&self, row: &mut [i32], output: Affine) {
        let log_sum = fixed::ln(self.distances(row).max(1 << 19));
        for far in row {
            *far = output.saturate(rounding_shift(self.logits[*far as usize].saturating_sub(log_sum), 22));
        }
    }
}

/// Softmax from int16 to Q0.15.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Softmax16 {
    /// Brings a distance from the row's largest quantized value to units of 10/65535.
    pub multiplier: Multiplier,
    /// `exp` on [-10, 0].
    pub exp: Interpolated,
    /// `1 / (1 + x)` on [0, 1].
    pub reciprocal: Interpolated,
}

impl Softmax16 {
    pub fn new(input: Affine, beta: f32) -> Self {
        Self {
            multiplier: Multiplier::new(f64::from(input.scale * beta) / (10.0 / 65535.0)),
            exp: Interpolated::of_f64(-10.0, 0.0, f64::exp),
            reciprocal: Interpolated::of_f64(0.0, 1.0, |x| 1.0 / (1.0 + x)),
        }
    }

    pub fn apply(&self, row: &mut [i32]) {
        let narrow = |value: i64| value.clamp(i16::MIN.into(), i16::MAX.into()) as i32;
        let largest = row.iter().copied().max().unwrap_or(0);
        for q in row.iter_mut() {
            *q = self.exp.apply(narrow(i64::from(self.multiplier.apply(*q - largest)) + 32767));
        }
        let sum = row.iter().fold(0i32, |sum, &exp| sum.saturating_add(exp)).max(2);
        let headroom = sum.leading_zeros();
        let normal = ((i64::from(sum) << (headroom - 1)) + (1 << 13)) >> 14;
        let reciprocal = i64::from(self.reciprocal.apply(narrow(normal - (3 << 15))));
        let shift = 31 - headroom;
        for exp in row {
            *exp = narrow((i64::from(*exp) * reciprocal + (1 << (shift - 1))) >> shift).max(0);
        }
    }
}

/// Divides a row of 8-bit values by its length. The output has the scale 1/128.
pub fn l2_normalize(row: &mut [i32], input: Affine, output: Affine) {
    let squares = row.iter().fold(0i32, |sum, q| sum.saturating_add((q - input.zero_point).pow(2)));
    let inverse = Multiplier::inverse_sqrt(squares);
    for q in row {
        let steps = *q - input.zero_point;
        *q = output.saturate(match input.dtype {
            DType::U8 => inverse.apply(steps << 7),
            _ => inverse.shifted(7).apply(steps),
        });
    }
}
