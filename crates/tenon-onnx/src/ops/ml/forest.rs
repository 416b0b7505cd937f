//! Decision trees as tables, which all samples descend in all trees at once, one level in each step.
//!
//! Every test becomes `feature <= threshold`, which a NaN fails. Where a NaN is to pass, the row tests the negated
//! feature and swaps its children. A position is a row's number from 1 on, or `-1 - leaf`. Children get lower numbers
//! than their parents, so the next position is the lesser of the position and its child: that holds a sample at its
//! leaf, where it reads row 0.

use tenon_ir::expr::min;
use tenon_ops::{just_below, product, unroll_or_repeat};

use crate::ops::prelude::*;

/// Up to this depth there is no loop, which not every runtime has.
const MAX_UNROLLED_LEVELS: usize = 64;
/// A small file can name many leaves and many targets, and their product is stored.
const MAX_LEAF_VALUES: usize = 1 << 26;

pub(super) struct Forest {
    pub roots: Vec<Child>,
    pub splits: Vec<Split>,
    /// For each leaf, its targets and their weights.
    pub leaves: Vec<Vec<(usize, f32)>>,
    pub targets: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Child {
    Split(usize),
    Leaf(usize),
}

pub(super) struct Split {
    pub feature: usize,
    pub test: Test,
    pub passed: Child,
    pub failed: Child,
    pub nan_passes: bool,
}

pub(super) enum Test {
    Compare(Compare, f32),
    Among(Vec<f32>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aggregate {
    Average,
    Sum,
    Min,
    Max,
}

impl Forest {
    /// The `[samples, targets]` of `x`. A target that no leaf gives a weight is 0.
    pub(super) fn scores(&self, b: &mut Builder, x: Value, aggregate: Aggregate) -> Result<Value> {
        ensure!(self.leaves.iter().flatten().all(|&(target, _)| target < self.targets), "a leaf's target is too high");
        ensure!(!self.roots.is_empty(), "it has no trees");
        let size = self.leaves.len().saturating_mul(self.targets);
        tenon_ir::limit!(size <= MAX_LEAF_VALUES, "its leaves hold more than the limit of {MAX_LEAF_VALUES} values");
        let mut tables = Tables::new(b.known_size(x, 1)?);
        let roots = tables.add_trees(self)?;
        let leaves = tables.descend(b, x, &roots)?;
        let (kind, absent, join): (_, _, fn(f32, f32) -> f32) = match aggregate {
            Aggregate::Average | Aggregate::Sum => (Reduce::Sum, 0.0, |sum, weight| sum + weight),
            Aggregate::Min => (Reduce::Min, f32::INFINITY, f32::min),
            Aggregate::Max => (Reduce::Max, f32::NEG_INFINITY, f32::max),
        };

        // Boosting grows trees for one target each, whose leaves need one value and not a row of them.
        let own_targets: Option<Vec<usize>> = roots.iter().map(|root| root.target.filter(|_| absent == 0.0)).collect();
        let own_targets = own_targets.filter(|_| self.targets > 1 && roots.len() <= self.leaves.len());
        let width = if own_targets.is_some() { 1 } else { self.targets };
        let mut values = vec![absent; self.leaves.len() * width];
        for (row, weights) in values.chunks_mut(width).zip(&self.leaves) {
            weights.iter().for_each(|&(target, weight)| row[target % width] = join(row[target % width], weight));
        }
        let values = b.constant(Tensor::new([self.leaves.len(), width], values));
        let reached = b.gather(values, leaves, 0)?;
        let total = match own_targets {
            Some(own) => {
                let hot = (0..self.targets).flat_map(|target| own.iter().map(move |&it| f32::from(it == target)));
                let hot = b.constant(Tensor::new([self.targets, own.len()], hot.collect()));
                b.squeeze(reached, &[2]).and_then(|reached| product(b, [reached, hot], [false, true]))?
            }
            None => b.reduce(kind, reached, &[1], false)?,
        };
        match aggregate {
            Aggregate::Sum => Ok(total),
            Aggregate::Average => b.div(total, roots.len() as i64),
            Aggregate::Min | Aggregate::Max => b.choose((total, Compare::Equal, absent), 0.0, total),
        }
    }
}

/// A part of a tree that is in the tables.
#[derive(Clone, Copy)]
struct Subtree {
    position: i32,
    depth: usize,
    /// The target of all its weights, if they share one.
    target: Option<usize>,
}

struct Tables {
    /// The number of features. Those from here on are the negated ones.
    width: usize,
    features: Vec<i32>,
    thresholds: Vec<f32>,
    /// For each row, where to go if its test fails, and where if it passes.
    children: Vec<i32>,
}

impl Tables {
    fn new(width: usize) -> Self {
        Self { width, features: vec![0], thresholds: vec![0.0], children: vec![0, 0] }
    }

    /// Adds each split after its children, without recursion, since a tree may be very deep.
    fn add_trees(&mut self, forest: &Forest) -> Result<Vec<Subtree>> {
        let (mut added, mut entered) = (vec![None; forest.splits.len()], vec![false; forest.splits.len()]);
        let find = |added: &[Option<Subtree>], child| match child {
            Child::Split(split) => added.get(split).copied(),
            Child::Leaf(leaf) => forest.leaves.get(leaf).map(|weights| {
                let target = if let [(only, _)] = weights[..] { Some(only) } else { None };
                Some(Subtree { position: -1 - leaf as i32, depth: 0, target })
            }),
        };
        let find = |added: &[_], child| find(added, child).ok_or_else(|| error!("a node's child does not exist"));
        let mut pending = forest.roots.clone();
        while let Some(child) = pending.pop() {
            let (None, Child::Split(at)) = (find(&added, child)?, child) else { continue };
            let split = &forest.splits[at];
            if let (Some(passed), Some(failed)) = (find(&added, split.passed)?, find(&added, split.failed)?) {
                added[at] = Some(self.add_split(split, passed, failed)?);
            } else {
                ensure!(!std::mem::replace(&mut entered[at], true), "a tree has a cycle");
                pending.extend([child, split.passed, split.failed]);
            }
        }
        forest.roots.iter().filter_map(|&root| find(&added, root).transpose()).collect()
    }

    fn add_split(&mut self, split: &Split, passed: Subtree, failed: Subtree) -> Result<Subtree> {
        let Split { feature, nan_passes, .. } = *split;
        ensure!(feature < self.width, "a node tests feature {feature}, and the input has {}", self.width);
        let mut among = |members: &[f32], passed, failed, nan_passes| {
            members.iter().fold(failed, |others, &member| {
                let from_member = self.add_row(feature, just_below(member), [others, passed], false);
                self.add_row(feature, member, [from_member, others], nan_passes)
            })
        };
        Ok(match split.test {
            Test::Among(ref members) => among(members, passed, failed, nan_passes),
            Test::Compare(Compare::Equal, member) => among(&[member], passed, failed, nan_passes),
            Test::Compare(Compare::NotEqual, member) => among(&[member], failed, passed, false),
            Test::Compare(Compare::LessEqual, bound) => self.add_row(feature, bound, [passed, failed], nan_passes),
            Test::Compare(Compare::Less, bound) => {
                self.add_row(feature, just_below(bound), [passed, failed], nan_passes)
            }
            Test::Compare(Compare::Greater, bound) => self.add_row(feature, bound, [failed, passed], !nan_passes),
            Test::Compare(Compare::GreaterEqual, bound) => {
                self.add_row(feature, just_below(bound), [failed, passed], !nan_passes)
            }
        })
    }

    /// A row that leads to `low` up to the bound, and else to `high`.
    fn add_row(&mut self, feature: usize, bound: f32, [low, high]: [Subtree; 2], nan_is_low: bool) -> Subtree {
        let position = self.features.len() as i32;
        self.features.push((feature + if nan_is_low { self.width } else { 0 }) as i32);
        self.thresholds.push(if nan_is_low { just_below(-bound) } else { bound });
        self.children.extend(if nan_is_low { [low, high] } else { [high, low] }.map(|child| child.position));
        Subtree {
            position,
            depth: low.depth.max(high.depth) + 1,
            target: low.target.filter(|_| low.target == high.target),
        }
    }

    /// The number of the leaf that each sample reaches in each tree.
    fn descend(self, b: &mut Builder, mut x: Value, roots: &[Subtree]) -> Result<Value> {
        if self.features.iter().any(|&feature| feature as usize >= self.width) {
            x = b.neg(x).and_then(|negated| b.concat(&[x, negated], 1))?;
        }
        let features = b.constant(Tensor::vector(self.features));
        let thresholds = b.constant(Tensor::vector(self.thresholds));
        let children = b.constant(Tensor::vector(self.children));
        let start = b.constant(Tensor::vector(roots.iter().map(|root| root.position).collect()));
        let start = b.broadcast(start, [b.dim(x, 0)?, roots.len().into()])?;
        let depth = roots.iter().map(|root| root.depth).max().unwrap_or(0);
        let reached = unroll_or_repeat(b, &depth.into(), MAX_UNROLLED_LEVELS, &[start], |b, _, positions| {
            let row = b.max(positions[0], 0)?;
            let feature = b.gather(features, row, 0)?;
            let value = b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[x, feature])?;
            let threshold = b.gather(thresholds, row, 0)?;
            let passes = b.compare(Compare::LessEqual, value, threshold).and_then(|it| b.cast(it, DType::I32))?;
            let child = b.expr(row + row + passes).and_then(|slot| b.gather(children, slot, 0))?;
            Ok(vec![b.expr(min(positions[0], child))?])
        })?;
        b.sub(-1, reached[0])
    }
}
