//! Reading and writing at positions, with a gather along one axis as the primitive.

use tenon_ir::op::{Combine, Compare, Coordinates, Interpolation, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value};

use super::movement::repeat;
use super::no_kernel;
use crate::rewrite::{along, around, few_enough, known};
use crate::target::Target;

/// Batches become offsets into one long axis. Without batches, constant positions become slices.
pub(super) fn gather(
    b: &mut Builder,
    x: Value,
    indices: Value,
    axis: usize,
    batch_dims: usize,
    result: &Shape,
) -> Result<Value> {
    let (shape, index_shape) = (b.shape(x).clone(), b.shape(indices).clone());
    let gathered = if batch_dims > 0 {
        let (batches, between) = (shape[..batch_dims].iter().product(), shape[batch_dims..axis].iter().product());
        let (count, sides): (Dim, _) = (index_shape[batch_dims..].iter().product(), around(&shape, axis));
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
    let given = b.reshape(indices, [count.clone(), depth.into()])?;
    let indices = b.cast(given, DType::I32)?;
    let mut rows = if depth == 0 { b.full(DType::I32, [&count], 0)? } else { b.slice_axis(indices, 1, 0, 1)? };
    for axis in 1..depth {
        let (size, coordinate) = (b.dim_scalar(DType::I32, &shape[axis])?, b.slice_axis(indices, 1, axis, 1)?);
        let scaled = b.mul(rows, size)?;
        rows = b.add(scaled, coordinate)?;
    }
    if depth > 0 && target.checks_indices() {
        // A coordinate outside its axis must not land in another row. Past the last row, kernels see it.
        let (sizes, height) = (b.dims(b.dtype(given), &shape[..depth])?, b.dim_scalar(DType::I32, b.dim(matrix, 0)?)?);
        let (below, above) = (b.compare(Compare::Less, given, 0)?, b.compare(Compare::GreaterEqual, given, sizes)?);
        let outside = b.or(below, above)?;
        let outside = b.reduce(Reduce::Any, outside, &[1], true)?;
        rows = b.select(outside, height, rows)?;
    }
    Ok((matrix, b.reshape(rows, [count])?))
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

pub(super) fn resize(
    b: &mut Builder,
    x: Value,
    interpolation: Interpolation,
    coordinates: Coordinates,
    size: &[Dim; 2],
) -> Result<Value> {
    // The width goes first, so that the larger step copies whole rows.
    [2, 1].into_iter().try_fold(x, |x, axis| {
        let (shape, to) = (b.shape(x).clone(), &size[axis - 1]);
        let factor = to.exact_div(&shape[axis]).and_then(|factor| factor.size());
        match (interpolation, factor) {
            (_, Some(1)) => Ok(x),
            (Interpolation::Nearest, Some(factor)) if coordinates != Coordinates::AlignCorners => {
                let rows =
                    b.reshape(x, [shape[..=axis].iter().product::<Dim>(), shape[axis + 1..].iter().product()])?;
                let repeated = repeat(b, rows, 1, factor)?;
                b.reshape(repeated, shape.with(axis, to))
            }
            _ => resample(b, x, axis, known(to, "a resize")?, interpolation, coordinates),
        }
    })
}

fn resample(
    b: &mut Builder,
    x: Value,
    axis: usize,
    to: usize,
    interpolation: Interpolation,
    coordinates: Coordinates,
) -> Result<Value> {
    let from = known(&b.dim(x, axis)?, "a resize")?;
    let aligns = coordinates == Coordinates::AlignCorners;
    let scale = if aligns && to > 1 { (from - 1) as f32 / (to - 1) as f32 } else { from as f32 / to as f32 };
    let offset = if coordinates == Coordinates::HalfPixel { 0.5 } else { 0.0 };
    let places = (0..few_enough(to, "positions of a resize")?).map(|at| (at as f32 + offset) * scale);
    let mut take = |places: &mut dyn Iterator<Item = f32>| {
        let positions = b.constant(Tensor::vector(places.map(|at| (at as i32).clamp(0, from as i32 - 1)).collect()));
        b.gather(x, positions, axis)
    };
    if interpolation == Interpolation::Nearest {
        return take(&mut places.map(|at| if aligns { at.round() } else { at.floor() }));
    }
    let places = places.map(|at| at - offset);
    let (low, high) = (take(&mut places.clone().map(f32::floor))?, take(&mut places.clone().map(f32::ceil))?);
    let weights = b.constant(Tensor::from_f64s(b.dtype(x), [to], places.map(|at| (at - at.floor()).into())));
    let (weights, rise) = (b.reshape(weights, along(4, axis, to))?, b.sub(high, low)?);
    let part = b.mul(rise, weights)?;
    b.add(low, part)
}
