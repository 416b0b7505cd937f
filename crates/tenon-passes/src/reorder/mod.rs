//! Swaps ops that commute, so that the costly one runs on the smaller tensor.

mod pointwise;
mod pushdown;

use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::{Rewriter, builder};
use crate::simplify;
pub use pushdown::Positions;

/// A slice passes one residual block in each round, once its two copies have been merged.
const MAX_ROUNDS: usize = 8;

pub(crate) fn reorder(mut graph: Graph, rewriter: &mut Rewriter) -> Result<Graph> {
    let rules = [[pushdown::RULES, pointwise::RULES].as_slice(), &simplify::RULES].concat();
    for _ in 0..MAX_ROUNDS {
        let (swept, changed) = rewriter.sweep(builder(), graph, &rules)?;
        if !changed {
            return Ok(swept);
        }
        graph = deduplicate(swept)?;
    }
    Ok(graph)
}
