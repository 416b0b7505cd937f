//! What decomposing and legalizing share: the loop that drives them, and ways to look at and build nodes.

use tenon_ir::op::{Span, WindowAxis};
use tenon_ir::{Builder, Dim, Element, Graph, Op, Origin, Result, Shape, Site, Tensor, Type, Value, ensure, error};

use crate::rules::builder;

/// Well above the longest chain of one rewrite leading to another.
const MAX_SWEEPS: usize = 24;

type Wants<'a> = dyn Fn(&Graph, Site) -> bool + 'a;
type Replace<'a> = dyn Fn(&mut Builder, Site) -> Result<Vec<Value>> + 'a;

/// Replaces the nodes that `wants` picks, and those among their replacements, until none is left.
pub(crate) fn rewrite_until_legal(mut graph: Graph, wants: &Wants, replace: &Replace) -> Result<Graph> {
    let unsettled = |graph: &Graph| {
        let mut graphs = graph.with_nested().into_iter();
        graphs.find_map(|graph| find_in(graph, |site| wants(graph, site).then_some(site.op.name())))
    };
    for _ in 0..MAX_SWEEPS {
        if unsettled(&graph).is_none() {
            return Ok(graph);
        }
        // A replacement may hold a loop, whose body has not been seen yet.
        graph = graph.map_all(&mut |graph| {
            builder().rewrite(graph, &mut |b, site| wants(b, site).then(|| replace(b, site)).transpose())
        })?;
    }
    match unsettled(&graph) {
        Some((op, origin)) => Err(origin.blame(error!("no form of this {op} is one that the target accepts"))),
        None => Ok(graph),
    }
}

/// The first answer that `look` has for a node, and where that node came from.
pub(crate) fn find_in<T>(graph: &Graph, look: impl Fn(Site) -> Option<T>) -> Option<(T, Origin)> {
    graph.nodes().iter().find_map(|node| {
        let types: Vec<Type> = graph.types(&node.outputs).into_iter().cloned().collect();
        let site = Site { op: &node.op, inputs: &node.inputs, types: &types, old_outputs: &node.outputs };
        Some((look(site)?, node.origin.clone()))
    })
}

/// Applies `op` in place of the site's, with the same quantization of the result.
pub(crate) fn emit_instead(b: &mut Builder, site: Site, op: Op, operands: &[Value]) -> Result<Value> {
    Ok(b.emit_like(op, operands, site.types)?[0])
}

/// Applies an op to weights, and computes it now if they are constant, even where that makes them larger.
pub(crate) fn emit_on_weights(b: &mut Builder, op: Op, weights: Value) -> Result<Value> {
    Ok(b.emit_folded(op, &[weights])?[0])
}

/// `shape` as the axes before `axis`, that axis, and those after it.
pub(crate) fn around(shape: &Shape, axis: usize) -> Shape {
    [shape[..axis].iter().product(), shape[axis].clone(), shape[axis + 1..].iter().product::<Dim>()].into()
}

/// A shape of `rank` with `size` on one axis and 1 on the others.
pub(crate) fn along(rank: usize, axis: usize, size: impl Into<Dim>) -> Shape {
    Shape::SCALAR.expanded_to(rank).with(axis, size)
}

/// The padding of a window, as that of each axis of the image.
pub(crate) fn widths(window: &[WindowAxis]) -> Vec<[Dim; 2]> {
    let none = [[Dim::ZERO, Dim::ZERO]];
    let spatial = window.iter().map(|axis| [axis.before.clone(), axis.after.clone()]);
    none.clone().into_iter().chain(spatial).chain(none).collect()
}

/// Takes every `step`-th of the positions of one axis.
pub(crate) fn every(b: &mut Builder, x: Value, axis: usize, start: usize, len: &Dim, step: usize) -> Result<Value> {
    b.slice_span(x, axis, Span { start: start.into(), len: len.clone(), step: step as i64 })
}

/// The scalar of `element` that is nearest to `real`.
pub(crate) fn nearest_scalar(b: &mut Builder, element: &Element, real: f32) -> Result<Value> {
    let scalar = match element.quant {
        Some(_) => tenon_eval::quantize(&Tensor::scalar(real), element)?,
        None => Tensor::from_f64s(element.dtype, [], [real.into()]),
    };
    Ok(b.constant(scalar))
}

/// Refuses to write out more copies of something than any real model asks for.
pub(crate) fn few_enough(count: usize, what: &str) -> Result<usize> {
    const MAX_COPIES: usize = 16_384;
    ensure!(count <= MAX_COPIES, "{count} {what} must be written out, and the limit is {MAX_COPIES}");
    Ok(count)
}

/// The size of a dim that must be known in order to decompose `what`.
pub(crate) fn known(dim: &Dim, what: &str) -> Result<usize> {
    let unknown = || error!("{what} needs a known size, and has {dim}").with_help("fix it with --input-shape or --dim");
    dim.size().ok_or_else(unknown)
}
