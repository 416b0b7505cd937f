//! One run through a graph or a function: what each node has given, and the order of those still to run.

use std::collections::{HashMap, HashSet};

use tenon_ir::{Result, error};

use super::Item;
use crate::graph::{Body, Endpoint};

#[derive(Clone)]
pub(super) enum Outcome {
    Results(Vec<Item>),
    /// The node did not run. Each of its results is this item: failed, dead or guarded.
    Skipped(Item),
}

pub(crate) struct Scope<'a> {
    pub(super) body: &'a Body,
    pub(super) outcomes: HashMap<usize, Outcome>,
    /// Tensors that come from outside, so that their nodes need not run.
    given: HashMap<Endpoint, Item>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(body: &'a Body) -> Self {
        Self { body, outcomes: HashMap::new(), given: HashMap::new() }
    }

    pub(super) fn give(&mut self, endpoint: Endpoint, item: Item) {
        self.given.insert(endpoint, item);
    }

    pub(super) fn set(&mut self, node: usize, results: Vec<Item>) {
        self.outcomes.insert(node, Outcome::Results(results));
    }

    pub(super) fn is_given(&self, endpoint: Endpoint) -> bool {
        self.given.contains_key(&endpoint)
    }

    pub(super) fn item(&self, endpoint: Endpoint) -> Result<Item> {
        let item = self.given.get(&endpoint).or_else(|| match self.outcomes.get(&endpoint.node)? {
            Outcome::Results(results) => results.get(endpoint.index),
            Outcome::Skipped(item) => Some(item),
        });
        item.cloned().ok_or_else(|| error!("the tensor {:?} is not computed", self.body.name_of(endpoint)))
    }

    pub(super) fn items(&self, endpoints: &[Endpoint]) -> Result<Vec<Item>> {
        endpoints.iter().map(|&endpoint| self.item(endpoint)).collect()
    }

    /// The nodes that must run for these tensors.
    pub(super) fn producers(&self, endpoints: &[Endpoint]) -> impl DoubleEndedIterator<Item = usize> {
        endpoints.iter().filter(|&&endpoint| !self.is_given(endpoint)).map(|endpoint| endpoint.node)
    }

    /// The nodes that must run before `node`. A TensorFlow 1 loop runs as a whole, at its first `Exit`.
    pub(super) fn dependencies(&self, node: usize) -> Vec<usize> {
        match self.body.frame_left_by(node) {
            Some(frame) => frame.enters.clone(),
            None => self.producers(&self.body[node].inputs).chain(self.body[node].controls.iter().copied()).collect(),
        }
    }

    /// The `targets` and their ancestors for which `is_due` holds, each after those that it depends on.
    pub(super) fn schedule(&self, targets: &[usize], is_due: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
        enum Step {
            Visit(usize),
            Finish(usize),
        }
        // Graphs are far deeper than the call stack.
        let mut steps: Vec<Step> = targets.iter().rev().copied().map(Step::Visit).collect();
        let (mut visited, mut finished, mut order) = (HashSet::new(), HashSet::new(), Vec::new());
        while let Some(step) = steps.pop() {
            match step {
                Step::Visit(node) if finished.contains(&node) || !is_due(node) => {}
                Step::Visit(node) if !visited.insert(node) => {
                    return Err(
                        error!("it depends on its own result: the graph has a cycle").at(&self.body[node].def.name)
                    );
                }
                Step::Visit(node) => {
                    steps.push(Step::Finish(node));
                    steps.extend(self.dependencies(node).into_iter().rev().map(Step::Visit));
                }
                Step::Finish(node) => {
                    finished.insert(node);
                    order.push(node);
                }
            }
        }
        Ok(order)
    }
}
