//! Removes transposes, by running each op in the order that its operands already have in memory.
//!
//! The result is transposed back, and the next op looks through that in turn. So a transpose travels down the graph
//! until it meets its inverse, or weights that can absorb it. Nothing is guessed from a shape.

mod absorb;
mod arrangement;
mod channels;
mod demands;
mod place;
mod shuffle;

use tenon_ir::{Graph, Result};

use crate::deduplicate::deduplicate;
use crate::rules::{Rewriter, builder};
use crate::target::Target;
pub(crate) use absorb::{RULES as ABSORBING_RULES, as_reshape};
use demands::Demands;

/// A transpose that an op hands back to its operands can go further in a second sweep.
const SWEEPS: usize = 2;

pub(crate) fn layout(mut graph: Graph, target: &dyn Target, rewriter: &mut Rewriter) -> Result<Graph> {
    for _ in 0..SWEEPS {
        let demands = Demands::of(&graph);
        graph = deduplicate(builder().rewrite(graph, &mut |b, site| {
            let merged = absorb::merge_transposes(b, site).map(|result| vec![result]);
            Ok(merged.or_else(|_| place::cheapest(b, site, &demands, target)).ok())
        })?)?;
    }
    rewriter.settle(graph, &[absorb::RULES, channels::RULES])
}
