//! Gathers and scatters.

use tenon_ir::op::Combine;
use tenon_ir::{Node, Value};

use super::Selector;
use crate::task::{Kernel, Operand, Task};

impl Selector<'_> {
    pub(super) fn gather(&mut self, node: &Node, axis: usize, batch_dims: usize) {
        let task = self.indexing(Kernel::Gather { axis, batch_dims }, node, node.inputs[0]);
        self.push(task);
    }

    pub(super) fn gather_nd(&mut self, node: &Node) {
        let task = self.indexing(Kernel::GatherNd, node, node.inputs[0]);
        self.push(task);
    }

    pub(super) fn scatter_nd(&mut self, node: &Node, combine: Combine) {
        let task = self.indexing(Kernel::ScatterNd(combine), node, node.inputs[2]);
        self.copy(&self.view(node.inputs[0]), task.view("y"));
        self.push(task);
    }

    fn indexing(&mut self, kernel: Kernel, node: &Node, x: Value) -> Task {
        let x = Operand::read("x", &self.dense(x));
        let indices = Operand::read("indices", &self.dense(node.inputs[1]));
        Task::new(kernel, [Operand::write("y", &self.dense_result(node.outputs[0])), x, indices])
    }
}
