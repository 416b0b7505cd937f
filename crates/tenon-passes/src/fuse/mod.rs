//! Folds scales, shifts and padding into the layers beside them. Back ends fuse activations as they write.

mod inputs;
mod outputs;
mod padding;

use tenon_ir::{Graph, Result};

use crate::rules::Rewriter;
use crate::{layout, simplify};

pub(crate) fn fuse(graph: Graph, rewriter: &mut Rewriter) -> Result<Graph> {
    // A scale between two layers goes to the one before it, which can always take the shift too.
    let backwards = [[outputs::RULES, padding::RULES, layout::ABSORBING_RULES].as_slice(), &simplify::RULES].concat();
    let graph = rewriter.settle(graph, &backwards)?;
    rewriter.settle(graph, &[inputs::RULES])
}
