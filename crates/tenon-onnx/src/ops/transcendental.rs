//! Exponentials, logarithms, and the circular and hyperbolic functions.
//!
//! Those that the IR lacks are written so that they keep their relative precision near zero.

use std::f32::consts::LN_2;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Acos", One(|b, node| other_leg(b, node.input(0)?).and_then(|y| b.binary(Binary::Atan2, y, node.input(0)?)))),
    ("Acosh", One(acosh)),
    ("Asin", One(|b, node| other_leg(b, node.input(0)?).and_then(|x| b.binary(Binary::Atan2, node.input(0)?, x)))),
    ("Asinh", One(asinh)),
    ("Atan", One(|b, node| b.binary(Binary::Atan2, node.input(0)?, 1.0))),
    ("Atanh", One(atanh)),
    ("Cos", One(|b, node| b.unary(Unary::Cos, node.input(0)?))),
    ("Cosh", One(|b, node| cosh(b, node.input(0)?))),
    ("Erf", One(|b, node| b.in_floats(node.input(0)?, |b, x| b.unary(Unary::Erf, x)))),
    ("Exp", One(|b, node| b.exp(node.input(0)?))),
    ("Expm1", One(expm1)),
    ("Log", One(|b, node| b.log(node.input(0)?))),
    ("Log1p", One(|b, node| log1p(b, node.input(0)?))),
    ("Sin", One(|b, node| b.unary(Unary::Sin, node.input(0)?))),
    ("Sinh", One(sinh)),
    ("Sqrt", One(|b, node| b.sqrt(node.input(0)?))),
    ("Tan", One(tan)),
    ("Tanh", One(|b, node| b.tanh(node.input(0)?))),
];

fn tan(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (sine, cosine) = (b.unary(Unary::Sin, x)?, b.unary(Unary::Cos, x)?);
    b.div(sine, cosine)
}

/// `sqrt(1 - x^2)`, with the difference factored so that it stays precise near 1.
fn other_leg(b: &mut Builder, x: Value) -> Result<Value> {
    let (below, above) = (b.sub(1.0, x)?, b.add(1.0, x)?);
    let square = b.mul(below, above)?;
    b.sqrt(square)
}

/// `e^(x - ln 2) + e^(-x - ln 2)`, which overflows only where the result does.
fn cosh(b: &mut Builder, x: Value) -> Result<Value> {
    let (rising, falling) = (b.sub(x, LN_2)?, b.sub(-LN_2, x)?);
    let (rising, falling) = (b.exp(rising)?, b.exp(falling)?);
    b.add(rising, falling)
}

fn sinh(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (tanh, cosh) = (b.tanh(x)?, cosh(b, x)?);
    b.mul(tanh, cosh)
}

/// `e^x - 1 = tanh(x / 2) * (e^x + 1)`
fn expm1(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (half, grown) = (b.mul(x, 0.5)?, b.exp(x)?);
    let (tanh, shifted) = (b.tanh(half)?, b.add(grown, 1.0)?);
    b.mul(tanh, shifted)
}

/// `log(1 + x)`, by four terms of its series where the sum would round `x` away.
pub(super) fn log1p(b: &mut Builder, x: Value) -> Result<Value> {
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
fn asinh(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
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
fn acosh(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (below, above) = (b.sub(x, 1.0)?, b.add(x, 1.0)?);
    let (below, above) = (b.sqrt(below)?, b.sqrt(above)?);
    let sum = b.mul_add(below, above, x)?;
    b.log(sum)
}

/// `log1p(2x / (1 - x)) / 2`
fn atanh(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (twice, rest) = (b.mul(x, 2.0)?, b.sub(1.0, x)?);
    let ratio = b.div(twice, rest)?;
    let logarithm = log1p(b, ratio)?;
    b.mul(logarithm, 0.5)
}
