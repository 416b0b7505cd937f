//! Reorders encoded weights as they are stored. Otherwise a runtime does it each time that it decodes them, and does
//! not see that they are constant.

use tenon_ir::{Builder, Graph, Op, Result, Site, Value, infer};

/// The constant of which the first operand is the decoded form.
fn stored(graph: &Graph, site: Site) -> Option<Value> {
    graph.decoded_from(*site.inputs.first()?).filter(|&stored| graph.as_constant(stored).is_some())
}

pub(crate) fn can_move(graph: &Graph, site: Site) -> bool {
    matches!(site.op, Op::Reshape(_) | Op::Transpose(_) | Op::Slice(_))
        && site.op.dims().iter().all(|dim| dim.known().is_some())
        && stored(graph, site).is_some_and(|stored| infer(site.op, &[graph.ty(stored)]).is_ok())
}

/// Moves the stored elements with `emit`, which decides whether that happens now, and decodes them afterwards.
pub(crate) fn moved(
    b: &mut Builder,
    site: Site,
    emit: fn(&mut Builder, Op, &[Value]) -> Result<Vec<Value>>,
) -> Result<Value> {
    let moved = emit(b, site.op.clone(), stored(b, site).as_slice())?;
    b.emit(Op::Dequantize, &moved)
}
