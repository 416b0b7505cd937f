//! Tensors that are filled, counted or joined by position.

use tenon_ir::op::{Combine, Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value, resolve_axis};

use crate::Shorthands;

/// A new `axis` of `depth` classes, with `on` at each index. An index that is no class gives only `off`.
pub fn one_hot(b: &mut Builder, indices: Value, depth: Dim, axis: usize, [on, off]: [Value; 2]) -> Result<Value> {
    let indices = b.unsqueeze(indices, &[axis])?;
    let classes = b.positions(b.dtype(indices), depth, axis, b.rank(indices))?;
    let (on, off) = (b.scalar(on)?, b.scalar(off)?);
    b.choose((indices, Compare::Equal, classes), on, off)
}

/// `values` at the rows of `indices`, and `default` elsewhere. For a vector, the indices may lack their last axis.
pub fn sparse_to_dense(b: &mut Builder, shape: Shape, [indices, values, default]: [Value; 3]) -> Result<Value> {
    let count = b.shape(indices).first().cloned().unwrap_or(Dim::ONE);
    let indices = b.reshape(indices, [count.clone(), shape.len().into()])?;
    let (background, values) = (b.broadcast(default, shape)?, b.broadcast(values, [count])?);
    b.emit(Op::ScatterNd(Combine::Replace), &[background, indices, values])
}

/// Joins the rows that share an id. Those with a negative id are dropped, and an id from `count` on is out of range.
pub fn segments(b: &mut Builder, combine: Combine, [rows, ids]: [Value; 2], count: &Dim) -> Result<Value> {
    let (dtype, rows, ids) = (b.dtype(rows), b.merge_axes(rows, 0..b.rank(ids))?, b.along(ids, 0, 2)?);
    let empty = match (combine, dtype.range()) {
        (Combine::Min, Some(range)) => b.operand(dtype, *range.end()),
        (Combine::Max, Some(range)) => b.operand(dtype, *range.start()),
        (Combine::Min, None) => b.operand(dtype, f32::MAX),
        (Combine::Max, None) => b.operand(dtype, f32::MIN),
        _ => b.operand(dtype, i64::from(combine == Combine::Mul)),
    };
    // One more segment, in front, takes the dropped rows.
    let table = b.broadcast(empty, b.shape(rows).with(0, count + 1))?;
    let ids = b.max(ids, -1).and_then(|ids| b.add(ids, 1))?;
    let table = b.emit(Op::ScatterNd(combine), &[table, ids, rows])?;
    b.slice_axis(table, 0, 1, count)
}

/// One more than the largest of `ids`, or 0 if there are none.
pub fn segment_count(b: &mut Builder, ids: Value) -> Result<Dim> {
    let ids = b.flatten(ids).and_then(|ids| b.pad_axis_with(ids, 0, [Dim::ZERO, Dim::ONE], -1))?;
    let count = b.reduce(Reduce::Max, ids, &[0], false).and_then(|largest| b.add(largest, 1))?;
    b.as_size(count)
}

/// For each of `values`, how many of the `bounds` along the last axis compare so with it, as `i32`.
pub fn count_bounds(b: &mut Builder, bounds: Value, comparison: Compare, values: Value) -> Result<Value> {
    let values = b.unsqueeze(values, &[b.rank(values)])?;
    let passed = b.compare(comparison, bounds, values).and_then(|passed| b.cast(passed, DType::I32))?;
    b.reduce(Reduce::Sum, passed, &[resolve_axis(-1, b.rank(passed))?], false)
}

/// For each element, how many of the sorted `boundaries` it has reached. A NaN is past all of them.
pub fn bucketize(b: &mut Builder, x: Value, boundaries: Vec<f32>) -> Result<Value> {
    let all = boundaries.len() as i64;
    let (boundaries, x) = (b.constant(Tensor::vector(boundaries)), b.cast(x, DType::F32)?);
    let above = count_bounds(b, boundaries, Compare::Greater, x)?;
    b.sub(all, above)
}
