//! What all modes have in common.

use std::collections::BTreeSet;

use tenon_ir::{Builder, Model, Result, Value};

use crate::Report;

/// Positions of nodes in the model's outermost graph.
pub(crate) type NodeSet = BTreeSet<usize>;

/// Builds a float value as quantizing would leave it, from the exact values of a [`Rounding`]'s operands.
pub(crate) type Simulation<'a> = Box<dyn Fn(&mut Builder, &[Value]) -> Result<Value> + 'a>;

/// One place where a scheme loses precision: an activation, or the constants of a node.
pub(crate) struct Rounding<'a> {
    /// Where the error appears.
    pub value: Value,
    /// The nodes that must all be at higher precision for the error to go. Empty if none can remove it.
    pub nodes: Vec<usize>,
    pub operands: Vec<Value>,
    pub simulate: Simulation<'a>,
}

/// A way to quantize one model.
pub(crate) trait Scheme {
    /// Where precision is lost if no node is raised.
    fn roundings(&self) -> Vec<Rounding<'_>>;

    /// Whether [`Scheme::build`] takes the mean of each rounding's error out again.
    fn corrects_biases(&self) -> bool {
        false
    }

    /// The [time](crate::cost) that raising the node at this position adds.
    fn added_time(&self, position: usize) -> f64;

    /// The quantized model, with the `raised` nodes at the higher precision.
    fn build(&self, raised: &NodeSet) -> Result<Model>;

    /// What [`Scheme::build`] does to each layer.
    fn report(&self, raised: &NodeSet) -> Result<Report>;
}
