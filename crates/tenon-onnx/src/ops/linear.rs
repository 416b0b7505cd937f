//! Matrix products and determinants.

use tenon_ir::op::Extreme;
use tenon_ops::{product, repeat};

use super::activation;
use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Einsum", One(|b, node| tenon_ops::einsum(b, node.required("equation")?, &node.all_inputs()?))),
    ("Det", One(determinant)),
    ("Gemm", One(|b, node| gemm(b, node, node.inputs()?, node.optional(2)?))),
    ("GroupedMatMul", One(grouped_matmul)),
    ("MatMul", One(|b, node| b.matmul(node.input(0)?, node.input(1)?))),
    ("com.microsoft:FusedGemm", One(fused_gemm)),
    ("com.microsoft:FusedMatMul", One(fused_matmul)),
];

/// `alpha * A * B + beta * C`
pub(super) fn gemm(b: &mut Builder, node: &Node, pair: [Value; 2], term: Option<Value>) -> Result<Value> {
    // Before opset 7, C broadcast only with this.
    node.irrelevant(&["broadcast"]);
    let is_vector = b.rank(pair[0]) == 1;
    let mut product = product(b, pair, [node.flag("transA", false)? && !is_vector, node.flag("transB", false)?])?;
    if is_vector {
        product = b.squeeze(product, &[0])?;
    }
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

fn fused_gemm(b: &mut Builder, node: &Node) -> Result<Value> {
    let result = gemm(b, node, node.inputs()?, node.optional(2)?)?;
    let parameters = [node.get::<f32>("activation_alpha")?, node.get("activation_beta")?];
    activation::fused(b, node, result, &Vec::from_iter(parameters.into_iter().flatten()))
}

/// Each token `[M, K]` times the weights of each of the groups `[M, S]` that it selects.
fn grouped_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, weights, groups] = node.inputs()?;
    let (rows, selected) = (b.unsqueeze(x, &[1, 2])?, b.gather(weights, groups, 0)?);
    let products = product(b, [rows, selected], [false, node.flag("transB", false)?])?;
    let (products, bias) = (b.squeeze(products, &[2])?, node.optional(3)?);
    let bias = bias.map(|bias| b.gather(bias, groups, 0)).transpose()?;
    b.add_optional(products, bias)
}

/// Gaussian elimination, with the largest remaining element of each column as its pivot.
fn determinant(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let shape = b.shape(x).clone();
    let [batch @ .., size, width] = shape.as_slice() else { bail!("the input must be of rank 2 or more") };
    ensure!(size.may_equal(width), "the matrices of {shape} are not square");
    let (matrices, rows) = (b.merge_axes(x, 0..batch.len())?, b.positions(DType::I32, size, 1, 2)?);
    let ones = b.full(DType::F32, [b.dim(matrices, 0)?, Dim::ONE], 1.0)?;
    let results = repeat(b, size, &[matrices, ones], |b, step, states| {
        let magnitudes = b.take(states[0], step, 2).and_then(|column| b.abs(column))?;
        let remaining = b.choose((rows, Compare::GreaterEqual, step), magnitudes, -1.0)?;
        let best = b.emit(Op::ArgReduce { kind: Extreme::Max, axis: 1, dtype: DType::I32 }, &[remaining])?;
        let others = b.choose((rows, Compare::Equal, best), step, rows)?;
        let order = b.choose((rows, Compare::Equal, step), best, others)?;
        let swapped = b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[states[0], order])?;

        let (row, column) = (b.take(swapped, step, 1)?, b.take(swapped, step, 2)?);
        let pivot = b.take(row, step, 1).and_then(|pivot| b.unsqueeze(pivot, &[1]))?;
        let (divisor, sign) =
            (b.choose((pivot, Compare::Equal, 0.0), 1.0, pivot)?, b.choose((best, Compare::Equal, step), 1.0, -1.0)?);
        let (factors, row) = (b.div(column, divisor).and_then(|it| b.unsqueeze(it, &[2]))?, b.unsqueeze(row, &[1])?);
        let multiples = b.mul(factors, row)?;
        Ok(vec![b.sub(swapped, multiples)?, b.combine(&[states[1], pivot, sign], Builder::mul)?])
    })?;
    b.reshape(results[1], batch)
}
