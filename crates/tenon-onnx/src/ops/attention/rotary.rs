//! Rotary position embeddings: pairs of a head's first elements turn by angles that depend on the position.

use crate::ops::prelude::*;

pub(super) fn rotary_embedding(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, mut cosines, mut sines] = node.inputs()?;
    if let Some(positions) = node.optional(3)? {
        (cosines, sines) = (b.gather(cosines, positions, 0)?, b.gather(sines, positions, 0)?);
    }
    embed(b, node, x, [cosines, sines])
}

/// Its positions may also be one number, from which they count up.
pub(super) fn runtime_rotary_embedding(b: &mut Builder, node: &Node) -> Result<Value> {
    ensure!(!node.flag("is_packed_batching", false)?, "is_packed_batching is not supported");
    ensure!(node.float("scale", 1.0)? == 1.0, "a scale other than 1 is not supported");
    let [x, mut positions, cosines, sines] = node.inputs()?;
    if b.rank(positions) < 2 {
        let steps = b.positions(b.dtype(positions), b.dim(x, b.rank(x).saturating_sub(2))?, 1, 2)?;
        positions = b.scalar(positions).and_then(|first| b.add(first, steps))?;
    }
    let angles = [b.gather(cosines, positions, 0)?, b.gather(sines, positions, 0)?];
    embed(b, node, x, angles)
}

/// `x` is `[batch, heads, length, size]` or `[batch, length, heads * size]`.
fn embed(b: &mut Builder, node: &Node, x: Value, mut angles: [Value; 2]) -> Result<Value> {
    let (interleaved, heads) = (node.flag("interleaved", false)?, node.get::<usize>("num_heads")?.filter(|&it| it > 0));
    if let Some(turned @ 1..) = node.get::<usize>("rotary_embedding_dim")? {
        angles = [b.slice_axis(angles[0], 2, 0, turned / 2)?, b.slice_axis(angles[1], 2, 0, turned / 2)?];
    }
    if b.rank(x) == 4 {
        return rotate(b, x, angles, 1, interleaved);
    }
    let ([_, _, width], pairs) = (b.dims_of(x, "the input")?, b.dim(angles[0], 2)?);
    let split = b.split_axis(x, 2, heads.map_or_else(|| width.floor_div(pairs * 2), Dim::from))?;
    rotate(b, split, angles, 2, interleaved).and_then(|turned| b.merge_axes(turned, 2..4))
}

/// Turns `x`, of rank 4, by cosines and sines `[batch, length, pairs]`.
///
/// A pair is two neighbours if `interleaved`, and else one element from each half.
pub(super) fn rotate(
    b: &mut Builder,
    x: Value,
    angles: [Value; 2],
    head_axis: usize,
    interleaved: bool,
) -> Result<Value> {
    let ([_, _, pairs], size) = (b.dims_of(angles[0], "the cosines")?, b.dim(x, 3)?);
    let (cosines, sines) = (b.unsqueeze(angles[0], &[head_axis])?, b.unsqueeze(angles[1], &[head_axis])?);
    let (second_start, step) = if interleaved { (Dim::ONE, 2) } else { (pairs.clone(), 1) };
    let mut half = |start| b.slice_span(x, 3, tenon_ir::op::Span { start, len: pairs.clone(), step });
    let (first, second) = (half(Dim::ZERO)?, half(second_start)?);
    let (kept, lost, gained) = (b.mul(first, cosines)?, b.mul(second, sines)?, b.mul(first, sines)?);
    let halves = [b.sub(kept, lost)?, b.mul_add(second, cosines, gained)?];
    let turned = match interleaved {
        true => b.stack(&halves, 4).and_then(|pairs| b.merge_axes(pairs, 3..5))?,
        false => b.concat(&halves, 3)?,
    };
    let rest = b.slice_axis(x, 3, &pairs * 2, size - pairs * 2)?;
    b.concat(&[turned, rest], 3)
}
