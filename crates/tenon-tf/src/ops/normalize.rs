//! Normalisations.

use tenon_ir::limits::MAX_DIM;
use tenon_ir::op::{Binary, Norm, Reduce};
use tenon_ir::{Builder, Dim, Op, Result, Value, ensure};
use tenon_ops::{BatchNorm, Normalization};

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

/// A batch norm with stored statistics, from its scale, offset, mean and variance.
pub(super) fn normalized(
    b: &mut Builder,
    layout: Layout,
    x: Value,
    vectors: [Value; 4],
    epsilon: f32,
) -> Result<Value> {
    let [scale, shift, mean, variance] = vectors;
    BatchNorm { scale, shift, mean, variance, epsilon }.apply(b, x, channel_axis(layout, b.rank(x)))
}

fn channel_axis(layout: Layout, rank: usize) -> usize {
    if layout == Layout::ChannelsFirst { 1 } else { rank.saturating_sub(1) }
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

    let axes: Vec<usize> = (0..rank).filter(|&axis| axis != channel_axis(layout, rank)).collect();
    let (scale, shift) = (layout.per_channel(b, scale, rank)?, Some(layout.per_channel(b, offset, rank)?));
    let y = Normalization { kind: Norm::Standardize, epsilon, scale, shift }.over(b, x, axes.clone())?;

    let own_mean = b.reduce(Reduce::Mean, x, &axes, true)?;
    let squares = b.binary(Binary::SquaredDifference, x, own_mean)?;
    let freedom = (axes.iter().map(|&axis| &b.shape(x)[axis]).product::<Dim>() - 1).max(1);
    let (sum, freedom) = (b.reduce(Reduce::Sum, squares, &axes, false)?, b.dim_scalar(b.dtype(x), freedom)?);
    let (own_mean, own_variance) = (b.squeeze(own_mean, &axes)?, b.div(sum, freedom)?);
    let running = |b: &mut Builder, old: Value, new: Value| match weight {
        1.0 => Ok(new),
        _ => b.expr(old + (new - old) * weight),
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
