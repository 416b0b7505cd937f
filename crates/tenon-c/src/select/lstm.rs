//! The integer LSTM. Other recurrent layers arrive as loops.

use tenon_eval::requantize::IntegerLstm;
use tenon_ir::op::Lstm;
use tenon_ir::{Node, Result};

use super::Selector;
use crate::task::{Kernel, Operand, Task};

impl Selector<'_> {
    pub(super) fn lstm(&mut self, node: &Node, lstm: &Lstm) -> Result<()> {
        let arithmetic = IntegerLstm::new(&self.graph.types(&node.inputs), lstm.cell_clip)?;
        let input_zero = self.affine(node.inputs[0])?.zero_point;
        let mut operands = vec![Operand::write("y", &self.dense_result(node.outputs[0]))];
        for (name, at) in [("hidden", 1), ("cell", 2)] {
            let state = self.dense_result(node.outputs[at]);
            self.copy(&self.view(node.inputs[at]), &state);
            operands.push(Operand::write(name, &state));
        }
        for (name, at) in [("x", 0), ("w", 3), ("r", 4), ("bias", 5)] {
            operands.push(Operand::read(name, &self.dense(node.inputs[at])));
        }
        self.push(Task::new(Kernel::Lstm { arithmetic, input_zero }, operands));
        Ok(())
    }
}
