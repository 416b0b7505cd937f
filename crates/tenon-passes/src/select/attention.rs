//! Attention over a long sequence runs one head at a time, so that its scores are still in the cache when they are
//! read. That also takes the scores of one head in memory, and not of all.

use tenon_ir::op::Span;
use tenon_ir::{Builder, Op, Value, permutation};

use crate::layout::as_reshape;
use crate::reorder::Pick;
use crate::rules::Rule::{self, Exact};
use crate::rules::*;

pub(super) const RULES: &[Rule] = &[Exact(head_by_head), Exact(join_heads), Exact(keys_as_they_lie), Exact(as_reshape)];

/// Fewer scores than this, for each head, gain nothing.
const MIN_SCORES: usize = 512 * 512;
const MAX_HEADS: usize = 32;

/// From the softmax back through a mask, the product and a transpose.
const DISTANCE: usize = 5;

fn head_by_head(b: &mut Builder, at: At) -> Match {
    let (Op::MatMul { .. }, &[weights, values]) = (at.op, at.inputs) else { return Err(Miss) };
    require(at.tuning.delegated && is_f32(at.ty()) && matches!(single_use(b, weights)?.op, Op::Softmax { .. }))?;
    let sizes = b.shape(weights).sizes().ok_or(Miss)?;
    let [.., heads, queries, keys] = sizes[..] else { return Err(Miss) };
    let axis = sizes.len() - 3;
    require(queries * keys >= MIN_SCORES && (2..=MAX_HEADS).contains(&heads) && b.shape(values)[axis] == heads as i64)?;
    let one_head = |head| {
        let pick = Pick::Span(Span::new(head, 1));
        let operands = [pick.of(b, weights, axis, DISTANCE)?, pick.of(b, values, axis, 1)?];
        at.on(b, &operands)
    };
    let results: Vec<Value> = (0..heads).map(one_head).collect::<Match<_>>()?;
    Ok(b.concat(&results, axis)?)
}

/// Heads are joined where the transpose after them would put them.
fn join_heads(b: &mut Builder, at: At) -> Match {
    let Op::Transpose(perm) = at.op else { return Err(Miss) };
    let joined = single_use(b, at.inputs[0])?;
    let Op::Concat { axis } = joined.op else { return Err(Miss) };
    let others = perm.iter().filter(|&&other| other != axis);
    let position = perm.iter().position(|&other| other == axis).ok_or(Miss)?;
    require(is_f32(at.ty()) && position + 1 < perm.len() && others.is_sorted())?;
    require(joined.inputs.iter().all(|&part| b.shape(part)[axis] == 1))?;
    let parts = joined.inputs.iter().map(|&part| Ok(b.reshape(part, at.shape().with(position, 1))?));
    let parts: Vec<Value> = parts.collect::<Match<_>>()?;
    Ok(b.concat(&parts, position)?)
}

/// The keys of one head need no transpose: the product can read them by rows.
fn keys_as_they_lie(b: &mut Builder, at: At) -> Match {
    let (&Op::MatMul { transpose_a, transpose_b: false }, &[queries, keys]) = (at.op, at.inputs) else {
        return Err(Miss);
    };
    let transpose = single_use(b, keys)?;
    let (Op::Transpose(perm), x, rank) = (&transpose.op, transpose.inputs[0], b.rank(keys)) else { return Err(Miss) };
    let mut by_rows = perm.clone();
    by_rows.swap(rank - 2, rank - 1);
    require(at.tuning.delegated && is_f32(b.ty(keys)))?;
    require(moves_nothing(b, x, &by_rows))?;
    let rows = b.reshape(x, permutation::apply(b.shape(x), &by_rows))?;
    Ok(b.emit(Op::MatMul { transpose_a, transpose_b: true }, &[queries, rows])?)
}
