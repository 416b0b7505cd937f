//! The public form of what an entry point costs.

use serde::Serialize;
use tenon_ir::Model;
use tenon_report::{Costs, Layer};

use crate::TensorInfo;

/// An entry point, and what one call of it costs for one sample.
///
/// A count is `None` if it depends on a dynamic dim other than the batch, or on a loop whose length is not known.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct EntryCosts {
    /// The key of its signature.
    pub name: String,
    /// Its inputs, in order.
    pub inputs: Vec<TensorInfo>,
    /// Its outputs, in order.
    pub outputs: Vec<TensorInfo>,
    /// The multiply-adds of convolutions and matrix products, with every iteration of a loop and the costlier branch.
    pub macs: Option<u64>,
    /// The most bytes that tensors other than weights take at one time.
    pub peak_bytes: Option<u64>,
    /// The source's name for the node that runs at that time.
    pub peak_node: Option<String>,
    /// The convolutions and matrix products, the costliest first.
    pub layers: Vec<LayerCost>,
}

/// The work of a convolution or a matrix product.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LayerCost {
    /// The source's name for it.
    pub name: String,
    /// tenon's name for the op. It is for people, and may change.
    pub op: String,
    /// Its multiply-adds in one call, over all iterations of the loops around it.
    pub macs: Option<u64>,
}

impl EntryCosts {
    pub(super) fn of(entry: &Model) -> Self {
        let costs = Costs::new(&entry.graph);
        let layer = |Layer { node, macs }| LayerCost {
            name: node.origin.name().unwrap_or_default().to_owned(),
            op: node.op.name().to_owned(),
            macs,
        };
        let peak = costs.peak();
        Self {
            name: entry.name().to_owned(),
            inputs: TensorInfo::inputs(entry),
            outputs: TensorInfo::outputs(entry),
            macs: costs.macs(),
            peak_bytes: peak.as_ref().map(|peak| peak.bytes),
            peak_node: peak.and_then(|peak| peak.node?.origin.name()).map(str::to_owned),
            layers: costs.layers().into_iter().map(layer).collect(),
        }
    }
}
