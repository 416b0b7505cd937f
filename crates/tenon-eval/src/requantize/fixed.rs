//! Transcendental functions in fixed point, with the series and the roundings that gemmlowp defines.
//!
//! A number with `whole` integer bits in a word of `BITS` bits is its raw value over `2^(BITS - 1 - whole)`.

use super::rounding_shift;

pub(super) struct Fixed<const BITS: u32>;
pub(super) type Q15 = Fixed<16>;
pub(super) type Q31 = Fixed<32>;

impl<const BITS: u32> Fixed<BITS> {
    /// The largest raw value, which stands in for 1 when there are no integer bits.
    const ONE: i32 = ((1i64 << (BITS - 1)) - 1) as i32;

    #[inline]
    fn saturate(raw: i64) -> i32 {
        raw.clamp(-i64::from(Self::ONE) - 1, Self::ONE.into()) as i32
    }

    pub(super) fn constant(real: f64, whole: u32) -> i32 {
        rounding_shift((real * 2f64.powi(31 - whole as i32)).round() as i32, 32 - BITS)
    }

    /// The product, whose integer bits are those of both factors together.
    #[inline]
    pub(super) fn mul(a: i32, b: i32) -> i32 {
        Self::saturate((i64::from(a) * i64::from(b) + (1 << (BITS - 2))) >> (BITS - 1))
    }

    pub(super) fn shift_left(raw: i32, shift: u32) -> i32 {
        Self::saturate(i64::from(raw) << shift.min(32))
    }

    /// `exp(x)` for `x <= 0`: a series for the part above -1/4, and one factor for each bit of the rest.
    pub(super) fn exp(x: i32, whole: u32) -> i32 {
        let fraction = BITS - 1 - whole;
        let quarter = 1 << (fraction - 2);
        if x == 0 {
            return Self::ONE;
        }
        if i64::from(x) < -32 << fraction {
            return 0;
        }
        let near = (x & (quarter - 1)) - quarter;
        let far = near.wrapping_sub(x);
        (-2..whole.min(5) as i32)
            .filter(|bit| far >> (fraction as i32 + bit) & 1 == 1)
            .map(|bit| Self::constant((-2f64.powi(bit)).exp(), 0))
            .fold(Self::exp_near_zero(Self::shift_left(near, whole)), Self::mul)
    }

    /// Taylor's series of degree 4 about -1/8.
    fn exp_near_zero(x: i32) -> i32 {
        let t = x + (1 << (BITS - 4));
        let square = Self::mul(t, t);
        let high = rounding_shift(Self::mul(square, square), 2) + Self::mul(square, t);
        let series = t + rounding_shift(Self::mul(high, Self::constant(1.0 / 3.0, 0)) + square, 1);
        let centre = Self::constant((-0.125f64).exp(), 0);
        Self::saturate(i64::from(centre) + i64::from(Self::mul(centre, series)))
    }

    fn half_sum(a: i32, b: i32) -> i32 {
        let sum = i64::from(a) + i64::from(b);
        ((sum + if sum < 0 { -1 } else { 1 }) / 2) as i32
    }

    /// `2 / (1 + x)` for `x` in [0, 1], with two integer bits, by three Newton steps.
    fn two_over_one_plus(x: i32) -> i32 {
        let half = Self::half_sum(x, Self::ONE);
        let guess = Self::constant(48.0 / 17.0, 2) + Self::mul(half, Self::constant(-32.0 / 17.0, 2));
        (0..3).fold(guess, |y, _| y + Self::shift_left(Self::mul(y, (1 << (BITS - 3)) - Self::mul(half, y)), 2))
    }

    /// `1 / (1 + x)` for `x` in [0, 1].
    pub(super) fn one_over_one_plus(x: i32) -> i32 {
        Self::shift_left(Self::two_over_one_plus(x), 1)
    }
}

/// The logistic function of an integer LSTM's gates, from Q3.12 to Q0.15.
pub fn sigmoid_q15(x: i16) -> i16 {
    let upper = Q15::one_over_one_plus(Q15::exp(-i32::from(x).abs(), 3));
    (match x {
        0 => 1 << 14,
        1.. => upper,
        _ => Q15::ONE - upper,
    }) as i16
}

/// The tanh of an integer LSTM, from 16 bits of which `whole` (at most 6) are integer bits, to Q0.15.
pub fn tanh_q15(x: i16, whole: u32) -> i16 {
    let decay = Q15::exp(-i32::from(x).abs(), whole + 1);
    (Q15::shift_left(Q15::two_over_one_plus(decay) - (1 << 13), 2) * i32::from(x.signum())) as i16
}

/// `ln(x)` for `x >= 1`, from Q12.19 to Q5.26: a rational function on an interval of half an octave.
pub(super) fn ln(x: i32) -> i32 {
    let constant = |real| Q31::constant(real, 0);
    let mul = Q31::mul;
    let root = 2f64.powf(0.25);
    let sqrt_half = constant(std::f64::consts::FRAC_1_SQRT_2);

    // Of two ways to split x into a power of two and a rest, take the one whose rest is near 2^(-1/4).
    let (plain, damped) = (x.leading_zeros() - 1, mul(x, sqrt_half).leading_zeros() - 1);
    let rest = Q31::shift_left(mul(Q31::shift_left(x, plain), sqrt_half), 1).min(Q31::shift_left(x, damped));
    let quarter_octaves = (4 * (11 - plain as i32) + 1).max(4 * (12 - damped as i32) - 1);

    let centre = constant(1.0 / root);
    let offset = 2 * (rest - centre);
    let square = mul(offset, offset);
    let numerator = mul(offset, rest) + mul(mul(offset, square), constant(11.0 / 240.0 * root));
    let bend = constant(2.0 / root - root) + offset + mul(constant(root / 20.0), square);
    let denominator = mul(Q31::half_sum(rest, centre), bend) + mul(constant(root / 4.0), offset);
    let of_rest = mul(rounding_shift(numerator, 6), Q31::one_over_one_plus(denominator));
    Q31::shift_left(mul(quarter_octaves << 23, constant(std::f64::consts::LN_2)) + of_rest, 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_bit_functions_are_close_for_every_input() {
        for x in i16::MIN..=i16::MAX {
            let real = f64::from(x) / 4096.0;
            assert!((f64::from(sigmoid_q15(x)) - 32768.0 / (1.0 + (-real).exp())).abs() < 8.0, "sigmoid {x}");
            assert!((f64::from(tanh_q15(x, 3)) - 32768.0 * real.tanh()).abs() < 16.0, "tanh {x}");
        }
    }

    #[test]
    fn ln_and_exp_are_close() {
        for x in (1 << 19..i32::MAX).step_by(999_983) {
            let real = f64::from(x) / 2f64.powi(19);
            assert!((f64::from(ln(x)) / 2f64.powi(26) - real.ln()).abs() < 1e-5, "ln {real}");
            let real = f64::from(-x) / 2f64.powi(26);
            assert!((f64::from(Q31::exp(-x, 5)) / 2f64.powi(31) - real.exp()).abs() < 1e-6, "exp {real}");
        }
    }
}
