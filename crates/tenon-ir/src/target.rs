//! How a back end tells the passes what it accepts, so that no pass names a format.

use crate::{DType, Graph, Op, Type, Value};

/// A description of what a back end runs.
pub trait Target {
    /// The name that refusals use.
    fn name(&self) -> &str;

    /// How the target stands to `op` applied to `operands`, which are values of `graph`.
    fn support(&self, graph: &Graph, op: &Op, operands: &[Value], results: &[Type]) -> Support;

    /// Which of several equivalent forms run fastest.
    fn tuning(&self) -> Tuning {
        Tuning::default()
    }
}

/// What must happen to a node before a target can take it.
#[derive(Debug, Clone, PartialEq)]
pub enum Support {
    /// Nothing.
    Kernel,
    /// It is spelled out in simpler ops, early, so that the pieces are laid out, fused and calibrated too.
    Decompose,
    /// It is adapted to a kernel's limits, late, so that the other passes see it whole.
    Rewrite(Rewrite),
    /// It is refused, for this reason.
    Missing(String),
}

/// A way to bring a node within a kernel's limits.
#[derive(Debug, Clone, PartialEq)]
pub enum Rewrite {
    /// Cast the operands to this type, and the results back.
    ComputeAs(DType),
    /// Merge axes until there are at most this many.
    LowerRank(usize),
}

/// A runtime's preferences among forms that are all correct. The default has none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tuning {
    /// The most taps that a depthwise convolution can have and still run on a fast kernel.
    pub depthwise_taps: Option<usize>,
    /// Whether ops run in a delegate that takes only some forms, so that any other splits the graph.
    pub delegated: bool,
}
