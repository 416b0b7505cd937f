//! Normalisations.

use tenon_ir::limits::MAX_DIM;
use tenon_ir::op::{Binary, Norm, Reduce};
use tenon_ir::{Builder, Dim, Op, Result, Value, ensure};

use super::layout::Layout;
use super::{Operator, many, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    many("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", fused_batch_norm).giving(&[
        "y",
        "batch_mean",
        "batch_variance",
    ]),
    one("BatchNormWithGlobalNormalization", global_batch_norm),
    one("LRN", local_response),
];

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, as one product and one sum over `x`.
pub(super) fn normalized(
    b: &mut Builder,
    layout: Layout,
    x: Value,
    vectors: [Value; 4],
    epsilon: f32,
) -> Result<Value> {
    let [scale, offset, mean, variance] = vectors;
    let inverse_deviation = b.add(variance, epsilon).and_then(|padded| b.rsqrt(padded))?;
    let factor = b.mul(scale, inverse_deviation)?;
    let shift = b.mul(mean, factor).and_then(|scaled| b.sub(offset, scaled))?;
    let (factor, shift) = (layout.per_channel(b, factor, b.rank(x))?, layout.per_channel(b, shift, b.rank(x))?);
    b.mul(x, factor).and_then(|scaled| b.add(scaled, shift))
}

/// In training mode, which is also how instance and layer norms are spelled, the statistics are the batch's own.
fn fused_batch_norm(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let ([input, scale, offset, mean, variance], layout) = (node.operands()?, Layout::of(node)?);
    let (epsilon, weight) = (node.float("epsilon", 1e-4)?, node.float("exponential_avg_factor", 1.0)?);
    let (x, rank) = (b.cast(input, b.dtype(scale))?, b.rank(input));
    ensure!(rank == 4 || rank == 5, "expected an input of rank 4 or 5, not {}", b.ty(input));
    if !node.flag("is_training", true)? {
        let y = normalized(b, layout, x, [scale, offset, mean, variance], epsilon)?;
        return Ok(vec![b.cast(y, b.dtype(input))?, mean, variance]);
    }

    let channel = if layout == Layout::ChannelsFirst { 1 } else { rank - 1 };
    let axes: Vec<usize> = (0..rank).filter(|&axis| axis != channel).collect();
    let standard = b.emit(Op::Normalize { kind: Norm::Standardize, axes: axes.clone(), epsilon }, &[x])?;
    let (scale, offset) = (layout.per_channel(b, scale, rank)?, layout.per_channel(b, offset, rank)?);
    let y = b.mul(standard, scale).and_then(|scaled| b.add(scaled, offset))?;

    let own_mean = b.reduce(Reduce::Mean, x, &axes, true)?;
    let squares = b.binary(Binary::SquaredDifference, x, own_mean)?;
    let freedom = (axes.iter().map(|&axis| &b.shape(x)[axis]).product::<Dim>() - 1).max(1);
    let (sum, freedom) = (b.reduce(Reduce::Sum, squares, &axes, false)?, b.dim_scalar(b.dtype(x), freedom)?);
    let (own_mean, own_variance) = (b.squeeze(own_mean, &axes)?, b.div(sum, freedom)?);
    let running = |b: &mut Builder, old: Value, new: Value| match weight {
        1.0 => Ok(new),
        _ => b.sub(new, old).and_then(|change| b.mul(change, weight)).and_then(|step| b.add(old, step)),
    };
    Ok(vec![b.cast(y, b.dtype(input))?, running(b, mean, own_mean)?, running(b, variance, own_variance)?])
}

fn global_batch_norm(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, mean, variance, offset, scale] = node.operands()?;
    let scale =
        if node.required("scale_after_normalization", |flag| flag.b)? { scale } else { b.operand(b.dtype(x), 1) };
    let epsilon = node.required("variance_epsilon", |attribute| attribute.f)?;
    normalized(b, Layout::ChannelsLast, x, [scale, offset, mean, variance], epsilon)
}

fn local_response(b: &mut Builder, node: &Node) -> Result<Value> {
    let radius = node.int("depth_radius", 5)?;
    ensure!((0..=MAX_DIM).contains(&radius), "the depth_radius {radius} is out of range");
    let (bias, alpha, beta) = (node.float("bias", 1.0)?, node.float("alpha", 1.0)?, node.float("beta", 0.5)?);
    b.emit(Op::Lrn { radius: radius as usize, bias, alpha, beta }, &node.inputs()?)
}
