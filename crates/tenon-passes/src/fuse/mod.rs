//! Folds scales, shifts and padding into the layers beside them. Back ends fuse activations as they write.

mod inputs;
mod outputs;
mod padding;

use tenon_ir::{Graph, Result};

use crate::rules::Rewriter;
use crate::{layout, simplify};

pub use inputs::is_even;

/// What happens to a model after it is optimised. Rounding limits what a layer may take in from its input's side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    Nothing,
    /// It is quantized on samples, by which channels can be balanced again.
    Calibration,
    /// Its weights are rounded as they stand.
    Rounding,
}

pub(crate) fn fuse(graph: Graph, sequel: Sequel, rewriter: &mut Rewriter) -> Result<Graph> {
    // A scale between two layers goes to the one before it, which can always take the shift too.
    let backwards = [[outputs::RULES, padding::RULES, layout::ABSORBING_RULES].as_slice(), &simplify::RULES].concat();
    let graph = rewriter.settle(graph, &backwards)?;
    rewriter.settle(graph, &[inputs::rules(sequel)])
}

/// Folds scales and shifts into the layers beside them, and does nothing else.
pub fn fold_scales(graph: Graph) -> Result<Graph> {
    Rewriter::default().settle(graph, &[outputs::RULES, outputs::HYBRID_RULES, inputs::rules(Sequel::Nothing)])
}
