//! The size of a model's constants.

use std::collections::HashSet;

use tenon_ir::{Contents, Graph, Module, Op, Tensor};

/// The constants of all entries. Equal ones count once, as they are stored once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Weights {
    /// The elements of those that are float or quantized.
    pub parameters: u64,
    pub bytes: u64,
}

impl Weights {
    pub fn of(module: &Module) -> Self {
        let nodes = module.entries.iter().flat_map(|entry| entry.graph.with_nested()).flat_map(Graph::nodes);
        let constants = nodes.filter_map(|node| if let Op::Constant(tensor) = &node.op { Some(tensor) } else { None });
        #[allow(clippy::mutable_key_type, reason = "only the reference count of the bytes changes")]
        let (mut seen, mut weights) = (HashSet::new(), Self::default());
        for tensor in
            constants.filter(|tensor| seen.insert((tensor.dtype(), tensor.shape(), Contents(tensor.bytes().clone()))))
        {
            weights.bytes += stored_bytes(tensor);
            if tensor.dtype().is_float() || tensor.quant().is_some() {
                weights.parameters += tensor.len() as u64;
            }
        }
        weights
    }
}

pub(crate) fn stored_bytes(tensor: &Tensor) -> u64 {
    tensor.element().blocks().map_or(tensor.bytes().len(), |blocks| blocks.stored_bytes(tensor.len())) as u64
}
