//! Chooses, among forms that compute the same, the one that the target runs fastest.
//!
//! What was measured is in `docs/performance.md`.

pub(crate) mod activations;
mod attention;
mod depthwise;
mod padding;
pub(crate) mod subpixel;
mod taps;

use tenon_ir::target::Target;
use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::settle;

pub(crate) fn select(graph: Graph, target: &dyn Target) -> Result<Graph> {
    deduplicate(settle(
        graph,
        &[taps::RULES, depthwise::RULES, subpixel::RULES, padding::RULES, attention::RULES, activations::RULES],
        &target.tuning(),
    )?)
}
