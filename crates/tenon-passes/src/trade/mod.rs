//! Trades size for speed: forms of a convolution that need fewer multiplications, and more weights.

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
        &[upsampling::RULES, &[Rule::Rounding(subpixel::with_any_window)], winograd::RULES, activations::RULES],
        &tuning,
    )?)
}
