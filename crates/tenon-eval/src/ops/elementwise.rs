//! Ops on each element by itself.

use std::cmp::Ordering;
use std::f32::consts::FRAC_1_SQRT_2;

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Result, Tensor, ensure};

use super::no_kernel;
use crate::kernels::broadcast::zip;
use crate::kernels::parallel::map;
use crate::kernels::strided::View;
use crate::requantize::{Arithmetic, Curve, comparable};
use crate::values::{Output, affine, q_values, reals};

pub(super) fn unary(kind: Unary, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_some() {
        let curve = Curve::unary(kind, affine(x.element())?, out.affine()?).ok_or_else(|| no_kernel(kind.name(), x))?;
        return out.of_quantized(map(&q_values(x), |q| curve.apply(q)));
    }
    if x.dtype().is_float() {
        return out.of_reals(map(&reals(x), real_function(kind)));
    }
    let function: fn(i64) -> i64 = match kind {
        Unary::Abs => i64::wrapping_abs,
        Unary::Neg => i64::wrapping_neg,
        Unary::Sign => i64::signum,
        Unary::Square => |x| x.wrapping_mul(x),
        Unary::Not => |x| (x == 0).into(),
        _ => return Err(no_kernel(kind.name(), x)),
    };
    out.of_integers(map(&x.to_i64s(), function))
}

pub(super) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn real_function(kind: Unary) -> fn(f32) -> f32 {
    match kind {
        Unary::Abs => f32::abs,
        Unary::Neg => |x| -x,
        Unary::Sign => |x| if x == 0.0 { 0.0 } else { x.signum() },
        Unary::Square => |x| x * x,
        Unary::Floor => f32::floor,
        Unary::Ceil => f32::ceil,
        Unary::Round => f32::round_ties_even,
        Unary::Exp => f32::exp,
        Unary::Log => f32::ln,
        Unary::Sqrt => f32::sqrt,
        Unary::Rsqrt => |x| 1.0 / x.sqrt(),
        Unary::Sin => f32::sin,
        Unary::Cos => f32::cos,
        Unary::Tanh => f32::tanh,
        Unary::Sigmoid => sigmoid,
        Unary::Erf => libm::erff,
        Unary::Gelu => |x| 0.5 * x * libm::erfcf(-x * FRAC_1_SQRT_2),
        Unary::GeluTanh => |x| x * sigmoid(2.0 * 0.797_884_6 * (x + 0.044_715 * x * x * x)),
        Unary::HardSwish => |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Unary::Silu => |x| x * sigmoid(x),
        Unary::Softplus => |x| maximum(x, 0.0) + (-x.abs()).exp().ln_1p(),
        Unary::Elu => |x| if x > 0.0 { x } else { x.exp_m1() },
        Unary::Not => |x| (x == 0.0).into(),
    }
}

/// The smaller, or NaN if either is.
pub(super) fn minimum<T: PartialOrd>(a: T, b: T) -> T {
    if a < b || a.partial_cmp(&a).is_none() { a } else { b }
}

/// The larger, or NaN if either is.
pub(super) fn maximum<T: PartialOrd>(a: T, b: T) -> T {
    if a > b || a.partial_cmp(&a).is_none() { a } else { b }
}

pub(super) fn binary(kind: Binary, a: &Tensor, b: &Tensor, out: &Output) -> Result<Tensor> {
    if a.quant().is_some() {
        let (left, right, output) = (affine(a.element())?, affine(b.element())?, out.affine()?);
        let arithmetic = Arithmetic::new(kind, left, right, output).ok_or_else(|| no_kernel(kind.name(), a))?;
        let apply = |x, y| output.saturate(arithmetic.apply(x - left.zero_point, y - right.zero_point));
        out.of_quantized(zip((&q_values(a), a.shape()), (&q_values(b), b.shape()), &out.shape, apply))
    } else if a.dtype().is_float() {
        real_binary(kind, a, b, out)
    } else {
        integer_binary(kind, a, b, out)
    }
}

fn real_binary(kind: Binary, a: &Tensor, b: &Tensor, out: &Output) -> Result<Tensor> {
    let (left, right) = (reals(a), reals(b));
    let (left, right, shape) = ((&*left, a.shape()), (&*right, b.shape()), &out.shape);
    let function: fn(f32, f32) -> f32 = match kind {
        // The common ones get a loop of their own, which the compiler vectorises.
        Binary::Add => return out.of_reals(zip(left, right, shape, |x, y| x + y)),
        Binary::Sub => return out.of_reals(zip(left, right, shape, |x, y| x - y)),
        Binary::Mul => return out.of_reals(zip(left, right, shape, |x, y| x * y)),
        Binary::Div => return out.of_reals(zip(left, right, shape, |x, y| x / y)),
        Binary::FloorDiv => |x, y| (x / y).floor(),
        Binary::FloorMod => |x, y| if x % y != 0.0 && (x % y < 0.0) != (y < 0.0) { x % y + y } else { x % y },
        Binary::Pow => f32::powf,
        Binary::Min => minimum,
        Binary::Max => maximum,
        Binary::SquaredDifference => |x, y| (x - y) * (x - y),
        Binary::Atan2 => f32::atan2,
        Binary::PRelu => |x, slope| if x < 0.0 { x * slope } else { x },
        Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => {
            return Err(no_kernel(kind.name(), a));
        }
    };
    out.of_reals(zip(left, right, shape, function))
}

fn integer_binary(kind: Binary, a: &Tensor, b: &Tensor, out: &Output) -> Result<Tensor> {
    fn floor_mod(x: i64, y: i64) -> i64 {
        let remainder = x.wrapping_rem(y);
        if remainder != 0 && (remainder < 0) != (y < 0) { remainder + y } else { remainder }
    }
    let right = b.to_i64s();
    let divides = matches!(kind, Binary::Div | Binary::FloorDiv | Binary::FloorMod);
    ensure!(!divides || !right.contains(&0), "an integer is divided by zero");
    let function: fn(i64, i64) -> i64 = match kind {
        Binary::Add => i64::wrapping_add,
        Binary::Sub => i64::wrapping_sub,
        Binary::Mul => i64::wrapping_mul,
        Binary::Div => i64::wrapping_div,
        Binary::FloorDiv => |x, y| x.wrapping_div(y) - i64::from(floor_mod(x, y) != x.wrapping_rem(y)),
        Binary::FloorMod => floor_mod,
        Binary::Pow => |x, y| match u32::try_from(y) {
            Ok(exponent) => x.wrapping_pow(exponent),
            Err(_) if x.unsigned_abs() == 1 => x.pow((y & 1) as u32),
            Err(_) => 0,
        },
        Binary::Min => i64::min,
        Binary::Max => i64::max,
        Binary::SquaredDifference => |x, y| x.wrapping_sub(y).wrapping_pow(2),
        Binary::PRelu => |x, slope| if x < 0 { x.wrapping_mul(slope) } else { x },
        Binary::And => |x, y| x & y,
        Binary::Or => |x, y| x | y,
        Binary::Xor => |x, y| x ^ y,
        Binary::ShiftLeft => |x, y| x.unbounded_shl(u32::try_from(y).unwrap_or(u32::MAX)),
        Binary::ShiftRight => |x, y| x.unbounded_shr(u32::try_from(y).unwrap_or(u32::MAX)),
        Binary::Atan2 => return Err(no_kernel(kind.name(), a)),
    };
    out.of_integers(zip((&a.to_i64s(), a.shape()), (&right, b.shape()), &out.shape, function))
}

pub(super) fn compare(kind: Compare, a: &Tensor, b: &Tensor, out: &Output) -> Result<Tensor> {
    let holds = |order: Option<Ordering>| match kind {
        Compare::Equal => order.is_some_and(Ordering::is_eq),
        Compare::NotEqual => order.is_none_or(Ordering::is_ne),
        Compare::Less => order.is_some_and(Ordering::is_lt),
        Compare::LessEqual => order.is_some_and(Ordering::is_le),
        Compare::Greater => order.is_some_and(Ordering::is_gt),
        Compare::GreaterEqual => order.is_some_and(Ordering::is_ge),
    };
    if a.dtype().is_float() {
        let test = |x: f32, y: f32| holds(x.partial_cmp(&y)).into();
        return out.of_reals(zip((&reals(a), a.shape()), (&reals(b), b.shape()), &out.shape, test));
    }
    let integers = |tensor: &Tensor| -> Result<Vec<i64>> {
        if tensor.quant().is_none() {
            return Ok(tensor.to_i64s());
        }
        let affine = affine(tensor.element())?;
        Ok(q_values(tensor).into_iter().map(|q| comparable(affine, q).into()).collect())
    };
    let test = |x: i64, y: i64| holds(x.partial_cmp(&y)).into();
    out.of_integers(zip((&integers(a)?, a.shape()), (&integers(b)?, b.shape()), &out.shape, test))
}

pub(super) fn select(condition: &Tensor, yes: &Tensor, no: &Tensor, out: &Output) -> Result<Tensor> {
    let spread = |x: &Tensor| View::broadcast(x.shape(), &out.shape).gather(x.bytes(), x.dtype().size());
    let (size, yes, mut chosen) = (yes.dtype().size(), spread(yes), spread(no));
    for ((chosen, yes), holds) in chosen.chunks_exact_mut(size).zip(yes.chunks_exact(size)).zip(spread(condition)) {
        if holds != 0 {
            chosen.copy_from_slice(yes);
        }
    }
    out.of_bytes(chosen)
}

pub(super) fn clamp(min: f32, max: f32, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_none() {
        return out.of_reals(map(&reals(x), |x| {
            let raised = if x < min { min } else { x };
            if raised > max { max } else { raised }
        }));
    }
    let (input, output) = (affine(x.element())?, out.affine()?);
    let (low, high, rescale) = (output.quantize(min), output.quantize(max), Curve::requantize(input, output));
    out.of_quantized(map(&q_values(x), |q| if input == output { q } else { rescale.apply(q) }.max(low).min(high)))
}

pub(super) fn leaky_relu(alpha: f32, x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.quant().is_none() {
        return out.of_reals(map(&reals(x), |x| if x < 0.0 { alpha * x } else { x }));
    }
    let curve = Curve::leaky_relu(alpha, affine(x.element())?, out.affine()?);
    out.of_quantized(map(&q_values(x), |q| curve.apply(q)))
}

pub(super) fn cast(x: &Tensor, out: &Output) -> Result<Tensor> {
    if x.dtype().is_float() { out.of_reals(reals(x).into_owned()) } else { out.of_integers(x.to_i64s()) }
}
