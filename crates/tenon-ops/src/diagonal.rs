//! The diagonals of matrices.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Dim, Result, Value, bail, resolve_axis};

use crate::Shorthands;

/// The rows and the columns of each matrix.
pub fn matrix_size(b: &Builder, x: Value) -> Result<[Dim; 2]> {
    let Some(size) = b.shape(x).last_chunk() else { bail!("expected matrices, not {}", b.ty(x)) };
    Ok(size.clone())
}

/// For each element of a matrix, its column minus its row, as `i32`.
pub fn diagonal_numbers(b: &mut Builder, [rows, columns]: [Dim; 2]) -> Result<Value> {
    let (rows, columns) = (b.positions(DType::I32, rows, 0, 2)?, b.iota(DType::I32, columns)?);
    b.sub(columns, rows)
}

/// Matrices of this size with `diagonal` on their main diagonal, and `background` elsewhere.
pub fn with_diagonal(b: &mut Builder, background: Value, size: [Dim; 2], diagonal: Value) -> Result<Value> {
    let last = resolve_axis(-1, b.rank(diagonal))?;
    let rows = b.pad_axis(diagonal, last, [Dim::ZERO, &size[0] - b.dim(diagonal, last)?])?;
    let (rows, numbers) = (b.unsqueeze(rows, &[last + 1])?, diagonal_numbers(b, size)?);
    b.choose((numbers, Compare::Equal, 0), rows, background)
}
