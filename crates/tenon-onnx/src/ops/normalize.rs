//! The normalisations. Each computes in `f32`, whatever its `stash_type`.

use tenon_ir::expr::{pow, rsqrt};
use tenon_ir::op::{Norm, Pool, WindowAxis};
use tenon_ops::{BatchNorm, Normalization, moments, per_channel};

use super::prelude::*;
use super::quantize::Scaling;

pub(super) const OPERATORS: Table = &[
    ("BatchNormalization", One(batch_normalization)),
    ("GroupNormalization", One(group_normalization)),
    ("InstanceNormalization", One(|b, node| instance_normalization(b, node, node.inputs()?))),
    ("LRN", One(lrn)),
    ("LayerNormalization", Many(layer_normalization)),
    ("LpNormalization", One(lp_normalization)),
    ("MeanVarianceNormalization", One(mean_variance_normalization)),
    ("RMSNormalization", One(rms_normalization)),
    // ONNX Runtime's optimiser writes this one into the standard domain.
    ("SimplifiedLayerNormalization", One(rms_normalization)),
    ("com.microsoft:EmbedLayerNormalization", Many(embed_layer_normalization)),
    ("com.microsoft:QEmbedLayerNormalization", Many(quantized_embed_layer_normalization)),
    ("com.microsoft:SkipLayerNormalization", Many(|b, node| skip_normalization(b, node, Norm::Standardize))),
    ("com.microsoft:SkipSimplifiedLayerNormalization", Many(|b, node| skip_normalization(b, node, Norm::Rms))),
];

const EPSILON: f32 = 1e-5;
/// The default in ONNX Runtime's own operators.
const FUSED_EPSILON: f32 = 1e-12;

fn batch_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    // `spatial` shows in the parameters' shapes.
    node.irrelevant(&["momentum", "spatial", "is_test"]);
    if node.flag("training_mode", false)? || (1..node.output_count()).any(|position| node.wants(position)) {
        return Err(error!("it is in training mode").with_help("export the model in evaluation mode"));
    }
    let [x, scale, shift, mean, variance] = node.inputs()?;
    BatchNorm { scale, shift, mean, variance, epsilon: node.float("epsilon", EPSILON)? }.apply(b, x, 1)
}

/// Standardizes over the axes from 2 on. The parameters start at axis 1.
fn instance_normalization(b: &mut Builder, node: &Node, [x, scale, shift]: [Value; 3]) -> Result<Value> {
    let scale = per_channel(b, scale, x, 1)?;
    let shift = Some(per_channel(b, shift, x, 1)?);
    Normalization { kind: Norm::Standardize, epsilon: node.float("epsilon", EPSILON)?, scale, shift }
        .over_axes_from(b, x, 2)
}

/// Opset 18 has a scale and a shift for each group, and opset 21 for each channel.
fn group_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["stash_type"]);
    let [x, scale, shift] = node.inputs()?;
    let grouped = b.split_axis(x, 1, node.count("num_groups", None)?)?;
    if b.shape(scale).elements() == b.dim(grouped, 1)? {
        let result = instance_normalization(b, node, [grouped, scale, shift])?;
        return b.merge_axes(result, 1..3);
    }
    let (axes, epsilon) = ((2..b.rank(grouped)).collect(), node.float("epsilon", EPSILON)?);
    let standard = b.emit(Op::Normalize { kind: Norm::Standardize, axes, epsilon }, &[grouped])?;
    let standard = b.merge_axes(standard, 1..3)?;
    let (scale, shift) = (per_channel(b, scale, x, 1)?, per_channel(b, shift, x, 1)?);
    b.expr(standard * scale + shift)
}

/// The mean and the inverse of the standard deviation, over all axes from `first` on.
fn statistics(b: &mut Builder, x: Value, first: usize, epsilon: f32) -> Result<[Value; 2]> {
    let [mean, variance] = moments(b, x, &Vec::from_iter(first..b.rank(x)))?;
    Ok([mean, b.expr(rsqrt(variance + epsilon))?])
}

fn layer_normalization(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["stash_type"]);
    let (x, epsilon) = (node.input(0)?, node.float("epsilon", EPSILON)?);
    let first = node.axis(-1, b.rank(x))?;
    let norm = Normalization { kind: Norm::Standardize, epsilon, scale: node.input(1)?, shift: node.optional(2)? };
    let mut results = vec![norm.over(b, x, first..b.rank(x))?];
    if node.output_count() > 1 {
        results.extend(statistics(b, x, first, epsilon)?);
    }
    Ok(results)
}

fn rms_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["stash_type"]);
    let [x, scale] = node.inputs()?;
    let norm = Normalization { kind: Norm::Rms, epsilon: node.float("epsilon", EPSILON)?, scale, shift: None };
    norm.over_axes_from(b, x, node.int("axis", -1)?)
}

/// Normalises `x + skip + bias`, and gives that sum as its fourth result.
fn skip_normalization(b: &mut Builder, node: &Node, kind: Norm) -> Result<Vec<Value>> {
    let [x, skip, scale] = node.inputs()?;
    let (shift, bias) =
        if kind == Norm::Rms { (None, node.optional(3)?) } else { (node.optional(3)?, node.optional(4)?) };
    let biased = b.add_optional(x, bias)?;
    let (sum, epsilon) = (b.add(biased, skip)?, node.float("epsilon", FUSED_EPSILON)?);
    let last = b.rank(sum).saturating_sub(1);
    let normalized = Normalization { kind, epsilon, scale, shift }.over_axes_from(b, sum, -1)?;
    if kind == Norm::Rms && (node.wants(1) || node.wants(2)) {
        return Err(unsupported("an output of statistics for training"));
    }
    let [mean, inverse_deviation] = statistics(b, sum, last, epsilon)?;
    Ok(vec![normalized, mean, inverse_deviation, sum])
}

/// BERT's first layer. Its second result is the number of real tokens in each row.
fn embed_layer_normalization(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["mask_index_type"]);
    embed(b, node, node.optional(8)?, |_, _, stored| Ok(stored))
}

/// The three tables, the scale and the shift are quantized values. Their scales follow from input 8 on, and then their
/// zero points.
fn quantized_embed_layer_normalization(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let decode = |b: &mut Builder, position: usize, q_values| {
        let (scale, zero_point) = (node.input(position + 6)?, node.optional(position + 11)?);
        ensure!(b.shape(scale).elements() == 1, "input {} must be one scale", position + 6);
        Scaling { scale, zero_point, axis: 0, block: 0 }.dequantize(b, q_values)
    };
    embed(b, node, None, decode).map(|results| results[..2].to_vec())
}

/// `decode` gives the real numbers of what was taken from the input at some position.
fn embed(
    b: &mut Builder,
    node: &Node,
    positions: Option<Value>,
    decode: impl Fn(&mut Builder, usize, Value) -> Result<Value>,
) -> Result<Vec<Value>> {
    let tokens = node.input(0)?;
    let [batch, length] = b.dims_of(tokens, "input_ids")?;
    let positions = positions.map_or_else(|| b.iota(DType::I32, length), Ok)?;
    let mut look_up = |table, ids| b.gather(node.input(table)?, ids, 0).and_then(|rows| decode(b, table, rows));
    let (words, places) = (look_up(2, tokens)?, look_up(3, positions)?);
    let segments =
        node.optional(1)?.zip(node.optional(4)?).map(|(ids, _)| ids).map(|ids| look_up(4, ids)).transpose()?;
    let sum = b.add(words, places)?;
    let sum = b.add_optional(sum, segments)?;
    let (scale, shift) = (decode(b, 5, node.input(5)?)?, Some(decode(b, 6, node.input(6)?)?));
    let norm = Normalization { kind: Norm::Standardize, epsilon: node.float("epsilon", FUSED_EPSILON)?, scale, shift };
    let lengths = match node.optional(7)? {
        Some(mask) => b.reduce(Reduce::Sum, mask, &[1], false)?,
        None => b.full(DType::I32, [batch], 0)?,
    };
    Ok(vec![norm.over_axes_from(b, sum, 2)?, lengths, sum])
}

/// A vector of zeros stays so.
fn lp_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axis = node.axis(-1, b.rank(x))?;
    match node.int("p", 2)? {
        2 => b.emit(Op::Normalize { kind: Norm::L2, axes: vec![axis], epsilon: f32::MIN_POSITIVE }, &[x]),
        1 => {
            let magnitudes = b.abs(x)?;
            let norm = b.reduce(Reduce::Sum, magnitudes, &[axis], true)?;
            let divisor = b.max(norm, f32::MIN_POSITIVE)?;
            b.div(x, divisor)
        }
        p => bail!("p is {p}, and must be 1 or 2"),
    }
}

fn mean_variance_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axes = match node.get("axes")?.unwrap_or(&[0, 2, 3][..]) {
        [] => (0..b.rank(x)).collect(),
        listed => resolve_axes(listed, b.rank(x))?,
    };
    tenon_ops::mean_variance_normalization(b, x, &axes, node.float("epsilon", 1e-9)?)
}

/// `x / (bias + alpha * mean(x^2))^beta` over `size` neighbouring channels.
fn lrn(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, size) = (b.channels_last(node.input(0)?)?, node.count("size", None)?);
    let (bias, alpha, beta) = (node.float("bias", 1.0)?, node.float("alpha", 1e-4)?, node.float("beta", 0.75)?);
    if size % 2 == 1 {
        let result = b.emit(Op::Lrn { radius: size / 2, bias, alpha: alpha / size as f32, beta }, &[x])?;
        return b.channels_first(result);
    }
    // An even window has one neighbour more after the channel than before it.
    let squares = b.square(x)?;
    let rows = b.merge_axes(squares, 0..b.rank(x) - 1)?;
    let rows = b.unsqueeze(rows, &[2])?;
    let padded = b.pad_axis(rows, 1, [(size / 2 - 1).into(), (size / 2).into()])?;
    let means = b.emit(Op::Pool { kind: Pool::Average, window: vec![WindowAxis::new(size, 1, 1)] }, &[padded])?;
    let means = b.reshape(means, b.shape(x).clone())?;
    let result = b.expr(x / pow(means * alpha + bias, beta))?;
    b.channels_first(result)
}
