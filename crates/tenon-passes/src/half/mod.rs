//! For a target that computes in `f16`: keeps values within its range, and refuses constants that cannot be.
//!
//! The same file may also run in `f32`, so each new form gives the old results there.

mod constants;
mod guards;
mod squares;

use tenon_ir::{Graph, Result};

use crate::rules::{Rewriter, builder};
use crate::target::Target;

const LARGEST: f32 = 65504.0;
/// The least normal number. Many GPUs take those below it as 0.
const LEAST: f32 = 1.0 / 16384.0;

pub(crate) fn keep_in_range(graph: Graph, target: &dyn Target, rewriter: &mut Rewriter) -> Result<Graph> {
    if !target.computes_in_half() {
        return Ok(graph);
    }
    // Each is one sweep, since what a rule builds holds its pattern again. The guards read the epsilons as they were.
    let graph = constants::bound(graph)?;
    let (graph, _) = rewriter.sweep(builder(), graph, &[guards::RULES])?;
    Ok(rewriter.sweep(builder(), graph, &[squares::RULES])?.0)
}
