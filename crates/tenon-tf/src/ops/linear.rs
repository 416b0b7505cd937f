//! Matrix products, and ops on the diagonals of matrices.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Result, Value, ensure};
use tenon_ops::{Shorthands, diagonal_numbers, matrix_size, with_diagonal};

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("MatMul", |b, node| matmul(b, node, ["transpose_a", "transpose_b"])),
    one("BatchMatMul BatchMatMulV2", |b, node| matmul(b, node, ["adj_x", "adj_y"])),
    one("BatchMatMulV3", widening_matmul),
    one("Einsum", |b, node| tenon_ops::einsum(b, node.text("equation", "")?, &node.inputs()?)),
    one("MatrixBandPart", band_part),
    one("MatrixDiag MatrixDiagV2 MatrixDiagV3", diagonal_matrix),
    one("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonal),
    one("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", set_diagonal),
];

fn product(b: &mut Builder, node: &Node, operands: [Value; 2], [first, second]: [&str; 2]) -> Result<Value> {
    ensure!(operands.iter().all(|&x| b.rank(x) >= 2), "both operands must have at least two axes");
    tenon_ops::product(b, operands, [node.flag(first, false)?, node.flag(second, false)?])
}

fn matmul(b: &mut Builder, node: &Node, transposes: [&str; 2]) -> Result<Value> {
    product(b, node, node.operands()?, transposes)
}

fn widening_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x, y], dtype) = (node.operands()?, node.data_type("Tout")?.computed()?);
    let widened = [b.cast(x, dtype)?, b.cast(y, dtype)?];
    product(b, node, widened, ["adj_x", "adj_y"])
}

/// Keeps so many diagonals below and above the main one. A negative count keeps all.
fn band_part(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, lower, upper] = node.operands()?;
    let above = diagonal_numbers(b, matrix_size(b, x)?)?;
    let mut kept = x;
    for (distance, count) in [(b.neg(above)?, lower), (above, upper)] {
        let count = b.cast(count, DType::I32)?;
        let unbounded = b.compare(Compare::Less, count, 0)?;
        if b.as_bool(unbounded) != Some(true) {
            let limit = b.select(unbounded, i32::MAX, count)?;
            let inside = b.compare(Compare::LessEqual, distance, limit)?;
            kept = b.select(inside, kept, 0)?;
        }
    }
    Ok(kept)
}

/// The later versions of these ops take other diagonals too, as the operand at `position`.
fn require_main_diagonal(b: &mut Builder, node: &Node, position: usize) -> Result<()> {
    node.without_effect(&["align"]);
    if node.items.len() > position {
        let diagonals = b.known_ints(node.input(position)?, "the diagonal")?;
        ensure!(diagonals.iter().all(|&offset| offset == 0), "only the main diagonal is supported, not {diagonals:?}");
    }
    Ok(())
}

fn diagonal_matrix(b: &mut Builder, node: &Node) -> Result<Value> {
    require_main_diagonal(b, node, 1)?;
    let diagonal = node.input(0)?;
    let len = b.dim(diagonal, b.rank(diagonal).saturating_sub(1))?;
    let Ok([_, _, rows, columns, padding]) = node.operands() else {
        let zero = b.operand(b.dtype(diagonal), 0);
        return with_diagonal(b, zero, [len.clone(), len], diagonal);
    };
    // A size of -1 means the smallest that holds the diagonal.
    let mut size = |given| b.as_dims(given).map(|dims| dims.iter().fold(len.clone(), |size, dim| size.max(dim)));
    let size = [size(rows)?, size(columns)?];
    with_diagonal(b, padding, size, diagonal)
}

fn set_diagonal(b: &mut Builder, node: &Node) -> Result<Value> {
    require_main_diagonal(b, node, 2)?;
    let x = node.input(0)?;
    with_diagonal(b, x, matrix_size(b, x)?, node.input(1)?)
}

fn diagonal(b: &mut Builder, node: &Node) -> Result<Value> {
    require_main_diagonal(b, node, 1)?;
    let x = node.input(0)?;
    let [rows, columns] = matrix_size(b, x)?;
    let batch = b.rank(x) - 2;
    let flat = b.reshape(x, [&b.shape(x)[..batch], &[&rows * &columns]].concat())?;
    let (positions, step) = (b.iota(DType::I32, rows.min(&columns))?, b.dim_scalar(DType::I32, columns + 1)?);
    let positions = b.mul(positions, step)?;
    b.gather(flat, positions, batch)
}
