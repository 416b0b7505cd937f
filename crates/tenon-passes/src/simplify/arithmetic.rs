//! Element-wise identities.

use tenon_ir::op::{Binary, Unary};
use tenon_ir::{Builder, DType, Op, Tensor, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![
    exact(constant_last),
    exact(neutral_operand),
    exact(uniform_constant),
    exact(subtract_constant),
    exact(square),
    exact(double_negation),
    exact(bound_as_clamp),
    exact(merge_clamps),
    exact(merge_casts),
    exact(settled_select),
    precise(divide_by_constant),
    precise(small_power),
    precise(reciprocal_root),
    precise(merge_scales),
    rounding(merge_shifts),
    rounding(merge_scales_across_shift),
    rounding(gate_with_shortcut),
];

/// Adding and then subtracting a number this large is a known way to round, and must stay as written.
const ROUNDING_SHIFT: f32 = 4096.0;

fn constant_last(b: &mut Builder, at: At) -> Match {
    let (Op::Binary(kind), &[x, y]) = (at.op, at.inputs) else { return Err(Miss) };
    require(kind.is_commutative() && !at.ty().is_quantized() && b.is_weights(x) && !b.is_weights(y))?;
    at.on(b, &[y, x])
}

/// `x + 0`, `x * 1` and their like.
fn neutral_operand(b: &mut Builder, at: At) -> Match {
    let neutral = match at.op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Or | Binary::Xor) => 0.0,
        Op::Binary(Binary::Mul | Binary::Div | Binary::Pow) => 1.0,
        Op::Binary(Binary::And) if at.ty().dtype == DType::Bool => 1.0,
        _ => return Err(Miss),
    };
    require(number(b, at.inputs[1])? == neutral)?;
    Ok(at.inputs[0])
}

/// A constant whose elements are all equal is stored as one.
fn uniform_constant(b: &mut Builder, at: At) -> Match {
    let (Op::Binary(_) | Op::Compare(_), &[x, y]) = (at.op, at.inputs) else { return Err(Miss) };
    require(float_constant(b, y)?.len() > 1 && b.shape(x) == at.shape())?;
    let single = Tensor::new(vec![1; b.rank(y)], vec![number(b, y)? as f32]);
    let single = b.constant(single);
    at.on(b, &[x, single])
}

fn subtract_constant(b: &mut Builder, at: At) -> Match {
    let [x, y] = at.binary(Binary::Sub)?;
    float_constant(b, y)?;
    let negated = b.neg(y)?;
    Ok(b.add(x, negated)?)
}

fn square(b: &mut Builder, at: At) -> Match {
    let x = match (at.op, at.inputs) {
        (Op::Binary(Binary::Mul), &[x, y]) if x == y => x,
        (Op::Binary(Binary::Pow), &[x, y]) if number(b, y)? == 2.0 => x,
        _ => return Err(Miss),
    };
    require(is_f32(at.ty()))?;
    Ok(b.square(x)?)
}

fn double_negation(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::Unary(Unary::Neg | Unary::Not)) && !at.ty().is_quantized())?;
    let inner = producer(b, at.inputs[0])?;
    require(inner.op == *at.op)?;
    Ok(inner.inputs[0])
}

/// `max(x, 0)` is a ReLU, which can be fused.
fn bound_as_clamp(b: &mut Builder, at: At) -> Match {
    let (Op::Binary(kind @ (Binary::Min | Binary::Max)), &[x, y]) = (at.op, at.inputs) else { return Err(Miss) };
    let bound = number(b, y)? as f32;
    require(is_f32(at.ty()) && !bound.is_nan())?;
    Ok(if *kind == Binary::Max { b.clamp(x, bound, f32::INFINITY)? } else { b.clamp(x, f32::NEG_INFINITY, bound)? })
}

fn merge_clamps(b: &mut Builder, at: At) -> Match {
    let &Op::Clamp { min, max } = at.op else { return Err(Miss) };
    let inner = producer(b, at.inputs[0])?;
    let Op::Clamp { min: inner_min, max: inner_max } = inner.op else { return Err(Miss) };
    require(is_f32(at.ty()) && min.max(inner_min) <= max.min(inner_max))?;
    if min <= inner_min && inner_max <= max {
        return Ok(at.inputs[0]);
    }
    Ok(b.clamp(inner.inputs[0], min.max(inner_min), max.min(inner_max))?)
}

/// A cast that loses nothing need not come before another.
fn merge_casts(b: &mut Builder, at: At) -> Match {
    let &Op::Cast(last) = at.op else { return Err(Miss) };
    let inner = producer(b, at.inputs[0])?;
    let (Op::Cast(middle), first) = (inner.op, b.dtype(inner.inputs[0])) else { return Err(Miss) };
    let widens = middle.size() > first.size();
    let lossless = match first {
        DType::Bool => true,
        DType::F16 => middle == DType::F32 && last.is_float(),
        DType::U8 | DType::U16 | DType::U32 => widens && middle.is_integer(),
        _ => first.is_integer() && widens && matches!(middle, DType::I16 | DType::I32 | DType::I64),
    };
    require(lossless)?;
    Ok(b.cast(inner.inputs[0], last)?)
}

fn settled_select(b: &mut Builder, at: At) -> Match {
    let (Op::Select, &[condition, chosen, other]) = (at.op, at.inputs) else { return Err(Miss) };
    let taken = if b.as_bool(condition).ok_or(Miss)? { chosen } else { other };
    Ok(b.broadcast(taken, at.shape())?)
}

fn divide_by_constant(b: &mut Builder, at: At) -> Match {
    let [x, y] = at.binary(Binary::Div)?;
    require(float_constant(b, y)?.iter().all(|divisor: f32| divisor.is_normal() && divisor.recip().is_normal()))?;
    let reciprocal = b.div(1.0, y)?;
    Ok(b.mul(x, reciprocal)?)
}

/// A general power costs some twenty multiplications, and delegates do not take it.
fn small_power(b: &mut Builder, at: At) -> Match {
    let [x, y] = at.binary(Binary::Pow)?;
    let exponent = number(b, y)?;
    let squared = b.square(x)?;
    Ok(match exponent {
        -1.0 => b.div(1.0, x)?,
        -0.5 => b.rsqrt(x)?,
        0.5 => b.sqrt(x)?,
        3.0 => b.mul(squared, x)?,
        4.0 => b.square(squared)?,
        _ => return Err(Miss),
    })
}

fn reciprocal_root(b: &mut Builder, at: At) -> Match {
    let [one, root] = at.binary(Binary::Div)?;
    require(number(b, one)? == 1.0)?;
    let x = single_use_unary(b, root, Unary::Sqrt)?;
    Ok(b.rsqrt(x)?)
}

/// Whether folding two constants into this one neither overflowed nor underflowed.
fn is_sound_product(b: &Builder, factors: [Value; 2], product: Value) -> Match<()> {
    let has_zero = |factor| float_constant(b, factor).map(|tensor| tensor.iter().any(|value: f32| value == 0.0));
    let zero_is_right = has_zero(factors[0])? || has_zero(factors[1])?;
    require(float_constant(b, product)?.iter().all(|value: f32| value.is_normal() || (value == 0.0 && zero_is_right)))
}

fn is_moderate_shift(b: &Builder, shift: Value) -> Match<()> {
    require(float_constant(b, shift)?.iter().all(|value: f32| value.abs() < ROUNDING_SHIFT))
}

/// For `(x op a) op b` with constants that can be stored as one: `x`, the two constants, and `a op b`.
fn merged_constants(b: &mut Builder, at: At, kind: Binary) -> Match<(Value, [Value; 2], Value)> {
    let [inner, second] = at.binary(kind)?;
    let [x, first] = single_use_binary(b, inner, kind)?;
    let largest = float_constant(b, first)?.len().max(float_constant(b, second)?.len());
    let merged = b.binary(kind, first, second)?;
    require(float_constant(b, merged)?.len() <= largest)?;
    Ok((x, [first, second], merged))
}

/// `(x * a) * b`
fn merge_scales(b: &mut Builder, at: At) -> Match {
    let (x, scales, product) = merged_constants(b, at, Binary::Mul)?;
    is_sound_product(b, scales, product)?;
    at.on(b, &[x, product])
}

/// `(x + a) + b`
fn merge_shifts(b: &mut Builder, at: At) -> Match {
    let (x, [first, second], sum) = merged_constants(b, at, Binary::Add)?;
    is_moderate_shift(b, first).and(is_moderate_shift(b, second))?;
    // One number that the sum would round is a guard, such as an epsilon, and is all that is left where `x` is `-a`.
    if let Ok(guard) = number(b, second) {
        let left = b.sub(sum, first)?;
        require(float_constant(b, left)?.iter().all(|left: f32| (f64::from(left) / guard - 1.0).abs() < 1e-4))?;
    }
    at.on(b, &[x, sum])
}

/// `(x * a + b) * c` is `x * ac + bc`.
fn merge_scales_across_shift(b: &mut Builder, at: At) -> Match {
    let [shifted, second] = at.binary(Binary::Mul)?;
    let [scaled, shift] = single_use_binary(b, shifted, Binary::Add)?;
    let [x, first] = single_use_binary(b, scaled, Binary::Mul)?;
    is_moderate_shift(b, shift)?;
    let (scale, new_shift) = (b.mul(first, second)?, b.mul(shift, second)?);
    is_sound_product(b, [first, second], scale).and(is_sound_product(b, [shift, second], new_shift))?;
    let scaled = b.mul(x, scale)?;
    Ok(b.add(scaled, new_shift)?)
}

/// `x + x * gate` is `x * (gate + 1)`, which passes over `x` once if the gate is smaller.
fn gate_with_shortcut(b: &mut Builder, at: At) -> Match {
    let (x, gate) = either_order(at.binary(Binary::Add)?, |x, product| {
        either_order(single_use_binary(b, product, Binary::Mul)?, |same, gate| require(same == x).map(|()| (x, gate)))
    })?;
    require(volume(b.shape(gate)) < volume(b.shape(x)))?;
    let raised = b.add(gate, 1.0)?;
    Ok(b.mul(x, raised)?)
}
