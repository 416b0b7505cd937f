//! Finds the part of a refused model that does compile, so that advice to cut it can be trusted.

use tenon_ir::{Error, Result, ensure};

use crate::Source;
use crate::backend::Backend;

/// Each attempt reads and compiles the model again.
const MAX_ATTEMPTS: usize = 4;

/// The refusal, with a tensor before its node up to which the model compiles, if it suggests that and there is one.
pub(crate) fn offered(refusal: Error, source: &Source, backend: &Backend) -> Error {
    match refusal.node().filter(|_| refusal.suggests_cut()).and_then(|node| find(node, source, backend)) {
        Some(tensor) => refusal.with_cut(&tensor),
        None => refusal,
    }
}

fn find(node: &str, source: &Source, backend: &Backend) -> Option<String> {
    let outline = source.outline().ok()?;
    let mut candidates = outline.tensors_before(node).into_iter();
    for _ in 0..MAX_ATTEMPTS {
        let tensor = candidates.next()?;
        let Err(refusal) = rehearse_up_to(tensor, source, backend) else { return Some(tensor.to_owned()) };
        if let Some(earlier) = refusal.node() {
            candidates = outline.tensors_before(earlier).into_iter();
        }
    }
    None
}

fn rehearse_up_to(tensor: &str, source: &Source, backend: &Backend) -> Result<()> {
    let mut part = source.clone();
    part.output_names = vec![tensor.to_owned()];
    for entry in part.load_entries(&mut backend.session(&part))?.entries {
        let observer = &mut |_: tenon_passes::Step| backend.options.cancellation.check();
        let graph = backend.rehearse(&entry, part.resolved_format()?, observer)?.graph;
        let mut operands = graph.nodes().iter().flat_map(|node| &node.inputs);
        ensure!(operands.any(|operand| graph.inputs().contains(operand)), "the part computes nothing from its inputs");
    }
    Ok(())
}
