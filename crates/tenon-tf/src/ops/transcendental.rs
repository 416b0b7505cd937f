//! Exponentials, logarithms, the circular and hyperbolic functions, and the tests for special values.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, Result, Value};

use super::arithmetic::zero_where_zero;
use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Exp", |b, node| b.exp(node.input(0)?)),
    one("Expm1", |b, node| tenon_ops::expm1(b, node.input(0)?)),
    one("Log", |b, node| b.log(node.input(0)?)),
    one("Log1p", |b, node| tenon_ops::log1p(b, node.input(0)?)),
    one("Xlogy", |b, node| times_logarithm(b, node, Builder::log)),
    one("Xlog1py", |b, node| times_logarithm(b, node, tenon_ops::log1p)),
    one("Sin", |b, node| b.unary(Unary::Sin, node.input(0)?)),
    one("Cos", |b, node| b.unary(Unary::Cos, node.input(0)?)),
    one("Tan", |b, node| tenon_ops::tan(b, node.input(0)?)),
    one("Asin", |b, node| tenon_ops::asin(b, node.input(0)?)),
    one("Acos", |b, node| tenon_ops::acos(b, node.input(0)?)),
    one("Atan", |b, node| b.binary(Binary::Atan2, node.input(0)?, 1.0)),
    one("Atan2", |b, node| b.binary(Binary::Atan2, node.input(0)?, node.input(1)?)),
    one("Sinh", |b, node| tenon_ops::sinh(b, node.input(0)?)),
    one("Cosh", |b, node| tenon_ops::cosh(b, node.input(0)?)),
    one("Tanh", |b, node| b.tanh(node.input(0)?)),
    one("Asinh", |b, node| tenon_ops::asinh(b, node.input(0)?)),
    one("Acosh", |b, node| tenon_ops::acosh(b, node.input(0)?)),
    one("Atanh", |b, node| tenon_ops::atanh(b, node.input(0)?)),
    one("Erf", |b, node| b.unary(Unary::Erf, node.input(0)?)),
    one("Erfc", |b, node| b.unary(Unary::Erf, node.input(0)?).and_then(|erf| b.sub(1, erf))),
    one("IsNan", |b, node| b.compare(Compare::NotEqual, node.input(0)?, node.input(0)?)),
    one("IsInf", |b, node| against_infinity(b, node, Compare::Equal)),
    one("IsFinite", |b, node| against_infinity(b, node, Compare::Less)),
];

/// `x * logarithm(y)`, and 0 where `x` is.
fn times_logarithm(b: &mut Builder, node: &Node, logarithm: fn(&mut Builder, Value) -> Result<Value>) -> Result<Value> {
    let [x, y] = node.operands()?;
    let product = logarithm(b, y).and_then(|factor| b.mul(x, factor))?;
    zero_where_zero(b, x, product)
}

fn against_infinity(b: &mut Builder, node: &Node, comparison: Compare) -> Result<Value> {
    let magnitude = b.abs(node.input(0)?)?;
    b.compare(comparison, magnitude, f32::INFINITY)
}
