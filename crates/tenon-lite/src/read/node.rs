//! One operator, as the function that translates it sees it.

use tenon_ir::{Builder, DType, Element, Op, Result, Value, bail, ensure, error, resolve_axis};
use tenon_ops::Shorthands;

use super::importer::Slot;
use super::tensors;
use crate::schema::declare::Variant;
use crate::schema::{Activation, Operator, Options, SubGraph, Tensor};

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub operator: &'a Operator,
    pub graph: &'a SubGraph,
    /// `None` for an optional one that is left out.
    pub operands: Vec<Option<Slot>>,
    pub results: Vec<&'a Tensor>,
}

impl Node<'_> {
    pub(super) fn slot(&self, position: usize) -> Result<Slot> {
        self.operands.get(position).copied().flatten().ok_or_else(|| error!("input {position} is missing"))
    }

    pub(super) fn slots(&self) -> Result<Vec<Slot>> {
        (0..self.operands.len()).map(|position| self.slot(position)).collect()
    }

    pub(super) fn input(&self, position: usize) -> Result<Value> {
        self.slot(position)?.value()
    }

    pub(super) fn optional(&self, position: usize) -> Result<Option<Value>> {
        self.operands.get(position).copied().flatten().as_ref().map(Slot::value).transpose()
    }

    pub(super) fn inputs(&self) -> Result<Vec<Value>> {
        self.slots()?.iter().map(Slot::value).collect()
    }

    /// An operator may leave its options out, and then has the defaults.
    pub(super) fn options<T: Variant<Options> + Clone + Default>(&self) -> T {
        T::of(&self.operator.options).cloned().unwrap_or_default()
    }

    /// The elements of an input that must be a constant.
    pub(super) fn integers(&self, b: &mut Builder, position: usize) -> Result<Vec<i64>> {
        let input = self.input(position)?;
        ensure!(b.dtype(input).is_integer(), "input {position} must be integers");
        b.known_ints(input, &format!("input {position}"))
    }

    pub(super) fn axes(&self, b: &mut Builder, position: usize, rank: usize) -> Result<Vec<usize>> {
        self.integers(b, position)?.into_iter().map(|axis| resolve_axis(axis, rank)).collect()
    }

    pub(super) fn axis(&self, b: &mut Builder, position: usize, rank: usize) -> Result<usize> {
        let [axis] = self.axes(b, position, rank)?[..] else { bail!("input {position} must hold one axis") };
        Ok(axis)
    }

    /// The declared element of the first result.
    pub(super) fn element(&self) -> Result<Element> {
        tensors::element(self.results.first().ok_or_else(|| error!("it has no result"))?)
    }

    pub(super) fn result_dtype(&self, position: usize) -> Result<DType> {
        tensors::dtype(self.results.get(position).ok_or_else(|| error!("result {position} is missing"))?.dtype)
    }

    /// Applies an op that, if it is quantized, rescales to the declared result.
    pub(super) fn emit(&self, b: &mut Builder, op: Op, operands: &[Value]) -> Result<Value> {
        let element = self.element()?;
        if element.quant.is_some() && op.requantizes() {
            return b.emit_as(op, operands, element);
        }
        let result = b.emit(op, operands)?;
        ensure!(!b.ty(result).is_quantized(), "its operands are quantized, and its result has no scale");
        Ok(result)
    }

    /// An input of a kernel that takes quantized values as they are, as if it had the scale of the result.
    pub(super) fn on_result_scale(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let element = self.element()?;
        ensure!(element.dtype == b.dtype(x), "an input is {}, and the result is {}", b.dtype(x), element.dtype);
        b.emit(Op::Retype(element), &[x])
    }
}

/// The bounds of an activation that is a clamp.
pub(super) fn bounds(activation: Activation) -> Option<(f32, f32)> {
    match activation {
        Activation::None => Some((f32::NEG_INFINITY, f32::INFINITY)),
        Activation::Relu => Some((0.0, f32::INFINITY)),
        Activation::ReluN1To1 => Some((-1.0, 1.0)),
        Activation::Relu6 => Some((0.0, 6.0)),
        Activation::Tanh | Activation::SignBit => None,
    }
}

/// Applies a fused activation.
pub(super) fn activate(b: &mut Builder, x: Value, activation: Activation) -> Result<Value> {
    // LiteRT silently skips the other activations on most operators, so no result for them would be right.
    let Some((min, max)) = bounds(activation) else { bail!("the fused activation {activation:?} is not supported") };
    if b.dtype(x).is_float() || b.ty(x).is_quantized() {
        return b.clamp(x, min, max);
    }
    let raised = if min.is_finite() { b.max(x, min)? } else { x };
    if max.is_finite() { b.min(raised, max) } else { Ok(raised) }
}

/// The stored integers, without their scale.
pub(super) fn plain(b: &mut Builder, x: Value) -> Result<Value> {
    b.emit(Op::Retype(b.dtype(x).into()), &[x])
}
