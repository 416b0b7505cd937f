//! Element-wise arithmetic, comparisons and logic.

use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Builder, DType, Op, Result, Value};

use super::{Operator, one, random};
use crate::translate::{Node, unsupported};

pub(super) const OPERATORS: &[Operator] = &[
    one("Abs", |b, node| unary(b, node, Unary::Abs)),
    one("Neg", |b, node| unary(b, node, Unary::Neg)),
    one("Sign", |b, node| unary(b, node, Unary::Sign)),
    one("Square", |b, node| unary(b, node, Unary::Square)),
    one("Sqrt", |b, node| unary(b, node, Unary::Sqrt)),
    one("Rsqrt", |b, node| unary(b, node, Unary::Rsqrt)),
    one("Floor", floor),
    one("Ceil", |b, node| rounded(b, node, Unary::Ceil)),
    one("Round Rint", |b, node| rounded(b, node, Unary::Round)),
    one("Reciprocal Inv", |b, node| b.div(1, node.input(0)?)),
    one("LogicalNot", |b, node| unary(b, node, Unary::Not)),
    one("Invert", |b, node| b.binary(Binary::Xor, node.input(0)?, -1)),
    one("Add AddV2", |b, node| binary(b, node, Binary::Add)),
    one("AddN AccumulateNV2", sum),
    one("Sub", |b, node| binary(b, node, Binary::Sub)),
    one("Mul", |b, node| binary(b, node, Binary::Mul)),
    one("Div RealDiv", |b, node| binary(b, node, Binary::Div)),
    one("TruncateDiv", |b, node| truncated_quotient(b, node.operands()?)),
    one("FloorDiv", |b, node| binary(b, node, Binary::FloorDiv)),
    one("FloorMod", |b, node| binary(b, node, Binary::FloorMod)),
    one("Mod TruncateMod", truncated_remainder),
    one("Pow", |b, node| binary(b, node, Binary::Pow)),
    one("Minimum", |b, node| binary(b, node, Binary::Min)),
    one("Maximum", |b, node| binary(b, node, Binary::Max)),
    one("SquaredDifference", |b, node| binary(b, node, Binary::SquaredDifference)),
    one("DivNoNan", |b, node| binary(b, node, Binary::Div).and_then(|y| zero_where_zero(b, node.input(1)?, y))),
    one("MulNoNan", |b, node| binary(b, node, Binary::Mul).and_then(|y| zero_where_zero(b, node.input(1)?, y))),
    one("Xdivy", |b, node| binary(b, node, Binary::Div).and_then(|y| zero_where_zero(b, node.input(0)?, y))),
    one("LogicalAnd BitwiseAnd", |b, node| binary(b, node, Binary::And)),
    one("LogicalOr BitwiseOr", |b, node| binary(b, node, Binary::Or)),
    one("BitwiseXor", |b, node| binary(b, node, Binary::Xor)),
    one("LeftShift", |b, node| binary(b, node, Binary::ShiftLeft)),
    one("RightShift", |b, node| binary(b, node, Binary::ShiftRight)),
    one("Equal", |b, node| equality(b, node, Compare::Equal)),
    one("NotEqual", |b, node| equality(b, node, Compare::NotEqual)),
    one("Less", |b, node| compare(b, node, Compare::Less)),
    one("LessEqual", |b, node| compare(b, node, Compare::LessEqual)),
    one("Greater", |b, node| compare(b, node, Compare::Greater)),
    one("GreaterEqual", greater_equal),
    one("ApproximateEqual", approximate_equal),
    one("Select", select_rows),
    one("SelectV2", |b, node| select(b, node.operands()?)),
    one("ClipByValue", clip),
    one("Cast", cast),
    one("Bitcast", bitcast),
];

fn unary(b: &mut Builder, node: &Node, kind: Unary) -> Result<Value> {
    b.emit(Op::Unary(kind), &node.inputs()?)
}

fn binary(b: &mut Builder, node: &Node, kind: Binary) -> Result<Value> {
    let [x, y] = node.operands()?;
    b.binary(kind, x, y)
}

fn compare(b: &mut Builder, node: &Node, kind: Compare) -> Result<Value> {
    let [x, y] = node.operands()?;
    b.compare(kind, x, y)
}

fn rounded(b: &mut Builder, node: &Node, kind: Unary) -> Result<Value> {
    let [x] = node.operands()?;
    if b.dtype(x).is_integer() { Ok(x) } else { b.unary(kind, x) }
}

/// TensorFlow 1's dropout keeps what `floor(keep_prob + uniform)` says: everything, if it is off.
fn floor(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x] = node.operands()?;
    match random::bounds(b, x) {
        Some([low, high]) if low.floor() == high.floor() => b.full(b.dtype(x), b.shape(x).clone(), low.floor()),
        _ => rounded(b, node, Unary::Floor),
    }
}

/// Later dropout keeps what `uniform >= rate` says.
fn greater_equal(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x, y], result) = (node.operands()?, compare(b, node, Compare::GreaterEqual)?);
    match (random::bounds(b, x), b.as_constant(y).and_then(|rate| rate.splat())) {
        (Some([low, _]), Some(rate)) if f64::from(low) >= rate => b.full(DType::Bool, b.shape(result).clone(), 1),
        _ => Ok(result),
    }
}

fn sum(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["shape"]);
    b.combine(&node.inputs()?, Builder::add)
}

fn truncated_quotient(b: &mut Builder, [x, y]: [Value; 2]) -> Result<Value> {
    let quotient = b.div(x, y)?;
    if b.dtype(x).is_integer() {
        return Ok(quotient);
    }
    let (sign, magnitude) = (b.unary(Unary::Sign, quotient)?, b.abs(quotient)?);
    let whole = b.floor(magnitude)?;
    b.mul(sign, whole)
}

/// The remainder that has the dividend's sign.
fn truncated_remainder(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, y] = node.operands()?;
    let (sign, x, y) = (b.unary(Unary::Sign, x)?, b.abs(x)?, b.abs(y)?);
    let remainder = b.binary(Binary::FloorMod, x, y)?;
    b.mul(sign, remainder)
}

pub(super) fn zero_where_zero(b: &mut Builder, tested: Value, result: Value) -> Result<Value> {
    let is_zero = b.compare(Compare::Equal, tested, 0)?;
    let zero = b.operand(b.dtype(result), 0);
    select(b, [is_zero, zero, result])
}

/// Tensors that do not broadcast may count as unequal.
fn equality(b: &mut Builder, node: &Node, kind: Compare) -> Result<Value> {
    let [x, y] = node.operands()?;
    if !node.flag("incompatible_shape_error", true)? && b.shape(x).broadcast(b.shape(y)).is_err() {
        return Ok(b.operand(DType::Bool, i64::from(kind == Compare::NotEqual)));
    }
    b.compare(kind, x, y)
}

fn approximate_equal(b: &mut Builder, node: &Node) -> Result<Value> {
    let difference = binary(b, node, Binary::Sub)?;
    let distance = b.abs(difference)?;
    b.compare(Compare::Less, distance, node.float("tolerance", 1e-5)?)
}

/// With a condition that is the same everywhere, the other operand is not computed.
fn select(b: &mut Builder, [condition, x, y]: [Value; 3]) -> Result<Value> {
    let result = b.select(condition, x, y)?;
    let repeated = b.producer(condition).filter(|node| matches!(node.op, Op::Broadcast(_)));
    match b.as_bool(repeated.map_or(condition, |node| node.inputs[0])) {
        Some(truth) => b.broadcast(if truth { x } else { y }, b.shape(result).clone()),
        None => Ok(result),
    }
}

/// The first version of the op lines a vector of conditions up with the first axis.
fn select_rows(b: &mut Builder, node: &Node) -> Result<Value> {
    let [mut condition, x, y] = node.operands()?;
    if b.rank(condition) == 1 {
        condition = b.unsqueeze(condition, &(1..b.rank(x)).collect::<Vec<_>>())?;
    }
    select(b, [condition, x, y])
}

fn clip(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, low, high] = node.operands()?;
    let capped = b.min(x, high)?;
    b.max(capped, low)
}

/// Both types must be held with their own bits, which float64 is not.
fn bitcast(b: &mut Builder, node: &Node) -> Result<Value> {
    node.data_type("T")?.exact()?;
    b.emit(Op::Retype(node.data_type("type")?.exact()?.into()), &node.inputs()?)
}

fn cast(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x], to) = (node.operands()?, node.data_type("DstT")?.computed()?);
    if node.flag("Truncate", false)? && to == DType::F16 {
        return Err(unsupported("a cast to float16 that truncates"));
    }
    b.cast(x, to)
}
