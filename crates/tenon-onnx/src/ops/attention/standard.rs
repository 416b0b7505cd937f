//! The standard's Attention.

use tenon_ops::{Attended, Bias, Visibility, join_heads, split_heads};

use super::{after_past, capped_scoring, per_item};
use crate::ops::prelude::*;

pub(super) fn attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["softmax_precision"]);
    let is_packed = b.rank(node.input(0)?) == 3;
    let mut heads = |position, count| match (node.input(position)?, node.get::<usize>(count)?) {
        (x, _) if is_packed => split_heads(b, x, node.count(count, None)?),
        (x, _) => Ok(x),
    };
    let (query, key, value) = (heads(0, "q_num_heads")?, heads(1, "kv_num_heads")?, heads(2, "kv_num_heads")?);
    let (key, value) = (after_past(b, node, 4, key)?, after_past(b, node, 5, value)?);

    let bias = bias(b, node, &b.dim(query, 2)?, &b.dim(key, 2)?)?;
    let Attended { scores, capped, biased, weights, output } =
        capped_scoring(node)?.apply(b, [query, key, value], bias)?;
    let stage = node.get::<usize>("qk_matmul_output_mode")?.unwrap_or(0);
    let shown = [scores, capped, biased, weights].get(stage).copied();
    let shown = shown.ok_or_else(|| unsupported(format_args!("qk_matmul_output_mode = {stage}")))?;
    Ok(vec![if is_packed { join_heads(b, output)? } else { output }, key, value, shown])
}

fn bias(b: &mut Builder, node: &Node, queries: &Dim, keys: &Dim) -> Result<Option<Bias>> {
    let real_keys = node.optional(6)?.map(|counts| per_item(b, counts)).transpose()?;
    let offset = match (node.optional(4)?, real_keys) {
        (Some(past), _) => b.dim_scalar(DType::I32, b.dim(past, 2)?)?,
        (None, Some(real_keys)) => b.dim_scalar(DType::I32, queries).and_then(|queries| b.sub(real_keys, queries))?,
        (None, None) => b.operand(DType::I32, 0),
    };
    let reach = |name| Ok(Some(node.int(name, -1)?.min(i32::MAX.into())).filter(|&reach| reach >= 0));
    let (back, ahead) = (reach("left_window_size")?, reach("right_window_size")?);
    let ahead = if node.flag("is_causal", false)? { Some(0) } else { ahead };
    let mask = node.optional(3)?.map(|mask| additive_mask(b, mask, keys)).transpose()?;
    let values = Visibility { offset, ahead, back, real_keys }.bias(b, queries, keys, mask)?;
    Ok(values.map(|values| Bias { values, may_hide_all: mask.or(real_keys).is_some() || back.is_some() }))
}

/// A mask as a bias of rank 4. The keys that it is too short for are hidden.
fn additive_mask(b: &mut Builder, mask: Value, keys: &Dim) -> Result<Value> {
    let mask = b.expand_rank(mask, 4)?;
    let bias =
        if b.dtype(mask) == DType::Bool { b.select(mask, 0.0, f32::NEG_INFINITY)? } else { b.cast(mask, DType::F32)? };
    b.pad_axis_with(bias, 3, [Dim::ZERO, (keys - b.dim(mask, 3)?).max(0)], f32::NEG_INFINITY)
}
