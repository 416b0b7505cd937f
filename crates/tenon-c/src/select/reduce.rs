//! Reductions and running sums.

use tenon_eval::requantize::reduction;
use tenon_ir::op::Reduce;
use tenon_ir::{DType, Node, Result};

use super::Selector;
use super::fusion::Group;
use crate::task::{Kernel, Operand, Task, VectorOp};

impl Selector<'_> {
    pub(super) fn reduce(&mut self, group: &Group, node: &Node, kind: Reduce, axes: &[usize]) -> Result<()> {
        // The reduced axes move up to the last of them. The others keep their order, which is that of the result.
        let x = self.view(node.inputs[0]);
        let end = axes.last().map_or(0, |last| last + 1);
        let kept = (0..end).filter(|axis| !axes.contains(axis));
        let order: Vec<usize> = kept.chain(axes.iter().copied()).chain(end..x.rank()).collect();
        let x = self.densified(&x.permuted(&order)).around(end - axes.len()..end);

        let mut task = Task::new(Kernel::Reduce { kind, zero_point: None }, [Operand::read("x", &x)]);
        if x.dtype == DType::F32 {
            task.epilogue = Some(self.plain_epilogue(group, DType::F32, end)?);
        } else if let (Ok(input), Reduce::Sum | Reduce::Mean) = (self.affine(node.inputs[0]), kind) {
            let output = self.affine(node.outputs[0])?;
            let multiplier = reduction(input, if kind == Reduce::Mean { x.axes[1].len as u64 } else { 1 }, output);
            let mut draft = self.draft(group, DType::I32);
            let sum = draft.argument();
            let result = draft.push(VectorOp::Rescale { sum, multiplier, output }, output.dtype);
            task.kernel = Kernel::Reduce { kind, zero_point: Some(input.zero_point) };
            task.epilogue = Some(self.epilogue(group, draft, result, end)?);
        } else {
            task.operands.push(Operand::write("y", &self.dense_result(node.outputs[0])));
        }
        self.push(task);
        Ok(())
    }

    pub(super) fn cumsum(&mut self, node: &Node, axis: usize, exclusive: bool, reverse: bool) {
        let x = self.dense(node.inputs[0]).around(axis..axis + 1);
        let y = self.dense_result(node.outputs[0]);
        let operands = [Operand::write("y", &y), Operand::read("x", &x).overwritable()];
        self.push(Task::new(Kernel::CumSum { exclusive, reverse }, operands));
    }
}
