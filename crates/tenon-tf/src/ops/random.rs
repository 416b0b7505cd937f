//! Random numbers. They follow TensorFlow's distributions, and not its sequences.

use tenon_ir::op::{Binary, Distribution};
use tenon_ir::{Builder, DType, Op, Result, Value};

use super::{Operator, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("RandomUniform", |b, node| random(b, node, Distribution::Uniform)),
    one("RandomStandardNormal", |b, node| random(b, node, Distribution::Normal)),
];

/// TensorFlow draws 23 random bits.
const LARGEST_UNIFORM: f32 = 1.0 - f32::EPSILON;
/// Dropout scales and shifts the numbers, and adds the share to keep.
const MAX_STEPS: usize = 4;

fn random(b: &mut Builder, node: &Node, distribution: Distribution) -> Result<Value> {
    let shape = operands::shape(b, node.input(0)?)?;
    let seed = (node.int("seed", 0)? as u64).rotate_left(32) ^ node.int("seed2", 0)? as u64;
    // Nodes without a seed must not share their numbers.
    let seed = if seed == 0 { crc32c::crc32c(node.def().name.as_bytes()).into() } else { seed };
    let numbers = b.emit(Op::Random { distribution, shape, seed }, &[])?;
    b.cast(numbers, node.dtype("dtype", DType::F32)?)
}

/// The least and the greatest that `x` can be, if it is a uniform random tensor that constants scale and shift.
pub(super) fn bounds(b: &Builder, x: Value) -> Option<[f32; 2]> {
    bounds_within(b, x, MAX_STEPS)
}

fn bounds_within(b: &Builder, x: Value, steps: usize) -> Option<[f32; 2]> {
    let node = b.producer(x)?;
    let (kind, first, second) = match (&node.op, node.inputs.as_slice()) {
        (Op::Random { distribution: Distribution::Uniform, .. }, _) => return Some([0.0, LARGEST_UNIFORM]),
        (Op::Binary(kind @ (Binary::Add | Binary::Mul)), &[first, second]) => (*kind, first, second),
        _ => return None,
    };
    let (varying, constant) = if b.as_constant(first).is_some() { (second, first) } else { (first, second) };
    let number = b.as_constant(constant)?.splat()? as f32;
    let apply = |end: f32| if kind == Binary::Add { end + number } else { end * number };
    let [one, other] = bounds_within(b, varying, steps.checked_sub(1)?)?.map(apply);
    Some([one.min(other), one.max(other)])
}
