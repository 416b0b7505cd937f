//! From sums to quantized values: convolution, matrix products, pooling and reductions.

use tenon_ir::{Affine, DType};

use super::{Multiplier, ratio};

/// The ops that sum products. A fully connected layer has its own way from the sum to the output's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linear {
    /// Plain, depthwise or transposed.
    Conv,
    FullyConnected,
    MatMul,
}

/// Turns a sum of products, bias included, into steps of the output's scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rescale {
    /// A 32-bit sum, through [`Multiplier::apply`].
    Narrow(Multiplier),
    /// A 64-bit sum, through [`Multiplier::apply_wide`].
    Wide(Multiplier),
    /// `round(sum * factor)` in `f64`, ties away from zero.
    Real(f64),
}

impl Rescale {
    /// For an output channel whose weights have the scale `weight_scale`. `bias` is the bias's type, if there is one.
    pub fn new(op: Linear, input: Affine, weight_scale: f32, bias: Option<DType>, output: Affine) -> Self {
        let factor = ratio(input, weight_scale, output);
        if op == Linear::FullyConnected {
            Self::Real(factor)
        } else if input.dtype == DType::I16 && bias != Some(DType::I32) {
            Self::Wide(Multiplier::new(factor))
        } else {
            Self::Narrow(Multiplier::new(factor))
        }
    }

    #[inline]
    pub fn apply(self, sum: i64) -> i32 {
        match self {
            Self::Narrow(multiplier) => multiplier.apply(sum as i32),
            Self::Wide(multiplier) => multiplier.apply_wide(sum),
            Self::Real(factor) => (sum as f64 * factor).round() as i32,
        }
    }
}

/// Average pooling, from the sum of `count` raw values: ties go away from the integer 0, not from the zero point.
#[inline]
pub fn average(sum: i64, count: i64) -> i64 {
    (sum + sum.signum() * (count / 2)) / count.max(1)
}

/// For a sum of steps above the input's zero point that is to be divided by `count`: 1 for a sum, more for a mean.
pub fn reduction(input: Affine, count: u64, output: Affine) -> Multiplier {
    let Multiplier { mantissa, shift } = Multiplier::new(ratio(input, 1.0, output));
    let count = count.max(1);
    let extra = (count.ilog2() as i32).min(32).min(31 + shift);
    Multiplier { mantissa: (((mantissa as u64) << extra) / count) as i32, shift: shift - extra }
}

/// How a hybrid op quantizes its float input to 8 bits: the scale, and each value's steps above the zero point.
pub fn quantize_at_run_time(values: &[f32], asymmetric: bool) -> (f32, impl Iterator<Item = i32>) {
    let (low, high) = values.iter().fold((0f32, 0f32), |(low, high), &value| (low.min(value), high.max(value)));
    let (scale, inverse, zero_point, lowest) = if low == high {
        (1.0, 0.0, 0.0, 0.0)
    } else if asymmetric {
        let scale = (f64::from(high) - f64::from(low)) / 255.0;
        let zero_point = (-128.0 - f64::from(low) / scale).round().clamp(-128.0, 127.0);
        (scale as f32, 1.0 / scale as f32, zero_point as f32, -128.0)
    } else {
        (high.max(-low) / 127.0, 127.0 / high.max(-low), 0.0, -127.0)
    };
    let steps = move |value: &f32| ((zero_point + value * inverse).round().clamp(lowest, 127.0) - zero_point) as i32;
    (scale, values.iter().map(steps))
}
