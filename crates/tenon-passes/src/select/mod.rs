//! Chooses, among forms that compute the same, the one that the target runs fastest.
//!
//! The rules here help on every target. A back end adds its own with [`Target::rules`].

mod activations;
pub mod cache;
mod taps;
mod transposes;

use tenon_ir::{Graph, Result};

use crate::Goal;
use crate::deduplicate::deduplicate;
use crate::rules::Rewriter;
use crate::target::Target;

pub(crate) fn select(graph: Graph, target: &dyn Target, goal: Goal, rewriter: &mut Rewriter) -> Result<Graph> {
    deduplicate(rewriter.settle(graph, &[taps::RULES, &target.rules(goal), transposes::RULES, activations::RULES])?)
}
