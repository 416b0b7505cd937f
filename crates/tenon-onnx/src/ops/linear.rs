//! Matrix products.

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Gemm", One(|b, node| gemm(b, node, node.inputs()?, node.optional(2)?))),
    ("MatMul", One(|b, node| b.matmul(node.input(0)?, node.input(1)?))),
    ("com.microsoft:FusedMatMul", One(fused_matmul)),
];

/// The product of the last two axes, with the other axes broadcast.
pub(super) fn product(b: &mut Builder, pair: [Value; 2], [transpose_a, transpose_b]: [bool; 2]) -> Result<Value> {
    let aligned = b.align_ranks(&pair)?;
    b.emit(Op::MatMul { transpose_a, transpose_b }, &aligned)
}

/// `alpha * A * B + beta * C`
pub(super) fn gemm(b: &mut Builder, node: &Node, pair: [Value; 2], term: Option<Value>) -> Result<Value> {
    let product = product(b, pair, [node.flag("transA", false)?, node.flag("transB", false)?])?;
    let (scaled, beta) = (b.scale(product, node.float("alpha", 1.0)?)?, node.float("beta", 1.0)?);
    let term = term.filter(|_| beta != 0.0).map(|term| b.scale(term, beta)).transpose()?;
    b.add_optional(scaled, term)
}

fn fused_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut operand = |position, transposes_batch, transposes| {
        let mut x = node.input(position)?;
        let rank = b.rank(x);
        if node.flag(transposes_batch, false)? && rank > 2 {
            x = b.move_axis(x, 0, rank - 2)?;
        }
        if node.flag(transposes, false)? && rank > 1 { b.move_axis(x, rank - 2, rank - 1) } else { Ok(x) }
    };
    let (left, right) = (operand(0, "transBatchA", "transA")?, operand(1, "transBatchB", "transB")?);
    let product = b.matmul(left, right)?;
    b.scale(product, node.float("alpha", 1.0)?)
}
