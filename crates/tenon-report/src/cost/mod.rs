//! The arithmetic, the weights and the working memory of one call on one sample.
//!
//! A count is `None` if it depends on a dynamic dim other than the batch, or on a loop whose length is not known.

mod iterations;
mod memory;
mod scope;
mod steps;
#[cfg(test)]
mod tests;
mod weights;

use std::cmp::Reverse;

use tenon_ir::{Graph, Node, Op};

pub(crate) use memory::Memory;
pub(crate) use scope::Scope;
pub(crate) use steps::Step;
pub use weights::Weights;
pub(crate) use weights::stored_bytes;

/// A graph as the ops that a runtime executes, each with what it costs.
pub struct Costs<'a> {
    pub(crate) scope: Scope<'a>,
    /// How often one call of the model runs this graph. A branch counts as taken.
    pub(crate) runs: Option<u64>,
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) memory: Option<Memory>,
}

/// A node that multiplies and adds.
pub struct Layer<'a> {
    pub node: &'a Node,
    /// Over all iterations of the loops around it.
    pub macs: Option<u64>,
}

/// The most bytes that tensors other than weights take at one time.
pub struct Peak<'a> {
    pub bytes: u64,
    /// The node that runs then, inside a loop's body if it is there.
    pub node: Option<&'a Node>,
}

impl<'a> Costs<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self::of(Scope::of_entry(graph), Some(1))
    }

    fn of(scope: Scope<'a>, runs: Option<u64>) -> Self {
        let steps = steps::find(&scope, runs);
        Self { memory: Memory::plan(&scope, &steps), scope, runs, steps }
    }

    /// The multiply-adds of convolutions and matrix products, with every iteration of a loop and the costlier branch.
    pub fn macs(&self) -> Option<u64> {
        sum(self.steps.iter().map(|step| step.macs))
    }

    /// The layers, the costliest first.
    pub fn layers(&self) -> Vec<Layer<'a>> {
        let steps = self.all_steps().into_iter().filter(|step| step.own_macs != Some(0));
        let mut layers: Vec<_> = steps.map(|step| Layer { node: step.node, macs: step.macs }).collect();
        layers.sort_by_key(|layer| Reverse(layer.macs));
        layers
    }

    pub fn peak(&self) -> Option<Peak<'a>> {
        let memory = self.memory.as_ref()?;
        let node = memory.peak_step().and_then(|position| {
            let step = &self.steps[position];
            let inner = step.nested.iter().filter_map(Self::peak).max_by_key(|peak| peak.bytes);
            inner.and_then(|peak| peak.node).or(Some(step.node))
        });
        Some(Peak { bytes: memory.peak_bytes(), node })
    }

    /// The name of each op, in nested graphs too. A fused activation is none, nor is what only unpacks a weight.
    pub fn ops(&self) -> impl Iterator<Item = &'a str> {
        self.all_steps().into_iter().map(|step| op_name(&step.node.op))
    }

    fn all_steps(&self) -> Vec<&Step<'a>> {
        let with_nested = |step| std::iter::once(step).chain(Step::nested_steps(step));
        self.steps.iter().flat_map(with_nested).collect()
    }
}

pub(crate) fn op_name(op: &Op) -> &str {
    if let Op::Opaque(custom) = op { &custom.name } else { op.name() }
}

fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().try_fold(0u64, |sum, count| sum.checked_add(count?))
}

/// Nothing, however often, is nothing.
fn product(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    if a == Some(0) || b == Some(0) { Some(0) } else { a?.checked_mul(b?) }
}
