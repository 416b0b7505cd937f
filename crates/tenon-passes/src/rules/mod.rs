//! Local rewrites, and the driver that applies them.
//!
//! A rule looks at one node and at what computes its operands. It builds a replacement, or misses. Whatever it built
//! before it missed is dropped, and a replacement that cannot be built, as past a limit, is a miss too.

mod facts;
mod matching;
mod weighted;

use std::ops::Deref;

use tenon_ir::target::Tuning;
use tenon_ir::{Builder, Error, Graph, Result, Shape, Site, Type, Value};

use crate::rewrite::emit_instead;
use facts::Facts;
pub(crate) use matching::*;
pub(crate) use weighted::{Weighted, mix_taps, per_channel};

/// One rewrite often opens the way for another. Real models settle in three or four sweeps.
const MAX_SWEEPS: usize = 8;

/// The rule does not apply.
pub(crate) struct Miss;

pub(crate) type Match<T = Value> = Result<T, Miss>;

impl From<Error> for Miss {
    fn from(_: Error) -> Self {
        Self
    }
}

pub(crate) fn require(condition: bool) -> Match<()> {
    condition.then_some(()).ok_or(Miss)
}

/// The node that a rule looks at.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    site: Site<'a>,
    /// Whether all that reads the first operand is nodes of this one's kind, so that a rule will fire for each.
    pub siblings_alike: bool,
    pub tuning: &'a Tuning,
}

impl<'a> Deref for At<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl At<'_> {
    /// The type of the first result.
    pub(crate) fn ty(&self) -> &Type {
        &self.types[0]
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.ty().shape
    }

    /// Applies the node's op to other operands, with the result's quantization as it was.
    pub(crate) fn on(&self, b: &mut Builder, operands: &[Value]) -> Match {
        Ok(emit_instead(b, self.site, self.op.clone(), operands)?)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Keeps every bit of the result.
    Exact(fn(&mut Builder, At) -> Match),
    /// As `Exact`, for an op that has several results.
    ExactAll(fn(&mut Builder, At) -> Match<Vec<Value>>),
    /// May round otherwise. It is tried only on `f32` results, and not where a last bit could decide something.
    Rounding(fn(&mut Builder, At) -> Match),
}

impl Rule {
    fn attempt(self, b: &mut Builder, at: At, may_round: bool) -> Match<Vec<Value>> {
        let results = match self {
            Self::ExactAll(rule) => rule(b, at)?,
            Self::Exact(rule) => vec![rule(b, at)?],
            Self::Rounding(rule) if may_round => vec![rule(b, at)?],
            Self::Rounding(_) => return Err(Miss),
        };
        // Equal symbolic sizes can be spelled in two ways, and later nodes rely on the spelling.
        require(b.types(&results).into_iter().eq(at.types))?;
        Ok(results)
    }
}

pub(crate) fn builder() -> Builder {
    tenon_eval::builder().folding_weights()
}

pub(crate) fn sum(b: &mut Builder, terms: &[Value]) -> Match {
    Ok(b.combine(terms, Builder::add)?)
}

/// Applies to each node the first rule that matches, until none does.
pub(crate) fn settle(mut graph: Graph, rules: &[&[Rule]], tuning: &Tuning) -> Result<Graph> {
    for _ in 0..MAX_SWEEPS {
        let changed;
        (graph, changed) = sweep(builder(), graph, rules, tuning)?;
        if !changed {
            break;
        }
    }
    Ok(graph)
}

/// Applies to each node, once, the first rule that matches. Also tells whether any did.
pub(crate) fn sweep(b: Builder, graph: Graph, rules: &[&[Rule]], tuning: &Tuning) -> Result<(Graph, bool)> {
    let (facts, mut changed) = (Facts::of(&graph), false);
    let graph = b.rewrite(graph, &mut |b, site| {
        let (Some(&result), false) = (site.old_outputs.first(), site.inputs.is_empty()) else { return Ok(None) };
        let at = At { site, siblings_alike: facts.siblings_alike(result), tuning };
        let may_round = is_f32(at.ty()) && !facts.is_rounding_sensitive(result);
        let results = rules.iter().copied().flatten().find_map(|rule| rule.attempt(b, at, may_round).ok());
        changed |= results.is_some();
        Ok(results)
    })?;
    Ok((graph, changed))
}
