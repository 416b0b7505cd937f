//! Constant folding.

use std::collections::BTreeMap;

use super::Builder;
use crate::limits::MAX_GROWN_BYTES;
use crate::{Op, Result, Tensor, Type, Value, error};

/// Computes one op whose attributes are all known, from its operands and the types of its results.
///
/// The interpreter provides this. A result's dim is symbolic only where it depends on values.
pub type Evaluate = fn(&Op, &[&Tensor], &[Type]) -> Result<Vec<Tensor>>;

/// Results up to this size are always folded: they are shapes, indices and scalars, which importers need to see.
const SMALL_BYTES: usize = 4096;
/// By how much a change of type can grow a constant.
const WIDEST_ELEMENT: usize = size_of::<i64>();

impl Builder {
    /// Applies an op, and computes it now if its operands are constants, even where that makes them larger.
    pub fn emit_folded(&mut self, op: Op, operands: &[Value]) -> Result<Vec<Value>> {
        let types = self.typed(&op, operands, None).map_err(|error| self.origin.blame(error))?;
        let result_bytes = types.iter().map(Type::bytes).sum::<Option<usize>>();
        if let Some(((_, largest), bytes)) = self.constant_bytes(operands).zip(result_bytes)
            && bytes > MAX_GROWN_BYTES.max(WIDEST_ELEMENT * largest)
        {
            let (mebibytes, limit) = (bytes >> 20, MAX_GROWN_BYTES >> 20);
            let error = error!(
                "it needs a constant of {mebibytes} MiB that the model does not store, and the limit is {limit} MiB"
            );
            return Err(self.origin.blame(error.past_limit()));
        }
        self.evaluated(&op, operands, &types).map_or_else(|| self.emit_all(op, operands), Ok)
    }

    /// If all are constants: the bytes of the different ones together, and those of the largest.
    fn constant_bytes(&self, operands: &[Value]) -> Option<(usize, usize)> {
        let sized = |&operand: &Value| Some((operand, self.as_constant(operand)?.bytes().len()));
        let sizes: BTreeMap<Value, usize> = operands.iter().map(sized).collect::<Option<_>>()?;
        Some((sizes.values().sum(), sizes.into_values().max().unwrap_or(0)))
    }

    pub(super) fn folded(&mut self, op: &Op, operands: &[Value], types: &[Type]) -> Option<Vec<Value>> {
        if let Some(results) = self.folded_dims(op, operands, types) {
            return Some(results);
        }
        // These keep weights in their stored encoding, and a quantized op is left for the runtime that defines it.
        let converts = matches!(op, Op::Quantize(_) | Op::Dequantize | Op::Densify(_));
        let computes_quantized = !op.is_movement() && operands.iter().any(|&value| self.ty(value).is_quantized());
        if converts || computes_quantized {
            return None;
        }
        let (operand_bytes, largest) = self.constant_bytes(operands)?;
        let result_bytes = match op {
            Op::NonZero => operand_bytes,
            _ => types.iter().map(Type::bytes).sum::<Option<usize>>()?,
        };
        let of_weights = operand_bytes.min(largest.max(MAX_GROWN_BYTES));
        let allowed = if self.folds_weights { of_weights.max(SMALL_BYTES) } else { SMALL_BYTES };
        (result_bytes <= allowed).then(|| self.evaluated(op, operands, types))?
    }

    /// `None` also if the op fails: it may lie on a path that is never taken.
    fn evaluated(&mut self, op: &Op, operands: &[Value], types: &[Type]) -> Option<Vec<Value>> {
        let computable = !matches!(op, Op::Constant(_) | Op::Bind(_)) && op.graphs().is_empty();
        if !computable || !op.is_deterministic() || op.dims().iter().any(|dim| dim.known().is_none()) {
            return None;
        }
        let tensors: Vec<&Tensor> = operands.iter().map(|&value| self.as_constant(value)).collect::<Option<_>>()?;
        let results = (self.evaluate)(op, &tensors, types).ok()?;
        Some(results.into_iter().map(|tensor| self.constant(tensor)).collect())
    }
}
