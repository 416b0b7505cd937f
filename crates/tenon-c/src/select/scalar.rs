//! Element-wise ops on one element at a time: integer arithmetic, and conversions that vectors do not have.

use tenon_ir::{DType, Node, Op, Result, Tensor, Type, bail, error};

use super::Selector;
use crate::task::{Kernel, Operand, RowUse, ScalarOp, Task};
use crate::view::View;

impl Selector<'_> {
    pub(super) fn scalar(&mut self, node: &Node) -> Result<()> {
        let (x, y) = (self.graph.ty(node.inputs[0]), self.graph.ty(node.outputs[0]));
        let mut operands = self.views_of(&node.inputs);
        let (op, quantized) = match node.op {
            Op::Unary(kind) => (ScalarOp::Unary(kind), None),
            Op::Binary(kind) => (ScalarOp::Binary(kind), None),
            Op::Compare(kind) => (ScalarOp::Compare(kind), None),
            Op::Select => (ScalarOp::Select, None),
            Op::Quantize(_) => (ScalarOp::Quantize, Some(y)),
            Op::Dequantize if x.is_quantized() => (ScalarOp::Dequantize, Some(x)),
            Op::Cast(_) | Op::Dequantize => (ScalarOp::Cast, None),
            _ => bail!("{} is not defined on {}", node.op.name(), x.element()),
        };
        if let Some(ty) = quantized {
            operands.extend(self.scales_and_zero_points(ty)?);
        }
        let mut result = self.result(node.outputs[0], |_| true);
        if node.op == Op::Select && y.dtype == DType::F16 {
            [&mut result].into_iter().chain(&mut operands[1..]).for_each(|view| view.dtype = DType::U16);
        }
        let shape = result.shape();
        let reads = operands.iter().zip(["as", "bs", "cs"]);
        let reads = reads.map(|(view, name)| Operand::read(name, &view.broadcast(&shape)).overwritable());
        let operands = [Operand::write("y", &result)].into_iter().chain(reads);
        let operands: Vec<Operand> = operands.map(|operand| operand.by_rows(RowUse::Same)).collect();
        self.push(Task::new(Kernel::Scalar(op), operands));
        Ok(())
    }

    /// Both broadcast along the quantized axis.
    fn scales_and_zero_points(&mut self, ty: &Type) -> Result<[View; 2]> {
        let quant = ty.quant.as_ref().ok_or_else(|| error!("a tensor of {} has no scale", ty.dtype))?;
        let shape: Vec<usize> =
            (0..ty.rank()).map(|axis| if quant.axis == Some(axis) { quant.scales.len() } else { 1 }).collect();
        let tensors = [Tensor::new(shape.clone(), quant.scales.clone()), Tensor::new(shape, quant.zero_points.clone())];
        Ok(tensors.map(|tensor| self.memory.constant(tensor)))
    }
}
