//! Composite ops that a target has only in float, though it has their pieces in integers.

use tenon_ir::op::Norm;
use tenon_ir::{DType, Graph, Op, Result, Type, Value};

use crate::decompose::decompose;
use crate::rules::Rewriter;
use crate::simplify::simplify;
use crate::target::{Support, Target};

/// Decomposes float normalizations, so that each piece can get a scale. So are LSTMs, unless `dtype` is their kernel's.
pub fn decompose_composites(graph: Graph, target: &dyn Target, dtype: DType) -> Result<Graph> {
    let target = WithoutComposites(target, dtype);
    if !graph.nodes().iter().any(|node| target.lacks(&node.op)) {
        return Ok(graph);
    }
    decompose(graph, &target).and_then(|graph| simplify(graph, &mut Rewriter::default()))
}

struct WithoutComposites<'a>(&'a dyn Target, DType);

impl WithoutComposites<'_> {
    fn lacks(&self, op: &Op) -> bool {
        matches!(op, Op::Normalize { kind: Norm::Standardize | Norm::Rms, .. })
            || (matches!(op, Op::Lstm(_)) && self.1 != DType::I8)
    }
}

impl Target for WithoutComposites<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support {
        match self.lacks(op) && results[0].dtype == DType::F32 {
            true => Support::Decompose,
            false => self.0.support(graph, op, operands, results),
        }
    }

    /// A loop's body is not calibrated.
    fn has_loops(&self) -> bool {
        false
    }
}
