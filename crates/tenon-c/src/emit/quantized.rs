//! Expressions on vectors of quantized values, which compute what [`tenon_eval::requantize`] defines.

use tenon_eval::requantize::{Arithmetic, Curve, Multiplier, Scaled};
use tenon_ir::{Affine, DType};

use super::epilogue::Body;
use super::syntax::{integer, type_tag};
use crate::task::{Bias, ByChannel, Requantize, Rounding, Scaling, WeightedSum};

/// A quantized value's steps above the zero point.
pub(super) fn steps(value: &str, of: Affine) -> String {
    if of.zero_point == 0 { value.into() } else { format!("tn_isub({value}, tn_isplat({}))", integer(of.zero_point)) }
}

/// The quantized value that lies so many steps above the zero point, or the nearest that exists.
pub(super) fn from_steps(steps: &str, of: Affine) -> String {
    let [low, high] = <[i32; 2]>::from(of.bounds()).map(|bound| integer(bound.saturating_sub(of.zero_point)));
    format!("tn_iadd(tn_iclamp({steps}, {low}, {high}), tn_isplat({}))", integer(of.zero_point))
}

pub(super) fn rescale(x: &str, Multiplier { mantissa, shift }: Multiplier) -> String {
    format!("tn_rescale({x}, {}, {shift})", integer(mantissa))
}

/// Leaves out a bound that is the type's own, as those of a ReLU mostly are.
pub(super) fn clamp(mut x: String, [min, max]: [i32; 2], dtype: DType) -> String {
    let passes = |value: i64| dtype.range().is_none_or(|range| range.contains(&value));
    if passes(i64::from(min) - 1) {
        x = format!("tn_imax({x}, tn_isplat({}))", integer(min));
    }
    if passes(i64::from(max) + 1) {
        x = format!("tn_imin({x}, tn_isplat({}))", integer(max));
    }
    x
}

pub(super) fn weighted_sum([x, y]: [String; 2], form: WeightedSum, dtype: DType) -> String {
    let [a, b, offset] = [form.factors[0], form.factors[1], form.offset].map(integer);
    format!("tn_saturate(({x} * {a} + {y} * {b} + {offset}) >> {}, {})", form.shift, type_tag(dtype))
}

impl Body<'_> {
    fn by_channel(&self, numbers: ByChannel) -> String {
        match numbers {
            ByChannel::Same(number) => format!("tn_isplat({})", integer(number)),
            ByChannel::Table(at) => {
                format!("tn_iload_constant(a{at} + column, {}, lanes)", type_tag(self.epilogue.operands[at].view.dtype))
            }
        }
    }

    pub(super) fn requantize(&mut self, &Requantize { sum, bias, scaling, output }: &Requantize) -> String {
        let bias = match bias {
            Bias::Plain(bias) => self.by_channel(bias),
            Bias::Corrected { if_signed, if_unsigned } => {
                format!("tn_iload_constant(TN_BIAS(a{if_signed}, a{if_unsigned}) + column, TN_I32, lanes)")
            }
        };
        let sum = self.bind(DType::I32, &format!("tn_iadd({}, {bias})", self.name(sum)));
        let variable = |numbers| self.bind(DType::I32, &self.by_channel(numbers));
        match scaling {
            Scaling::Down { mantissa, bits, rounding } => {
                let [mantissa, bits] = [mantissa, bits].map(variable);
                let rounding = match rounding {
                    Rounding::Once => "TN_ONCE",
                    Rounding::Twice if output.zero_point > output.bounds().0 => "TN_TWICE",
                    Rounding::Twice => "TN_TWICE_FROM_ZERO",
                };
                let zero = integer(output.zero_point);
                format!("tn_requantize({sum}, {mantissa}, {bits}, {rounding}, {zero}, {})", type_tag(output.dtype))
            }
            Scaling::Any { mantissa, left_shift, right_shift } => {
                let [mantissa, left, right] = [mantissa, left_shift, right_shift].map(variable);
                from_steps(&format!("tn_multiply({sum}, {mantissa}, {left}, {right})"), output)
            }
            Scaling::Double { factors, per_channel, below } => {
                let stride = if per_channel { 2 } else { 0 };
                let factors = format!("a{factors} + column * {stride}, {stride}, lanes");
                let steps = match below.map(|parts| parts.map(variable)) {
                    Some([mantissa, bits]) => format!("tn_multiply_between({sum}, {mantissa}, {bits}, {factors})"),
                    None => format!("tn_multiply_double({sum}, {factors})"),
                };
                from_steps(&steps, output)
            }
        }
    }

    pub(super) fn curve(&mut self, x: &str, curve: &Curve, table: Option<usize>, output: Affine) -> String {
        self.headers.extend(table.map(|_| "curve.h"));
        let table = table.map_or_else(String::new, |operand| format!("a{operand}"));
        match *curve {
            Curve::Table { .. } => format!("tn_look_up({x}, {table}, {})", type_tag(output.dtype)),
            Curve::Interpolated(_) => format!("tn_interpolate({x}, {table})"),
            Curve::Logistic(curve) => {
                let tanh = u8::from(curve.tanh);
                let result = format!("tn_logistic({x}, {tanh}, {}, {}, {table})", curve.multiplier, curve.shift);
                // The tanh can reach one past the highest value, which wraps.
                format!("tn_ishl({result}, tn_isplat(16)) >> 16")
            }
            Curve::Lines { input, negative, positive, .. } if negative == positive => {
                from_steps(&rescale(&steps(x, input), positive), output)
            }
            Curve::Lines { input, negative, positive, .. } => {
                let steps = self.bind(DType::I32, &steps(x, input));
                let [below, above] = [negative, positive].map(|slope| rescale(&steps, slope));
                from_steps(&format!("tn_iselect({steps} < 0, {below}, {above})"), output)
            }
            Curve::Abs { input, multiplier, .. } => {
                let steps = self.bind(DType::I32, &steps(x, input));
                from_steps(&rescale(&format!("tn_imax({steps}, -{steps})"), multiplier), output)
            }
        }
    }

    /// A quantized value as LiteRT's comparisons see it.
    pub(super) fn comparable(&mut self, x: &str, of: Affine) -> String {
        self.bind(DType::I32, &rescale(&format!("{} * 256", steps(x, of)), Multiplier::new(of.scale)))
    }

    /// The result's steps, from those of the operands.
    pub(super) fn arithmetic(&mut self, arithmetic: Arithmetic, x: &str, y: &str) -> String {
        let mut on_one_scale = |a: Scaled, b: Scaled| {
            [(x, a), (y, b)].map(|(steps, by)| {
                self.bind(
                    DType::I32,
                    &rescale(&format!("tn_ishl({steps}, tn_isplat({}))", by.left_shift), by.multiplier),
                )
            })
        };
        match arithmetic {
            Arithmetic::Add { a, b, output } => rescale(&format!("tn_iadd({})", on_one_scale(a, b).join(", ")), output),
            Arithmetic::Sub { a, b, output } => rescale(&format!("tn_isub({})", on_one_scale(a, b).join(", ")), output),
            Arithmetic::SquaredDifference { a, b, output } => {
                let difference = on_one_scale(a, b).join(" - ");
                rescale(&format!("tn_imul({difference}, {difference})"), output)
            }
            Arithmetic::Mul { output } => rescale(&format!("tn_imul({x}, {y})"), output),
            Arithmetic::PRelu { positive, negative } => {
                let below = rescale(&format!("tn_imul({x}, {y})"), negative);
                format!("tn_iselect({x} < 0, {below}, {})", rescale(x, positive))
            }
            Arithmetic::Min => format!("tn_imin({x}, {y})"),
            Arithmetic::Max => format!("tn_imax({x}, {y})"),
        }
    }
}
