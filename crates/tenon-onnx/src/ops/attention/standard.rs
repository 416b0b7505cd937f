//! The standard's Attention.

use super::{after_past, grouped_product, join_heads, key_leads, per_item, scores, soft_cap, split_heads};
use crate::ops::activation::softmax;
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

    let raw = scores(b, node, query, key)?;
    let (capped, bias) = (soft_cap(b, node, raw)?, bias(b, node, raw)?);
    let biased = b.add_optional(capped, bias.map(|bias| bias.values))?;
    let weights = match bias {
        Some(Bias { values, may_hide_all: true }) => softmax_or_zeros(b, capped, values)?,
        _ => softmax(b, biased, 3)?,
    };
    let mixed = grouped_product(b, weights, value, false)?;
    let stage = node.get::<usize>("qk_matmul_output_mode")?.unwrap_or(0);
    let shown = [raw, capped, biased, weights].get(stage).copied();
    let shown = shown.ok_or_else(|| unsupported(format_args!("qk_matmul_output_mode = {stage}")))?;
    Ok(vec![if is_packed { join_heads(b, mixed)? } else { mixed }, key, value, shown])
}

/// What is added to the scores: -inf where a query may not see a key.
#[derive(Clone, Copy)]
struct Bias {
    values: Value,
    may_hide_all: bool,
}

fn bias(b: &mut Builder, node: &Node, scores: Value) -> Result<Option<Bias>> {
    let [_, _, queries, keys] = b.dims_of(scores, "the scores")?;
    let real_keys = node.optional(6)?.map(|counts| per_item(b, counts)).transpose()?;
    let offset = match (node.optional(4)?, real_keys) {
        (Some(past), _) => b.dim_scalar(DType::I32, b.dim(past, 2)?)?,
        (None, Some(real_keys)) => b.dim_scalar(DType::I32, queries).and_then(|queries| b.sub(real_keys, queries))?,
        (None, None) => b.operand(DType::I32, 0),
    };
    let reach = |name| Ok(Some(node.int(name, -1)?.min(i32::MAX.into())).filter(|&reach| reach >= 0));
    let (back, ahead) = (reach("left_window_size")?, reach("right_window_size")?);
    let ahead = if node.flag("is_causal", false)? { Some(0) } else { ahead };

    let (leads, mut conditions) = (key_leads(b, scores, offset)?, Vec::new());
    conditions.extend(ahead.map(|ahead| b.compare(Compare::LessEqual, leads, ahead)).transpose()?);
    conditions.extend(back.map(|back| b.compare(Compare::GreaterEqual, leads, -back)).transpose()?);
    if let Some(real_keys) = real_keys {
        conditions.push(b.iota(DType::I32, &keys).and_then(|key| b.compare(Compare::Less, key, real_keys))?);
    }
    let mask = node.optional(3)?.map(|mask| additive_mask(b, mask, &keys)).transpose()?;
    let values = match conditions.as_slice() {
        [] => mask,
        _ => {
            let (visible, zero) = (b.combine(&conditions, Builder::and)?, b.operand(DType::F32, 0.0));
            Some(b.select(visible, mask.unwrap_or(zero), f32::NEG_INFINITY)?)
        }
    };
    Ok(values.map(|values| Bias { values, may_hide_all: mask.or(real_keys).is_some() || back.is_some() }))
}

/// A mask as a bias of rank 4. The keys that it is too short for are hidden.
fn additive_mask(b: &mut Builder, mask: Value, keys: &Dim) -> Result<Value> {
    let mask = b.expand_rank(mask, 4)?;
    let bias =
        if b.dtype(mask) == DType::Bool { b.select(mask, 0.0, f32::NEG_INFINITY)? } else { b.cast(mask, DType::F32)? };
    b.pad_axis(bias, 3, [Dim::ZERO, (keys - b.dim(mask, 3)?).max(0)], f32::NEG_INFINITY)
}

/// A query that sees no key gives zeros, where a plain softmax would give NaN.
fn softmax_or_zeros(b: &mut Builder, scores: Value, bias: Value) -> Result<Value> {
    let largest = b.reduce(Reduce::Max, bias, &[3], true)?;
    let sees = b.compare(Compare::NotEqual, largest, f32::NEG_INFINITY)?;
    let (finite, factor) = (b.select(sees, bias, 0.0)?, b.cast(sees, DType::F32)?);
    let weights = b.add(scores, finite).and_then(|biased| softmax(b, biased, 3))?;
    b.mul(weights, factor)
}
