//! Finds the part of a refused model that does compile, so that advice to cut it can be trusted.

use std::collections::HashSet;

use tenon_import::Session;
use tenon_ir::{Error, Module, Result, ensure};

use crate::Source;
use crate::backend::Backend;

/// Each attempt reads and compiles the model again.
const MAX_ATTEMPTS: usize = 6;

/// The refusal, with a tensor before its node up to which the model compiles, if it suggests that and there is one.
pub(crate) fn offered(refusal: Error, source: &Source, backend: &Backend, failed: &Session) -> Error {
    let rehearse = |part: &Source, session: &mut Session| {
        let observer = &mut |_: tenon_passes::Step| backend.options.cancellation.check();
        let mut module = part.load_entries(session)?;
        for entry in &mut module.entries {
            *entry = backend.rehearse(entry, part.resolved_format()?, observer)?;
        }
        Ok(module)
    };
    let culprit = failed.culprit(&refusal).filter(|_| refusal.suggests_cut());
    match culprit.and_then(|node| part_before(node, source, &|part| backend.session(part), &rehearse)) {
        Some((tensor, _)) => refusal.with_cut(&tensor),
        None => refusal,
    }
}

/// A tensor before the node, and what `build` makes of the model up to there, for the first that it does not refuse.
pub(crate) fn part_before(
    node: &str,
    source: &Source,
    session_for: &dyn Fn(&Source) -> Session,
    build: &dyn Fn(&Source, &mut Session) -> Result<Module>,
) -> Option<(String, Module)> {
    let (outline, mut tried) = (source.outline().ok()?, HashSet::new());
    let mut candidates = outline.tensors_before(node).into_iter();
    for _ in 0..MAX_ATTEMPTS {
        let tensor = candidates.find(|&tensor| tried.insert(tensor))?;
        let mut part = source.clone();
        part.output_names = vec![tensor.to_owned()];
        let mut session = session_for(&part);
        match build(&part, &mut session).and_then(unless_idle) {
            Ok(module) => return Some((tensor.to_owned(), module)),
            Err(refusal) => {
                if let Some(earlier) = session.culprit(&refusal) {
                    candidates = outline.tensors_before(earlier).into_iter();
                }
            }
        }
    }
    None
}

fn unless_idle(module: Module) -> Result<Module> {
    for graph in module.entries.iter().map(|entry| &entry.graph) {
        let mut operands = graph.nodes().iter().flat_map(|node| &node.inputs);
        ensure!(operands.any(|operand| graph.inputs().contains(operand)), "the part computes nothing from its inputs");
    }
    Ok(module)
}
