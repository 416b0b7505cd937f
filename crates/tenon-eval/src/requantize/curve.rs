//! Element-wise ops on one quantized operand.

use tenon_ir::op::Unary;
use tenon_ir::{Affine, DType};

use super::fixed::Q15;
use super::{Logistic, Multiplier, ratio, rounding_shift};

/// A function from the input's quantized values to the output's.
#[derive(Clone, Debug, PartialEq)]
pub enum Curve {
    /// For 8 bits: the result for each quantized value from `first` up.
    Table {
        first: i32,
        q_values: Box<[i32; 256]>,
    },
    /// Two lines that meet at the zero points. Their slopes may be equal, or differ in sign.
    Lines {
        input: Affine,
        output: Affine,
        negative: Multiplier,
        positive: Multiplier,
    },
    /// The magnitude of the steps above the input's zero point, rescaled.
    Abs {
        input: Affine,
        output: Affine,
        multiplier: Multiplier,
    },
    Interpolated(Interpolated),
    Logistic(Logistic),
}

impl Curve {
    /// `None` if LiteRT has no kernel for this op on these types.
    pub fn unary(op: Unary, input: Affine, output: Affine) -> Option<Self> {
        if input.dtype != output.dtype || !input.has_kernels() {
            return None;
        }
        let wide = input.dtype == DType::I16;
        let sampled = |function: &dyn Fn(f32) -> f32| match wide {
            true => Self::Interpolated(Interpolated::new(input, output, function)),
            false => Self::table(input, |steps| {
                output.saturate((function(input.scale * steps as f32) * (1.0 / output.scale)).round() as i32)
            }),
        };
        let (low, high) = output.bounds();
        Some(match op {
            Unary::Abs => Self::Abs { input, output, multiplier: Multiplier::new(ratio(input, 1.0, output)) },
            Unary::Sigmoid | Unary::Tanh if wide => Self::Logistic(Logistic::new(op == Unary::Tanh, input.scale)),
            Unary::Sigmoid => sampled(&|x| 1.0 / (1.0 + (-x).exp())),
            Unary::Tanh => sampled(&f32::tanh),
            Unary::Exp => sampled(&f32::exp),
            Unary::Log => sampled(&|x| if x > 0.0 { x.ln() } else { output.dequantize(low) }),
            Unary::Elu if !wide => sampled(&|x| if x < 0.0 { x.exp_m1() } else { x }),
            Unary::Gelu => sampled(&|x| 0.5 * x * libm::erfcf(x * -std::f32::consts::FRAC_1_SQRT_2)),
            Unary::GeluTanh => sampled(&|x| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())),
            Unary::Rsqrt if wide => sampled(&|x| if x > 0.0 { 1.0 / x.sqrt() } else { output.dequantize(high) }),
            Unary::Rsqrt => Self::table(input, |steps| inverse_sqrt(steps, input, output)),
            // This kernel truncates.
            Unary::Sqrt if !wide => {
                Self::table(input, |steps| output.saturate(((input.scale * steps as f32).sqrt() / output.scale) as i32))
            }
            Unary::HardSwish if !wide => Self::table(input, |steps| hard_swish(steps, input, output)),
            _ => return None,
        })
    }

    /// The same real numbers on another scale, and maybe in another type. A clamp does this before it clamps.
    pub fn requantize(input: Affine, output: Affine) -> Self {
        Self::leaky_relu(1.0, input, output)
    }

    pub fn leaky_relu(alpha: f32, input: Affine, output: Affine) -> Self {
        let slope = |slope: f32| Multiplier::new(ratio(input, slope, output));
        Self::Lines { input, output, negative: slope(alpha), positive: slope(1.0) }
    }

    fn table(input: Affine, of_steps: impl Fn(i32) -> i32) -> Self {
        let first = input.bounds().0;
        let q_values = std::array::from_fn(|index| of_steps(first + index as i32 - input.zero_point));
        Self::Table { first, q_values: Box::new(q_values) }
    }

    #[inline]
    pub fn apply(&self, q: i32) -> i32 {
        match self {
            Self::Table { first, q_values } => q_values[(q - first) as usize],
            Self::Lines { input, output, negative, positive } => {
                let steps = q.wrapping_sub(input.zero_point);
                output.saturate(if steps < 0 { negative } else { positive }.apply(steps))
            }
            Self::Abs { input, output, multiplier } => output.saturate(multiplier.apply((q - input.zero_point).abs())),
            Self::Interpolated(table) => table.apply(q),
            Self::Logistic(logistic) => logistic.apply(q),
        }
    }
}

/// A function on int16 by its values at every 128th step, joined by lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interpolated {
    pub knots: Box<[i16; 513]>,
}

impl Interpolated {
    fn new(input: Affine, output: Affine, function: &dyn Fn(f32) -> f32) -> Self {
        let ends = |of: Affine| (of.scale * -32768.0, of.scale * 32767.0);
        let ((first, last), (low, high)) = (ends(input), ends(output));
        let (step, gain) = ((last - first) / 512.0, 65536.0 / (high - low));
        Self::fit(
            |sum| (sum as f32).into(),
            |knot, half| {
                let x =
                    if knot == 512 { last } else { first + knot as f32 * step + if half { step / 2.0 } else { 0.0 } };
                f64::from(function(x) * gain)
            },
        )
    }

    /// From [first, last] to Q0.15.
    pub(super) fn of_f64(first: f64, last: f64, function: fn(f64) -> f64) -> Self {
        let step = (last - first) / 512.0;
        Self::fit(
            |sum| sum,
            |knot, half| function(first + (f64::from(knot) + if half { 0.5 } else { 0.0 }) * step) * 32768.0,
        )
    }

    /// `sample(knot, half)` is the exact quantized value at a knot, or half a step past it. Each knot takes on half of
    /// the error that its line would make in the middle. `narrow` rounds a sum to the kernel's precision.
    fn fit(narrow: fn(f64) -> f64, sample: impl Fn(u16, bool) -> f64) -> Self {
        let knots = std::array::from_fn(|knot| {
            let (knot, here) = (knot as u16, sample(knot as u16, false).round());
            if knot == 512 {
                return here as i16;
            }
            let error = (narrow(here + sample(knot + 1, false)) / 2.0).round() - sample(knot, true).round();
            (here - (error / 2.0).round()) as i16
        });
        Self { knots: Box::new(knots) }
    }

    #[inline]
    pub fn apply(&self, q: i32) -> i32 {
        let knot = ((q >> 7) + 256) as usize;
        let (base, rise) = (self.knots[knot], self.knots[knot + 1].wrapping_sub(self.knots[knot]));
        base.wrapping_add(((i32::from(rise) * (q & 127) + 64) >> 7) as i16).into()
    }
}

fn inverse_sqrt(steps: i32, input: Affine, output: Affine) -> i32 {
    if steps <= 0 {
        return output.bounds().1;
    }
    let in_q20 = Multiplier::inverse_sqrt(steps).shifted(20).apply(1);
    output.saturate(
        Multiplier::new(1.0 / (f64::from(input.scale).sqrt() * f64::from(output.scale))).shifted(-20).apply(in_q20),
    )
}

/// `x` times a gate that rises from 0 at -3 to 1 at 3, all in 16 bits.
fn hard_swish(steps: i32, input: Affine, output: Affine) -> i32 {
    let (fine, fine_scale) = (steps << 7, input.scale / 128.0);
    let (to_output, to_gate) =
        (Multiplier::new(fine_scale / output.scale), Multiplier::new(fine_scale / (3.0 / 32768.0)));
    let third = match to_gate.shift {
        shift @ 1.. => Q15::shift_left(Q15::mul(Q15::shift_left(fine, shift as u32 - 1), to_gate.short_mantissa()), 1),
        shift => rounding_shift(Q15::mul(fine, to_gate.short_mantissa()), -shift as u32),
    };
    let gated = ((third + 32768) >> 1) * Q15::mul(fine, to_output.short_mantissa()) / 32768;
    output.saturate(match to_output.shift {
        shift @ 1.. => Q15::shift_left(gated, shift as u32),
        shift => rounding_shift(gated, -shift as u32),
    })
}
