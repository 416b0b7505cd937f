//! Element-wise arithmetic, comparisons, logic and conversions.

use super::prelude::*;
use crate::element::ElementType;

pub(super) const OPERATORS: Table = &[
    ("Abs", One(|b, node| b.abs(node.input(0)?))),
    ("Add", One(|b, node| binary(b, node, Binary::Add))),
    ("And", One(|b, node| binary(b, node, Binary::And))),
    ("BitCast", One(bit_cast)),
    ("BitShift", One(bit_shift)),
    ("BitwiseAnd", One(|b, node| binary(b, node, Binary::And))),
    ("BitwiseNot", One(|b, node| b.binary(Binary::Xor, node.input(0)?, -1))),
    ("BitwiseOr", One(|b, node| binary(b, node, Binary::Or))),
    ("BitwiseXor", One(|b, node| binary(b, node, Binary::Xor))),
    ("Cast", One(cast)),
    ("CastLike", One(cast_like)),
    ("Ceil", One(|b, node| rounding(b, node, Unary::Ceil))),
    ("Div", One(|b, node| binary(b, node, Binary::Div))),
    ("Equal", One(|b, node| compare(b, node, Compare::Equal))),
    ("Floor", One(|b, node| rounding(b, node, Unary::Floor))),
    ("Greater", One(|b, node| compare(b, node, Compare::Greater))),
    ("GreaterOrEqual", One(|b, node| compare(b, node, Compare::GreaterEqual))),
    ("IsInf", One(is_inf)),
    ("IsNaN", One(|b, node| b.compare(Compare::NotEqual, node.input(0)?, node.input(0)?))),
    ("Less", One(|b, node| compare(b, node, Compare::Less))),
    ("LessOrEqual", One(|b, node| compare(b, node, Compare::LessEqual))),
    ("Max", One(|b, node| b.combine(&node.all_inputs()?, Builder::max))),
    ("Mean", One(mean)),
    ("Min", One(|b, node| b.combine(&node.all_inputs()?, Builder::min))),
    ("Mod", One(modulo)),
    ("Mul", One(|b, node| binary(b, node, Binary::Mul))),
    ("Neg", One(|b, node| b.neg(node.input(0)?))),
    ("Not", One(|b, node| b.not(node.input(0)?))),
    ("Or", One(|b, node| binary(b, node, Binary::Or))),
    ("Pow", One(pow)),
    ("Reciprocal", One(|b, node| b.div(1.0, node.input(0)?))),
    ("Round", One(|b, node| rounding(b, node, Unary::Round))),
    ("Sign", One(|b, node| b.unary(Unary::Sign, node.input(0)?))),
    ("Sub", One(|b, node| binary(b, node, Binary::Sub))),
    ("Sum", One(|b, node| b.combine(&node.all_inputs()?, Builder::add))),
    ("Where", One(|b, node| b.select(node.input(0)?, node.input(1)?, node.input(2)?))),
    ("Xor", One(|b, node| binary(b, node, Binary::Xor))),
];

/// Before opset 7, an `axis` can say where in the first operand the second's axes start.
fn operands(b: &mut Builder, node: &Node) -> Result<[Value; 2]> {
    let [x, y] = node.inputs()?;
    if node.opset >= 7 {
        return Ok([x, y]);
    }
    let broadcasts = node.flag("broadcast", false)?;
    match node.get::<i64>("axis")? {
        Some(axis) if broadcasts && b.shape(y).elements() != 1 => {
            let axis = tenon_ir::resolve_axis(axis, b.rank(x))?;
            ensure!(axis + b.rank(y) <= b.rank(x), "{} does not fit {} from axis {axis}", b.shape(y), b.shape(x));
            Ok([x, tenon_ops::per_channel(b, y, x, axis)?])
        }
        _ => Ok([x, y]),
    }
}

fn binary(b: &mut Builder, node: &Node, kind: Binary) -> Result<Value> {
    let [x, y] = operands(b, node)?;
    b.binary(kind, x, y)
}

fn compare(b: &mut Builder, node: &Node, kind: Compare) -> Result<Value> {
    let [x, y] = operands(b, node)?;
    b.compare(kind, x, y)
}

fn rounding(b: &mut Builder, node: &Node, kind: Unary) -> Result<Value> {
    let x = node.input(0)?;
    if b.dtype(x).is_integer() { Ok(x) } else { b.unary(kind, x) }
}

fn mean(b: &mut Builder, node: &Node) -> Result<Value> {
    let terms = node.all_inputs()?;
    let sum = b.combine(&terms, Builder::add)?;
    b.div(sum, terms.len() as i64)
}

/// The remainder has the divisor's sign, or with `fmod` the dividend's.
fn modulo(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, y] = node.inputs()?;
    if !node.flag("fmod", false)? {
        return b.binary(Binary::FloorMod, x, y);
    }
    if b.dtype(x).is_integer() {
        let quotient = b.div(x, y)?;
        let multiple = b.mul(quotient, y)?;
        return b.sub(x, multiple);
    }
    let (dividend, divisor) = (b.abs(x)?, b.abs(y)?);
    let magnitude = b.binary(Binary::FloorMod, dividend, divisor)?;
    let negated = b.neg(magnitude)?;
    b.choose((x, Compare::Less, 0), negated, magnitude)
}

/// The exponent may be of another type than the base, which gives the result its type.
fn pow(b: &mut Builder, node: &Node) -> Result<Value> {
    let [base, exponent] = operands(b, node)?;
    let is_whole = b.dtype(exponent).is_integer() || b.known_splat(exponent).is_some_and(|it| it.fract() == 0.0);
    if b.dtype(base).is_integer() && is_whole {
        let exponent = b.cast(exponent, b.dtype(base))?;
        return b.pow(base, exponent);
    }
    let exponent = b.cast(exponent, DType::F32)?;
    b.in_floats(base, |b, base| b.pow(base, exponent))
}

fn bit_shift(b: &mut Builder, node: &Node) -> Result<Value> {
    node.required::<&str>("direction")?;
    binary(b, node, node.choice("direction", &[("LEFT", Binary::ShiftLeft), ("RIGHT", Binary::ShiftRight)])?)
}

fn is_inf(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    match (node.flag("detect_negative", true)?, node.flag("detect_positive", true)?) {
        (true, true) => b.abs(x).and_then(|magnitude| b.compare(Compare::Equal, magnitude, f32::INFINITY)),
        (true, false) => b.compare(Compare::Equal, x, f32::NEG_INFINITY),
        (false, true) => b.compare(Compare::Equal, x, f32::INFINITY),
        (false, false) => b.full(DType::Bool, b.shape(x).clone(), 0),
    }
}

/// These bear only on casts to floats of 8 bits, which are refused.
const CAST_HINTS: &[&str] = &["saturate", "round_mode"];

fn cast(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(CAST_HINTS);
    let to = node.element_type("to")?.ok_or_else(|| error!("the type to cast to is missing"))?;
    let x = b.cast(node.input(0)?, to.computed_as()?)?;
    match to {
        ElementType::Float16 => round_to_half(b, x),
        ElementType::Bfloat16 => round_to_bfloat(b, x),
        _ => Ok(x),
    }
}

fn cast_like(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(CAST_HINTS);
    let [x, like] = node.inputs()?;
    let x = b.cast(x, b.dtype(like))?;
    if is_widened_half(b, like) { round_to_half(b, x) } else { Ok(x) }
}

fn is_widened_half(b: &Builder, x: Value) -> bool {
    let widening = b.producer(x).filter(|node| matches!(node.op, Op::Cast(DType::F32) | Op::Dequantize));
    widening.is_some_and(|node| b.dtype(node.inputs[0]) == DType::F16)
}

fn round_to_half(b: &mut Builder, x: Value) -> Result<Value> {
    let is_byte =
        b.producer(x).is_some_and(|node| node.op == Op::Cast(DType::F32) && b.dtype(node.inputs[0]).size() == 1);
    if is_byte || is_widened_half(b, x) {
        return Ok(x);
    }
    let half = b.emit_now(Op::Cast(DType::F16), &[x])?;
    b.emit_now(Op::Cast(DType::F32), &[half])
}

/// Keeps the upper 16 bits, with halves rounded to even.
fn round_to_bfloat(b: &mut Builder, x: Value) -> Result<Value> {
    const UNIT: i32 = 1 << 16;
    let bits = b.emit(Op::Retype(DType::I32.into()), &[x])?;
    let units = b.binary(Binary::FloorDiv, bits, UNIT)?;
    let (is_odd, raised) = (b.binary(Binary::FloorMod, units, 2)?, b.add(bits, UNIT / 2 - 1)?);
    let raised = b.add(raised, is_odd)?;
    let rest = b.binary(Binary::FloorMod, raised, UNIT)?;
    let kept = b.sub(raised, rest)?;
    let rounded = b.emit(Op::Retype(DType::F32.into()), &[kept])?;
    b.choose((x, Compare::NotEqual, x), x, rounded)
}

fn bit_cast(b: &mut Builder, node: &Node) -> Result<Value> {
    let target = ElementType::from_number(node.required::<i64>("to")?)?;
    let (mut x, computed) = (node.input(0)?, target.computed_as()?);
    let stored = if target == ElementType::Float16 { DType::F16 } else { computed };
    if stored.size() * 8 != target.bits() {
        return Err(unsupported(format_args!("reading bits as {target}")));
    }
    // The widths are equal, so a float that becomes 16 bits was a float16.
    if b.dtype(x).is_float() && stored.size() == 2 {
        x = b.cast(x, DType::F16)?;
    }
    let retyped = b.emit(Op::Retype(stored.into()), &[x])?;
    b.cast(retyped, computed)
}
