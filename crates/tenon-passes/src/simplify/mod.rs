//! Removes work that changes nothing, and gives what is left a canonical form, which the later passes rely on.
//!
//! In that form a constant is the second operand, a constant is added and multiplied by, never subtracted or
//! divided by, and a product with constant weights is a fully connected layer.

mod arithmetic;
mod broadcasts;
mod layers;
mod scatters;
mod slices;

use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::{Rewriter, Rule};

pub(crate) const RULES: [&[Rule]; 5] =
    [arithmetic::RULES, broadcasts::RULES, slices::RULES, scatters::RULES, layers::RULES];

pub(crate) fn simplify(graph: Graph, rewriter: &mut Rewriter) -> Result<Graph> {
    // Transposes of weights often cancel here, before any weights are copied.
    let (graph, _) = rewriter.sweep(tenon_eval::builder(), graph, &[layers::RULES])?;
    deduplicate(rewriter.settle(deduplicate(graph)?, &RULES)?)
}
