//! Checks that rows of padding cannot reach the real rows.

use tenon_ir::{Dim, Graph, Node, Op, Result, Shape, Value, ensure};

use super::Bound;

/// Passes a node that treats each picked box on its own, and keeps their order.
pub(super) fn check(graph: &Graph, node: &Node, bound: &Bound) -> Result<()> {
    let row_axes = |value: Value| -> Vec<usize> {
        (0..graph.rank(value)).filter(|&axis| bound.limits(&graph.shape(value)[axis])).collect()
    };
    let dims = || node.op.dims().into_iter().chain(node.outputs.iter().flat_map(|&output| graph.shape(output)));
    let has_rows = node.inputs.iter().any(|&input| !row_axes(input).is_empty());
    if !has_rows && !dims().any(|dim| bound.limits(dim)) {
        return Ok(());
    }
    let rows = node.inputs.first().map_or_else(Vec::new, |&input| row_axes(input));
    let spares = |axis: &usize| !rows.contains(axis);
    let keeps_rows_apart = match &node.op {
        op if op.is_elementwise() => true,
        Op::Dims { .. } | Op::Iota { .. } | Op::Transpose(_) | Op::Broadcast(_) => true,
        Op::Quantize(_) | Op::Dequantize | Op::Retype(_) => true,
        Op::Reshape(shape) => outside_rows(shape, bound) == outside_rows(graph.shape(node.inputs[0]), bound),
        Op::Slice(spans) => spans.iter().zip(graph.shape(node.inputs[0])).all(|(span, size)| {
            let is_first_rows = span.start == 0 && span.step == 1 && (bound.limits(size) || size.known().is_some());
            if bound.limits(&span.len) { is_first_rows } else { !bound.limits(size) && !bound.limits(&span.start) }
        }),
        Op::Concat { axis } => !bound.limits(&graph.shape(node.outputs[0])[*axis]),
        Op::Split { axis, .. } | Op::Gather { axis, .. } | Op::ArgReduce { axis, .. } | Op::CumSum { axis, .. } => {
            spares(axis)
        }
        Op::Softmax { axis, .. } | Op::LogSoftmax { axis } => spares(axis),
        Op::Reduce { axes, .. } | Op::Normalize { axes, .. } => axes.iter().all(spares),
        Op::GatherNd => {
            let depth = graph.shape(node.inputs[1]).last().and_then(Dim::size);
            depth.is_some_and(|depth| (0..depth).all(|axis| spares(&axis)))
        }
        Op::Conv { .. }
        | Op::ConvTranspose { .. }
        | Op::Pool { .. }
        | Op::Resize { .. }
        | Op::FullyConnected { .. } => {
            rows == [0] && graph.rank(node.inputs[0]) > 1 && node.inputs[1..].iter().all(|&it| row_axes(it).is_empty())
        }
        Op::MatMul { transpose_a, .. } => spares(&(graph.rank(node.inputs[0]) - 1 - usize::from(*transpose_a))),
        _ => false,
    };
    ensure!(
        keeps_rows_apart && dims().all(|dim| !bound.limits(dim) || counts_first_rows(dim, bound)),
        "its {} works across the picked boxes, so the padding of --max-detections would change its result",
        node.op.name()
    );
    Ok(())
}

/// Whether a dim is one count, or that count capped by a number.
fn counts_first_rows(dim: &Dim, bound: &Bound) -> bool {
    let (Some(cap), [_]) = (bound.at_most(dim).known(), dim.symbols().as_slice()) else { return false };
    (0..=bound.max).all(|picked| bound.size(dim, picked) == picked.min(cap))
}

/// For each axis of rows, how many elements lie outside it.
fn outside_rows(shape: &Shape, bound: &Bound) -> Vec<Dim> {
    (0..shape.len()).filter(|&axis| bound.limits(&shape[axis])).map(|axis| shape[..axis].iter().product()).collect()
}
