//! Layers that scale a blob by something of the blob itself, or of its statistics in training.

use tenon_ir::expr::rsqrt;
use tenon_ir::op::{Norm, Reduce, WindowAxis};
use tenon_ir::{Builder, Dim, Op, Result, Tensor, Value, ensure};

use super::activation::affine;
use super::arithmetic::from_axis;
use super::pooling::average;
use crate::layer::{Layer, NO_FILLER};

pub(super) fn softmax(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(1, "engine")]);
    b.emit(Op::Softmax { axis: layer.axis(b, (2, "axis"), 1)?, beta: 1.0 }, &[x])
}

/// The blobs are running sums of the mean and of the variance, and the weight of those sums.
pub(super) fn batch_norm(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(2, "moving_average_fraction")]);
    let epsilon = layer.params.or((3, "eps"), 1e-5f32)?;
    if !layer.params.or((1, "use_global_stats"), true)? {
        layer.warn("has `use_global_stats: false`, and so normalises by the statistics of each batch");
        let axes = (0..b.rank(x)).filter(|&axis| axis != 1).collect();
        return b.emit(Op::Normalize { kind: Norm::Standardize, axes, epsilon }, &[x]);
    }
    let (axis, channels) = b.dim(x, 1).map_or((0, Dim::ONE), |channels| (1, channels));
    let means = layer.tensor("means", NO_FILLER, [&channels])?.to_f32s();
    let variances = layer.tensor("variances", NO_FILLER, [means.len()])?.to_f32s();
    let weight = layer.tensor("moving average's weight", NO_FILLER, [1])?.to_f32s()[0];
    let share = if weight == 0.0 { 0.0 } else { weight.recip() };

    let gains: Vec<f32> = variances.iter().map(|variance| (variance * share + epsilon).sqrt().recip()).collect();
    let shifts = means.iter().zip(&gains).map(|(mean, gain)| -mean * share * gain).collect();
    let [gains, shifts] = [gains, shifts].map(|values| b.constant(Tensor::vector::<f32>(values)));
    let (gains, shifts) = (from_axis(b, gains, axis, x)?, from_axis(b, shifts, axis, x)?);
    b.expr(x * gains + shifts)
}

pub(super) fn lrn(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let params = &layer.params;
    params.ignore(&[(6, "engine")]);
    let (size, bias) = (params.or((1, "local_size"), 5u32)? as usize, params.or((5, "k"), 1.0)?);
    let (alpha, beta) = (params.or((2, "alpha"), 1f32)?, params.or((3, "beta"), 0.75f32)?);
    ensure!(size % 2 == 1, "`local_size` must be odd");
    let x = b.channels_last(x)?;
    let y = if params.choice((4, "norm_region"), 0, &["ACROSS_CHANNELS", "WITHIN_CHANNEL"])? == Some("WITHIN_CHANNEL") {
        // Caffe does not use `k` here.
        let (squares, axis) = (b.square(x)?, WindowAxis::new(size, 1, 1).padded(size / 2, size / 2));
        let energy = average(b, squares, &[axis.clone(), axis])?;
        let base = affine(b, energy, alpha, 1.0)?;
        let gain = b.pow(base, -beta)?;
        b.mul(x, gain)?
    } else {
        b.emit(Op::Lrn { radius: size / 2, bias, alpha: alpha / size as f32, beta }, &[x])?
    };
    b.channels_first(y)
}

pub(super) fn mvn(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let first = if layer.params.or((2, "across_channels"), false)? { 1 } else { 2 };
    let (axes, epsilon) = ((first..b.rank(x)).collect::<Vec<_>>(), layer.params.or((3, "eps"), 1e-9f32)?);
    if layer.params.or((1, "normalize_variance"), true)? {
        return tenon_ops::mean_variance_normalization(b, x, &axes, epsilon);
    }
    let mean = b.reduce(Reduce::Mean, x, &axes, true)?;
    b.sub(x, mean)
}

/// SSD's: unit length over the channels or over the whole sample, and then a learned scale.
pub(super) fn l2(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let end = if layer.params.or((1, "across_spatial"), true)? { b.rank(x) } else { 2 };
    let channels = if layer.params.or((3, "channel_shared"), true)? { Dim::ONE } else { b.dim(x, 1)? };
    let scale = layer.weights(b, "scale", (2, "scale_filler"), [channels])?;
    let (scale, squares) = (from_axis(b, scale, 1, x)?, b.square(x)?);
    let sum = b.reduce(Reduce::Sum, squares, &(1..end).collect::<Vec<_>>(), true)?;
    b.expr(x * rsqrt(sum + layer.params.or((4, "eps"), 1e-10f32)?) * scale)
}
