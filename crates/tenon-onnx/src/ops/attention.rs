//! The attention operators. Their steps work on tensors `[batch, heads, length, size]`.

mod fused;
mod linear;
mod rotary;
mod standard;

use tenon_ops::{Attention, grouped_product, softmax};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Attention", Many(standard::attention)),
    ("LinearAttention", Many(linear::linear_attention)),
    ("RotaryEmbedding", One(rotary::rotary_embedding)),
    ("ai.onnx.preview:FlexAttention", General(flex_attention)),
    ("com.microsoft:Attention", Many(fused::attention)),
    ("com.microsoft:GroupQueryAttention", Many(fused::group_query_attention)),
    ("com.microsoft:MultiHeadAttention", Many(fused::multi_head_attention)),
    ("com.microsoft:QAttention", Many(fused::quantized_attention)),
    ("com.microsoft:RotaryEmbedding", One(rotary::runtime_rotary_embedding)),
];

/// A `scale` of 0 stands for the default.
fn scoring(node: &Node) -> Result<Attention> {
    Ok(Attention { scale: node.get("scale")?.filter(|&scale| scale != 0.0), softcap: None })
}

fn capped_scoring(node: &Node) -> Result<Attention> {
    Ok(Attention { softcap: node.get("softcap")?.filter(|&cap| cap > 0.0), ..scoring(node)? })
}

/// The cache at an optional input, followed by the new keys or values.
fn after_past(b: &mut Builder, node: &Node, position: usize, new: Value) -> Result<Value> {
    node.optional(position)?.map_or(Ok(new), |past| b.concat(&[past, new], 2))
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
    let scores =
        scoring(node)?.scores(&mut importer.b, query, key).and_then(|it| modified(importer, "score_mod", it))?;
    let weights = softmax(&mut importer.b, scores, 3).and_then(|it| modified(importer, "prob_mod", it))?;
    Ok(vec![Entry::Tensor(grouped_product(&mut importer.b, weights, value, false)?)])
}
