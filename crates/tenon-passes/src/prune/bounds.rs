//! The range of each channel of a quantized tensor, over all inputs.

use std::collections::HashMap;

use tenon_ir::op::{Pool, WindowAxis};
use tenon_ir::{Affine, Graph, Node, Op, Value};

use super::layer::Layer;
use crate::rules::always_meets_input;

/// The lowest and the highest quantized value.
pub(super) type Interval = [i32; 2];

/// The intervals of the values that a layer computes, or that are derived from those channel by channel.
pub(super) struct Bounds(HashMap<Value, Vec<Interval>>);

impl Bounds {
    pub(super) fn of(graph: &Graph) -> Self {
        let mut bounds = Self(HashMap::new());
        for node in graph.nodes() {
            let intervals = if let Some(layer) = Layer::new(graph, node) {
                layer.result_intervals(&bounds.get(graph, node.inputs[0]))
            } else if node.inputs.first().is_some_and(|&x| bounds.has(x)) && keeps_channels(graph, node) {
                bounds.passed_on(graph, node)
            } else {
                continue;
            };
            bounds.0.insert(node.outputs[0], intervals);
        }
        bounds
    }

    pub(super) fn has(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    /// One for each channel of a layer's input.
    pub(super) fn get(&self, graph: &Graph, value: Value) -> Vec<Interval> {
        let whole = || {
            let range = Affine::of(&graph.ty(value).element()).map_or((i32::MIN, i32::MAX), Affine::bounds);
            vec![range.into(); channels(graph, value).unwrap_or(0)]
        };
        self.0.get(&value).cloned().unwrap_or_else(whole)
    }

    fn passed_on(&self, graph: &Graph, node: &Node) -> Vec<Interval> {
        let (intervals, result) = (&self.0[&node.inputs[0]], node.outputs[0]);
        match (&node.op, Affine::of(&graph.ty(result).element())) {
            (&Op::Clamp { min, max }, Some(affine)) => {
                let clamped = |end: i32| end.max(affine.quantize(min)).min(affine.quantize(max));
                intervals.iter().map(|interval| interval.map(clamped)).collect()
            }
            _ => intervals.repeat(channels(graph, result).unwrap_or(0) / intervals.len()),
        }
    }
}

fn channels(graph: &Graph, value: Value) -> Option<usize> {
    graph.shape(value).last()?.size()
}

/// Whether the node is no layer, and each element of its result comes from one channel and keeps its scale.
pub(super) fn keeps_channels(graph: &Graph, node: &Node) -> bool {
    /// Past this, a reshape is not followed, since each position of its last axis gets an interval.
    const MAX_CHANNELS: usize = 1 << 20;
    let (&[x], &[y]) = (&node.inputs[..], &node.outputs[..]) else { return false };
    let (Some(before), Some(after)) = (channels(graph, x), channels(graph, y)) else { return false };
    // A window that holds only padding gives a number of its own.
    let meets_image = |axis: &WindowAxis| !axis.is_padded() || always_meets_input(axis);
    graph.ty(x).element() == graph.ty(y).element()
        && match &node.op {
            Op::Clamp { .. } => true,
            Op::Pool { kind: Pool::Max | Pool::Average, window } => window.iter().all(meets_image),
            Op::Reshape(_) => (1..=MAX_CHANNELS).contains(&after) && after.is_multiple_of(before),
            _ => false,
        }
}
