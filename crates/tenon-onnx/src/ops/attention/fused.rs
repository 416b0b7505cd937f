//! The attention operators that ONNX Runtime's optimiser and model builder write.

use tenon_ops::{Bias, Rotary, Visibility, join_heads, split_heads};

use super::{after_past, capped_scoring, per_item, scoring};
use crate::ops::gather::write_at;
use crate::ops::integer::{dynamic_product, real_product};
use crate::ops::prelude::*;
use crate::ops::quantize::Scaling;

/// Refuses a node that switches one of these on.
fn refuse_flags(node: &Node, names: &[&str]) -> Result<()> {
    names.iter().try_for_each(|name| match node.int(name, 0)? {
        ..=0 => Ok(()),
        value => Err(unsupported(format_args!("{name} = {value}"))),
    })
}

/// Self-attention with its three projections, and one cache `[2, batch, heads, length, size]`.
pub(super) fn attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    refuse_flags(node, &["do_rotary", "past_present_share_buffer", "rotary_embedding_dim"])?;
    let projected = b.matmul(node.input(0)?, node.input(1)?)?;
    let projected = b.add_optional(projected, node.optional(2)?)?;
    let parts = match node.get::<Vec<usize>>("qkv_hidden_sizes")?.as_deref() {
        Some(&[query, key, value]) => b.split(projected, 2, &[query, key, value].map(Dim::from))?,
        None | Some([]) => b.chunks::<3>(projected, 2)?.into(),
        Some(_) => bail!("qkv_hidden_sizes must have three entries"),
    };
    let (past, masks) = (node.optional(4)?, [node.optional(3)?, node.optional(5)?]);
    attend_to_self(b, node, parts, past, masks)
}

/// As [`attention`], with quantized values for the input and the weights.
pub(super) fn quantized_attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    refuse_flags(node, &["do_rotary", "past_present_share_buffer"])?;
    let scaling = |scale, zero_point| -> Result<_> {
        Ok(Scaling { scale: node.input(scale)?, zero_point: node.optional(zero_point)?, axis: -1, block: 0 })
    };
    let (x, weights, bias) = (node.input(0)?, (node.input(1)?, scaling(4, 7)?), node.optional(2)?);
    // Where the input was quantized by its range, `dynamic_range` has put the float in its place.
    let projected = match b.dtype(x).is_float() {
        true => dynamic_product(b, x, weights, bias)?,
        false => real_product(b, [(x, scaling(3, 6)?), weights], bias)?,
    };
    let parts = b.chunks::<3>(projected, 2)?.into();
    attend_to_self(b, node, parts, node.optional(8)?, [node.optional(5)?, None])
}

/// `parts` are the projected queries, keys and values.
fn attend_to_self(
    b: &mut Builder,
    node: &Node,
    parts: Vec<Value>,
    past: Option<Value>,
    masks: [Option<Value>; 2],
) -> Result<Vec<Value>> {
    let count = node.count("num_heads", None)?;
    let mut heads = parts.into_iter().map(|part| split_heads(b, part, count)).collect::<Result<Vec<_>>>()?;
    let new_keys = b.dim(heads[1], 2)?;
    if let Some(past) = past {
        for (position, new) in heads[1..].iter_mut().enumerate() {
            *new = b.pick(past, 0, position).and_then(|past| b.concat(&[past, *new], 2))?;
        }
    }
    let mut results = vec![attend(b, node, [heads[0], heads[1], heads[2]], masks, &new_keys)?];
    if node.wants(1) {
        results.push(b.stack(&heads[1..], 0)?);
    }
    Ok(results)
}

/// Keys and values of rank 4 are already split into heads, and have had their bias.
pub(super) fn multi_head_attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let (count, mut operands, mut used) = (node.count("num_heads", None)?, node.inputs::<3>()?, Dim::ZERO);
    let bias = node.optional(3)?;
    for (position, operand) in operands.iter_mut().enumerate() {
        if position == 0 || b.rank(*operand) != 4 {
            let width = b.dim(*operand, 2)?;
            let own_bias = bias.map(|bias| b.slice_axis(bias, 0, &used, &width)).transpose()?;
            *operand = b.add_optional(*operand, own_bias).and_then(|biased| split_heads(b, biased, count))?;
            used = used + width;
        }
    }
    let [query, key, value] = operands;
    let (new_keys, key, value) = (b.dim(key, 2)?, after_past(b, node, 6, key)?, after_past(b, node, 7, value)?);
    Ok(vec![attend(b, node, [query, key, value], [node.optional(4)?, node.optional(5)?], &new_keys)?, key, value])
}

fn attend(
    b: &mut Builder,
    node: &Node,
    [query, key, value]: [Value; 3],
    [padding, bias]: [Option<Value>; 2],
    new_keys: &Dim,
) -> Result<Value> {
    let hidden = node.float("mask_filter_value", -10_000.0)?;
    let mut mask =
        padding.map(|padding| real_keys(b, padding, key).and_then(|it| b.select(it, 0.0, hidden))).transpose()?;
    if node.flag("unidirectional", false)? {
        let keys = b.dim(key, 2)?;
        let offset = b.dim_scalar(DType::I32, &keys - new_keys)?;
        mask = Visibility::causal(offset).bias(b, &b.dim(query, 2)?, &keys, mask)?;
    }
    let values = bias.map(|bias| b.add_optional(bias, mask)).transpose()?.or(mask);
    let bias = values.map(|values| Bias { values, may_hide_all: false });
    let attended = scoring(node)?.apply(b, [query, key, value], bias)?;
    join_heads(b, attended.output)
}

/// Which keys are not padding, from their number for each item, or from a mask of rank 2 or 3.
fn real_keys(b: &mut Builder, padding: Value, key: Value) -> Result<Value> {
    let added: &[usize] = match b.shape(padding).as_slice() {
        [items] if items.may_equal(b.dim(key, 0)?) => {
            let (counts, keys) = (per_item(b, padding)?, b.iota(DType::I32, b.dim(key, 2)?)?);
            return b.compare(Compare::Less, keys, counts);
        }
        [_, _] => &[1, 2],
        [_, _, _] => &[1],
        _ => return Err(unsupported(format_args!("a mask of shape {}", b.shape(padding)))),
    };
    let mask = b.unsqueeze(padding, added)?;
    b.compare(Compare::Greater, mask, 0)
}

/// The cache may have spare room at its end: `seqlens_k` is the position of each item's last key.
pub(super) fn group_query_attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    refuse_flags(node, &["smooth_softmax", "qk_output", "sliding_window_cache"])?;
    let (heads, shared) = (node.count("num_heads", None)?, node.count("kv_num_heads", None)?);
    let mut parts = match node.optional(1)? {
        Some(key) => [(node.input(0)?, heads), (key, shared), (node.input(2)?, shared)]
            .into_iter()
            .map(|(packed, count)| split_heads(b, packed, count))
            .collect::<Result<_>>()?,
        None => split_heads(b, node.input(0)?, heads + 2 * shared)
            .and_then(|all| b.split(all, 1, &[heads, shared, shared].map(Dim::from)))?,
    };
    let (length, last) = (b.dim(parts[0], 2)?, per_item(b, node.input(5)?)?);
    let offset = b.dim_scalar(DType::I32, &length - 1).and_then(|it| b.sub(last, it)).and_then(|it| b.max(it, 0))?;

    let (caches, interleaved) = ([node.optional(7)?, node.optional(8)?], node.flag("rotary_interleaved", false)?);
    if node.flag("do_rotary", false)? {
        let (first, steps) = (b.along(offset, 0, 2)?, b.iota(DType::I32, &length)?);
        let positions = b.add(first, steps)?;
        let [Some(cosines), Some(sines)] = caches else { bail!("do_rotary needs cos_cache and sin_cache") };
        let rotary = Rotary { cosines, sines, interleaved }.at(b, positions)?;
        for part in &mut parts[..2] {
            *part = rotary.apply(b, *part, 1)?;
        }
    }
    let total = b.as_size(node.input(6)?)?;
    for (position, new) in (3..).zip(&mut parts[1..]) {
        if let Some(past) = node.optional(position)? {
            let cache = b.pad_axis(past, 2, [Dim::ZERO, (&total - b.dim(past, 2)?).max(0)])?;
            *new = write_at(b, cache, *new, 2, offset, false)?;
        }
    }

    if !node.flag("causal", true)? {
        return Err(unsupported("attention that is not causal"));
    }
    let window = node.int("local_window_size", -1)?.min(i32::MAX.into());
    let visibility = Visibility { back: (window > 0).then(|| window - 1), ..Visibility::causal(offset) };
    let bias =
        visibility.bias(b, &length, &b.dim(parts[1], 2)?, None)?.map(|values| Bias { values, may_hide_all: false });
    let attended = capped_scoring(node)?.apply(b, [parts[0], parts[1], parts[2]], bias)?;
    parts[0] = join_heads(b, attended.output)?;
    Ok(parts)
}
