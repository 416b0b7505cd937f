//! Layers that combine blobs, or the elements of one.

use tenon_ir::op::{Binary, Extreme, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, bail, ensure};

use super::activation::affine;
use super::movement::flatten_from;
use crate::layer::Layer;

/// `part` with axes of size 1 around it, so that its own start at `axis` of `x`.
pub(super) fn from_axis(b: &mut Builder, part: Value, axis: usize, x: Value) -> Result<Value> {
    ensure!(axis + b.rank(part) <= b.rank(x), "{} does not fit {} from axis {axis}", b.shape(part), b.shape(x));
    let mut shape = b.shape(part).expanded_to(axis + b.rank(part));
    shape.resize(b.rank(x), Dim::ONE);
    b.reshape(part, shape)
}

pub(super) fn eltwise(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    layer.params.ignore(&[(3, "stable_prod_grad")]);
    let kind = match layer.params.choice((1, "operation"), 0, &["PROD", "SUM", "MAX"])? {
        Some("PROD") => Binary::Mul,
        Some("MAX") => Binary::Max,
        _ => Binary::Add,
    };
    let (first, factors) = (layer.first_bottom()?, layer.params.list::<f32>((2, "coeff"))?);
    let fits = factors.is_empty() || (kind == Binary::Add && factors.len() == layer.bottoms.len());
    ensure!(fits, "only a sum has `coeff`, and then one for each bottom");
    let mut total = affine(b, first, factors.first().copied().unwrap_or(1.0), 0.0)?;
    for (position, &x) in layer.bottoms.iter().enumerate().skip(1) {
        ensure!(
            b.shape(x).may_equal(b.shape(first)),
            "its bottoms have the shapes {} and {}",
            b.shape(first),
            b.shape(x)
        );
        total = match factors.get(position).copied().unwrap_or(1.0) {
            -1.0 => b.sub(total, x)?,
            factor => affine(b, x, factor, 0.0).and_then(|term| b.binary(kind, total, term))?,
        };
    }
    Ok(total)
}

/// What Scale and Bias apply: their second bottom, or else their weights. Also the axis at which it starts.
fn operand(b: &mut Builder, layer: &mut Layer, what: &str) -> Result<(Value, usize)> {
    let (x, axes) = (layer.first_bottom()?, layer.params.or((2, "num_axes"), 1i32)?);
    layer.params.ignore(&[(3, "filler"), (1, "axis")]);
    let second = layer.bottoms.get(1).copied();
    let rank = second.map(|second| b.rank(second)).or(usize::try_from(axes).ok());
    let axis = if rank == Some(0) { 0 } else { layer.axis(b, (1, "axis"), 1)? };
    let Some(shape) = b.shape(x).get(axis..rank.map_or(b.rank(x), |rank| axis + rank)).map(Shape::from) else {
        bail!("its {what} has more axes than {} has from axis {axis}", b.shape(x));
    };
    let Some(second) = second else { return Ok((layer.weights(b, what, (3, "filler"), shape)?, axis)) };
    layer.bottoms::<2>()?;
    ensure!(shape.may_equal(b.shape(second)), "its {what} must have the shape {shape}, and has {}", b.shape(second));
    Ok((second, axis))
}

pub(super) fn scale(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let (x, (scale, axis)) = (layer.first_bottom()?, operand(b, layer, "scale")?);
    let factor = from_axis(b, scale, axis, x)?;
    let scaled = b.mul(x, factor)?;
    layer.params.ignore(&[(5, "bias_filler")]);
    if !layer.params.or((4, "bias_term"), false)? {
        return Ok(scaled);
    }
    let bias = layer.weights(b, "bias", (5, "bias_filler"), b.shape(scale).clone())?;
    let bias = from_axis(b, bias, axis, x)?;
    b.add(scaled, bias)
}

pub(super) fn bias(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let (x, (bias, axis)) = (layer.first_bottom()?, operand(b, layer, "bias")?);
    let bias = from_axis(b, bias, axis, x)?;
    b.add(x, bias)
}

/// SENet's `a * x + y`, with an `a` for each channel of each sample.
pub(super) fn axpy(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let [gate, x, y] = layer.bottoms()?;
    let gate = from_axis(b, gate, 0, x)?;
    let gated = b.mul(x, gate)?;
    b.add(gated, y)
}

pub(super) fn reduction(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let axes: Vec<usize> = (layer.axis(b, (2, "axis"), 0)?..b.rank(x)).collect();
    let (kind, terms) = match layer.params.choice((1, "operation"), 1, &["SUM", "ASUM", "SUMSQ", "MEAN"])? {
        Some("ASUM") => (Reduce::Sum, b.abs(x)?),
        Some("SUMSQ") => (Reduce::Sum, b.square(x)?),
        Some("MEAN") => (Reduce::Mean, x),
        _ => (Reduce::Sum, x),
    };
    let reduced = b.reduce(kind, terms, &axes, false)?;
    affine(b, reduced, layer.params.or((3, "coeff"), 1.0)?, 0.0)
}

pub(super) fn arg_max(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (gives_values, k) =
        (layer.params.or((1, "out_max_val"), false)?, layer.params.or((2, "top_k"), 1u32)? as usize);
    if layer.params.get::<i32>((3, "axis"))?.is_some() {
        let [positions, values] = largest(b, x, layer.axis(b, (3, "axis"), 0)?, k)?;
        return Ok(if gives_values { values } else { positions });
    }
    let rows = flatten_from(b, x, 1)?;
    let found = largest(b, rows, 1, k)?;
    let stacked = b.stack(&found[..1 + usize::from(gives_values)], 1)?;
    b.unsqueeze(stacked, &(3..b.rank(x)).collect::<Vec<_>>())
}

/// The positions, as floats, and the values of the `k` largest. Of equal ones Caffe takes the last first.
fn largest(b: &mut Builder, x: Value, axis: usize, k: usize) -> Result<[Value; 2]> {
    let (reversed, last) = (b.reverse(x, axis)?, b.rank(x) - 1);
    let (from_end, values) = if k == 1 {
        let position = b.emit(Op::ArgReduce { kind: Extreme::Max, axis, dtype: DType::I32 }, &[reversed])?;
        (position, b.reduce(Reduce::Max, x, &[axis], true)?)
    } else {
        let rows = b.move_axis(reversed, axis, last)?;
        let found = b.emit_all(Op::TopK { k: k.into() }, &[rows])?;
        (b.move_axis(found[1], last, axis)?, b.move_axis(found[0], last, axis)?)
    };
    let (end, from_end) = (b.dim_scalar(DType::F32, b.dim(x, axis)? - 1)?, b.cast(from_end, DType::F32)?);
    Ok([b.sub(end, from_end)?, values])
}
