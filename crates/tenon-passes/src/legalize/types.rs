//! Computing in a type that the target has a kernel for.

use tenon_ir::op::{Binary, Reduce, Unary, WindowAxis};
use tenon_ir::{Affine, Builder, DType, Dim, Op, Result, Site, Tensor, Type, Value, bail, error};
use tenon_ops::Shorthands;

use crate::rewrite::{emit_instead, known};

pub(super) fn compute_as(b: &mut Builder, site: Site, dtype: DType) -> Result<Vec<Value>> {
    let mut op = site.op.clone();
    if let Op::Iota { dtype: own, .. } | Op::Dims { dtype: own, .. } = &mut op {
        *own = dtype;
    }
    let mut operands = site.inputs.to_vec();
    for (_, operand) in operands.iter_mut().enumerate().filter(|(position, _)| is_data(site.op, *position)) {
        *operand = converted(b, *operand, dtype)?;
    }
    let results = b.emit_all(op, &operands)?;
    results.into_iter().zip(site.types).map(|(result, ty)| restored(b, result, ty)).collect()
}

/// A float holds each half of an `i32` exactly.
pub(super) fn in_halves(b: &mut Builder, site: Site) -> Result<Value> {
    const HALF: i32 = 1 << 16;
    let [mut highs, mut lows] = [site.inputs.to_vec(), site.inputs.to_vec()];
    for (position, &x) in site.inputs.iter().enumerate().filter(|(position, _)| is_data(site.op, *position)) {
        let high = b.div(x, HALF)?;
        let low = b.expr(x - high * HALF as f32)?;
        (highs[position], lows[position]) = (b.cast(high, DType::F32)?, b.cast(low, DType::F32)?);
    }
    let [high, low] =
        [highs, lows].map(|operands| b.emit(site.op.clone(), &operands).and_then(|y| b.cast(y, DType::I32)));
    b.mul_add(high?, HALF, low?)
}

pub(super) fn bound_operand(b: &mut Builder, site: Site) -> Result<Value> {
    if *site.op == Op::Unary(Unary::Rsqrt) {
        let bounded = b.emit_as(Op::RELU, site.inputs, b.ty(site.inputs[0]).element())?;
        return emit_instead(b, site, site.op.clone(), &[bounded]);
    }
    let affine = Affine::of(&site.types[0].element()).ok_or_else(|| error!("{} has no one scale", site.types[0]))?;
    let (lowest, highest) = affine.bounds();
    let bounded = b.clamp(site.inputs[0], affine.dequantize(lowest), affine.dequantize(highest))?;
    b.emit(site.op.clone(), &[bounded])
}

/// The axes of a quantized sum, the number of its terms, and the quantization of its result.
fn integer_sum<'a>(b: &Builder, site: Site<'a>) -> Result<(&'a [usize], usize, Affine)> {
    let (Op::Reduce { axes, .. }, Some(sum)) = (site.op, Affine::of(&site.types[0].element())) else {
        bail!("this {} is no quantized sum", site.op.name())
    };
    let count = axes.iter().map(|&axis| &b.shape(site.inputs[0])[axis]).product();
    Ok((axes, known(&count, "a sum of integers")?, sum))
}

/// A convolution rounds as a sum does, where a dense layer and a mean do not.
pub(super) fn sum_as_convolution(b: &mut Builder, site: Site) -> Result<Value> {
    let (x, (axes, count, sum)) = (site.inputs[0], integer_sum(b, site)?);
    let order: Vec<usize> = (0..b.rank(x)).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let shape = [Dim::ONE, Dim::ONE, site.types[0].shape.elements(), count.into()];
    let rows = b.transpose(x, &order).and_then(|moved| b.reshape(moved, shape))?;
    let ones = Tensor::from_i64s(sum.dtype, [1, 1, 1, count], vec![1; count]);
    let ones = b.constant(ones.retyped(Affine { scale: 1.0, zero_point: 0, ..sum })?);
    let sums = emit_instead(b, site, Op::Conv { window: vec![WindowAxis::new(1, 1, 1); 2], groups: 1 }, &[rows, ones])?;
    b.reshape(sums, &site.types[0].shape)
}

/// The mean has the quantized values of the sum, so the product changes only their scale.
pub(super) fn sum_as_mean(b: &mut Builder, site: Site) -> Result<Value> {
    let (x, (axes, count, sum)) = (site.inputs[0], integer_sum(b, site)?);
    let count = count as f32;
    let op = Op::Reduce { kind: Reduce::Mean, axes: axes.to_vec() };
    let mean = b.emit_as(op, &[x], Affine { scale: sum.scale / count, ..sum }.into())?;
    // Two steps of half the count keep the kernel's multiplier below 1.
    let factor = Tensor::from_i64s(sum.dtype, vec![1; b.rank(x)], [2]);
    let factor = b.constant(factor.retyped(Affine { scale: count / 2.0, zero_point: 0, ..sum })?);
    b.emit_as(Op::Binary(Binary::Mul), &[mean, factor], sum.into())
}

/// False for conditions and positions, whose types do not follow that of the data.
fn is_data(op: &Op, position: usize) -> bool {
    match op {
        Op::Select | Op::Require { .. } => position != 0,
        Op::Gather { .. } | Op::GatherNd | Op::ScatterNd(_) => position != 1,
        _ => true,
    }
}

fn converted(b: &mut Builder, x: Value, dtype: DType) -> Result<Value> {
    let is_half = b.dtype(x) == DType::F16;
    // Half-precision weights stay small in the file this way.
    if b.ty(x).is_quantized() || (is_half && b.as_constant(x).is_some_and(|tensor| tensor.len() > 1)) {
        let real = b.emit(Op::Dequantize, &[x])?;
        return b.cast(real, dtype);
    }
    match b.producer(x).map(|node| (&node.op, node.inputs.as_slice())) {
        // A run of half-precision ops keeps full precision from one to the next.
        Some((Op::Cast(_), &[source])) if is_half && b.dtype(source) == dtype => Ok(source),
        _ => b.cast(x, dtype),
    }
}

fn restored(b: &mut Builder, result: Value, ty: &Type) -> Result<Value> {
    if ty.is_quantized() && !b.ty(result).is_quantized() {
        b.emit(Op::Quantize(ty.element()), &[result])
    } else if ty.is_quantized() {
        Ok(result)
    } else {
        b.cast(result, ty.dtype)
    }
}
