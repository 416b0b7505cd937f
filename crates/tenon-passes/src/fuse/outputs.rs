//! Scales and shifts after a layer: batch norm, bias, and the scale of attention.

use tenon_ir::op::Binary;
use tenon_ir::{Builder, Op, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] =
    rules![rounding(shift_into_bias), rounding(scale_into_weights), rounding(scale_from_afar)];
pub(super) const HYBRID_RULES: &[Rule] = rules![rounding(scale_into_quantized_weights)];

/// From attention scores back to the query's layer lie a product, a transpose and a reshape or two.
const MAX_DISTANCE: usize = 6;

fn shift_into_bias(b: &mut Builder, at: At) -> Match {
    let [result, shift] = at.binary(Binary::Add)?;
    let mut layer = Weighted::behind(b, result)?;
    layer.shift(b, per_channel(b, shift, layer.outputs)?)?;
    layer.emit(b)
}

fn scale_into_weights(b: &mut Builder, at: At) -> Match {
    let [result, scale] = at.binary(Binary::Mul)?;
    let mut layer = Weighted::behind(b, result)?;
    layer.scale(b, &per_channel(b, scale, layer.outputs)?)?;
    layer.emit(b)
}

fn scale_into_quantized_weights(b: &mut Builder, at: At) -> Match {
    crate::integer::into_layer(b, Binary::Mul, at.binary(Binary::Mul)?)?.ok_or(Miss)
}

/// One number reaches a layer through the ops that it commutes with.
fn scale_from_afar(b: &mut Builder, at: At) -> Match {
    let [x, scale] = at.binary(Binary::Mul)?;
    let scale = number(b, scale)? as f32;
    require(scale.is_normal())?;
    scaled(b, x, scale, MAX_DISTANCE).otherwise(|| scale_smaller_factor(b, x, scale))
}

fn scaled(b: &mut Builder, value: Value, scale: f32, distance: usize) -> Match {
    if let Ok(mut layer) = Weighted::behind(b, value) {
        layer.scale(b, &vec![scale; layer.outputs])?;
        return layer.emit(b);
    }
    let (mut node, distance) = (single_use(b, value)?, distance.checked_sub(1).ok_or(Miss)?);
    let commuting = match node.op {
        Op::MatMul { .. } => 2,
        Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_) | Op::Resize { .. } => 1,
        Op::LeakyRelu { .. } if scale > 0.0 => 1,
        _ => usize::from(node.op == Op::RELU && scale > 0.0),
    };
    let mut attempts = node.inputs[..commuting].iter().enumerate();
    let (position, operand) =
        attempts.find_map(|(position, &x)| Some((position, scaled(b, x, scale, distance).ok()?))).ok_or(Miss)?;
    node.inputs[position] = operand;
    Ok(b.emit(node.op, &node.inputs)?)
}

/// Where no weights are in reach, the queries are still fewer than the scores.
fn scale_smaller_factor(b: &mut Builder, product: Value, scale: f32) -> Match {
    let mut node = single_use(b, product)?;
    require(matches!(node.op, Op::MatMul { .. }) && volume(b.shape(node.inputs[0])) < volume(b.shape(product)))?;
    node.inputs[0] = b.mul(node.inputs[0], scale)?;
    Ok(b.emit(node.op, &node.inputs)?)
}
