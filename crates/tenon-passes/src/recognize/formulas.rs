//! Reads a formula whatever the order in which its factors and constants were applied.

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Builder, Op, Value};

use crate::rules::*;

/// Longer than any formula that is recognised.
const MAX_STEPS: usize = 8;

/// `value` as an operand and a number, if it is `kind` of those and has no other use.
pub(super) fn with_number(b: &Builder, value: Value, kind: Binary) -> Match<(Value, f64)> {
    let [x, y] = single_use_binary(b, value, kind)?;
    require(b.shape(x) == b.shape(value))?;
    Ok((x, number(b, y)?))
}

/// `scale * x + shift`
pub(super) struct Line {
    pub x: Value,
    pub scale: f64,
    pub shift: f64,
}

impl Line {
    /// Looks back through constants that are added and multiplied by.
    pub(super) fn of(b: &Builder, value: Value) -> Self {
        let mut line = Self { x: value, scale: 1.0, shift: 0.0 };
        for _ in 0..MAX_STEPS {
            if let Ok((x, factor)) = with_number(b, line.x, Binary::Mul) {
                line = Self { x, scale: line.scale * factor, ..line };
            } else if let Ok((x, term)) = with_number(b, line.x, Binary::Add) {
                line = Self { x, shift: line.shift + line.scale * term, ..line };
            }
        }
        line
    }

    pub(super) fn is(&self, x: Value, scale: f64, shift: f64) -> bool {
        self.x == x && is_near(self.scale, scale) && is_near(self.shift, shift)
    }
}

/// A number times some tensors.
pub(super) struct Product {
    pub coefficient: f64,
    pub factors: Vec<Value>,
}

impl Product {
    pub(super) fn of(b: &Builder, operands: &[Value]) -> Self {
        let (mut product, mut pending) = (Self { coefficient: 1.0, factors: Vec::new() }, operands.to_vec());
        let mut steps = 0..MAX_STEPS;
        while let Some(value) = pending.pop() {
            let square = single_use_unary(b, value, Unary::Square).map(|x| [x, x]);
            match (number(b, value), square.otherwise(|| single_use_binary(b, value, Binary::Mul))) {
                (Ok(number), _) => product.coefficient *= number,
                (_, Ok(factors)) if steps.next().is_some() => pending.extend(factors),
                _ => product.factors.push(value),
            }
        }
        product
    }

    /// The product that a node is, if it has two factors besides numbers.
    pub(super) fn pair(b: &Builder, at: At) -> Match<(f64, [Value; 2])> {
        let Self { coefficient, factors } = Self::of(b, &at.binary(Binary::Mul)?);
        Ok((coefficient, factors.try_into().or(Err(Miss))?))
    }

    pub(super) fn is_power(&self, x: Value, exponent: usize) -> bool {
        self.factors == vec![x; exponent]
    }
}

/// `op(x)` times a number, which is mostly 1 but for rounding.
pub(super) fn scaled(b: &mut Builder, op: Op, x: Value, factor: f64) -> Match {
    let result = b.emit(op, &[x])?;
    Ok(if (factor - 1.0).abs() < 1e-6 { result } else { b.mul(result, factor)? })
}
