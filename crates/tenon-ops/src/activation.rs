//! The activations that the IR lacks.

use tenon_ir::op::Unary;
use tenon_ir::{Builder, Op, Result, Value};

/// `x` if it is positive, else `alpha * (exp(x) - 1)`.
pub fn elu(b: &mut Builder, x: Value, alpha: f32) -> Result<Value> {
    let unit = b.unary(Unary::Elu, x)?;
    if alpha == 1.0 { Ok(unit) } else { b.emit(Op::LeakyRelu { alpha }, &[unit]) }
}

/// `log(1 + exp(x))`, as `max(x, 0) + log(1 + exp(-|x|))` so that nothing overflows.
pub fn softplus(b: &mut Builder, x: Value) -> Result<Value> {
    let (positive, magnitude) = (b.relu(x)?, b.abs(x)?);
    let negative = b.neg(magnitude)?;
    let small = b.exp(negative)?;
    let shifted = b.add(small, 1.0)?;
    let excess = b.log(shifted)?;
    b.add(positive, excess)
}

pub fn softsign(b: &mut Builder, x: Value) -> Result<Value> {
    let magnitude = b.abs(x)?;
    let denominator = b.add(magnitude, 1.0)?;
    b.div(x, denominator)
}
