//! Reductions, running sums, and searches for the largest.

use tenon_ir::op::{Extreme, Reduce};
use tenon_ir::{Builder, DType, Op, Result, Value};
use tenon_ops::Shorthands;

use super::{Operator, many, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Sum", |b, node| reduce(b, node, Reduce::Sum, node.input(0)?)),
    one("Mean", |b, node| reduce(b, node, Reduce::Mean, node.input(0)?)),
    one("Prod", |b, node| reduce(b, node, Reduce::Prod, node.input(0)?)),
    one("Min", |b, node| reduce(b, node, Reduce::Min, node.input(0)?)),
    one("Max", |b, node| reduce(b, node, Reduce::Max, node.input(0)?)),
    one("Any", |b, node| reduce(b, node, Reduce::Any, node.input(0)?)),
    one("All", |b, node| reduce(b, node, Reduce::All, node.input(0)?)),
    one("EuclideanNorm", euclidean_norm),
    one("ArgMax", |b, node| arg_reduce(b, node, Extreme::Max)),
    one("ArgMin", |b, node| arg_reduce(b, node, Extreme::Min)),
    one("Cumsum Cumprod", cumulative),
    many("TopK TopKV2", top_k).giving(&["values", "indices"]),
];

fn reduce(b: &mut Builder, node: &Node, kind: Reduce, x: Value) -> Result<Value> {
    let axes = operands::axes(b, node.input(1)?, x)?;
    b.reduce(kind, x, &axes, node.flag("keep_dims", false)?)
}

fn euclidean_norm(b: &mut Builder, node: &Node) -> Result<Value> {
    let squares = b.square(node.input(0)?)?;
    let sum = reduce(b, node, Reduce::Sum, squares)?;
    b.sqrt(sum)
}

fn arg_reduce(b: &mut Builder, node: &Node, kind: Extreme) -> Result<Value> {
    let ([x, axis], wanted) = (node.operands()?, node.dtype("output_type", DType::I64)?);
    let (axis, dtype) = (operands::axis(b, axis, x)?, if wanted == DType::I64 { wanted } else { DType::I32 });
    let positions = b.emit(Op::ArgReduce { kind, axis, dtype }, &[x])?;
    let positions = b.squeeze(positions, &[axis])?;
    b.cast(positions, wanted)
}

fn cumulative(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x, axis], exclusive, reverse) =
        (node.operands()?, node.flag("exclusive", false)?, node.flag("reverse", false)?);
    let axis = operands::axis(b, axis, x)?;
    match node.op() {
        "Cumsum" => b.emit(Op::CumSum { axis, exclusive, reverse }, &[x]),
        _ => tenon_ops::cumulative_product(b, x, axis, exclusive, reverse),
    }
}

/// Sorted results also serve where any order would.
fn top_k(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.without_effect(&["sorted"]);
    let k = if node.op() == "TopK" { node.count("k")?.into() } else { b.as_size(node.input(1)?)? };
    let found = b.emit_all(Op::TopK { k }, &[node.input(0)?])?;
    Ok(vec![found[0], b.cast(found[1], node.dtype("index_type", DType::I32)?)?])
}
