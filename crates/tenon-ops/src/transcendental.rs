//! The circular and hyperbolic functions that the IR lacks, written to keep their relative precision near zero.

use std::f32::consts::LN_2;

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, Result, Value};

use crate::Shorthands;

pub fn tan(b: &mut Builder, x: Value) -> Result<Value> {
    let (sine, cosine) = (b.unary(Unary::Sin, x)?, b.unary(Unary::Cos, x)?);
    b.div(sine, cosine)
}

/// `sqrt(1 - x^2)`, with the difference factored so that it stays precise near 1.
fn other_leg(b: &mut Builder, x: Value) -> Result<Value> {
    let (below, above) = (b.sub(1.0, x)?, b.add(1.0, x)?);
    let square = b.mul(below, above)?;
    b.sqrt(square)
}

pub fn asin(b: &mut Builder, x: Value) -> Result<Value> {
    other_leg(b, x).and_then(|leg| b.binary(Binary::Atan2, x, leg))
}

pub fn acos(b: &mut Builder, x: Value) -> Result<Value> {
    other_leg(b, x).and_then(|leg| b.binary(Binary::Atan2, leg, x))
}

/// `e^(x - ln 2) + e^(-x - ln 2)`, which overflows only where the result does.
pub fn cosh(b: &mut Builder, x: Value) -> Result<Value> {
    let (rising, falling) = (b.sub(x, LN_2)?, b.sub(-LN_2, x)?);
    let (rising, falling) = (b.exp(rising)?, b.exp(falling)?);
    b.add(rising, falling)
}

pub fn sinh(b: &mut Builder, x: Value) -> Result<Value> {
    let (tanh, cosh) = (b.tanh(x)?, cosh(b, x)?);
    b.mul(tanh, cosh)
}

/// `e^x - 1 = tanh(x / 2) * (e^x + 1)`
pub fn expm1(b: &mut Builder, x: Value) -> Result<Value> {
    let (half, grown) = (b.mul(x, 0.5)?, b.exp(x)?);
    let (tanh, shifted) = (b.tanh(half)?, b.add(grown, 1.0)?);
    b.mul(tanh, shifted)
}

/// `log(1 + x)`, by four terms of its series where the sum would round `x` away.
pub fn log1p(b: &mut Builder, x: Value) -> Result<Value> {
    const SERIES_RADIUS: f32 = 0.04;
    let mut series = b.mul_add(x, -0.25, 1.0 / 3.0)?;
    for coefficient in [-0.5, 1.0] {
        series = b.mul_add(series, x, coefficient)?;
    }
    let (series, shifted, magnitude) = (b.mul(series, x)?, b.add(x, 1.0)?, b.abs(x)?);
    let direct = b.log(shifted)?;
    b.choose((magnitude, Compare::Less, SERIES_RADIUS), series, direct)
}

/// `sign(x) * log1p(a + a / (1/a + sqrt(1/a^2 + 1)))` with `a = |x|`.
pub fn asinh(b: &mut Builder, x: Value) -> Result<Value> {
    let (sign, a) = (b.unary(Unary::Sign, x)?, b.abs(x)?);
    let inverse = b.div(1.0, a)?;
    let square = b.mul_add(inverse, inverse, 1.0)?;
    let root = b.sqrt(square)?;
    let denominator = b.add(inverse, root)?;
    let excess = b.div(a, denominator)?;
    let sum = b.add(a, excess)?;
    let magnitude = log1p(b, sum)?;
    b.mul(sign, magnitude)
}

/// `log(x + sqrt(x - 1) * sqrt(x + 1))`
pub fn acosh(b: &mut Builder, x: Value) -> Result<Value> {
    let (below, above) = (b.sub(x, 1.0)?, b.add(x, 1.0)?);
    let (below, above) = (b.sqrt(below)?, b.sqrt(above)?);
    let sum = b.mul_add(below, above, x)?;
    b.log(sum)
}

/// `log1p(2x / (1 - x)) / 2`
pub fn atanh(b: &mut Builder, x: Value) -> Result<Value> {
    let (twice, rest) = (b.mul(x, 2.0)?, b.sub(1.0, x)?);
    let ratio = b.div(twice, rest)?;
    let logarithm = log1p(b, ratio)?;
    b.mul(logarithm, 0.5)
}
