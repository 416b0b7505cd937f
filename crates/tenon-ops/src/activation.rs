//! The activations that the IR lacks, and those that layers name in their attributes.

use tenon_ir::expr::abs;
use tenon_ir::op::{Compare, Unary};
use tenon_ir::{Builder, Op, Result, Value};

use crate::Shorthands;

/// The numbers are ONNX's `alpha` and `beta`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Tanh,
    Sigmoid,
    Softsign,
    Softplus,
    Clamp(f32, f32),
    LeakyRelu(f32),
    ThresholdedRelu(f32),
    Elu(f32),
    Affine(f32, f32),
    ScaledTanh(f32, f32),
    HardSigmoid(f32, f32),
}

impl Activation {
    pub const RELU: Self = Self::Clamp(0.0, f32::INFINITY);

    pub fn apply(self, b: &mut Builder, x: Value) -> Result<Value> {
        match self {
            Self::Tanh => b.tanh(x),
            Self::Sigmoid => b.sigmoid(x),
            Self::Softsign => softsign(b, x),
            Self::Softplus => softplus(b, x),
            Self::Clamp(min, max) => b.clamp(x, min, max),
            Self::LeakyRelu(alpha) => b.emit(Op::LeakyRelu { alpha }, &[x]),
            Self::ThresholdedRelu(alpha) => b.choose((x, Compare::Greater, alpha), x, 0.0),
            Self::Elu(alpha) => elu(b, x, alpha),
            Self::Affine(alpha, beta) => b.expr(x * alpha + beta),
            Self::ScaledTanh(alpha, beta) => b.scale(x, beta).and_then(|x| b.tanh(x)).and_then(|x| b.scale(x, alpha)),
            Self::HardSigmoid(alpha, beta) => b.expr(x * alpha + beta).and_then(|line| b.clamp(line, 0.0, 1.0)),
        }
    }
}

/// `x` if it is positive, else `alpha * (exp(x) - 1)`.
pub fn elu(b: &mut Builder, x: Value, alpha: f32) -> Result<Value> {
    let unit = b.unary(Unary::Elu, x)?;
    if alpha == 1.0 { Ok(unit) } else { b.emit(Op::LeakyRelu { alpha }, &[unit]) }
}

pub fn softplus(b: &mut Builder, x: Value) -> Result<Value> {
    b.unary(Unary::Softplus, x)
}

pub fn softsign(b: &mut Builder, x: Value) -> Result<Value> {
    b.expr(x / (abs(x) + 1.0))
}
