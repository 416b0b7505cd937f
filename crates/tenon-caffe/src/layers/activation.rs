//! Layers on each element by itself.

use tenon_ir::op::{Binary, Compare};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure};

use super::arithmetic::from_axis;
use crate::layer::Layer;

/// `scale * x + shift`, without the steps that do nothing.
pub(super) fn affine(b: &mut Builder, x: Value, scale: f32, shift: f32) -> Result<Value> {
    let scaled = if scale == 1.0 { x } else { b.mul(x, scale)? };
    if shift == 0.0 { Ok(scaled) } else { b.add(scaled, shift) }
}

pub(super) fn relu(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(2, "engine")]);
    let alpha = layer.params.or((1, "negative_slope"), 0.0)?;
    if alpha == 0.0 { b.relu(x) } else { b.emit(Op::LeakyRelu { alpha }, &[x]) }
}

pub(super) fn relu6(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let leaky = relu(b, layer, x)?;
    b.clamp(leaky, f32::NEG_INFINITY, 6.0)
}

pub(super) fn prelu(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let channels = if layer.params.or((2, "channel_shared"), false)? { Dim::ONE } else { b.dim(x, 1)? };
    let slopes = layer.weights(b, "slopes", (1, "filler"), [channels])?;
    let slopes = from_axis(b, slopes, 1, x)?;
    b.binary(Binary::PRelu, x, slopes)
}

pub(super) fn clip(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    b.clamp(x, layer.params.required((1, "min"))?, layer.params.required((2, "max"))?)
}

pub(super) fn elu(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    tenon_ops::elu(b, x, layer.params.or((1, "alpha"), 1.0)?)
}

pub(super) fn sigmoid(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(1, "engine")]);
    b.sigmoid(x)
}

pub(super) fn tanh(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(1, "engine")]);
    b.tanh(x)
}

pub(super) fn swish(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let steep = affine(b, x, layer.params.or((1, "beta"), 1.0)?, 0.0)?;
    let gate = b.sigmoid(steep)?;
    b.mul(x, gate)
}

pub(super) fn softplus(b: &mut Builder, _: &mut Layer, x: Value) -> Result<Value> {
    tenon_ops::softplus(b, x)
}

pub(super) fn threshold(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let above = b.compare(Compare::Greater, x, layer.params.or((1, "threshold"), 0f32)?)?;
    b.cast(above, DType::F32)
}

/// Caffe scales while it trains. Faster R-CNN's fork can leave that to the test phase.
pub(super) fn dropout(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let ratio = layer.params.or((1, "dropout_ratio"), 0.5)?;
    affine(b, x, if layer.params.or((2, "scale_train"), true)? { 1.0 } else { 1.0 - ratio }, 0.0)
}

/// The `scale * x + shift` that Power, Exp and Log start with.
fn inner(b: &mut Builder, layer: &Layer, x: Value) -> Result<Value> {
    affine(b, x, layer.params.or((2, "scale"), 1.0)?, layer.params.or((3, "shift"), 0.0)?)
}

fn log_of_base(layer: &Layer) -> Result<f32> {
    let base = layer.params.or((1, "base"), -1f32)?;
    ensure!(base > 0.0 || base == -1.0, "`base` must be positive, or -1 for e");
    Ok(if base == -1.0 { 1.0 } else { base.ln() })
}

pub(super) fn power(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (power, base) = (layer.params.or((1, "power"), 1f32)?, inner(b, layer, x)?);
    if power == 1.0 { Ok(base) } else { b.pow(base, power) }
}

pub(super) fn exp(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let exponent = inner(b, layer, x)?;
    let natural = affine(b, exponent, log_of_base(layer)?, 0.0)?;
    b.exp(natural)
}

pub(super) fn log(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let argument = inner(b, layer, x)?;
    let natural = b.log(argument)?;
    affine(b, natural, log_of_base(layer)?.recip(), 0.0)
}
