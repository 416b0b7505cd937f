//! Keeps encoded weights one step from their user, where runtimes see that they are constant.

use tenon_ir::{Builder, Graph, Op, Result, Site, Value, infer};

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
