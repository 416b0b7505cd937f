//! Ops that find positions.

use tenon_ir::Node;
use tenon_ir::op::Extreme;

use super::Selector;
use crate::task::{Kernel, Operand, Task};

impl Selector<'_> {
    pub(super) fn arg_reduce(&mut self, node: &Node, kind: Extreme, axis: usize) {
        let x = self.dense(node.inputs[0]).around(axis..axis + 1);
        let y = self.dense_result(node.outputs[0]);
        self.push(Task::new(Kernel::ArgReduce(kind), [Operand::write("y", &y), Operand::read("x", &x)]));
    }

    pub(super) fn top_k(&mut self, node: &Node) {
        let operands = self.dense_operands(node, &["values", "positions"], &["x"]);
        self.push(Task::new(Kernel::TopK, operands));
    }

    pub(super) fn non_max_suppression(&mut self, node: &Node) {
        let operands =
            self.dense_operands(node, &["picked", "count"], &["boxes", "scores", "max_overlap", "min_score"]);
        self.push(Task::new(Kernel::NonMaxSuppression { boxes: self.shape(node.inputs[1])[0] }, operands));
    }

    /// The node's results and then its inputs, under these names.
    fn dense_operands(&mut self, node: &Node, results: &[&str], inputs: &[&str]) -> Vec<Operand> {
        let mut operands = Vec::new();
        for (&name, &value) in results.iter().zip(&node.outputs) {
            operands.push(Operand::write(name, &self.dense_result(value)));
        }
        for (&name, &value) in inputs.iter().zip(&node.inputs) {
            operands.push(Operand::read(name, &self.dense(value)));
        }
        operands
    }
}
