//! The circular and hyperbolic functions that the IR lacks, written to keep their relative precision near zero.

use std::f32::consts::LN_2;

use tenon_ir::expr::{Expr, atan2, cos, exp, log, sign, sin, sqrt, tanh};
use tenon_ir::op::Compare;
use tenon_ir::{Builder, Result, Value};

use crate::Shorthands;

pub fn tan(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(sin(x) / cos(x))
}

/// `sqrt(1 - x^2)`, with the difference factored so that it stays precise near 1.
fn other_leg(x: Value) -> Expr {
    sqrt((1.0 - x) * (1.0 + x))
}

pub fn asin(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(atan2(x, other_leg(x)))
}

pub fn acos(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(atan2(other_leg(x), x))
}

/// Each term is halved in its exponent, so that the sum overflows only where the result does.
pub fn cosh(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(exp(x - LN_2) + exp(-LN_2 - x))
}

pub fn sinh(b: &mut Builder, x: Value) -> Result<Value> {
    let cosh = cosh(b, x)?;
    b.expr(tanh(x) * cosh)
}

/// `e^x - 1`
pub fn expm1(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(tanh(x * 0.5) * (exp(x) + 1.0))
}

/// `log(1 + x)`, by four terms of its series where the sum would round `x` away.
pub fn log1p(b: &mut Builder, x: Value) -> Result<Value> {
    const SERIES_RADIUS: f32 = 0.04;
    let series = b.expr((((x * -0.25 + 1.0 / 3.0) * x - 0.5) * x + 1.0) * x)?;
    let direct = b.expr(log(x + 1.0))?;
    let magnitude = b.abs(x)?;
    b.choose((magnitude, Compare::Less, SERIES_RADIUS), series, direct)
}

pub fn asinh(b: &mut Builder, x: Value) -> Result<Value> {
    let a = b.abs(x)?;
    let inverse = b.div(1.0, a)?;
    let excess = b.expr(a + a / (inverse + sqrt(inverse * inverse + 1.0)))?;
    let magnitude = log1p(b, excess)?;
    b.expr(sign(x) * magnitude)
}

pub fn acosh(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(log(sqrt(x - 1.0) * sqrt(x + 1.0) + x))
}

pub fn atanh(b: &mut Builder, x: Value) -> Result<Value> {
    let excess = b.expr(x * 2.0 / (1.0 - x))?;
    let logarithm = log1p(b, excess)?;
    b.mul(logarithm, 0.5)
}
