//! Computing in a type that the target has a kernel for.

use tenon_ir::op::{Binary, Reduce};
use tenon_ir::{Affine, Builder, DType, Op, Result, Site, Tensor, Type, Value, bail, error};

use crate::rewrite::known;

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

pub(super) fn bound_and_quantize(b: &mut Builder, site: Site) -> Result<Value> {
    let affine = Affine::of(&site.types[0].element()).ok_or_else(|| error!("{} has no one scale", site.types[0]))?;
    let (lowest, highest) = affine.bounds();
    let bounded = b.clamp(site.inputs[0], affine.dequantize(lowest), affine.dequantize(highest))?;
    b.emit(site.op.clone(), &[bounded])
}

/// The mean has the quantized values of the sum, so the product changes only their scale.
pub(super) fn sum_as_mean(b: &mut Builder, site: Site) -> Result<Value> {
    let (x, element) = (site.inputs[0], site.types[0].element());
    let (Op::Reduce { axes, .. }, Some(sum)) = (site.op, Affine::of(&element)) else {
        bail!("this {} is no quantized sum", site.op.name())
    };
    let count = known(&axes.iter().map(|&axis| &b.shape(x)[axis]).product(), "a sum of integers")? as f32;
    let op = Op::Reduce { kind: Reduce::Mean, axes: axes.clone() };
    let mean = b.emit_as(op, &[x], Affine { scale: sum.scale / count, ..sum }.into())?;
    // Two steps of half the count keep the kernel's multiplier below 1.
    let factor = Tensor::from_i64s(sum.dtype, vec![1; b.rank(x)], [2]);
    let factor = b.constant(factor.retyped(Affine { scale: count / 2.0, zero_point: 0, ..sum })?);
    b.emit_as(Op::Binary(Binary::Mul), &[mean, factor], element)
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
