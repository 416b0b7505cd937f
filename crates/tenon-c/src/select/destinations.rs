//! Chooses where results are written, so that concatenation, padding and the like find them already in place.

use tenon_ir::{Node, Op, Value, permutation};

use super::Selector;
use super::movement::interior;
use crate::view::View;

impl Selector<'_> {
    /// Works backwards from the destinations of the graph's outputs.
    pub(super) fn find_destinations(&mut self, of_outputs: Vec<Option<View>>) {
        let (graph, consumers) = (self.graph, self.graph.consumers());
        for (value, destination) in graph.outputs().iter().zip(of_outputs) {
            self.destinations[value.index()] = self.destinations[value.index()].take().or(destination);
        }
        for node in graph.nodes().iter().rev() {
            let Some(&result) = node.outputs.first() else { continue };
            let is_reshaped =
                matches!(consumers[result.index()][..], [by] if matches!(graph.nodes()[by.index()].op, Op::Reshape(_)));
            for (operand, destination) in self.operand_destinations(node, is_reshaped) {
                // Other readers would have to copy a destination that has gaps, and in a small arena it starts too early.
                let suits_all = self.uses[operand.index()] == 1 || (destination.is_dense() && !self.shared.small);
                let keeps_bits = graph.ty(operand).element() == graph.ty(result).element();
                if suits_all && keeps_bits && destination.has_dense_rows() {
                    self.destinations[operand.index()].get_or_insert(destination);
                }
            }
        }
    }

    fn operand_destinations(&mut self, node: &Node, is_reshaped: bool) -> Vec<(Value, View)> {
        let result = node.outputs[0];
        let of_first = match &node.op {
            Op::Concat { axis } => {
                let (whole, mut start) = (self.settled_destination(result), 0);
                let part = |&operand: &Value| {
                    let len = self.shape(operand)[*axis];
                    start += len;
                    (operand, whole.narrowed(*axis, start - len..start))
                };
                return node.inputs.iter().map(part).collect();
            }
            Op::Pad { widths, .. } => interior(&self.settled_destination(result), widths).ok(),
            Op::Reshape(_) => self.destinations[result.index()]
                .as_ref()
                .and_then(|destination| destination.reshaped(&self.shape(node.inputs[0]))),
            // A reshape cannot be a view of a transpose, so that is written out in any case.
            Op::Transpose(order) if is_reshaped || self.destinations[result.index()].is_some() => {
                Some(self.settled_destination(result).permuted(&permutation::inverse(order)))
            }
            _ => None,
        };
        of_first.map(|destination| (node.inputs[0], destination)).into_iter().collect()
    }

    /// The value's destination, which is a buffer of its own if nothing else has claimed it.
    pub(super) fn settled_destination(&mut self, value: Value) -> View {
        let (dtype, shape) = (self.graph.dtype(value), self.shape(value));
        self.destinations[value.index()].get_or_insert_with(|| self.memory.temporary(dtype, &shape)).clone()
    }
}
