//! Local rewrites, and the driver that applies them.
//!
//! A rule looks at one node and at what computes its operands. It builds a replacement, or misses. Whatever it built
//! before it missed is dropped.

mod facts;
mod matching;
mod rewriter;
mod sensitivity;
mod weighted;

use std::ops::Deref;

use tenon_ir::{Builder, Error, Result, Shape, Site, Type, Value};

use self::sensitivity::Slack;
use crate::rewrite::emit_instead;
pub use crate::rule_table as rules;
pub use NoMatch::Miss;
pub use matching::*;
pub use rewriter::Rewriter;
pub use weighted::{Weighted, mix_taps, per_channel};

/// Why a rule gives no replacement.
#[derive(Debug)]
pub enum NoMatch {
    /// The rule does not apply.
    Miss,
    /// It built something ill-formed. The node stays as it is, and a debug build fails.
    Fault(Error),
}

pub type Match<T = Value> = Result<T, NoMatch>;

impl From<Error> for NoMatch {
    fn from(error: Error) -> Self {
        if error.is_past_limit() { Miss } else { Self::Fault(error) }
    }
}

pub fn require(condition: bool) -> Match<()> {
    condition.then_some(()).ok_or(Miss)
}

pub trait Otherwise<T> {
    /// Tries `alternative` after a miss, and not after a fault.
    fn otherwise(self, alternative: impl FnOnce() -> Match<T>) -> Match<T>;
}

impl<T> Otherwise<T> for Match<T> {
    fn otherwise(self, alternative: impl FnOnce() -> Match<T>) -> Match<T> {
        if matches!(self, Err(Miss)) { alternative() } else { self }
    }
}

/// The node that a rule looks at.
#[derive(Clone, Copy)]
pub struct At<'a> {
    site: Site<'a>,
    /// Whether all that reads the first operand is nodes of this one's kind, so that a rule will fire for each.
    pub siblings_alike: bool,
}

impl<'a> Deref for At<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl At<'_> {
    /// The type of the first result.
    pub fn ty(&self) -> &Type {
        &self.types[0]
    }

    pub fn shape(&self) -> &Shape {
        &self.ty().shape
    }

    /// Applies the node's op to other operands, with the result's quantization as it was.
    pub fn on(&self, b: &mut Builder, operands: &[Value]) -> Match {
        Ok(emit_instead(b, self.site, self.op.clone(), operands)?)
    }
}

/// A function that rewrites a node, with its name. [`rules!`] makes a table of them.
#[derive(Clone, Copy)]
pub struct Rule {
    path: &'static str,
    body: Body,
}

#[derive(Clone, Copy)]
enum Body {
    Exact(fn(&mut Builder, At) -> Match),
    ExactAll(fn(&mut Builder, At) -> Match<Vec<Value>>),
    /// With the least slack that its result must have.
    Inexact(fn(&mut Builder, At) -> Match, Slack),
}

/// A table of rules, each named after its function: `rules![exact(merge_pads), rounding(layer_norm)]`.
#[macro_export]
macro_rules! rule_table {
    ($($kind:ident($function:ident)),* $(,)?) => {
        &[$($crate::rules::Rule::$kind(concat!(module_path!(), "::", stringify!($function)), $function)),*]
    };
}

impl Rule {
    /// A rule that keeps every bit of the result.
    pub const fn exact(path: &'static str, body: fn(&mut Builder, At) -> Match) -> Self {
        Self { path, body: Body::Exact(body) }
    }

    /// As [`Rule::exact`], for an op that has several results.
    pub const fn exact_all(path: &'static str, body: fn(&mut Builder, At) -> Match<Vec<Value>>) -> Self {
        Self { path, body: Body::ExactAll(body) }
    }

    /// A rule on `f32` that keeps each result to a few units in its last place, and so keeps signs and zeros.
    pub const fn precise(path: &'static str, body: fn(&mut Builder, At) -> Match) -> Self {
        Self { path, body: Body::Inexact(body, Slack::Relative) }
    }

    /// A rule on `f32` that may round in any other way. One that regroups a sum can lose a small term, or turn an
    /// exact zero into a small number of either sign.
    pub const fn rounding(path: &'static str, body: fn(&mut Builder, At) -> Match) -> Self {
        Self { path, body: Body::Inexact(body, Slack::Absolute) }
    }

    /// The function's path within its crate.
    pub fn name(&self) -> &'static str {
        self.path.split_once("::").map_or(self.path, |(_, name)| name)
    }

    fn attempt(&self, b: &mut Builder, at: At, slack: Slack) -> Match<Vec<Value>> {
        let results = match self.body {
            Body::ExactAll(rule) => rule(b, at)?,
            Body::Exact(rule) => vec![rule(b, at)?],
            Body::Inexact(rule, needed) if slack >= needed => vec![rule(b, at)?],
            Body::Inexact(..) => return Err(Miss),
        };
        // Equal symbolic sizes can be written in two ways, and later nodes rely on the way that they were.
        require(b.types(&results).into_iter().eq(at.types))?;
        Ok(results)
    }
}

/// A builder that also folds weights.
pub fn builder() -> Builder {
    tenon_eval::builder().folding_weights()
}

pub fn sum(b: &mut Builder, terms: &[Value]) -> Match {
    Ok(b.combine(terms, Builder::add)?)
}
