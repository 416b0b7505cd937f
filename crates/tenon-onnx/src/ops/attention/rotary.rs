//! The standard's RotaryEmbedding, and ONNX Runtime's.

use tenon_ops::Rotary;

use crate::ops::prelude::*;

pub(super) fn rotary_embedding(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, cosines, sines] = node.inputs()?;
    embed(b, node, x, [cosines, sines], node.optional(3)?)
}

/// Its positions may also be one number, from which they count up.
pub(super) fn runtime_rotary_embedding(b: &mut Builder, node: &Node) -> Result<Value> {
    if node.flag("is_packed_batching", false)? {
        return Err(unsupported("is_packed_batching"));
    }
    if node.float("scale", 1.0)? != 1.0 {
        return Err(unsupported("a scale other than 1"));
    }
    let [x, mut positions, cosines, sines] = node.inputs()?;
    if b.rank(positions) < 2 {
        let steps = b.positions(b.dtype(positions), b.dim(x, b.rank(x).saturating_sub(2))?, 1, 2)?;
        positions = b.scalar(positions).and_then(|first| b.add(first, steps))?;
    }
    embed(b, node, x, [cosines, sines], Some(positions))
}

/// `x` is `[batch, heads, length, size]` or `[batch, length, heads * size]`.
fn embed(
    b: &mut Builder,
    node: &Node,
    x: Value,
    [cosines, sines]: [Value; 2],
    positions: Option<Value>,
) -> Result<Value> {
    let tables = Rotary { cosines, sines, interleaved: node.flag("interleaved", false)? };
    let mut rotary = positions.map_or(Ok(tables), |positions| tables.at(b, positions))?;
    let heads = node.get::<usize>("num_heads")?.filter(|&heads| heads > 0);
    if let Some(turned @ 1..) = node.get::<usize>("rotary_embedding_dim")? {
        rotary.cosines = b.slice_axis(rotary.cosines, 2, 0, turned / 2)?;
        rotary.sines = b.slice_axis(rotary.sines, 2, 0, turned / 2)?;
    }
    if b.rank(x) == 4 {
        return rotary.apply(b, x, 1);
    }
    let [_, _, width] = b.dims_of(x, "the input")?;
    let pairs = b.dim(rotary.cosines, 2)?;
    let split = b.split_axis(x, 2, heads.map_or_else(|| width.floor_div(pairs * 2), Dim::from))?;
    rotary.apply(b, split, 2).and_then(|turned| b.merge_axes(turned, 2..4))
}
