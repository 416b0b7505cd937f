//! Multiplying an integer by a real number, in integers.

use super::fixed::Q31;

/// The real number `mantissa * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Multiplier {
    pub mantissa: i32,
    pub shift: i32,
}

impl Multiplier {
    /// The nearest multiplier. Below 2^-32 that is zero, and from 2^30 on it is the largest.
    pub fn new(real: impl Into<f64>) -> Self {
        let (fraction, mut shift) = libm::frexp(real.into());
        let mut mantissa = (fraction * 2f64.powi(31)).round() as i64;
        if mantissa == 1 << 31 {
            (mantissa, shift) = (mantissa / 2, shift + 1);
        }
        match shift {
            ..-31 => Self { mantissa: 0, shift: 0 },
            31.. => Self { mantissa: i32::MAX * mantissa.signum() as i32, shift: 30 },
            _ => Self { mantissa: mantissa as i32, shift },
        }
    }

    /// Rounds twice: the product's high half, ties upward, and then the shift, ties away from zero.
    #[inline]
    pub fn apply(self, value: i32) -> i32 {
        let high = Q31::mul(value.wrapping_shl(self.shift.max(0) as u32), self.mantissa);
        rounding_shift(high, (-self.shift).max(0) as u32)
    }

    /// The mantissa rounded to 15 bits.
    pub fn short_mantissa(self) -> i32 {
        (self.mantissa.saturating_add(1 << 15) >> 16).min(i16::MAX.into())
    }

    /// For sums of up to 48 bits. Multiplies by the short mantissa and rounds once, ties upward.
    #[inline]
    pub fn apply_wide(self, value: i64) -> i32 {
        let shift = (15 - self.shift).max(1);
        (value.wrapping_mul(self.short_mantissa().into()).wrapping_add(1 << (shift - 1)) >> shift) as i32
    }

    /// `1 / sqrt(value)` by five Newton steps in Q3.28. Zero is treated as one.
    pub fn inverse_sqrt(value: i32) -> Self {
        if value <= 1 {
            return Self { mantissa: i32::MAX, shift: 0 };
        }
        // An even shift brings the value into [2^27, 2^29), and half of that shift undoes it on the root.
        let pairs = (value.leading_zeros() as i32 - 1) / 2 - 1;
        let normal = if pairs < 0 { value >> 2 } else { value << (2 * pairs) };
        let half = rounding_shift(normal >> 1, 1);
        let mut root = 1 << 28;
        for _ in 0..5 {
            let cube = Q31::shift_left(Q31::mul(Q31::mul(root, root), root), 6);
            root = Q31::shift_left(Q31::mul(3 << 27, root) - Q31::mul(half, cube), 3);
        }
        let mantissa = Q31::mul(root, Q31::constant(std::f64::consts::FRAC_1_SQRT_2, 0));
        let shift = pairs - 11;
        Self { mantissa: mantissa << shift.max(0), shift: shift.min(0) }
    }

    /// This multiplier times `2^exponent`.
    pub fn shifted(self, exponent: i32) -> Self {
        Self { shift: self.shift + exponent, ..self }
    }
}

/// `value / 2^shift`, to nearest, ties away from zero.
#[inline]
pub fn rounding_shift(value: i32, shift: u32) -> i32 {
    let shift = shift.min(62);
    let half = (1i64 << shift) >> 1;
    let tie_down = i64::from(value < 0 && shift > 0);
    ((i64::from(value) + half - tie_down) >> shift) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mantissa_that_rounds_up_to_one_is_renormalised() {
        assert_eq!(Multiplier::new(1.0 - 1e-12), Multiplier { mantissa: 1 << 30, shift: 1 });
        assert_eq!(Multiplier::new(0.375), Multiplier { mantissa: 3 << 29, shift: -1 });
        assert_eq!(Multiplier::new(1e-12), Multiplier { mantissa: 0, shift: 0 });
    }

    #[test]
    fn the_two_roundings_break_ties_differently() {
        assert_eq!([-3, -1, 1, 3].map(|x| Multiplier::new(0.5).apply(x)), [-1, 0, 1, 2]);
        assert_eq!([-6, -2, 2, 6].map(|x| Multiplier::new(0.25).apply(x)), [-2, -1, 1, 2]);
        // 1/4 becomes 1/2 in the first rounding, and 1 in the second.
        assert_eq!(Multiplier::new(0.25).apply(1), 1);
        assert_eq!([-6, -2, 1, 2].map(|x| Multiplier::new(0.25).apply_wide(x)), [-1, 0, 0, 1]);
    }

    #[test]
    fn inverse_sqrt_is_close_over_the_whole_range() {
        for value in [2, 3, 100, 65_537, 1 << 29, i32::MAX] {
            let Multiplier { mantissa, shift } = Multiplier::inverse_sqrt(value);
            let real = f64::from(mantissa) * 2f64.powi(shift - 31);
            assert!((real * f64::from(value).sqrt() - 1.0).abs() < 1e-5, "{value}: {real}");
        }
    }
}
