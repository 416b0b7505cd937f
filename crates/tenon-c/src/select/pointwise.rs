//! Element-wise nodes as ops on vectors. Quantized ones compute what [`tenon_eval::requantize`] defines.

use tenon_eval::requantize::{Arithmetic, Curve, SIGMOID_KNOTS};
use tenon_ir::{Affine, DType, Graph, Node, Op, Result, Tensor, Type, Value, bail, error};

use super::epilogue::Draft;
use super::{Selector, cheaper};
use crate::task::{Register, VectorOp};
use crate::view::View;

/// Whether the node is a [`VectorOp`]. The other element-wise ops work on one element at a time.
pub(super) fn works_on_vectors(graph: &Graph, node: &Node) -> bool {
    let (Some(&x), Some(&y)) = (node.inputs.last(), node.outputs.first()) else { return false };
    let (x, y) = (graph.ty(x), graph.ty(y));
    let fits_lanes = |ty: &Type| !matches!(ty.dtype, DType::F16 | DType::U32 | DType::I64);
    let is_narrow_quantized = |ty: &Type| ty.quantized_axis().is_none() && ty.is_quantized() && ty.dtype.size() <= 2;
    match node.op {
        Op::Unary(_) | Op::Binary(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } => {
            matches!(x.dtype, DType::F32 | DType::Bool) || x.is_quantized()
        }
        Op::Compare(_) | Op::Select => fits_lanes(x),
        Op::Cast(to) => fits_lanes(x) && matches!(to, DType::F32 | DType::Bool),
        Op::Quantize(_) => x.is_quantized() || (x.dtype == DType::F32 && is_narrow_quantized(y)),
        Op::Dequantize => is_narrow_quantized(x),
        _ => false,
    }
}

impl Selector<'_> {
    pub(super) fn vector_op(&mut self, draft: &mut Draft, node: &Node) -> Result<VectorOp> {
        let operands: Vec<Register> = node.inputs.iter().map(|&value| self.register(draft, value)).collect();
        if self.graph.ty(node.inputs[0]).is_quantized() {
            return self.quantized_op(draft, node, &operands);
        }
        let x = operands[0];
        Ok(match node.op {
            Op::Unary(kind) => VectorOp::Unary(kind, x),
            Op::Binary(kind) => VectorOp::Binary(kind, [x, operands[1]]),
            Op::Compare(kind) => VectorOp::Compare(kind, [x, operands[1]]),
            Op::Select => VectorOp::Select([x, operands[1], operands[2]]),
            Op::Clamp { min, max } => VectorOp::Clamp { x, min, max },
            Op::LeakyRelu { alpha } => VectorOp::LeakyRelu { x, alpha },
            Op::Cast(_) => VectorOp::Cast(x),
            Op::Quantize(_) => VectorOp::Quantize { x, output: self.affine(node.outputs[0])? },
            ref other => bail!("{} is not element-wise", other.name()),
        })
    }

    fn quantized_op(&mut self, draft: &mut Draft, node: &Node, operands: &[Register]) -> Result<VectorOp> {
        let x = operands[0];
        let input = self.affine(node.inputs[0])?;
        let output = self.affine(node.outputs[0]);
        let undefined = || error!("{} is not defined on {}", node.op.name(), self.graph.ty(node.inputs[0]).element());
        let curve = match node.op {
            Op::Unary(kind) => Curve::unary(kind, input, output?).ok_or_else(undefined)?,
            Op::LeakyRelu { alpha } => Curve::leaky_relu(alpha, input, output?),
            Op::Quantize(_) => Curve::requantize(input, output?),
            Op::Dequantize => return Ok(VectorOp::Dequantize { x, input }),
            Op::Clamp { min, max } => {
                let output = output?;
                let mut x = x;
                if input != output {
                    let rescale = self.curve(draft, Curve::leaky_relu(1.0, input, output), x, output);
                    x = draft.push(rescale, output.dtype);
                }
                return Ok(VectorOp::QuantizedClamp { x, min: output.quantize(min), max: output.quantize(max) });
            }
            Op::Binary(kind) => {
                let inputs = [input, self.affine(node.inputs[1])?];
                let output = output?;
                let arithmetic = Arithmetic::new(kind, inputs[0], inputs[1], output).ok_or_else(undefined)?;
                let operands = [x, operands[1]];
                return Ok(match cheaper::weighted_sum(arithmetic, inputs, output) {
                    Some(form) => VectorOp::WeightedSum { operands, form },
                    None => VectorOp::QuantizedBinary { operands, inputs, arithmetic, output },
                });
            }
            Op::Compare(kind) => {
                let inputs = [input, self.affine(node.inputs[1])?];
                return Ok(VectorOp::QuantizedCompare { kind, operands: [x, operands[1]], inputs });
            }
            _ => return Err(undefined()),
        };
        Ok(self.curve(draft, curve, x, self.affine(node.outputs[0])?))
    }

    fn curve(&mut self, draft: &mut Draft, curve: Curve, x: Register, output: Affine) -> VectorOp {
        let table = match &curve {
            // In the order of the inputs' bits.
            Curve::Table { first, q_values } => {
                let results = q_values.iter().cycle().skip(first.unsigned_abs() as usize).take(256);
                Some(Tensor::from_i64s(output.dtype, [256], results.map(|&result| result.into())))
            }
            Curve::Interpolated(curve) => Some(Tensor::vector(curve.knots.to_vec())),
            Curve::Logistic(_) => Some(Tensor::vector(SIGMOID_KNOTS.to_vec())),
            Curve::Lines { .. } | Curve::Abs { .. } => None,
        };
        let table = table.map(|table| draft.table(&self.memory.constant(table)));
        VectorOp::Curve { x, curve, table, output }
    }

    /// Writes an operand of a concatenation on the result's scale.
    pub(super) fn rescale_part(&mut self, operand: Value, result: Value, part: &View) -> Result<()> {
        let mut draft = Draft::new(part.shape(), DType::F32);
        let x = self.register(&mut draft, operand);
        let op = VectorOp::RescaleInFloats { x, input: self.affine(operand)?, output: self.affine(result)? };
        let stored = draft.push(op, part.dtype);
        self.push(draft.into_map(stored, part));
        Ok(())
    }
}
