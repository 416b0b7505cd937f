//! Reading and writing at positions, with a gather along one axis as the primitive.

use tenon_ir::op::{Combine, Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value};

use super::no_kernel;
use crate::rewrite::{around, few_enough, known};
use crate::target::Target;

/// Batches become offsets into one long axis. Without batches, constant positions become slices.
pub(super) fn gather(
    b: &mut Builder,
    [x, indices]: [Value; 2],
    axis: usize,
    batch_dims: usize,
    result: &Shape,
    target: &dyn Target,
) -> Result<Value> {
    let (shape, index_shape) = (b.shape(x).clone(), b.shape(indices).clone());
    let gathered = if batch_dims > 0 {
        let (batches, between) = (shape[..batch_dims].iter().product(), shape[batch_dims..axis].iter().product());
        let (count, sides): (Dim, _) = (index_shape[batch_dims..].iter().product(), around(&shape, axis));
        let indices = kept_inside(b, indices, &shape[axis..=axis], target)?;
        let indices = b.reshape(indices, [&batches, &Dim::ONE, &count])?;
        let (rows, size) = (b.iota(b.dtype(indices), &sides[0])?, b.dim_scalar(b.dtype(indices), &sides[1])?);
        let starts = b.mul(rows, size)?;
        let starts = b.reshape(starts, [batches, between, Dim::ONE])?;
        let (table, positions) = (b.reshape(x, [&sides[0] * &sides[1], sides[2].clone()])?, b.add(indices, starts)?);
        b.gather(table, positions, 0)?
    } else {
        let Some(positions) = b.as_constant(indices).map(Tensor::to_i64s) else {
            return Err(no_kernel("gather", b.dtype(x)));
        };
        let runs: Vec<&[i64]> = positions.chunk_by(|a, next| a.checked_add(1) == Some(*next)).collect();
        few_enough(runs.len(), "slices of a gather")?;
        let parts = runs.iter().map(|run| b.slice_axis(x, axis, run[0], run.len())).collect::<Result<Vec<_>>>()?;
        b.concat(&parts, axis)?
    };
    b.reshape(gathered, result)
}

/// `x` as a matrix with a row for each position that the indices can name, and the `i32` vector of those they do.
pub(crate) fn as_rows(b: &mut Builder, x: Value, indices: Value, target: &dyn Target) -> Result<(Value, Value)> {
    let (shape, last) = (b.shape(x).clone(), b.rank(indices) - 1);
    let depth = known(&b.dim(indices, last)?, "an index")?;
    let count: Dim = b.shape(indices)[..last].iter().product();
    let matrix = b.reshape(x, [shape[..depth].iter().product::<Dim>(), shape[depth..].iter().product()])?;
    let mut indices = b.reshape(indices, [count.clone(), depth.into()])?;
    // A lone coordinate is the row, which the kernel checks, unless narrowing it may wrap around.
    if depth > 1 || (depth == 1 && b.dtype(indices) != DType::I32) {
        indices = kept_inside(b, indices, &shape[..depth], target)?;
    }
    let indices = b.cast(indices, DType::I32)?;
    let mut rows = if depth == 0 { b.full(DType::I32, [&count], 0)? } else { b.slice_axis(indices, 1, 0, 1)? };
    for axis in 1..depth {
        let (size, coordinate) = (b.dim_scalar(DType::I32, &shape[axis])?, b.slice_axis(indices, 1, axis, 1)?);
        let scaled = b.mul(rows, size)?;
        rows = b.add(scaled, coordinate)?;
    }
    Ok((matrix, b.reshape(rows, [count])?))
}

/// The indices, or a failure if one is outside its axis, where it would name an element of another row.
fn kept_inside(b: &mut Builder, indices: Value, sizes: &[Dim], target: &dyn Target) -> Result<Value> {
    if !target.checks_indices() {
        return Ok(indices);
    }
    let sizes = b.dims(b.dtype(indices), sizes)?;
    let (above, below) = (b.compare(Compare::GreaterEqual, indices, 0)?, b.compare(Compare::Less, indices, sizes)?);
    let is_inside = b.and(above, below)?;
    let all_are_inside = b.reduce(Reduce::All, is_inside, &Vec::from_iter(0..b.rank(is_inside)), false)?;
    b.emit(Op::Require { message: "an index lies outside its axis".into() }, &[all_are_inside, indices])
}

pub(super) fn gather_nd(
    b: &mut Builder,
    [x, indices]: [Value; 2],
    result: &Shape,
    target: &dyn Target,
) -> Result<Value> {
    let (matrix, rows) = as_rows(b, x, indices, target)?;
    let gathered = b.gather(matrix, rows, 0)?;
    b.reshape(gathered, result)
}

pub(super) fn scatter_nd(
    b: &mut Builder,
    combine: Combine,
    [x, indices, updates]: [Value; 3],
    target: &dyn Target,
) -> Result<Value> {
    let (matrix, rows) = as_rows(b, x, indices, target)?;
    let (height, width, count) = (b.dim(matrix, 0)?, b.dim(matrix, 1)?, b.dim(rows, 0)?);
    let updates = b.reshape(updates, [&count, &width])?;
    let scattered = if combine == Combine::Replace {
        // Each row comes from the last update that names it, or else from itself.
        // Where the rows are constant, so is that choice.
        let mut counting = |len: &Dim| match b.as_constant(rows) {
            Some(_) => Ok(b.emit_folded(Op::Iota { dtype: DType::I32, len: len.clone() }, &[])?[0]),
            None => b.iota(DType::I32, len),
        };
        let (own, order) = (counting(&height)?, counting(&count)?);
        let (offset, rows) = (b.dim_scalar(DType::I32, &height)?, b.unsqueeze(rows, &[1])?);
        let candidates = b.add(order, offset)?;
        let sources = b.emit_folded(Op::ScatterNd(Combine::Max), &[own, rows, candidates])?[0];
        let all = b.concat(&[matrix, updates], 0)?;
        b.gather(all, sources, 0)?
    } else {
        one_row_at_a_time(b, combine, matrix, rows, updates)?
    };
    b.reshape(scattered, b.shape(x).clone())
}

fn one_row_at_a_time(b: &mut Builder, combine: Combine, matrix: Value, rows: Value, updates: Value) -> Result<Value> {
    let results = Builder::counted_loop(b, &b.dim(rows, 0)?, &[matrix], |b, step, variables| {
        let matrix = variables[0];
        let at = b.reshape(step, [1])?;
        let (row, update) = (b.gather(rows, at, 0)?, b.gather(updates, at, 0)?);
        let old = b.gather(matrix, row, 0)?;
        let new = match combine {
            Combine::Replace => update,
            Combine::Add => b.add(old, update)?,
            Combine::Mul => b.mul(old, update)?,
            Combine::Min => b.min(old, update)?,
            Combine::Max => b.max(old, update)?,
        };
        Ok(vec![b.update_at(matrix, 0, row, new)?])
    })?;
    Ok(results[0])
}

/// Reads past the end, which is an error at run time, unless the condition holds.
pub(super) fn require(b: &mut Builder, condition: Value, x: Value) -> Result<Value> {
    let condition = b.reshape(condition, Shape::SCALAR)?;
    let fails = b.not(condition)?;
    let (position, only) = (b.cast(fails, DType::I32)?, b.unsqueeze(x, &[0])?);
    b.gather(only, position, 0)
}
