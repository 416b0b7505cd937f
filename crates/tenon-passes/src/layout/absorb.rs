//! Where transposes end: in each other, in weights, or as reshapes.

use tenon_ir::{Builder, Dim, Op, Shape, Site, Value, permutation};

use super::shuffle::Shuffle;
use crate::rules::*;

pub(crate) const RULES: &[Rule] =
    rules![exact(merge), exact(across_layer), exact(into_weights), exact(weights_on_the_left), exact(as_reshape)];

/// Two transposes with a reshape between them.
pub(super) fn merge_transposes(b: &mut Builder, site: Site) -> Match {
    let (Op::Transpose(perm), &[x]) = (site.op, site.inputs) else { return Err(Miss) };
    let earlier = Shuffle::of(b, x);
    let is_reshaped = b.producer(x).is_some_and(|node| matches!(node.op, Op::Reshape(_)));
    require(is_reshaped && earlier.transposes > 0 && b.ty(x).quantized_axis().is_none())?;
    let merged = earlier.transposed(b.shape(x), perm)?;
    merged.emit(b, &site.types[0].shape)
}

fn merge(b: &mut Builder, at: At) -> Match {
    merge_transposes(b, *at)
}

/// Two transposes with a fully connected layer between them, of which one moves whole rows: the window partition of
/// a vision transformer meets the transpose for the heads.
fn across_layer(b: &mut Builder, at: At) -> Match {
    let (Op::Transpose(perm), &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    let reshape = single_use(b, x).ok().filter(|node| matches!(node.op, Op::Reshape(_)));
    let result = reshape.map_or(x, |node| node.inputs[0]);
    let layer = Weighted::behind(b, result)?;
    let (before, after) = (Shuffle::of(b, layer.x), Shuffle::none(b, result).transposed(b.shape(x), perm)?);
    require(matches!(layer.op, Op::FullyConnected { .. }) && before.moves() && after.moves())?;
    let (inputs, outputs) = (b.dim(layer.weights, 1)?, b.dim(layer.weights, 0)?);
    let rows = b.shape(layer.x).clone();
    if let Ok(early) = after.with_rows_of(&outputs, &inputs) {
        let merged = before.transposed(&early.factors, &early.perm)?;
        let result = Weighted { x: merged.emit(b, &rows)?, ..layer }.emit(b)?;
        return Ok(b.reshape(result, at.shape())?);
    }
    let mut late = before.with_rows_of(&inputs, &outputs)?;
    late.source = Weighted { x: b.reshape(before.source, rows)?, ..layer }.emit(b)?;
    late.transposed(b.shape(x), perm)?.emit(b, at.shape())
}

/// A transpose that moves only axes of size 1.
pub(crate) fn as_reshape(b: &mut Builder, at: At) -> Match {
    let (Op::Transpose(perm), &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    require(moves_nothing(b, x, perm))?;
    Ok(b.reshape(x, at.shape())?)
}

/// A layer that sums over its last axis can take it in any order, with its weights in the same one. This serves a
/// flatten before a classifier.
fn into_weights(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::FullyConnected { .. } | Op::Conv { groups: 1, .. }))?;
    let (x, weights) = (at.inputs[0], at.inputs[1]);
    let (shuffle, shape) = (Shuffle::of(b, x), b.shape(x).clone());
    require(shuffle.moves() && b.uses(weights) == 1)?;
    let pieces = shuffle.pieces(&shape)?;
    let (outer, inner) = pieces.split_at(pieces.partition_point(|piece| piece.axis + 1 < shape.len()));
    let first_inner = inner.iter().map(|piece| piece.place).min();
    require(outer.iter().map(|piece| Some(piece.place)).chain([first_inner]).is_sorted())?;

    let mut order: Vec<usize> = (0..inner.len()).collect();
    order.sort_by_key(|&piece| inner[piece].place);
    let sizes: Vec<Dim> = inner.iter().map(|piece| piece.size.clone()).collect();
    let mut operands = at.inputs.to_vec();
    operands[0] = b.reshape(shuffle.source, shape)?;
    operands[1] = reorder_last_axis(b, weights, &sizes, &order)?;
    at.on(b, &operands)
}

fn reorder_last_axis(b: &mut Builder, weights: Value, sizes: &[Dim], order: &[usize]) -> Match {
    if let Ok([stored]) = single_use_operands(b, weights, &Op::Dequantize) {
        b.as_constant(stored).ok_or(Miss)?;
        let reordered = reorder_last_axis(b, stored, sizes, order)?;
        return Ok(b.emit(Op::Dequantize, &[reordered])?);
    }
    let shape = b.as_constant(weights).ok_or(Miss)?.ty().shape;
    let outer = shape.len() - 1;
    let cut = b.reshape(weights, shape[..outer].iter().chain(sizes).collect::<Shape>())?;
    let moved = b.transpose(cut, &(0..outer).chain(order.iter().map(|piece| outer + piece)).collect::<Vec<_>>())?;
    Ok(b.reshape(moved, shape)?)
}

/// `weights * transpose(x)` is the transpose of a fully connected layer.
fn weights_on_the_left(b: &mut Builder, at: At) -> Match {
    let (&Op::MatMul { transpose_a: false, transpose_b: false }, &[weights, x]) = (at.op, at.inputs) else {
        return Err(Miss);
    };
    let (rank, matrix) = (b.rank(x), float_constant(b, weights)?.shape().to_vec());
    require(is_f32(b.ty(x)) && matrix[..rank - 2].iter().all(|&size| size == 1))?;
    let swap = permutation::moving(rank, rank - 1, rank - 2);
    let unswapped = Shuffle::of(b, x).transposed(b.shape(x), &swap)?;
    require(!unswapped.moves())?;
    let rows = unswapped.emit(b, &permutation::apply(b.shape(x), &swap).into())?;
    let weights = b.reshape(weights, &matrix[rank - 2..])?;
    let product = b.emit(Op::FULLY_CONNECTED, &[rows, weights])?;
    Ok(b.transpose(product, &swap)?)
}
