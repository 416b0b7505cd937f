//! The driver that applies rules to a graph.

use std::collections::BTreeMap;

use tenon_ir::{Builder, Graph, Result, ensure};

use super::facts::Facts;
use super::sensitivity::Slack;
use super::{At, NoMatch, Rule, builder, is_f32};

/// One rewrite often opens the way for another. Real models settle in three or four sweeps.
const MAX_SWEEPS: usize = 16;

/// Applies rules, and counts how often each fires.
#[derive(Debug, Default)]
pub struct Rewriter {
    firings: BTreeMap<&'static str, usize>,
}

impl Rewriter {
    /// Each rule that was tried, by name, with how often it fired.
    pub fn firings(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.firings.iter().map(|(&name, &count)| (name, count))
    }

    /// Applies to each node the first rule that matches, until none does.
    pub fn settle(&mut self, mut graph: Graph, rules: &[&[Rule]]) -> Result<Graph> {
        for _ in 0..MAX_SWEEPS {
            let changed;
            (graph, changed) = self.sweep(builder(), graph, rules)?;
            if !changed {
                return Ok(graph);
            }
        }
        // The graph is right after any number of sweeps, so only tests need to hear of rules that undo each other.
        ensure!(!cfg!(debug_assertions), "the rules do not settle in {MAX_SWEEPS} sweeps: {:?}", self.firings);
        Ok(graph)
    }

    /// Applies to each node, once, the first rule that matches. Also tells whether any did.
    pub fn sweep(&mut self, b: Builder, graph: Graph, rules: &[&[Rule]]) -> Result<(Graph, bool)> {
        let facts = Facts::of(&graph);
        let mut tallies: Vec<(&Rule, usize)> = rules.iter().copied().flatten().map(|rule| (rule, 0)).collect();
        let graph = b.rewrite(graph, &mut |b, site| {
            let (Some(&result), false) = (site.old_outputs.first(), site.inputs.is_empty()) else { return Ok(None) };
            let at = At { site, siblings_alike: facts.siblings_alike(result) };
            let slack = if is_f32(at.ty()) { facts.slack(result) } else { Slack::None };
            for (rule, count) in &mut tallies {
                match rule.attempt(b, at, slack) {
                    Ok(results) => {
                        *count += 1;
                        return Ok(Some(results));
                    }
                    Err(NoMatch::Fault(error)) if cfg!(debug_assertions) => {
                        return Err(error.context(format_args!("in the rule {}", rule.name())));
                    }
                    Err(_) => {}
                }
            }
            Ok(None)
        })?;
        for (rule, count) in &tallies {
            *self.firings.entry(rule.name()).or_default() += count;
        }
        Ok((graph, tallies.iter().any(|&(_, count)| count > 0)))
    }
}
