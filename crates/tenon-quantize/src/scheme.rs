//! What all modes have in common.

use std::collections::BTreeSet;

use tenon_ir::{Model, Result};

use crate::Report;

/// Positions of nodes in the model's outermost graph.
pub(crate) type NodeSet = BTreeSet<usize>;

/// A way to quantize one model.
pub(crate) trait Scheme {
    /// The nodes that lose precision, and could be left at a higher one.
    fn layers(&self) -> NodeSet;

    /// The quantized model, with the `raised` layers at the higher precision.
    fn build(&self, raised: &NodeSet) -> Result<Model>;

    /// What [`Scheme::build`] does to each layer.
    fn report(&self, raised: &NodeSet) -> Result<Report>;
}
