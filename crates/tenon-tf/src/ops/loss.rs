//! Losses and scores, which some models give as outputs.

use tenon_ir::op::{Compare, Reduce};
use tenon_ir::{Builder, DType, Op, Result, Value};
use tenon_ops::Shorthands;

use super::{Operator, many, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    many("SoftmaxCrossEntropyWithLogits", |b, node| cross_entropy(b, node.operands()?)).giving(&["loss", "backprop"]),
    many("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy).giving(&["loss", "backprop"]),
    one("L2Loss", l2_loss),
    one("InTopK InTopKV2", in_top_k),
];

fn cross_entropy(b: &mut Builder, [logits, labels]: [Value; 2]) -> Result<Vec<Value>> {
    let logarithms = b.emit(Op::LogSoftmax { axis: 1 }, &[logits])?;
    let sum = b.mul(logarithms, labels).and_then(|terms| b.reduce(Reduce::Sum, terms, &[1], false))?;
    let shares = b.exp(logarithms)?;
    Ok(vec![b.neg(sum)?, b.sub(shares, labels)?])
}

fn sparse_cross_entropy(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.without_effect(&["Tlabels"]);
    let [logits, labels] = node.operands()?;
    let (classes, labels) = (b.iota(b.dtype(labels), b.dim(logits, 1)?)?, b.along(labels, 0, 2)?);
    let labels = b.compare(Compare::Equal, labels, classes).and_then(|hot| b.cast(hot, b.dtype(logits)))?;
    cross_entropy(b, [logits, labels])
}

fn l2_loss(b: &mut Builder, node: &Node) -> Result<Value> {
    let squares = b.square(node.input(0)?).and_then(|squares| b.flatten(squares))?;
    b.reduce(Reduce::Sum, squares, &[0], false).and_then(|sum| b.mul(sum, 0.5))
}

/// Whether fewer than `k` classes beat the target.
fn in_top_k(b: &mut Builder, node: &Node) -> Result<Value> {
    let (scores, targets) = (node.input(0)?, b.along(node.input(1)?, 0, 2)?);
    let k = if node.op() == "InTopK" {
        b.operand(DType::I32, node.int("k", 1)?)
    } else {
        b.cast(node.input(2)?, DType::I32)?
    };
    let own = b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[scores, targets])?;
    let better = b.compare(Compare::Greater, scores, own).and_then(|beats| b.cast(beats, DType::I32))?;
    b.reduce(Reduce::Sum, better, &[1], false).and_then(|count| b.compare(Compare::Less, count, k))
}
