//! How much arithmetic a node does.

use crate::{Dim, Graph, Node, Op};

impl Graph {
    /// The multiply-adds of a node's convolutions and matrix products, without those of the graphs in it.
    ///
    /// `size` gives each dim's value. Without one that matters, there is no count.
    pub fn macs(&self, node: &Node, size: &dyn Fn(&Dim) -> Option<u64>) -> Option<u64> {
        let operand = |position: usize| &self.shape(node.inputs[position])[..];
        let result = || &self.shape(node.outputs[0])[..];
        let product = |a: &[Dim], b: &[Dim]| {
            a.iter().chain(b).try_fold(1u64, |count, dim| Some(count.saturating_mul(size(dim)?)))
        };
        match node.op {
            Op::Conv { .. } | Op::FullyConnected { .. } => product(result(), &operand(1)[1..]),
            Op::ConvTranspose { .. } => product(operand(0).split_last()?.1, operand(1)),
            Op::MatMul { transpose_a, .. } => {
                let inner = operand(0).len() - 1 - usize::from(transpose_a);
                product(result(), &operand(0)[inner..=inner])
            }
            Op::Lstm(_) => {
                let steps = &operand(0)[..2];
                product(steps, operand(3))?.checked_add(product(steps, operand(4))?)
            }
            // Each query meets the keys and then the values, of a full cache.
            Op::Attention { window, .. } => {
                product(result(), &[])?.checked_mul(2 * size(&operand(1)[2])?.min(window as u64))
            }
            _ => Some(0),
        }
    }
}
