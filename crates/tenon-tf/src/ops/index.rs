//! Ops that read or write at positions given by a tensor.

use tenon_ir::op::Combine;
use tenon_ir::{Builder, DType, Op, Result, Value, resolve_axis};
use tenon_ops::Shorthands;

use super::{Operator, one, operands};
use crate::translate::{Node, unsupported};

pub(super) const OPERATORS: &[Operator] = &[
    one("Gather GatherV2 ResourceGather", gather),
    one("GatherNd ResourceGatherNd", gather_nd),
    one("ScatterNd", scatter_into_zeros),
    one("TensorScatterUpdate", |b, node| scatter_into(b, node, Combine::Replace)),
    one("TensorScatterAdd", |b, node| scatter_into(b, node, Combine::Add)),
    one("TensorScatterMin", |b, node| scatter_into(b, node, Combine::Min)),
    one("TensorScatterMax", |b, node| scatter_into(b, node, Combine::Max)),
    one("TensorScatterSub", scatter_sub),
    one("SparseToDense", sparse_to_dense),
    one("OneHot", one_hot),
    one("Where", |b, node| b.emit(Op::NonZero, &node.inputs()?)),
];

fn gather(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["dtype"]);
    let (x, indices) = (node.input(0)?, operands::indices(b, node.input(1)?)?);
    let batch_dims = node.int("batch_dims", 0)?;
    let batch_dims = if batch_dims < 0 { resolve_axis(batch_dims, b.rank(indices))? } else { batch_dims as usize };
    let axis = if node.op() == "GatherV2" { operands::axis(b, node.input(2)?, x)? } else { batch_dims };
    b.emit(Op::Gather { axis, batch_dims }, &[x, indices])
}

/// The other policy skips positions that are out of range.
fn require_strict_indices(node: &Node) -> Result<()> {
    let policy = node.text("bad_indices_policy", "")?;
    if !matches!(policy, "" | "DEFAULT" | "ERROR") {
        return Err(unsupported(format_args!("the bad_indices_policy {policy:?}")));
    }
    Ok(())
}

fn gather_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["dtype"]);
    require_strict_indices(node)?;
    let [x, indices] = node.operands()?;
    let indices = operands::indices(b, indices)?;
    b.emit(Op::GatherNd, &[x, indices])
}

pub(super) fn scatter(b: &mut Builder, combine: Combine, [x, indices, updates]: [Value; 3]) -> Result<Value> {
    let indices = operands::indices(b, indices)?;
    b.emit(Op::ScatterNd(combine), &[x, indices, updates])
}

fn scatter_into(b: &mut Builder, node: &Node, combine: Combine) -> Result<Value> {
    require_strict_indices(node)?;
    scatter(b, combine, node.operands()?)
}

fn scatter_into_zeros(b: &mut Builder, node: &Node) -> Result<Value> {
    require_strict_indices(node)?;
    let [indices, updates, shape] = node.operands()?;
    let shape = operands::shape(b, shape)?;
    let zeros = b.full(b.dtype(updates), shape, 0)?;
    scatter(b, if b.dtype(updates) == DType::Bool { Combine::Replace } else { Combine::Add }, [zeros, indices, updates])
}

fn scatter_sub(b: &mut Builder, node: &Node) -> Result<Value> {
    require_strict_indices(node)?;
    let [x, indices, updates] = node.operands()?;
    let negated = b.neg(updates)?;
    scatter(b, Combine::Add, [x, indices, negated])
}

fn sparse_to_dense(b: &mut Builder, node: &Node) -> Result<Value> {
    let [indices, shape, values, default] = node.operands()?;
    let (shape, indices) = (operands::shape(b, shape)?, operands::indices(b, indices)?);
    tenon_ops::sparse_to_dense(b, shape, [indices, values, default])
}

/// An index that is out of range, or negative, gives only `off`.
fn one_hot(b: &mut Builder, node: &Node) -> Result<Value> {
    let [indices, depth, on, off] = node.operands()?;
    let (indices, depth, rank) = (operands::indices(b, indices)?, b.as_size(depth)?, b.rank(indices) + 1);
    tenon_ops::one_hot(b, indices, depth, resolve_axis(node.int("axis", -1)?, rank)?, [on, off])
}
