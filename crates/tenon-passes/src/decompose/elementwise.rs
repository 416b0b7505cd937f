//! Functions of floats.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, Op, Result, Type, Value};

use super::no_kernel;
use crate::rewrite::nearest_scalar;

pub(super) fn unary(b: &mut Builder, kind: Unary, x: Value) -> Result<Value> {
    match kind {
        Unary::Neg => b.mul(x, -1.0),
        Unary::Square => b.mul(x, x),
        Unary::Abs => {
            let negated = b.neg(x)?;
            b.max(x, negated)
        }
        Unary::Sign => {
            let (positive, negative) = (b.compare(Compare::Greater, x, 0)?, b.compare(Compare::Less, x, 0)?);
            let otherwise = b.select(negative, -1, x)?;
            b.select(positive, 1, otherwise)
        }
        Unary::Ceil => {
            let negated = b.neg(x)?;
            let floor = b.floor(negated)?;
            b.neg(floor)
        }
        Unary::Round => round(b, x),
        Unary::Rsqrt => {
            let root = b.sqrt(x)?;
            b.div(1.0, root)
        }
        Unary::Erf => erf(b, x),
        Unary::Gelu => {
            let scaled = b.mul(x, FRAC_1_SQRT_2)?;
            let gate = b.unary(Unary::Erf, scaled)?;
            gated_by_half_of_one_plus(b, x, gate)
        }
        Unary::GeluTanh => {
            let inner = odd_polynomial(b, x, &[1.0, 0.044_715].map(|factor| factor * FRAC_2_PI.sqrt()))?;
            let gate = b.tanh(inner)?;
            gated_by_half_of_one_plus(b, x, gate)
        }
        Unary::HardSwish => {
            let shifted = b.add(x, 3.0)?;
            let (gate, sixth) = (b.clamp(shifted, 0.0, 6.0)?, b.mul(x, 1.0 / 6.0)?);
            b.mul(sixth, gate)
        }
        Unary::Silu => {
            let gate = b.sigmoid(x)?;
            b.mul(x, gate)
        }
        Unary::Elu => {
            let (above, below) = (b.relu(x)?, b.min(x, 0.0)?);
            let exponential = b.exp(below)?;
            let curve = b.sub(exponential, 1.0)?;
            b.add(above, curve)
        }
        Unary::Softplus => softplus(b, x),
        _ => Err(no_kernel(kind, b.dtype(x))),
    }
}

/// `max(x, 0) + log(1 + e)` with `e = exp(-|x|)`. The sum `1 + e` would round the tail away, so the logarithm is
/// `2 atanh(e / (2 + e))`.
fn softplus(b: &mut Builder, x: Value) -> Result<Value> {
    /// A minimax fit of `2 atanh(z)` up to 1/3. Its relative error is 2e-7.
    const FIT: [f32; 4] = [1.999_999_6, 0.666_76, 0.395_894_2, 0.342_263_5];
    let (above, magnitude) = (b.relu(x)?, b.abs(x)?);
    let falling = b.neg(magnitude)?;
    let e = b.exp(falling)?;
    let shifted = b.add(e, 2.0)?;
    let z = b.div(e, shifted)?;
    let excess = odd_polynomial(b, z, &FIT)?;
    b.add(above, excess)
}

/// The nearest `f16`, in `f32` arithmetic.
pub(super) fn round_to_half(b: &mut Builder, x: Value) -> Result<Value> {
    /// Veltkamp's split by this leaves the first 11 of 24 bits.
    const SPLITTER: f32 = 8193.0;
    /// The numbers near this one are as far apart as the subnormal numbers of `f16`.
    const SHIFT: f32 = 0.75;
    const LEAST_NORMAL: f32 = 1.0 / 16384.0;
    const LEAST_OVERFLOW: f32 = 65520.0;
    let (spread, shifted, magnitude) = (b.mul(x, SPLITTER)?, b.add(x, SHIFT)?, b.abs(x)?);
    let excess = b.sub(spread, x)?;
    let (normal, subnormal) = (b.sub(spread, excess)?, b.sub(shifted, SHIFT)?);
    let is_small = b.compare(Compare::Less, magnitude, LEAST_NORMAL)?;
    let mut rounded = b.select(is_small, subnormal, normal)?;
    for (side, sign) in [(Compare::GreaterEqual, 1.0), (Compare::LessEqual, -1.0)] {
        let overflows = b.compare(side, x, sign * LEAST_OVERFLOW)?;
        rounded = b.select(overflows, sign * f32::INFINITY, rounded)?;
    }
    Ok(rounded)
}

fn gated_by_half_of_one_plus(b: &mut Builder, x: Value, gate: Value) -> Result<Value> {
    let (half, gate) = (b.mul(x, 0.5)?, b.add(gate, 1.0)?);
    b.mul(half, gate)
}

/// `c[0] x + c[1] x^3 + ..`, by Horner's rule.
fn odd_polynomial(b: &mut Builder, x: Value, coefficients: &[f32]) -> Result<Value> {
    let square = b.square(x)?;
    let mut sum = b.operand(b.dtype(x), coefficients[coefficients.len() - 1]);
    for &coefficient in coefficients.iter().rev().skip(1) {
        let product = b.mul(square, sum)?;
        sum = b.add(product, coefficient)?;
    }
    b.mul(x, sum)
}

fn erf(b: &mut Builder, x: Value) -> Result<Value> {
    /// A minimax fit of `atanh(erf(x))` up to 4, past which erf is 1 in `f32`. Its relative error is 1e-7.
    const FIT: [f32; 7] = [
        std::f32::consts::FRAC_2_SQRT_PI,
        0.102_769_054,
        -1.918_265_8e-4,
        -6.197_899e-4,
        8.764e-5,
        -5.669_050_6e-6,
        1.418_950_9e-7,
    ];
    let bounded = b.clamp(x, -4.0, 4.0)?;
    let stretched = odd_polynomial(b, bounded, &FIT)?;
    b.tanh(stretched)
}

/// Halves go to the even neighbour: up from an odd floor only.
fn round(b: &mut Builder, x: Value) -> Result<Value> {
    let floor = b.floor(x)?;
    let (fraction, half) = (b.sub(x, floor)?, b.mul(floor, 0.5)?);
    let whole_half = b.floor(half)?;
    let is_odd = b.compare(Compare::NotEqual, half, whole_half)?;
    let threshold = b.select(is_odd, 0.5f32.next_down(), 0.5)?;
    let (goes_up, next) = (b.compare(Compare::Greater, fraction, threshold)?, b.add(floor, 1.0)?);
    b.select(goes_up, next, floor)
}

pub(super) fn binary(b: &mut Builder, kind: Binary, x: Value, y: Value) -> Result<Value> {
    match kind {
        Binary::SquaredDifference => {
            let difference = b.sub(x, y)?;
            b.square(difference)
        }
        Binary::PRelu => {
            let (above, below) = (b.max(x, 0)?, b.min(x, 0)?);
            let scaled = b.mul(below, y)?;
            b.add(above, scaled)
        }
        Binary::FloorDiv => {
            let quotient = b.div(x, y)?;
            b.floor(quotient)
        }
        Binary::FloorMod => {
            let quotient = b.binary(Binary::FloorDiv, x, y)?;
            let whole = b.mul(quotient, y)?;
            b.sub(x, whole)
        }
        _ => Err(no_kernel(kind, b.dtype(x))),
    }
}

pub(super) fn leaky_relu(b: &mut Builder, x: Value, alpha: f32) -> Result<Value> {
    let slope = b.operand(b.dtype(x), alpha);
    b.binary(Binary::PRelu, x, slope)
}

/// A lower bound of 0 stays a ReLU, which the node before it can absorb.
pub(super) fn clamp(b: &mut Builder, x: Value, min: f32, max: f32, result: &Type) -> Result<Value> {
    let element = result.element();
    let mut x = if b.ty(x).element() == element { x } else { b.emit(Op::Quantize(element.clone()), &[x])? };
    if min == 0.0 && max != f32::INFINITY {
        x = b.relu(x)?;
    } else if min != f32::NEG_INFINITY {
        let bound = nearest_scalar(b, &element, min)?;
        x = b.max(x, bound)?;
    }
    if max != f32::INFINITY {
        let bound = nearest_scalar(b, &element, max)?;
        x = b.min(x, bound)?;
    }
    Ok(x)
}
