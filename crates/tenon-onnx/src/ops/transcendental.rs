//! Exponentials, logarithms, and the circular and hyperbolic functions.

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Acos", One(|b, node| tenon_ops::acos(b, node.input(0)?))),
    ("Acosh", One(|b, node| tenon_ops::acosh(b, node.input(0)?))),
    ("Asin", One(|b, node| tenon_ops::asin(b, node.input(0)?))),
    ("Asinh", One(|b, node| tenon_ops::asinh(b, node.input(0)?))),
    ("Atan", One(|b, node| b.binary(Binary::Atan2, node.input(0)?, 1.0))),
    ("Atanh", One(|b, node| tenon_ops::atanh(b, node.input(0)?))),
    ("Cos", One(|b, node| b.unary(Unary::Cos, node.input(0)?))),
    ("Cosh", One(|b, node| tenon_ops::cosh(b, node.input(0)?))),
    ("Erf", One(|b, node| b.in_floats(node.input(0)?, |b, x| b.unary(Unary::Erf, x)))),
    ("Exp", One(|b, node| b.exp(node.input(0)?))),
    ("Expm1", One(|b, node| tenon_ops::expm1(b, node.input(0)?))),
    ("Log", One(|b, node| b.log(node.input(0)?))),
    ("Log1p", One(|b, node| tenon_ops::log1p(b, node.input(0)?))),
    ("Sin", One(|b, node| b.unary(Unary::Sin, node.input(0)?))),
    ("Sinh", One(|b, node| tenon_ops::sinh(b, node.input(0)?))),
    ("Sqrt", One(|b, node| b.sqrt(node.input(0)?))),
    ("Tan", One(|b, node| tenon_ops::tan(b, node.input(0)?))),
    ("Tanh", One(|b, node| b.tanh(node.input(0)?))),
];
