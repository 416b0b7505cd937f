//! Cheaper forms of quantized arithmetic. An 8-bit result has so few values that a form can be proved to give the same
//! bits as the op's definition, by trying every case that could tell them apart.

use tenon_eval::requantize::{Arithmetic, Multiplier, Rescale};
use tenon_ir::Affine;

use crate::task::WeightedSum;

/// `sum * mantissa * 2^(shift - 31)`, to the nearest and with ties upward.
fn round_once(sum: i32, Multiplier { mantissa, shift }: Multiplier) -> i32 {
    let bits = 31 - shift;
    ((((i64::from(sum) * i64::from(mantissa)) >> (bits - 1)) + 1) >> 1) as i32
}

/// A multiplier that shifts right by at least 2, rounds once, and gives for every 32-bit sum the result that the `f64`
/// factor gives.
///
/// Results grow with the sum in both forms. So the two are equal if they agree around each sum at which the factor
/// reaches the next result.
pub(super) fn multiplier_for(factor: f64, output: Affine) -> Option<Multiplier> {
    let nearest = Multiplier::new(factor);
    if output.dtype.size() > 1 || nearest.shift > -2 || nearest.mantissa <= 0 {
        return None;
    }
    let (lowest, highest) = output.bounds();
    let edges = (lowest..highest).map(|result| ((f64::from(result - output.zero_point) + 0.5) / factor).round() as i32);
    let sums: Vec<i32> = edges.flat_map(|edge| [-1, 0, 1].map(|offset| edge.saturating_add(offset))).collect();
    let is_exact = |&candidate: &Multiplier| {
        let agrees = |&sum: &i32| {
            output.saturate(round_once(sum, candidate)) == output.saturate(Rescale::Real(factor).apply(sum.into()))
        };
        sums.iter().all(agrees)
    };
    let mantissas = [0, 1, -1].into_iter().filter_map(|offset| nearest.mantissa.checked_add(offset));
    mantissas.filter(|&mantissa| mantissa >= 1 << 30).map(|mantissa| Multiplier { mantissa, ..nearest }).find(is_exact)
}

/// The largest multiplier that is not above the factor, if it and the next one shift right by 2 to 32. In place of a
/// smaller one stands one that also rounds every 32-bit sum to zero.
pub(super) fn multiplier_below(factor: f64) -> Option<Multiplier> {
    let bits = factor.to_bits();
    let shift = (bits >> 52) as i32 - 1022;
    let mantissa = 1 << 30 | (bits >> 22) as i32 & ((1 << 30) - 1);
    (shift <= -2 && mantissa < i32::MAX).then_some(Multiplier { mantissa, shift: shift.max(-32) })
}

/// One rounding in place of the three of an 8-bit sum or difference, if some factors near the true ones give the same
/// result for all 65,536 pairs.
pub(super) fn weighted_sum(arithmetic: Arithmetic, inputs: [Affine; 2], output: Affine) -> Option<WeightedSum> {
    let sign = match arithmetic {
        Arithmetic::Add { .. } if output.dtype.size() == 1 => 1.0,
        Arithmetic::Sub { .. } if output.dtype.size() == 1 => -1.0,
        _ => return None,
    };
    let (lowest, highest) = output.bounds();
    let ratios =
        [(inputs[0], 1.0), (inputs[1], sign)].map(|(of, sign)| sign * f64::from(of.scale) / f64::from(output.scale));
    let centre = f64::from(output.zero_point)
        - (ratios[0] * f64::from(inputs[0].zero_point) + ratios[1] * f64::from(inputs[1].zero_point));
    let largest = (ratios[0].abs() + ratios[1].abs()) * f64::from(highest.max(-lowest)) + centre.abs() + 2.0;
    let shift = (0..31).rfind(|&shift| largest * f64::from(1 << shift) < f64::from(i32::MAX))?;

    let pairs = || (lowest..=highest).flat_map(move |x| (lowest..=highest).map(move |y| (x, y)));
    let result =
        |(x, y): (i32, i32)| output.saturate(arithmetic.apply(x - inputs[0].zero_point, y - inputs[1].zero_point));
    let results: Vec<i32> = pairs().map(result).collect();
    // Each pair bounds the offset from both sides, unless its result is at an end of the range.
    let offset_for = |factors: [i32; 2]| {
        let (mut least, mut most) = (i64::MIN, i64::MAX);
        for ((x, y), &result) in pairs().zip(&results) {
            let sum = i64::from(x) * i64::from(factors[0]) + i64::from(y) * i64::from(factors[1]);
            let start = (i64::from(result) << shift) - sum;
            least = if result > lowest { least.max(start) } else { least };
            most = if result < highest { most.min(start + (1 << shift) - 1) } else { most };
            if least > most {
                return None;
            }
        }
        let offset = (((centre + 0.5) * f64::from(1 << shift)) as i64).clamp(least, most);
        let reach =
            factors.iter().map(|&factor| i64::from(factor).abs() * i64::from(highest.max(-lowest))).sum::<i64>();
        i32::try_from(offset.abs() + reach).ok().map(|_| offset as i32)
    };
    let [a, b] = ratios.map(|ratio| (ratio * f64::from(1 << shift)).round() as i32);
    let nudges = [0, 1, -1, 2, -2];
    let mut candidates = nudges.into_iter().flat_map(|first| nudges.map(|second| [a + first, b + second]));
    candidates.find_map(|factors| Some(WeightedSum { factors, offset: offset_for(factors)?, shift }))
}

#[cfg(test)]
mod tests {
    use tenon_ir::DType;
    use tenon_ir::op::Binary;

    use super::*;

    fn i8(scale: f32, zero_point: i32) -> Affine {
        Affine { dtype: DType::I8, scale, zero_point }
    }

    #[test]
    fn a_multiplier_agrees_with_the_factor_between_the_edges_too() {
        let mut random = fastrand::Rng::with_seed(1);
        // Powers of two have ties, which the factor rounds away from zero.
        for factor in [0.125, 1.0 / 64.0].into_iter().chain((0..10).map(|_| 0.005 + 0.2 * random.f64())) {
            let (output, multiplier) = (i8(1.0, 7), multiplier_for(factor, i8(1.0, 7)).unwrap());
            for sum in (-30_000..30_000).chain([i32::MIN, i32::MAX]) {
                let expected = (f64::from(sum) * factor).round() as i32;
                assert_eq!(output.saturate(round_once(sum, multiplier)), output.saturate(expected), "{sum} * {factor}");
            }
        }
    }

    #[test]
    fn a_weighted_sum_gives_each_pair_its_result_in_32_bits() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut found = 0;
        for op in [Binary::Add, Binary::Sub].repeat(4) {
            let [a, b, output] = [(); 3].map(|()| i8(0.02 + 0.1 * random.f32(), random.i32(-128..128)));
            let arithmetic = Arithmetic::new(op, a, b, output).unwrap();
            let Some(WeightedSum { factors, offset, shift }) = weighted_sum(arithmetic, [a, b], output) else {
                continue;
            };
            for (x, y) in (-128..128).flat_map(|x| (-128..128).map(move |y| (x, y))) {
                let expected = output.saturate(arithmetic.apply(x - a.zero_point, y - b.zero_point));
                assert_eq!(((x * factors[0] + y * factors[1] + offset) >> shift).clamp(-128, 127), expected);
            }
            found += 1;
        }
        assert!(found >= 4, "only {found} of 8 sums have the cheaper form");
    }
}
