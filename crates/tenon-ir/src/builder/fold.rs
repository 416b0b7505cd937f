//! Constant folding.

use super::Builder;
use crate::{Op, Result, Tensor, Type, Value};

/// Computes one op whose attributes are all known, from its operands and the types of its results.
///
/// The interpreter provides this. A result's dim is symbolic only where it depends on values.
pub type Evaluate = fn(&Op, &[&Tensor], &[Type]) -> Result<Vec<Tensor>>;

/// Results up to this size are always folded: they are shapes, indices and scalars, which importers need to see.
const SMALL_BYTES: usize = 4096;

impl Builder {
    /// Applies an op, and computes it now if its operands are constants, however large the results are.
    pub fn emit_folded(&mut self, op: Op, operands: &[Value]) -> Result<Vec<Value>> {
        let types = self.typed(&op, operands, None).map_err(|error| self.origin.blame(error))?;
        self.evaluated(&op, operands, &types).map_or_else(|| self.emit_all(op, operands), Ok)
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
        let size_of = |&operand: &Value| Some(self.as_constant(operand)?.bytes().len());
        let operand_bytes = operands.iter().map(size_of).sum::<Option<usize>>()?;
        let result_bytes = match op {
            Op::NonZero => operand_bytes,
            _ => types.iter().map(Type::bytes).sum::<Option<usize>>()?,
        };
        let allowed = if self.folds_weights { operand_bytes.max(SMALL_BYTES) } else { SMALL_BYTES };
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
