//! Operators that sum up an axis or search it.

use tenon_ir::op::{Compare, Extreme, Reduce};
use tenon_ir::{Builder, DType, Op, Result, Shape, Value, ensure};
use tenon_ops::Shorthands;

use crate::read::node::{Node, plain};
use crate::schema::{BucketizeOptions, CumsumOptions, ReducerOptions};

pub(super) fn reduce(b: &mut Builder, node: &Node, kind: Reduce) -> Result<Value> {
    let x = node.input(0)?;
    let mut axes = if b.rank(x) == 0 { Vec::new() } else { node.axes(b, 1, b.rank(x))? };
    axes.sort_unstable();
    axes.dedup();
    let x = if matches!(kind, Reduce::Min | Reduce::Max) { node.on_result_scale(b, x)? } else { x };
    let reduced = node.emit(b, Op::Reduce { kind, axes: axes.clone() }, &[x])?;
    if node.options::<ReducerOptions>().keep_dims { Ok(reduced) } else { b.squeeze(reduced, &axes) }
}

pub(super) fn arg_reduce(b: &mut Builder, node: &Node, kind: Extreme) -> Result<Value> {
    let x = node.input(0)?;
    let axis = node.axis(b, 1, b.rank(x))?;
    let found = b.emit(Op::ArgReduce { kind, axis, dtype: node.result_dtype(0)? }, &[x])?;
    b.squeeze(found, &[axis])
}

pub(super) fn cumsum(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, CumsumOptions { exclusive, reverse }) = (node.input(0)?, node.options());
    let axis = node.axis(b, 1, b.rank(x))?;
    node.emit(b, Op::CumSum { axis, exclusive, reverse }, &[x])
}

pub(super) fn top_k(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let k = b.as_size(node.input(1)?)?;
    let found = b.emit_all(Op::TopK { k }, &[node.input(0)?])?;
    Ok(vec![found[0], b.cast(found[1], node.result_dtype(1)?)?])
}

pub(super) fn non_zero(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = plain(b, node.input(0)?)?;
    b.emit(Op::NonZero, &[x])
}

pub(super) fn bucketize(b: &mut Builder, node: &Node) -> Result<Value> {
    tenon_ops::bucketize(b, node.input(0)?, node.options::<BucketizeOptions>().boundaries)
}

pub(super) fn non_max_suppression(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let max = b.as_size(node.input(2)?)?;
    let (overlap, score) = (b.reshape(node.input(3)?, Shape::SCALAR)?, b.reshape(node.input(4)?, Shape::SCALAR)?);
    // LiteRT also skips a box whose overlap equals the threshold, so the IR's is the next float below.
    let overlap = b.mul(overlap, 1f32.next_down())?;
    let overlap = b.sub(overlap, f32::MIN_POSITIVE)?;
    b.emit_all(Op::NonMaxSuppression { max }, &[node.input(0)?, node.input(1)?, overlap, score])
}

pub(super) fn non_max_suppression_with_scores(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    ensure!(b.as_bool(node.input(5)?) == Some(false), "soft suppression is not supported: sigma must be a constant 0");
    let found = non_max_suppression(b, node)?;
    let (picked, count) = (found[0], found[1]);
    // With no boxes at all, the padding of `picked` still needs a score to point at.
    let scores = b.pad(node.input(1)?, vec![[0.into(), 1.into()]])?;
    let scores = b.gather(scores, picked, 0)?;
    let places = b.iota(DType::I32, b.dim(picked, 0)?)?;
    let is_picked = b.compare(Compare::Less, places, count)?;
    Ok(vec![picked, b.select(is_picked, scores, 0)?, count])
}
