//! Scaled dot-product attention. Its steps work on tensors `[batch, heads, length, size]`.

mod fused;
mod linear;
mod rotary;
mod standard;

use tenon_ops::product;

use super::activation::softmax;
use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Attention", Many(standard::attention)),
    ("LinearAttention", Many(linear::linear_attention)),
    ("RotaryEmbedding", One(rotary::rotary_embedding)),
    ("ai.onnx.preview:FlexAttention", General(flex_attention)),
    ("com.microsoft:Attention", Many(fused::attention)),
    ("com.microsoft:GroupQueryAttention", Many(fused::group_query_attention)),
    ("com.microsoft:MultiHeadAttention", Many(fused::multi_head_attention)),
    ("com.microsoft:RotaryEmbedding", One(rotary::runtime_rotary_embedding)),
];

/// From `[batch, length, heads * size]`.
fn split_heads(b: &mut Builder, x: Value, heads: usize) -> Result<Value> {
    b.dims_of::<3>(x, "a tensor whose heads are packed")?;
    b.split_axis(x, 2, heads).and_then(|x| b.move_axis(x, 2, 1))
}

/// To `[batch, length, heads * size]`.
fn join_heads(b: &mut Builder, x: Value) -> Result<Value> {
    b.move_axis(x, 1, 2).and_then(|x| b.merge_axes(x, 2..4))
}

/// Multiplies each head of `x` by the head of `shared` that its group has in common, without repeating that.
fn grouped_product(b: &mut Builder, x: Value, shared: Value, transposed: bool) -> Result<Value> {
    let ([_, heads, length, _], [_, groups, ..]) =
        (b.dims_of(x, "the query")?, b.dims_of::<4>(shared, "a key or value")?);
    ensure!(groups != 0 && heads.floor_mod(&groups).may_equal(0), "{heads} heads do not form {groups} groups");
    let grouped = b.replace_axes(x, 1..3, &[groups.clone(), heads.floor_div(groups) * &length])?;
    let result = product(b, [grouped, shared], [false, transposed])?;
    b.replace_axes(result, 1..3, &[heads, length])
}

/// The query times the node's `scale`. Without one, or with 0, that is one over the root of a head's size.
fn scaled_query(b: &mut Builder, node: &Node, query: Value) -> Result<Value> {
    if let Some(scale) = node.get::<f32>("scale")?.filter(|&scale| scale != 0.0) {
        return b.scale(query, scale);
    }
    let scale = b.dim_scalar(DType::F32, b.dim(query, 3)?).and_then(|size| b.rsqrt(size))?;
    b.mul(query, scale)
}

/// `[batch, heads, queries, keys]`
fn scores(b: &mut Builder, node: &Node, query: Value, key: Value) -> Result<Value> {
    let query = scaled_query(b, node, query)?;
    grouped_product(b, query, key, true)
}

/// Squeezes scores into the node's `softcap`, if it has one.
fn soft_cap(b: &mut Builder, node: &Node, scores: Value) -> Result<Value> {
    match node.float("softcap", 0.0)? {
        cap if cap > 0.0 => b.scale(scores, cap.recip()).and_then(|x| b.tanh(x)).and_then(|x| b.scale(x, cap)),
        _ => Ok(scores),
    }
}

/// The cache at an optional input, followed by the new keys or values.
fn after_past(b: &mut Builder, node: &Node, position: usize, new: Value) -> Result<Value> {
    node.optional(position)?.map_or(Ok(new), |past| b.concat(&[past, new], 2))
}

/// How far each key lies after each query, where the first query stands at the `i32` position `offset`.
fn key_leads(b: &mut Builder, scores: Value, offset: Value) -> Result<Value> {
    let (queries, keys) = (b.positions(DType::I32, b.dim(scores, 2)?, 2, 4)?, b.iota(DType::I32, b.dim(scores, 3)?)?);
    let queries = b.add(queries, offset)?;
    b.sub(keys, queries)
}

/// One `i32` for each item of the batch, to broadcast against scores.
fn per_item(b: &mut Builder, numbers: Value) -> Result<Value> {
    b.cast(numbers, DType::I32).and_then(|numbers| b.along(numbers, 0, 4))
}

fn flex_attention<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    node.irrelevant(&["softmax_precision"]);
    let modified = |importer: &mut Importer<'m>, name, x| {
        let Some(graph) = node.get(name)? else { return Ok(x) };
        match importer.subgraph(graph, vec![Entry::Tensor(x)])?.as_slice() {
            [result] => result.tensor(),
            _ => bail!("{name} must give one tensor"),
        }
    };
    let [query, key, value] = node.inputs()?;
    let scores = scores(&mut importer.b, node, query, key).and_then(|it| modified(importer, "score_mod", it))?;
    let weights = softmax(&mut importer.b, scores, 3).and_then(|it| modified(importer, "prob_mod", it))?;
    Ok(vec![Entry::Tensor(grouped_product(&mut importer.b, weights, value, false)?)])
}
