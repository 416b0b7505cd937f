//! Element-wise ops and reductions.

use super::{along, per_tensor, real};
use crate::op::{Binary, Reduce, Unary};
use crate::{DType, Dim, Result, Type, bail, ensure};

pub(super) fn unary(kind: Unary, x: &Type) -> Result<Type> {
    match kind {
        Unary::Not => ensure!(x.dtype == DType::Bool, "expected booleans"),
        Unary::Abs | Unary::Neg | Unary::Sign | Unary::Square => ensure!(x.dtype != DType::Bool, "expected numbers"),
        _ => return real(x),
    }
    per_tensor(x).cloned()
}

pub(super) fn binary(kind: Binary, operands: [&Type; 2]) -> Result<Type> {
    let ty = broadcast_pair(operands)?;
    match kind {
        Binary::And | Binary::Or | Binary::Xor => ensure!(!ty.dtype.is_float(), "expected booleans or integers"),
        Binary::ShiftLeft | Binary::ShiftRight => ensure!(ty.dtype.is_integer(), "expected integers"),
        Binary::Atan2 => return real(&ty),
        _ => ensure!(ty.dtype != DType::Bool, "expected numbers"),
    }
    Ok(ty)
}

pub(super) fn broadcast_pair([a, b]: [&Type; 2]) -> Result<Type> {
    ensure!(a.dtype == b.dtype && a.is_quantized() == b.is_quantized(), "the operands have different types");
    ensure!(a.rank() == b.rank(), "the operands have different ranks");
    Ok(per_tensor(a)?.with_shape(a.shape.broadcast(&per_tensor(b)?.shape)?))
}

pub(super) fn select([condition, a, b]: [&Type; 3]) -> Result<Type> {
    let ty = broadcast_pair([a, b])?;
    ensure!(condition.dtype == DType::Bool && condition.rank() == ty.rank(), "expected a boolean of the same rank");
    Ok(ty.with_shape(ty.shape.broadcast(&condition.shape)?))
}

pub(super) fn reduce(kind: Reduce, x: &Type, axes: &[usize]) -> Result<Type> {
    let logical = matches!(kind, Reduce::Any | Reduce::All);
    ensure!(logical == (x.dtype == DType::Bool), "{kind} does not apply to {}", x.dtype);
    let mut ty = along(x, axes)?;
    axes.iter().for_each(|&axis| ty.shape[axis] = Dim::ONE);
    Ok(ty)
}

pub(super) fn arg_reduce(x: &Type, axis: usize, dtype: DType) -> Result<Type> {
    ensure!(matches!(dtype, DType::I32 | DType::I64), "positions cannot be {dtype}");
    let shape = along(x, &[axis])?.shape;
    ensure!(shape[axis] != 0, "the axis is empty");
    Ok(Type::new(dtype, shape.with(axis, 1)))
}

pub(super) fn top_k(x: &Type, k: &Dim) -> Result<Vec<Type>> {
    let Some(size) = per_tensor(x)?.shape.last() else { bail!("the operand is a scalar") };
    ensure!(!size.is_below(k), "k is {k}, and the axis has only {size} elements");
    let shape = x.shape.with(x.rank() - 1, k);
    Ok(vec![x.with_shape(&shape), Type::new(DType::I32, shape)])
}
