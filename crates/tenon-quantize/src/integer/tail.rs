//! The nodes after a model's last layers, which turn what it has learnt into boxes, scores and the like.

use tenon_ir::{DType, Node, Op, Value};
use tenon_passes::integer::{Scaling, scaling};

use super::Flow;
use crate::calibrate::Calibration;

/// A part this much smaller than the whole is left with at most three bits of eight.
const MIXED_RATIO: f32 = 32.0;

/// Whether the node sums products, which is where integers pay.
pub(super) fn is_layer(node: &Node) -> bool {
    scaling(&node.op, DType::I8) == Some(Scaling::Weighted) || matches!(node.op, Op::MatMul { .. } | Op::Lstm(_))
}

/// For each node, whether no layer comes at or after it.
pub(super) fn tail(flow: &Flow) -> Vec<bool> {
    let mut tail = vec![false; flow.graph.nodes().len()];
    for (position, node) in flow.graph.nodes().iter().enumerate().rev() {
        tail[position] = !is_layer(node) && flow.successors(node).all(|(successor, _)| tail[successor]);
    }
    tail
}

/// Whether the value holds quantities of very different sizes side by side, such as boxes in pixels and scores below 1.
pub(super) fn mixes_units(flow: &Flow, calibration: &Calibration, mut value: Value) -> bool {
    loop {
        let seen = calibration.of(value);
        if let Some(smallest) = seen.smallest_slice() {
            return smallest * MIXED_RATIO < seen.extremes.magnitude();
        }
        match flow.graph.producer(value) {
            Some(node) if matches!(node.op, Op::Reshape(_) | Op::Transpose(_)) => value = node.inputs[0],
            _ => return false,
        }
    }
}
