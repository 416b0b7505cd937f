//! The questions that rules ask about a value.

use std::ops::Range;

use tenon_ir::op::{Binary, Unary, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Graph, Node, Op, Shape, Tensor, Type, Value};

use super::{At, Match, Miss, Otherwise, require};

/// What an unknown size is taken to be when costs are compared.
const TYPICAL_SIZE: i64 = 64;

pub fn is_f32(ty: &Type) -> bool {
    ty.dtype == DType::F32
}

/// The number of elements, or a guess at it. For comparing costs only.
pub fn volume(shape: &Shape) -> f64 {
    shape.iter().map(|dim| dim.evaluate(&|_| Some(TYPICAL_SIZE)).unwrap_or(TYPICAL_SIZE).max(0) as f64).product()
}

/// A copy of the node that computes `value` from operands.
pub fn producer(b: &Builder, value: Value) -> Match<Node> {
    b.producer(value).filter(|node| !node.inputs.is_empty() && node.op.graphs().is_empty()).cloned().ok_or(Miss)
}

/// As [`producer`], if the node has no other use, and so goes away with the one that is being replaced.
pub fn single_use(b: &Builder, value: Value) -> Match<Node> {
    require(b.uses(value) == 1 && b.producer(value).is_some_and(|node| node.outputs.len() == 1))?;
    producer(b, value)
}

/// The operands of `value`, if it is `op` of them and has no other use.
pub fn single_use_operands<const N: usize>(b: &Builder, value: Value, op: &Op) -> Match<[Value; N]> {
    let node = b.producer(value).filter(|node| b.uses(value) == 1 && node.op == *op).ok_or(Miss)?;
    node.inputs.as_slice().try_into().or(Err(Miss))
}

pub fn single_use_unary(b: &Builder, value: Value, kind: Unary) -> Match {
    single_use_operands(b, value, &Op::Unary(kind)).map(|[x]| x)
}

pub fn single_use_binary(b: &Builder, value: Value, kind: Binary) -> Match<[Value; 2]> {
    single_use_operands(b, value, &Op::Binary(kind))
}

impl At<'_> {
    /// The node's operands, if it is this binary op.
    pub fn binary(&self, kind: Binary) -> Match<[Value; 2]> {
        require(*self.op == Op::Binary(kind))?;
        Ok([self.inputs[0], self.inputs[1]])
    }
}

/// Tries `rule` on the pair, and then on the pair swapped.
pub fn either_order<T>([x, y]: [Value; 2], mut rule: impl FnMut(Value, Value) -> Match<T>) -> Match<T> {
    rule(x, y).otherwise(|| rule(y, x))
}

pub fn float_constant(graph: &Graph, value: Value) -> Match<&Tensor> {
    graph.as_constant(value).filter(|tensor| tensor.dtype() == DType::F32).ok_or(Miss)
}

/// The number that all elements of an unquantized constant are.
pub fn number(graph: &Graph, value: Value) -> Match<f64> {
    graph.as_constant(value).filter(|tensor| tensor.quant().is_none()).and_then(Tensor::splat).ok_or(Miss)
}

/// Whether a constant is `exact`, as frameworks write it: to seven digits, or to five in older code.
pub fn is_near(number: f64, exact: f64) -> bool {
    (number - exact).abs() <= 2e-5 * exact.abs()
}

/// Whether no position of the window lies wholly in the padding.
pub fn always_meets_input(axis: &WindowAxis) -> bool {
    axis.dilation == 1 && axis.before.is_below(axis.size) && axis.after.is_below(axis.size)
}

/// The output positions at which a tap meets the input, and not its padding.
pub fn reach(axis: &WindowAxis, tap: usize, size: &Dim) -> Match<Range<usize>> {
    let known = |dim: &Dim| dim.size().ok_or(Miss);
    let (offset, before) = (tap * axis.dilation, known(&axis.before)?);
    let first_at = |position: usize| position.saturating_sub(offset).div_ceil(axis.stride);
    Ok(first_at(before)..first_at(before + known(size)?).min(known(&axis.output(size))?))
}

/// Whether transposing `x` by `perm` moves only axes of size 1, and so no element.
pub fn moves_nothing(graph: &Graph, x: Value, perm: &[usize]) -> bool {
    perm.iter().filter(|&&axis| graph.shape(x)[axis] != 1).is_sorted()
}
