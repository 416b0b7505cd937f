//! TensorFlow passes axes, shapes and sizes as tensors. The IR wants them as attributes.

use tenon_ir::{Builder, DType, Dim, Result, Shape, Tensor, Value, ensure, error, resolve_axis};

/// The tensor behind an operand that must not depend on the inputs. `what` is such as "the axis".
pub(super) fn constant(b: &Builder, value: Value, what: &str) -> Result<Tensor> {
    b.as_constant(value).cloned().ok_or_else(|| {
        error!("{what} must be constant, and is computed at run time")
            .with_help("if it follows from an input's shape, fix that with --input-shape")
    })
}

pub(super) fn integers(b: &Builder, value: Value, what: &str) -> Result<Vec<i64>> {
    ensure!(b.dtype(value).is_integer(), "{what} must be given as integers, not as {}", b.dtype(value));
    Ok(constant(b, value, what)?.to_i64s())
}

pub(super) fn integer(b: &Builder, value: Value, what: &str) -> Result<i64> {
    single(integers(b, value, what)?, what)
}

/// One of `rank` axes, which may count from the end.
pub(super) fn axis(b: &Builder, value: Value, rank: usize) -> Result<usize> {
    resolve_axis(integer(b, value, "the axis")?, rank)
}

pub(super) fn axes(b: &Builder, value: Value, rank: usize) -> Result<Vec<usize>> {
    integers(b, value, "the list of axes")?.into_iter().map(|axis| resolve_axis(axis, rank)).collect()
}

/// A count or a position, which may be known only at run time.
pub(super) fn size(b: &mut Builder, value: Value) -> Result<Dim> {
    single(b.as_sizes(value)?, "a size or a position")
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

/// 1 if `dim` is negative, else 0.
pub(super) fn is_negative(dim: &Dim) -> Dim {
    (-dim).clamp(0, 1)
}

fn single<T>(elements: Vec<T>, what: &str) -> Result<T> {
    let only = <[T; 1]>::try_from(elements).map(|[element]| element);
    only.map_err(|all| error!("{what} must be one number, and is {}", all.len()))
}
