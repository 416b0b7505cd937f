//! Ops that read or change a shape, and the arithmetic on lists of axes that goes with them.

use std::collections::HashSet;

use tenon_ir::{Builder, DType, Dim, Result, Shape, Tensor, Value, ensure, error, permutation, resolve_axis};
use tenon_ops::Shorthands;

use super::{Operator, many, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Shape VariableShape", |b, node| shape(b, node, node.input(0)?)),
    many("ShapeN", |b, node| node.inputs()?.into_iter().map(|x| shape(b, node, x)).collect()),
    one("Size", |b, node| b.dim_scalar(node.dtype("out_type", DType::I32)?, b.shape(node.input(0)?).elements())),
    one("Rank", |b, node| b.dim_scalar(DType::I32, b.rank(node.input(0)?))),
    one("Reshape", reshape),
    one("ExpandDims", expand_dims),
    one("Squeeze", squeeze),
    one("BroadcastTo", |b, node| operands::shape(b, node.input(1)?).and_then(|to| b.broadcast(node.input(0)?, to))),
    one("BroadcastArgs", broadcast_args),
    one("InvertPermutation", invert_permutation),
    many("ListDiff", list_difference).giving(&["out", "idx"]),
];

fn shape(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    b.dims(node.dtype("out_type", DType::I32)?, &b.shape(x).clone())
}

/// One dim may be -1, for whatever holds the rest of the elements.
fn reshape(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, requested] = node.operands()?;
    let mut dims = b.as_dims(requested)?;
    if let Some(open) = dims.iter().position(|dim| *dim == -1) {
        dims.remove(open);
        ensure!(!dims.iter().any(|dim| dim.is_below(0)), "a shape may have one -1, and no other negative dim");
        dims.insert(open, b.shape(x).remaining(&dims)?);
    } else if !dims.iter().all(|dim| dim.known().is_some() || dim.is_at_least(0)) {
        // Which dim is -1, if any, shows only at run time.
        let others = dims.iter().map(|dim| dim + dim.one_if_negative() * 2).product::<Dim>();
        let remaining = b.shape(x).elements().floor_div(others.max(1));
        dims = dims.iter().map(|dim| dim + dim.one_if_negative() * (&remaining + 1)).collect();
    }
    b.reshape(x, dims)
}

fn expand_dims(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, axis] = node.operands()?;
    let axis = resolve_axis(b.known_int(axis, "the axis")?, b.rank(x) + 1)?;
    b.unsqueeze(x, &[axis])
}

/// Without axes, drops all of size 1.
fn squeeze(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x], named) = (node.operands()?, node.ints("squeeze_dims")?);
    let shape = b.shape(x);
    if !named.is_empty() {
        let axes: Vec<usize> = named.iter().map(|&axis| resolve_axis(axis, shape.len())).collect::<Result<_>>()?;
        return b.squeeze(x, &axes);
    }
    if shape.iter().any(|dim| dim.known().is_none() && dim.may_equal(1)) {
        let error = error!("the rank of its result depends on whether a dim of {shape} is 1");
        return Err(error.with_help("fix the input's shape with --input-shape"));
    }
    b.reshape(x, shape.iter().filter(|dim| **dim != 1).collect::<Shape>())
}

fn broadcast_args(b: &mut Builder, node: &Node) -> Result<Value> {
    let [first, second] = node.operands()?;
    let shape = operands::shape(b, first)?.broadcast(&operands::shape(b, second)?)?;
    b.dims(b.dtype(first), &shape)
}

fn invert_permutation(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x] = node.operands()?;
    let order: Vec<usize> = b.known_ints(x, "the permutation")?.iter().map(|&at| at as usize).collect();
    let mut sorted = order.clone();
    sorted.sort_unstable();
    ensure!(sorted.into_iter().eq(0..order.len()), "its input is no permutation");
    let inverse = permutation::inverse(&order).into_iter().map(|at| at as i64);
    Ok(b.constant(Tensor::from_i64s(b.dtype(x), [order.len()], inverse)))
}

/// The elements of one list that the other lacks, and their positions. `tensordot` finds its free axes so.
fn list_difference(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x, y] = node.operands()?;
    let removed: HashSet<i64> = b.known_ints(y, "the list")?.into_iter().collect();
    let kept = b.known_ints(x, "the list")?.into_iter().zip(0..).filter(|(value, _)| !removed.contains(value));
    let (values, positions): (Vec<i64>, Vec<i64>) = kept.unzip();
    let results = [(b.dtype(x), values), (node.dtype("out_idx", DType::I32)?, positions)];
    Ok(results.map(|(dtype, list)| b.constant(Tensor::from_i64s(dtype, [list.len()], list))).to_vec())
}
