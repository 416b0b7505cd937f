//! Weights that are too large, or too far from their user for a runtime to see that they are constant.

use tenon_ir::{Builder, Graph, Op, Result, Site, Value, bail, infer};

/// The constant of which the first operand is the decoded form.
fn stored(graph: &Graph, site: Site) -> Option<Value> {
    let node = graph.producer(*site.inputs.first()?).filter(|node| node.op == Op::Dequantize)?;
    graph.as_constant(node.inputs[0]).map(|_| node.inputs[0])
}

pub(super) fn applies(graph: &Graph, site: Site) -> bool {
    matches!(site.op, Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_))
        && site.op.dims().iter().all(|dim| dim.known().is_some())
        && stored(graph, site).is_some_and(|stored| infer(site.op, &[graph.ty(stored)]).is_ok())
}

/// Moves the stored elements, and decodes them afterwards.
pub(super) fn move_stored(b: &mut Builder, site: Site) -> Result<Vec<Value>> {
    let moved = b.emit_folded(site.op.clone(), stored(b, site).as_slice())?;
    b.emit_all(Op::Dequantize, &moved)
}

/// Both ops cut the same axis, so weights that an embedding shares with a last layer stay shared.
pub(super) fn halve(b: &mut Builder, site: Site) -> Result<Value> {
    let mut halves = |x: Value| {
        let last = b.rank(x) - 1;
        let size = b.dim(x, last)?;
        let middle = size.floor_div(2);
        Ok([b.slice_axis(x, last, 0, &middle)?, b.slice_axis(x, last, &middle, size - &middle)?])
    };
    match (site.op, site.inputs) {
        (Op::Gather { .. }, &[table, indices]) => {
            let [left, right] = halves(table)?.map(|half| b.emit(site.op.clone(), &[half, indices]));
            b.concat(&[left?, right?], site.types[0].rank() - 1)
        }
        (Op::FullyConnected { .. }, &[x, weights, ref bias @ ..]) => {
            let (x, weights) = (halves(x)?, halves(weights)?);
            let first = b.emit(site.op.clone(), &[&[x[0], weights[0]], bias].concat())?;
            let second = b.emit(site.op.clone(), &[x[1], weights[1]])?;
            b.add(first, second)
        }
        _ => bail!("the weights of {} cannot be cut in two", site.op.name()),
    }
}
