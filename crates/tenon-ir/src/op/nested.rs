//! The graphs inside an op.

use super::Op;
use crate::{Dim, Graph};

impl Op {
    /// Whether equal operands always give equal results.
    pub fn is_deterministic(&self) -> bool {
        let mut inner = self.graphs().into_iter().flat_map(Graph::nodes);
        !matches!(self, Self::Random { .. } | Self::Opaque(_)) && inner.all(|node| node.op.is_deterministic())
    }

    pub fn graphs(&self) -> Vec<&Graph> {
        match self {
            Self::If { then: a, otherwise: b } | Self::While { condition: a, body: b } => vec![a, b],
            _ => Vec::new(),
        }
    }

    pub fn graphs_mut(&mut self) -> Vec<&mut Graph> {
        match self {
            Self::If { then: a, otherwise: b } | Self::While { condition: a, body: b } => vec![a, b],
            _ => Vec::new(),
        }
    }

    /// Changes every dim, in the op's graphs too.
    pub fn map_dims(&mut self, change: &mut dyn FnMut(&mut Dim)) {
        self.dims_mut().into_iter().for_each(&mut *change);
        self.graphs_mut().into_iter().for_each(|graph| graph.map_dims(change));
    }
}
