//! Folds scales, shifts and padding into the layers beside them. Back ends fuse activations as they write.

mod inputs;
mod outputs;
mod padding;

use tenon_ir::target::Tuning;
use tenon_ir::{Graph, Result};

use crate::rules::settle;
use crate::{layout, simplify};

pub(crate) fn fuse(graph: Graph) -> Result<Graph> {
    let tuning = Tuning::default();
    // A scale between two layers goes to the one before it, which can always take the shift too.
    let graph = settle(
        graph,
        &[[outputs::RULES, padding::RULES, layout::ABSORBING_RULES].as_slice(), &simplify::RULES].concat(),
        &tuning,
    )?;
    settle(graph, &[inputs::RULES], &tuning)
}
