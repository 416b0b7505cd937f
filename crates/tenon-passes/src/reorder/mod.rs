//! Swaps ops that commute, so that the costly one runs on the smaller tensor.

mod picks;
mod pointwise;

use tenon_ir::target::Tuning;
use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::{builder, sweep};
use crate::simplify;
pub(crate) use picks::Pick;

/// A pick passes one residual block in each round, once its two copies have been merged.
const MAX_ROUNDS: usize = 8;

pub(crate) fn reorder(mut graph: Graph) -> Result<Graph> {
    let rules = [[picks::RULES, pointwise::RULES].as_slice(), &simplify::RULES].concat();
    for _ in 0..MAX_ROUNDS {
        let (swept, changed) = sweep(builder(), graph, &rules, &Tuning::default())?;
        if !changed {
            return Ok(swept);
        }
        graph = deduplicate(swept)?;
    }
    Ok(graph)
}
