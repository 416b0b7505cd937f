//! Tensors from nothing, and the integers that are known only at run time.

use tenon_ir::op::Distribution;
use tenon_ir::{DType, Dim, DimView, Node, Result, Tensor, error};

use super::Selector;
use crate::task::{Kernel, Operand, Size, Task};

impl Selector<'_> {
    /// Adds the integers that the dim is computed from to a task's `operands`.
    pub(super) fn size(&self, dim: &Dim, operands: &mut Vec<Operand>) -> Result<Size> {
        Ok(match dim.view() {
            DimView::Known(value) => Size::Known(value),
            DimView::Symbol(symbol) => {
                let view =
                    self.shared.symbols.get(&symbol).ok_or_else(|| error!("the size {dim} has no value in C"))?;
                let name = format!("size{}", operands.len());
                operands.push(Operand::read(&name, view));
                Size::Operand(name)
            }
            DimView::Apply(op, a, b) => Size::Apply(op, Box::new([self.size(&a, operands)?, self.size(&b, operands)?])),
        })
    }

    pub(super) fn dims(&mut self, node: &Node, values: &[Dim]) -> Result<()> {
        let mut operands = vec![Operand::write("y", &self.dense_result(node.outputs[0]))];
        let sizes = values.iter().map(|dim| self.size(dim, &mut operands)).collect::<Result<_>>()?;
        self.push(Task::new(Kernel::Sizes(sizes), operands));
        Ok(())
    }

    pub(super) fn iota(&mut self, node: &Node) {
        let y = self.dense_result(node.outputs[0]);
        self.push(Task::new(Kernel::Iota, [Operand::write("y", &y)]));
    }

    pub(super) fn random(&mut self, node: &Node, distribution: Distribution, seed: u64) {
        let y = self.dense_result(node.outputs[0]);
        let counter = self.state(Tensor::from_i64s(DType::I64, [], [0]));
        // Two nodes with one seed still give different numbers.
        let seed = seed ^ (self.shared.reset.len() as u64) << 32;
        let operands = [Operand::write("y", &y), Operand::write("counter", &counter)];
        self.push(Task::new(Kernel::Random { distribution, seed }, operands));
    }
}
