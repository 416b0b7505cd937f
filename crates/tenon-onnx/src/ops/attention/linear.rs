//! LinearAttention: a recurrence over states `[batch, heads, key size, value size]`.

use tenon_ops::{grouped_product, product, repeat};

use super::scoring;
use crate::ops::prelude::*;

/// Whether the state decays, and whether an update corrects what the state already gives for its key.
const RULES: &[(&str, [bool; 2])] =
    &[("gated_delta", [true, true]), ("gated", [true, false]), ("delta", [false, true]), ("linear", [false, false])];

pub(super) fn linear_attention(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["chunk_size"]);
    let [decays, corrects] = node.choice("update_rule", RULES)?;
    let (query_heads, key_heads) = (node.count("q_num_heads", None)?, node.count("kv_num_heads", None)?);
    let heads = node.get::<usize>("v_num_heads")?.filter(|&heads| heads > 0).unwrap_or(key_heads);
    ensure!(heads.is_multiple_of(key_heads), "{heads} value heads do not form {key_heads} groups");
    let [batch, length, _] = b.dims_of(node.input(0)?, "the query")?;

    let (query, key) = (b.split_axis(node.input(0)?, 2, query_heads)?, b.split_axis(node.input(1)?, 2, key_heads)?);
    let query = scoring(node)?.scaled_query(b, query).and_then(|query| repeat_heads(b, query, heads / key_heads))?;
    let (key, value) = (repeat_heads(b, key, heads / key_heads)?, b.split_axis(node.input(2)?, 2, heads)?);
    let decay = decays.then(|| b.exp(node.input(4)?).and_then(|decay| b.split_axis(decay, 2, heads))).transpose()?;
    let rate = corrects.then(|| b.unsqueeze(node.input(5)?, &[3])).transpose()?;
    let shape = [batch, heads.into(), b.dim(key, 3)?, b.dim(value, 3)?];
    let initial = node.optional(3)?.map_or_else(|| b.full(DType::F32, shape, 0), Ok)?;

    let results = repeat(b, &length, &[initial], |b, step, states| {
        // This step's vectors, as the rows or the columns of each head's matrix.
        let at = |b: &mut Builder, x, new_axis| b.take(x, step, 1).and_then(|x| b.unsqueeze(x, &[new_axis]));
        let (mut state, mut update) = (states[0], at(b, value, 2)?);
        if let Some(decay) = decay {
            state = at(b, decay, 3).and_then(|decay| b.mul(state, decay))?;
        }
        if let Some(rate) = rate {
            let recalled = at(b, key, 2).and_then(|key| product(b, [key, state], [false; 2]))?;
            let (error, rate) = (b.sub(update, recalled)?, at(b, rate, 2)?);
            update = b.mul(rate, error)?;
        }
        state = at(b, key, 3).and_then(|key| b.mul_add(key, update, state))?;
        let output = at(b, query, 2).and_then(|query| grouped_product(b, query, state, false))?;
        Ok([state, b.merge_axes(output, 1..4)?].into_iter().chain(node.wants(2).then_some(state)).collect())
    })?;
    let mut outputs = results[1..].iter().map(|&stack| b.move_axis(stack, 0, 1)).collect::<Result<Vec<_>>>()?;
    outputs.insert(1, results[0]);
    Ok(outputs)
}

/// Repeats each head of `[batch, length, heads, size]` in place.
fn repeat_heads(b: &mut Builder, x: Value, times: usize) -> Result<Value> {
    let [_, _, heads, size] = b.dims_of(x, "a query or key")?;
    let repeated = b.emit(Op::Tile([1, 1, 1, times].map(Dim::from).into()), &[x])?;
    b.replace_axes(repeated, 2..4, &[heads * times, size])
}
