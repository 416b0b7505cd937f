//! TensorFlow passes axes, shapes and sizes as tensors. The IR wants them as attributes.

use tenon_ir::{Builder, DType, Dim, Result, Shape, Value, ensure, resolve_axis};
use tenon_ops::Shorthands;

/// An axis of `x`, which may count from the end.
pub(super) fn axis(b: &mut Builder, value: Value, x: Value) -> Result<usize> {
    resolve_axis(b.known_int(value, "the axis")?, b.rank(x))
}

pub(super) fn axes(b: &mut Builder, value: Value, x: Value) -> Result<Vec<usize>> {
    b.known_ints(value, "the list of axes")?.into_iter().map(|axis| resolve_axis(axis, b.rank(x))).collect()
}

/// A shape, which may be known only at run time.
pub(super) fn shape(b: &mut Builder, value: Value) -> Result<Shape> {
    b.as_sizes(value).map(Shape::from)
}

/// A matrix of two columns, such as the widths before and after each axis.
pub(super) fn pairs(b: &mut Builder, value: Value) -> Result<Vec<[Dim; 2]>> {
    ensure!(matches!(b.shape(value).as_slice(), [_, two] if *two == 2), "expected pairs, not {}", b.ty(value));
    Ok(b.as_sizes(value)?.as_chunks().0.to_vec())
}

/// Positions in one of the two types that the IR takes.
pub(super) fn indices(b: &mut Builder, value: Value) -> Result<Value> {
    ensure!(b.dtype(value).is_integer(), "expected integers for positions, not {}", b.ty(value));
    if b.dtype(value) == DType::I64 { Ok(value) } else { b.cast(value, DType::I32) }
}
