//! Ops that scale each row by something of the whole row.

use tenon_eval::requantize::{Softmax8, Softmax16};
use tenon_ir::op::Norm;
use tenon_ir::{DType, Node, Result, permutation};

use super::Selector;
use super::fusion::Group;
use crate::task::{Kernel, Operand, QuantizedRowOp, RowOp, RowUse, Task};
use crate::view::{View, count};

impl Selector<'_> {
    pub(super) fn softmax(&mut self, node: &Node, axis: usize, beta: f32) -> Result<()> {
        let Ok(input) = self.affine(node.inputs[0]) else {
            self.each_row(node, RowOp::Softmax { beta }, axis);
            return Ok(());
        };
        if input.dtype == DType::I16 {
            let Softmax16 { multiplier, exp, reciprocal } = Softmax16::new(input, beta);
            let exps = self.memory.table(exp.knots.to_vec());
            let reciprocals = self.memory.table(reciprocal.knots.to_vec());
            let tables = [("exps", exps), ("reciprocals", reciprocals)];
            return self.each_quantized_row(node, QuantizedRowOp::Softmax16(multiplier), &[axis], &tables);
        }
        let exps = self.memory.table(Softmax8::new(input, beta).exps.to_vec());
        self.each_quantized_row(node, QuantizedRowOp::Softmax8, &[axis], &[("exps", exps)])
    }

    pub(super) fn log_softmax(&mut self, node: &Node, axis: usize) -> Result<()> {
        let Ok(input) = self.affine(node.inputs[0]) else {
            self.each_row(node, RowOp::LogSoftmax, axis);
            return Ok(());
        };
        let softmax = Softmax8::new(input, 1.0);
        let exps = self.memory.table(softmax.exps.to_vec());
        let logits = self.memory.table(softmax.logits.to_vec());
        self.each_quantized_row(node, QuantizedRowOp::LogSoftmax8, &[axis], &[("exps", exps), ("logits", logits)])
    }

    /// The axes of a float operand are its last.
    pub(super) fn normalize(
        &mut self,
        group: &Group,
        node: &Node,
        kind: Norm,
        axes: &[usize],
        epsilon: f32,
    ) -> Result<()> {
        if self.graph.ty(node.inputs[0]).is_quantized() {
            return self.each_quantized_row(node, QuantizedRowOp::L2Normalize8, axes, &[]);
        }
        let x = self.dense(node.inputs[0]);
        let first = axes.first().copied().unwrap_or(x.rank());
        let kernel = Kernel::EachRow { op: RowOp::Normalize { kind, epsilon }, width: count(&x.axes[first..]) };
        let epilogue = self.plain_epilogue(group, DType::F32, first)?;
        self.push(
            Task::new(kernel, [Operand::read("x", &x).overwritable().by_rows(RowUse::Same)]).with_epilogue(epilogue),
        );
        Ok(())
    }

    pub(super) fn lrn(&mut self, node: &Node, radius: usize, bias: f32, alpha: f32, beta: f32) {
        self.each_row(node, RowOp::Lrn { radius, bias, alpha, beta }, self.graph.rank(node.inputs[0]) - 1);
    }

    fn each_row(&mut self, node: &Node, op: RowOp, axis: usize) {
        let [y, mut x] = self.with_axes_last(node, &[axis]);
        // A local response reads the neighbours of what it has already written.
        x.is_overwritable = !matches!(op, RowOp::Lrn { .. });
        self.push(Task::new(Kernel::EachRow { op, width: x.view.width() }, [y, x]));
    }

    fn each_quantized_row(
        &mut self,
        node: &Node,
        op: QuantizedRowOp,
        axes: &[usize],
        tables: &[(&str, View)],
    ) -> Result<()> {
        let [y, x] = self.with_axes_last(node, axes);
        let width = count(&x.view.axes[x.view.rank() - axes.len()..]);
        let input = self.affine(node.inputs[0])?;
        let output = self.affine(node.outputs[0])?;
        let mut task = Task::new(Kernel::EachQuantizedRow { op, width, input, output }, [y, x.overwritable()]);
        task.operands.extend(tables.iter().map(|(name, table)| Operand::read(*name, table)));
        self.push(task);
        Ok(())
    }

    /// The operands `y` and `x`, with the axes moved to the end. The result is left as a view that moves them back.
    fn with_axes_last(&mut self, node: &Node, axes: &[usize]) -> [Operand; 2] {
        let x = self.view(node.inputs[0]);
        let result = node.outputs[0];
        let order: Vec<usize> = (0..x.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
        let x = self.densified(&x.permuted(&order));
        let destination = self.destinations[result.index()].as_ref().map(|view| view.permuted(&order));
        let y = destination.filter(View::is_dense);
        let y = y.unwrap_or_else(|| self.memory.temporary(self.graph.dtype(result), &x.shape()));
        self.define(result, y.permuted(&permutation::inverse(&order)));
        [Operand::write("y", &y), Operand::read("x", &x)].map(|operand| operand.by_rows(RowUse::Same))
    }
}
