//! Rough figures for the work in a graph, which decide how many samples are affordable and which layers are cheap.

use tenon_ir::{Dim, Graph, Node, Op, Value};

/// A dim that is not known counts as a small one.
const UNKNOWN_DIM: u64 = 16;
/// Loading or storing a number takes about as long as this many of a layer's multiplications.
pub(crate) const MEMORY_ACCESS: f64 = 5.0;

fn size(dim: &Dim) -> u64 {
    dim.size().map_or(UNKNOWN_DIM, |size| size as u64)
}

pub(crate) fn elements(graph: &Graph, value: Value) -> f64 {
    graph.shape(value).iter().map(|dim| size(dim) as f64).product()
}

/// The node's time, in multiplications.
pub(crate) fn work(graph: &Graph, node: &Node) -> f64 {
    if matches!(node.op, Op::Constant(_) | Op::Reshape(_)) {
        return 0.0;
    }
    let accessed: f64 = node.inputs.iter().chain(&node.outputs).map(|&value| elements(graph, value)).sum();
    graph.macs(node, &|dim| Some(size(dim))).unwrap_or(u64::MAX) as f64 + accessed * MEMORY_ACCESS
}

pub(crate) fn total_work(graph: &Graph) -> f64 {
    graph.nodes().iter().map(|node| work(graph, node)).sum()
}

/// How many runs of the graph a step of a few seconds can take, within these bounds.
pub(crate) fn affordable_runs(graph: &Graph, least: usize, most: usize) -> usize {
    const BUDGET: f64 = 1e10;
    ((BUDGET / total_work(graph)) as usize).clamp(least, most)
}
