//! Rough figures for the time that a graph takes: on a device once it is quantized, and here while it is calibrated.
//!
//! A device's time is counted in the products of a dense 8-bit layer, on a processor with a dot-product instruction.
//! There the products are cheap, and everything round them counts.

use tenon_ir::{Dim, Graph, Node, Op, Value};

/// One op's pass over an element: a conversion, a sum, a table lookup, or a layer's own rescaling.
pub(crate) const PASS: f64 = 30.0;
/// A product in a depthwise layer, which cannot use the dot-product instruction.
const DEPTHWISE_PRODUCT: f64 = 8.0;
/// Fetching one byte of weights.
const WEIGHT: f64 = 8.0;
/// Floats take this many times as long as bytes, to multiply and to fetch.
const FLOAT: f64 = 4.0;
/// The noise at the outputs, as a share of the signal, that twice the time must remove to be worthwhile.
pub(crate) const PRICE_OF_TIME: f64 = 0.1;

/// A dim that is not known counts as a small one.
fn size(dim: &Dim) -> u64 {
    dim.size().map_or(16, |size| size as u64)
}

pub(crate) fn elements(graph: &Graph, value: Value) -> f64 {
    graph.shape(value).iter().map(|dim| size(dim) as f64).product()
}

fn products(graph: &Graph, node: &Node) -> f64 {
    graph.macs(node, &|dim| Some(size(dim))).unwrap_or(u64::MAX) as f64
}

pub(crate) fn is_depthwise(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Conv { .. }) && graph.shape(node.inputs[1]).last().is_some_and(|depth| *depth == 1)
}

/// What goes into a node's products and into fetching its constants.
fn arithmetic(graph: &Graph, node: &Node) -> f64 {
    let constants = node.inputs.iter().filter_map(|&x| graph.as_constant(x));
    let weights = constants.map(|tensor| tensor.len()).sum::<usize>() as f64;
    products(graph, node) * if is_depthwise(graph, node) { DEPTHWISE_PRODUCT } else { 1.0 } + WEIGHT * weights
}

/// One pass over the node's results. It is also about what converting them, or its operands, costs.
pub(crate) fn pass(graph: &Graph, node: &Node) -> f64 {
    match node.op {
        Op::Constant(_) | Op::Reshape(_) | Op::Clamp { .. } => 0.0,
        _ => PASS * node.outputs.iter().map(|&result| elements(graph, result)).sum::<f64>(),
    }
}

/// The node's time on 8 bits.
pub(crate) fn time(graph: &Graph, node: &Node) -> f64 {
    arithmetic(graph, node) + pass(graph, node)
}

pub(crate) fn total_time(graph: &Graph) -> f64 {
    graph.nodes().iter().map(|node| time(graph, node)).sum::<f64>().max(1.0)
}

/// How much longer the node's products take in float. Without a dot product, as in a depthwise layer, they take as
/// long.
pub(crate) fn of_float_products(graph: &Graph, node: &Node) -> f64 {
    if is_depthwise(graph, node) { 0.0 } else { (FLOAT - 1.0) * arithmetic(graph, node) }
}

/// How many runs on the interpreter a step of a few seconds can take, within these bounds.
pub(crate) fn affordable_runs(graph: &Graph, least: usize, most: usize) -> usize {
    const BUDGET_IN_PRODUCTS: f64 = 1e10;
    const ACCESS_IN_PRODUCTS: f64 = 5.0;
    let work = |node: &Node| {
        let accessed: f64 = node.inputs.iter().chain(&node.outputs).map(|&value| elements(graph, value)).sum();
        products(graph, node) + ACCESS_IN_PRODUCTS * accessed
    };
    let computing = graph.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_) | Op::Reshape(_)));
    ((BUDGET_IN_PRODUCTS / computing.map(work).sum::<f64>()) as usize).clamp(least, most)
}
