//! Finds composite ops where an exporter decomposed them. The graph must be simplified.

mod activations;
mod formulas;
mod masks;
mod normalizations;

use tenon_ir::{Graph, Result};

use crate::rules::Rewriter;
use crate::simplify;

pub(crate) fn recognize(graph: Graph, rewriter: &mut Rewriter) -> Result<Graph> {
    let rules = [[activations::RULES, normalizations::RULES, masks::RULES].as_slice(), &simplify::RULES].concat();
    rewriter.settle(graph, &rules)
}
