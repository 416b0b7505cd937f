//! Forms of a layer that are faster, at a price in weights or in working memory.

mod few_rows;
mod upsampling;
mod winograd;

use tenon_ir::target::Target;
use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::{Rule, settle};
use crate::select::{activations, subpixel};

pub(crate) fn trade(graph: Graph, target: &dyn Target) -> Result<Graph> {
    let tuning = target.tuning();
    // A back end that writes its own kernels makes these choices inside them.
    if !tuning.delegated {
        return Ok(graph);
    }
    deduplicate(settle(
        graph,
        &[
            upsampling::RULES,
            &[Rule::Rounding(subpixel::with_any_window)],
            winograd::RULES,
            few_rows::RULES,
            activations::RULES,
        ],
        &tuning,
    )?)
}
