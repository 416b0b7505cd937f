//! The normalisations. Each computes in `f32`, whatever its `stash_type`.

use tenon_ir::op::{Norm, Pool, WindowAxis};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("BatchNormalization", One(batch_normalization)),
    ("GroupNormalization", One(group_normalization)),
    ("InstanceNormalization", One(instance_normalization)),
    ("LRN", One(lrn)),
    ("LayerNormalization", Many(layer_normalization)),
    ("LpNormalization", One(lp_normalization)),
    ("MeanVarianceNormalization", One(mean_variance_normalization)),
    ("RMSNormalization", One(rms_normalization)),
    // ONNX Runtime's optimiser writes this one into the standard domain.
    ("SimplifiedLayerNormalization", One(rms_normalization)),
    ("com.microsoft:EmbedLayerNormalization", Many(embed_layer_normalization)),
    ("com.microsoft:SkipLayerNormalization", Many(|b, node| skip_normalization(b, node, Norm::Standardize))),
    ("com.microsoft:SkipSimplifiedLayerNormalization", Many(|b, node| skip_normalization(b, node, Norm::Rms))),
];

const EPSILON: f32 = 1e-5;
/// The default in ONNX Runtime's own operators.
const FUSED_EPSILON: f32 = 1e-12;

/// Normalises over all axes from `first` on.
fn normalize(b: &mut Builder, kind: Norm, x: Value, first: usize, epsilon: f32) -> Result<Value> {
    ensure!(first < b.rank(x), "a tensor of shape {} has no axis {first}", b.shape(x));
    b.emit(Op::Normalize { kind, axes: (first..b.rank(x)).collect(), epsilon }, &[x])
}

fn scale_and_shift(b: &mut Builder, x: Value, scale: Value, shift: Option<Value>) -> Result<Value> {
    let scaled = b.mul(x, scale)?;
    b.add_optional(scaled, shift)
}

/// `x * scale + shift`, where the first axis of the two is the channel axis of `x`.
fn per_channel(b: &mut Builder, x: Value, scale: Value, shift: Value) -> Result<Value> {
    let mut aligned = |parameter| {
        let trailing = Vec::from_iter(b.rank(parameter)..b.rank(x).saturating_sub(1));
        b.unsqueeze(parameter, &trailing)
    };
    let (scale, shift) = (aligned(scale)?, aligned(shift)?);
    b.mul_add(x, scale, shift)
}

fn batch_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    // `spatial` shows in the parameters' shapes.
    node.irrelevant(&["momentum", "spatial", "is_test"]);
    if node.flag("training_mode", false)? || (1..node.output_count()).any(|position| node.wants(position)) {
        return Err(error!("it is in training mode").with_help("export the model in evaluation mode"));
    }
    let [x, gamma, beta, mean, variance] = node.inputs()?;
    let variance = b.add(variance, node.float("epsilon", EPSILON)?)?;
    let deviation = b.sqrt(variance)?;
    let scale = b.div(gamma, deviation)?;
    let offset = b.mul(mean, scale)?;
    let shift = b.sub(beta, offset)?;
    per_channel(b, x, scale, shift)
}

fn instance_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, scale, shift] = node.inputs()?;
    let standard = normalize(b, Norm::Standardize, x, 2, node.float("epsilon", EPSILON)?)?;
    per_channel(b, standard, scale, shift)
}

/// Opset 18 has a scale and a shift for each group, and opset 21 for each channel.
fn group_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["stash_type"]);
    let [x, scale, shift] = node.inputs()?;
    let grouped = b.split_axis(x, 1, node.count("num_groups", None)?)?;
    let standard = normalize(b, Norm::Standardize, grouped, 2, node.float("epsilon", EPSILON)?)?;
    if b.shape(scale).elements() != b.dim(grouped, 1)? {
        let standard = b.merge_axes(standard, 1..3)?;
        return per_channel(b, standard, scale, shift);
    }
    let result = per_channel(b, standard, scale, shift)?;
    b.merge_axes(result, 1..3)
}

/// The mean and the variance over `axes`, which stay with size 1.
fn moments(b: &mut Builder, x: Value, axes: &[usize]) -> Result<[Value; 2]> {
    let mean = b.reduce(Reduce::Mean, x, axes, true)?;
    let squares = b.binary(Binary::SquaredDifference, x, mean)?;
    Ok([mean, b.reduce(Reduce::Mean, squares, axes, true)?])
}

/// The mean and the inverse of the standard deviation, over all axes from `first` on.
fn statistics(b: &mut Builder, x: Value, first: usize, epsilon: f32) -> Result<[Value; 2]> {
    let [mean, variance] = moments(b, x, &Vec::from_iter(first..b.rank(x)))?;
    let variance = b.add(variance, epsilon)?;
    Ok([mean, b.rsqrt(variance)?])
}

fn layer_normalization(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["stash_type"]);
    let (x, epsilon) = (node.input(0)?, node.float("epsilon", EPSILON)?);
    let first = node.axis(-1, b.rank(x))?;
    let standard = normalize(b, Norm::Standardize, x, first, epsilon)?;
    let mut results = vec![scale_and_shift(b, standard, node.input(1)?, node.optional(2)?)?];
    if node.output_count() > 1 {
        results.extend(statistics(b, x, first, epsilon)?);
    }
    Ok(results)
}

fn rms_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    node.irrelevant(&["stash_type"]);
    let [x, scale] = node.inputs()?;
    let unit = normalize(b, Norm::Rms, x, node.axis(-1, b.rank(x))?, node.float("epsilon", EPSILON)?)?;
    b.mul(unit, scale)
}

/// Normalises `x + skip + bias`, and gives that sum as its fourth result.
fn skip_normalization(b: &mut Builder, node: &Node, kind: Norm) -> Result<Vec<Value>> {
    let [x, skip, scale] = node.inputs()?;
    let (shift, bias) =
        if kind == Norm::Rms { (None, node.optional(3)?) } else { (node.optional(3)?, node.optional(4)?) };
    let biased = b.add_optional(x, bias)?;
    let (sum, epsilon) = (b.add(biased, skip)?, node.float("epsilon", FUSED_EPSILON)?);
    let last = b.rank(sum).saturating_sub(1);
    let normalized = normalize(b, kind, sum, last, epsilon)?;
    if kind == Norm::Rms && (node.wants(1) || node.wants(2)) {
        return Err(unsupported("an output of statistics for training"));
    }
    let [mean, inverse_deviation] = statistics(b, sum, last, epsilon)?;
    Ok(vec![scale_and_shift(b, normalized, scale, shift)?, mean, inverse_deviation, sum])
}

/// BERT's first layer. Its second result is the number of real tokens in each row.
fn embed_layer_normalization(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["mask_index_type"]);
    let tokens = node.input(0)?;
    let [batch, length] = b.dims_of(tokens, "input_ids")?;
    let positions = node.optional(8)?.map_or_else(|| b.iota(DType::I32, length), Ok)?;
    let (words, places) = (b.gather(node.input(2)?, tokens, 0)?, b.gather(node.input(3)?, positions, 0)?);
    let segments = node.optional(4)?.zip(node.optional(1)?).map(|(table, ids)| b.gather(table, ids, 0)).transpose()?;
    let sum = b.add(words, places)?;
    let sum = b.add_optional(sum, segments)?;
    let standard = normalize(b, Norm::Standardize, sum, 2, node.float("epsilon", FUSED_EPSILON)?)?;
    let lengths = match node.optional(7)? {
        Some(mask) => b.reduce(Reduce::Sum, mask, &[1], false)?,
        None => b.full(DType::I32, [batch], 0)?,
    };
    Ok(vec![b.mul_add(standard, node.input(5)?, node.input(6)?)?, lengths, sum])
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

/// `(x - mean) / (deviation + epsilon)`
fn mean_variance_normalization(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axes = match node.get("axes")?.unwrap_or(&[0, 2, 3][..]) {
        [] => (0..b.rank(x)).collect(),
        listed => resolve_axes(listed, b.rank(x))?,
    };
    let [mean, variance] = moments(b, x, &axes)?;
    let (centred, deviation) = (b.sub(x, mean)?, b.sqrt(variance)?);
    let divisor = b.add(deviation, node.float("epsilon", 1e-9)?)?;
    b.div(centred, divisor)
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
    let padded = b.pad_axis(rows, 1, [(size / 2 - 1).into(), (size / 2).into()], 0.0)?;
    let means = b.emit(Op::Pool { kind: Pool::Average, window: vec![WindowAxis::new(size, 1, 1)] }, &[padded])?;
    let means = b.reshape(means, b.shape(x).clone())?;
    let base = b.mul_add(means, alpha, bias)?;
    let divisor = b.pow(base, beta)?;
    let result = b.div(x, divisor)?;
    b.channels_first(result)
}
