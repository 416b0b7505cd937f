//! Functions of integers and booleans, exact over the whole range of each type.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, DType, Result, Tensor, Value};
use tenon_ops::Shorthands;

use super::no_kernel;

pub(super) fn unary(b: &mut Builder, kind: Unary, x: Value) -> Result<Value> {
    let is_signed = b.dtype(x).range().is_some_and(|range| *range.start() < 0);
    match kind {
        Unary::Neg => b.sub(0, x),
        Unary::Square => b.mul(x, x),
        Unary::Abs if is_signed => {
            let negated = b.neg(x)?;
            b.max(x, negated)
        }
        Unary::Abs => Ok(x),
        Unary::Sign => {
            let at_most_one = b.min(x, 1)?;
            if is_signed { b.max(at_most_one, -1) } else { Ok(at_most_one) }
        }
        Unary::Not => b.compare(Compare::Equal, x, 0),
        _ => Err(no_kernel(kind, b.dtype(x))),
    }
}

pub(super) fn binary(b: &mut Builder, kind: Binary, x: Value, y: Value) -> Result<Value> {
    match (kind, b.dtype(x)) {
        (Binary::SquaredDifference | Binary::PRelu, _) => super::elementwise::binary(b, kind, x, y),
        (Binary::Xor, DType::Bool) => b.compare(Compare::NotEqual, x, y),
        (Binary::And | Binary::Or | Binary::Xor, DType::I64) => by_halves(b, kind, x, y),
        (Binary::And, DType::I32) => and(b, x, y),
        (Binary::Or, DType::I32) => {
            let (either, both) = (b.binary(Binary::Xor, x, y)?, b.and(x, y)?);
            b.binary(Binary::Xor, either, both)
        }
        (Binary::ShiftLeft, dtype) => {
            let bits = 8 * dtype.size() as u32;
            let factor = look_up(b, y, (0..=bits).map(|shift| 1i64.unbounded_shl(shift)).collect())?;
            b.mul(x, factor)
        }
        (Binary::ShiftRight, dtype) => {
            // In two steps, since the largest powers of two do not fit the type.
            let bits = 8 * dtype.size() as u32;
            let first = look_up(b, y, (0..=bits).map(|shift| 1 << (shift / 2)).collect())?;
            let second = look_up(b, y, (0..=bits).map(|shift| 1 << shift.div_ceil(2)).collect())?;
            let partly = b.binary(Binary::FloorDiv, x, first)?;
            b.binary(Binary::FloorDiv, partly, second)
        }
        (Binary::Min, DType::I32) => b.choose((x, Compare::Less, y), x, y),
        (Binary::Max, DType::I32) => b.choose((x, Compare::Greater, y), x, y),
        (Binary::FloorDiv, DType::I64) => floor_div(b, x, y),
        (Binary::FloorDiv, DType::I32) => {
            let quotient = b.div(x, y)?;
            let remainder = b.expr(x - quotient * y)?;
            let (is_above, is_below) =
                (b.compare(Compare::Greater, remainder, 0)?, b.compare(Compare::Less, remainder, 0)?);
            let (is_negative, is_positive) = (b.compare(Compare::Less, y, 0)?, b.compare(Compare::Greater, y, 0)?);
            let (one_way, other_way) = (b.and(is_above, is_negative)?, b.and(is_below, is_positive)?);
            let went_up = b.or(one_way, other_way).and_then(|it| b.cast(it, DType::I32))?;
            b.sub(quotient, went_up)
        }
        (Binary::Div, _) => {
            let (floor, remainder) = (b.binary(Binary::FloorDiv, x, y)?, b.binary(Binary::FloorMod, x, y)?);
            let (is_negative, is_inexact) = (b.compare(Compare::Less, floor, 0)?, b.cast(remainder, DType::Bool)?);
            let goes_up = b.and(is_negative, is_inexact)?;
            let step = b.cast(goes_up, b.dtype(x))?;
            b.add(floor, step)
        }
        (Binary::FloorMod, _) => super::elementwise::binary(b, kind, x, y),
        (Binary::Pow, _) => pow(b, x, y),
        (_, dtype) => Err(no_kernel(kind, dtype)),
    }
}

/// The difference may wrap around, and the sum then wraps back.
pub(super) fn select(b: &mut Builder, condition: Value, then: Value, otherwise: Value) -> Result<Value> {
    let holds = b.cast(condition, DType::I32)?;
    b.expr(otherwise + (then - otherwise) * holds)
}

/// The table's entry at each position. Its last entry serves all positions outside it.
fn look_up(b: &mut Builder, positions: Value, table: Vec<i64>) -> Result<Value> {
    let last = table.len() as i64 - 1;
    let table = b.constant(Tensor::from_i64s(b.dtype(positions), [table.len()], table));
    let positions = b.cast(positions, DType::I64)?;
    let (is_negative, bounded) = (b.compare(Compare::Less, positions, 0)?, b.min(positions, last)?);
    let positions = b.select(is_negative, last, bounded)?;
    b.gather(table, positions, 0)
}

/// `x + y = (x ^ y) + 2 (x & y)`. The lowest bits are taken apart, so that the sum cannot overflow.
fn and(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let (high_x, high_y) = (b.binary(Binary::ShiftRight, x, 1)?, b.binary(Binary::ShiftRight, y, 1)?);
    let (low_x, low_y) = (b.binary(Binary::FloorMod, x, 2)?, b.binary(Binary::FloorMod, y, 2)?);
    let (sum, either) = (b.add(high_x, high_y)?, b.binary(Binary::Xor, high_x, high_y)?);
    let (high, low) = (b.sub(sum, either)?, b.mul(low_x, low_y)?);
    b.add(high, low)
}

/// A bitwise op on 64 bits, as two on 32.
fn by_halves(b: &mut Builder, kind: Binary, x: Value, y: Value) -> Result<Value> {
    const HALF: i64 = 1 << 32;
    let mut halves = |whole| {
        let high = b.binary(Binary::FloorDiv, whole, HALF)?;
        Ok((b.cast(high, DType::I32)?, b.cast(whole, DType::I32)?))
    };
    let ((high_x, low_x), (high_y, low_y)) = (halves(x)?, halves(y)?);
    let (high, low) = (b.binary(kind, high_x, high_y)?, b.binary(kind, low_x, low_y)?);
    let (high, low) = (b.cast(high, DType::I64)?, b.cast(low, DType::I64)?);
    let (high, low) = (b.mul(high, HALF)?, b.binary(Binary::FloorMod, low, HALF)?);
    b.add(high, low)
}

/// Long division whose digits are estimated in `f32`: each round settles some 22 more bits of the quotient.
fn floor_div(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let largest = (i64::MAX as f32).next_down();
    let (divisor, remainder) = (b.cast(y, DType::F32)?, b.binary(Binary::FloorMod, x, y)?);
    let digit = |b: &mut Builder, real: Value| {
        let ratio = b.div(real, divisor)?;
        let nearest = b.unary(Unary::Round, ratio)?;
        let bounded = b.clamp(nearest, -largest, largest)?;
        b.cast(bounded, DType::I64)
    };
    let real = b.cast(x, DType::F32)?;
    let mut quotient = digit(b, real)?;
    // This may wrap around, but what is left of it after the first digit fits again.
    let multiple = b.sub(x, remainder)?;
    for _ in 0..2 {
        let settled = b.mul(quotient, y)?;
        let left = b.sub(multiple, settled)?;
        let real = b.cast(left, DType::F32)?;
        let next = digit(b, real)?;
        quotient = b.add(quotient, next)?;
    }
    Ok(quotient)
}

/// By squaring. An exponent of more than six bits overflows unless the base is 0 or ±1, where only its parity counts.
fn pow(b: &mut Builder, x: Value, y: Value) -> Result<Value> {
    let parity = b.binary(Binary::FloorMod, y, 2)?;
    let (is_negative, cap) = (b.compare(Compare::Less, y, 0)?, b.add(parity, 62)?);
    let bounded = b.min(y, cap)?;
    let exponent = b.select(is_negative, cap, bounded)?;
    let (mut power, mut result) = (x, b.operand(b.dtype(x), 1));
    for bit in 0..6 {
        let low_bits = b.binary(Binary::FloorMod, exponent, 2 << bit)?;
        let is_set = b.compare(Compare::GreaterEqual, low_bits, 1 << bit)?;
        let factor = b.select(is_set, power, 1)?;
        (result, power) = (b.mul(result, factor)?, b.mul(power, power)?);
    }
    let magnitude = b.abs(x)?;
    let is_large = b.compare(Compare::NotEqual, magnitude, 1)?;
    let vanishes = b.and(is_negative, is_large)?;
    b.select(vanishes, 0, result)
}
