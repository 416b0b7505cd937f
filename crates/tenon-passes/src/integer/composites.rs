//! Composite ops that a target has only in float, though it has their pieces in integers.

use tenon_ir::op::Norm;
use tenon_ir::{DType, Graph, Op, Result, Type, Value};

use crate::decompose::decompose;
use crate::rules::Rewriter;
use crate::simplify::simplify;
use crate::target::{Support, Target};

/// Decomposes float normalizations and LSTMs, so that each piece can get a scale.
pub fn decompose_composites(graph: Graph, target: &dyn Target) -> Result<Graph> {
    if !graph.nodes().iter().any(|node| is_composite(&node.op)) {
        return Ok(graph);
    }
    decompose(graph, &WithoutComposites(target)).and_then(|graph| simplify(graph, &mut Rewriter::default()))
}

fn is_composite(op: &Op) -> bool {
    matches!(op, Op::Normalize { kind: Norm::Standardize | Norm::Rms, .. } | Op::Lstm(_))
}

struct WithoutComposites<'a>(&'a dyn Target);

impl Target for WithoutComposites<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support {
        match is_composite(op) && results[0].dtype == DType::F32 {
            true => Support::Decompose,
            false => self.0.support(graph, op, operands, results),
        }
    }

    /// A loop's body is not calibrated.
    fn has_loops(&self) -> bool {
        false
    }
}
