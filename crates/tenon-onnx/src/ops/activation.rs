//! Activations, and the softmax family.

use tenon_ir::expr::sigmoid;
use tenon_ir::op::Extreme;
use tenon_ops::{Activation, elu, softmax, softplus, softsign};

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Celu", One(celu)),
    ("Clip", One(clip)),
    ("Dropout", Many(dropout)),
    ("Elu", One(|b, node| elu(b, node.input(0)?, node.float("alpha", 1.0)?))),
    ("GeGLU", One(|b, node| gelu(b, node).and_then(|gate| b.mul(gate, node.input(1)?)))),
    ("Gelu", One(gelu)),
    ("HardSigmoid", One(hard_sigmoid)),
    ("HardSwish", One(|b, node| b.unary(Unary::HardSwish, node.input(0)?))),
    ("Hardmax", One(|b, node| over_classes(b, node, hardmax))),
    ("LeakyRelu", One(|b, node| b.emit(Op::LeakyRelu { alpha: node.float("alpha", 0.01)? }, &[node.input(0)?]))),
    ("LogSoftmax", One(|b, node| over_classes(b, node, |b, x, axis| b.emit(Op::LogSoftmax { axis }, &[x])))),
    ("Mish", One(mish)),
    ("PRelu", One(prelu)),
    ("Relu", One(relu)),
    ("Selu", One(selu)),
    ("Shrink", One(shrink)),
    ("Sigmoid", One(|b, node| b.sigmoid(node.input(0)?))),
    ("Softmax", One(|b, node| over_classes(b, node, softmax))),
    ("Softplus", One(|b, node| softplus(b, node.input(0)?))),
    ("Softsign", One(|b, node| softsign(b, node.input(0)?))),
    ("SwiGLU", One(|b, node| swish(b, node, 1.0).and_then(|gate| b.mul(gate, node.input(1)?)))),
    ("Swish", One(|b, node| swish(b, node, 1.0))),
    ("ThresholdedRelu", One(|b, node| Activation::ThresholdedRelu(node.float("alpha", 1.0)?).apply(b, node.input(0)?))),
    ("com.microsoft:BiasGelu", One(|b, node| biased(b, node, Unary::Gelu))),
    ("com.microsoft:FastGelu", One(|b, node| biased(b, node, Unary::GeluTanh))),
    ("com.microsoft:Gelu", One(|b, node| b.unary(Unary::Gelu, node.input(0)?))),
    ("com.microsoft:QuickGelu", One(|b, node| swish(b, node, 1.702))),
];

fn relu(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    if b.dtype(x).is_float() { b.relu(x) } else { b.max(x, 0) }
}

fn clip(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    if node.opset < 11 {
        return clamp(b, x, node.float("min", f32::MIN)?, node.float("max", f32::MAX)?);
    }
    let (low, high) = (node.optional(1)?, node.optional(2)?);
    let mut known = |bound: Option<Value>, default| bound.map_or(Some(default), |it| Some(b.known_splat(it)? as f32));
    if let (Some(low), Some(high), true) = (known(low, f32::MIN), known(high, f32::MAX), b.dtype(x).is_float()) {
        return clamp(b, x, low, high);
    }
    [(low, Binary::Max), (high, Binary::Min)].into_iter().try_fold(x, |x, (bound, kind)| match bound {
        Some(bound) => b.scalar(bound).and_then(|bound| b.binary(kind, x, bound)),
        None => Ok(x),
    })
}

/// Beside a real bound, exporters write an extreme finite float for "none". If the bounds cross, `high` wins.
fn clamp(b: &mut Builder, x: Value, low: f32, high: f32) -> Result<Value> {
    // With no real bound, the node is there to make infinities finite.
    if (low, high) == (f32::MIN, f32::MAX) {
        return b.clamp(x, low, high);
    }
    let low = if low == f32::MIN { f32::NEG_INFINITY } else { low };
    let high = if high == f32::MAX { f32::INFINITY } else { high };
    b.clamp(x, if low > high { high } else { low }, high)
}

fn prelu(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, mut slope] = node.inputs()?;
    if node.opset < 7 && b.rank(slope) == 1 && b.rank(x) > 1 {
        slope = b.along(slope, 1, b.rank(x))?;
    }
    b.binary(Binary::PRelu, x, slope)
}

fn selu(b: &mut Builder, node: &Node) -> Result<Value> {
    let unscaled = elu(b, node.input(0)?, node.float("alpha", 1.673_263_2)?)?;
    b.scale(unscaled, node.float("gamma", 1.050_701)?)
}

/// `max(0, x) + min(0, alpha * (exp(x / alpha) - 1))`
fn celu(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, alpha) = (node.input(0)?, node.float("alpha", 1.0)?);
    let scaled = b.scale(x, alpha.recip())?;
    if alpha > 0.0 {
        let unit = b.unary(Unary::Elu, scaled)?;
        return b.scale(unit, alpha);
    }
    let grown = b.exp(scaled)?;
    let below_zero = b.mul_add(grown, alpha, -alpha)?;
    b.choose((x, Compare::Greater, 0), x, below_zero)
}

fn gelu(b: &mut Builder, node: &Node) -> Result<Value> {
    b.unary(node.choice("approximate", &[("none", Unary::Gelu), ("tanh", Unary::GeluTanh)])?, node.input(0)?)
}

fn biased(b: &mut Builder, node: &Node, activation: Unary) -> Result<Value> {
    let x = b.add_optional(node.input(0)?, node.optional(1)?)?;
    b.unary(activation, x)
}

/// `x * sigmoid(alpha * x)`
fn swish(b: &mut Builder, node: &Node, default_alpha: f32) -> Result<Value> {
    let (x, alpha) = (node.input(0)?, node.float("alpha", default_alpha)?);
    if alpha == 1.0 {
        return b.unary(Unary::Silu, x);
    }
    b.expr(x * sigmoid(x * alpha))
}

fn hard_sigmoid(b: &mut Builder, node: &Node) -> Result<Value> {
    Activation::HardSigmoid(node.float("alpha", 0.2)?, node.float("beta", 0.5)?).apply(b, node.input(0)?)
}

fn mish(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let smooth = softplus(b, x)?;
    let gate = b.tanh(smooth)?;
    b.mul(x, gate)
}

fn shrink(b: &mut Builder, node: &Node) -> Result<Value> {
    let (bias, threshold) = (node.float("bias", 0.0)?, node.float("lambd", 0.5)?);
    b.in_floats(node.input(0)?, |b, x| {
        let (raised, lowered) = (b.add(x, bias)?, b.sub(x, bias)?);
        let above = b.choose((x, Compare::Greater, threshold), lowered, 0.0)?;
        b.choose((x, Compare::Less, -threshold), raised, above)
    })
}

fn dropout(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.irrelevant(&["ratio", "seed", "is_test"]);
    let (x, ratio) = (node.input(0)?, node.optional(1)?);
    let trains = node.optional(2)?.is_some_and(|training| b.as_bool(training) != Some(false));
    if trains && ratio.and_then(|ratio| b.known_splat(ratio)) != Some(0.0) {
        return Err(error!("it drops elements at random").with_help("export the model in evaluation mode"));
    }
    let mask_type = if node.opset < 10 { b.dtype(x) } else { DType::Bool };
    Ok(vec![x, b.full(mask_type, b.shape(x).clone(), 1)?])
}

type AlongAxis = fn(&mut Builder, Value, usize) -> Result<Value>;

fn over_classes(b: &mut Builder, node: &Node, apply: AlongAxis) -> Result<Value> {
    let x = node.input(0)?;
    over_classes_from(b, x, node.axis(if node.opset < 13 { 1 } else { -1 }, b.rank(x))?, node.opset, apply)
}

/// Before opset 13, the classes are all the axes from `axis` on.
pub(super) fn over_classes_from(b: &mut Builder, x: Value, axis: usize, opset: i64, apply: AlongAxis) -> Result<Value> {
    let shape = b.shape(x).clone();
    if opset >= 13 || shape[axis + 1..].iter().all(|size| *size == 1) {
        return apply(b, x, axis);
    }
    let merged = b.merge_axes(x, axis..shape.len())?;
    let result = apply(b, merged, axis)?;
    b.reshape(result, shape)
}

fn hardmax(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    let best = b.emit(Op::ArgReduce { kind: Extreme::Max, axis, dtype: DType::I32 }, &[x])?;
    let classes = b.positions(DType::I32, b.dim(x, axis)?, axis, b.rank(x))?;
    let is_best = b.compare(Compare::Equal, classes, best)?;
    b.cast(is_best, b.dtype(x))
}

/// The `activation` of one of ONNX Runtime's fused operators.
pub(super) fn fused(b: &mut Builder, node: &Node, x: Value, parameters: &[f32]) -> Result<Value> {
    match (node.get("activation")?, parameters) {
        (None, _) => Ok(x),
        (Some("Relu"), _) => b.relu(x),
        (Some("Sigmoid"), _) => b.sigmoid(x),
        (Some("Tanh"), _) => b.tanh(x),
        (Some("Softplus"), _) => softplus(b, x),
        (Some("Softsign"), _) => softsign(b, x),
        (Some("Elu"), &[alpha]) => elu(b, x, alpha),
        (Some("LeakyRelu"), &[alpha]) => b.emit(Op::LeakyRelu { alpha }, &[x]),
        (Some("Clip"), &[low, high]) => clamp(b, x, low, high),
        (Some("HardSigmoid"), &[alpha, beta]) => Activation::HardSigmoid(alpha, beta).apply(b, x),
        (Some(other), _) => Err(unsupported(format_args!("the activation {other:?} with the numbers {parameters:?}"))),
    }
}
