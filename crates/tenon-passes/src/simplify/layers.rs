//! One canonical form for products, means and stored weights.

use tenon_ir::op::{Pool, Reduce};
use tenon_ir::{Builder, Op, Value};

use crate::rules::*;
use crate::stored;

pub(super) const RULES: &[Rule] = rules![
    exact(move_stored_weights),
    exact(matmul_by_weights),
    exact(layer_before_reshape),
    precise(global_pool),
    precise(merge_reductions),
];

fn move_stored_weights(b: &mut Builder, at: At) -> Match {
    require(stored::can_move(b, *at))?;
    Ok(stored::moved(b, *at, Builder::emit_all)?)
}

fn matmul_by_weights(b: &mut Builder, at: At) -> Match {
    let (&Op::MatMul { transpose_a: false, transpose_b }, &[x, weights]) = (at.op, at.inputs) else { return Err(Miss) };
    require(is_f32(at.ty()) && is_f32(b.ty(weights)))?;
    let matrix = weight_matrix(b, weights)?;
    let matrix = if transpose_b { matrix } else { b.transpose(matrix, &[1, 0])? };
    Ok(b.emit(Op::FULLY_CONNECTED, &[x, matrix])?)
}

/// The last two axes of weights that have no others but of size 1.
fn weight_matrix(b: &mut Builder, weights: Value) -> Match {
    let moved_from = |&value: &Value| {
        b.producer(value).filter(|node| matches!(node.op, Op::Reshape(_) | Op::Transpose(_))).map(|node| node.inputs[0])
    };
    require(std::iter::successors(Some(weights), moved_from).take(3).any(|value| b.is_weights(value)))?;
    let (batch, matrix) = b.shape(weights).split_at(b.rank(weights) - 2);
    require(batch.iter().all(|size| *size == 1))?;
    Ok(b.reshape(weights, matrix.to_vec())?)
}

/// A fully connected layer takes rows in any shape, so the reshapes around it can meet.
fn layer_before_reshape(b: &mut Builder, at: At) -> Match {
    let (layer, reshape) = (Weighted::new(b, at.op, at.inputs)?, single_use(b, at.inputs[0])?);
    require(matches!((at.op, &reshape.op), (Op::FullyConnected { .. }, Op::Reshape(_))))?;
    let x = reshape.inputs[0];
    require(b.shape(x).last() == b.shape(layer.x).last() && b.rank(x) == b.rank(layer.x) + 1 && b.rank(x) <= 4)?;
    let result = Weighted { x, ..layer }.emit(b)?;
    Ok(b.reshape(result, at.shape())?)
}

/// An average over the whole image is a mean, for which runtimes have a faster kernel.
fn global_pool(b: &mut Builder, at: At) -> Match {
    let (Op::Pool { kind: Pool::Average, window }, &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    let mut spatial = window.iter().zip(&b.shape(x)[1..]);
    require(spatial.all(|(axis, size)| size.size() == Some(axis.size) && axis.dilation == 1 && !axis.is_padded()))?;
    Ok(b.reduce(Reduce::Mean, x, &Vec::from_iter(1..=window.len()), true)?)
}

fn merge_reductions(b: &mut Builder, at: At) -> Match {
    let Op::Reduce { kind, axes } = at.op else { return Err(Miss) };
    let inner = single_use(b, at.inputs[0])?;
    let Op::Reduce { kind: inner_kind, axes: inner_axes } = &inner.op else { return Err(Miss) };
    require(kind == inner_kind)?;
    Ok(b.reduce(*kind, inner.inputs[0], &[axes.as_slice(), inner_axes].concat(), true)?)
}
