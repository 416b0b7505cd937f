//! The tree ensembles, which list their nodes in one of two ways.

use std::collections::{HashMap, HashSet};

use super::forest::{Aggregate, Child, Forest, Split, Test};
use super::scores::{Classes, Transform};
use super::{floats, samples, stored, vector};
use crate::ops::prelude::*;

/// In the order of their numbers.
const TESTS: [(&str, Compare); 6] = [
    ("BRANCH_LEQ", Compare::LessEqual),
    ("BRANCH_LT", Compare::Less),
    ("BRANCH_GTE", Compare::GreaterEqual),
    ("BRANCH_GT", Compare::Greater),
    ("BRANCH_EQ", Compare::Equal),
    ("BRANCH_NEQ", Compare::NotEqual),
];

pub(super) fn regressor<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    use Aggregate::*;
    let aggregate =
        node.choice("aggregate_function", &[("SUM", Sum), ("AVERAGE", Average), ("MIN", Min), ("MAX", Max)])?;
    let forest = by_ids(importer, node, "target", node.count("n_targets", None)?)?;
    let base = numbers(importer, node, "base_values")?;
    let scores = scores(&mut importer.b, node, &forest, aggregate, &base)?;
    Ok(vec![Entry::Tensor(Transform::read(node)?.apply(&mut importer.b, scores)?)])
}

pub(super) fn classifier<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let (classes, transform) = (Classes::read(node, "classlabels_int64s")?, Transform::read(node)?);
    ensure!(classes.len() > 0, "it has no labels");
    let mut forest = by_ids(importer, node, "class", classes.len())?;
    let base = numbers(importer, node, "base_values")?;
    let b = &mut importer.b;
    let weights = || forest.leaves.iter().flatten();
    // For two classes, exporters list the score of the second alone, under the number of the first.
    let has_one_score = classes.len() == 2 && weights().all(|&(class, _)| class == 0);
    let is_probability = weights().all(|&(_, weight)| weight >= 0.0);
    if classes.len() == 2 && base.len() > usize::from(has_one_score) {
        return Err(error!("runtimes differ on what these base_values mean for two classes")
            .with_help("export the model with one score for both classes, and one base value"));
    }
    forest.targets -= usize::from(has_one_score);
    let scores = scores(b, node, &forest, Aggregate::Sum, &base)?;
    if !has_one_score {
        return Ok(vec![classes.best(b, node, scores)?, Entry::Tensor(transform.apply(b, scores)?)]);
    }
    let label = classes.by_threshold(b, node, scores, if is_probability { 0.5 } else { 0.0 })?;
    Ok(vec![label, Entry::Tensor(transform.of_two_classes(b, scores, is_probability)?)])
}

fn scores(b: &mut Builder, node: &Node, forest: &Forest, aggregate: Aggregate, base: &[f32]) -> Result<Value> {
    ensure!(
        [0, forest.targets].contains(&base.len()),
        "it has {} base values for {} scores",
        base.len(),
        forest.targets
    );
    let x = samples(b, node)?;
    let total = forest.scores(b, x, aggregate)?;
    let base = (!base.is_empty()).then(|| vector(b, base));
    b.add_optional(total, base)
}

/// A list of floats that may also be given as a tensor.
fn numbers<'m>(importer: &mut Importer<'m>, node: &Node<'m>, name: &str) -> Result<Vec<f32>> {
    let listed = floats(node, name)?;
    Ok(stored(importer, node, &format!("{name}_as_tensor"))?.map_or_else(|| listed.to_vec(), |tensor| tensor.to_f32s()))
}

/// Lists of integers that must each have `count` entries.
fn columns<const N: usize>(node: &Node, prefix: &str, names: [&str; N], count: usize) -> Result<[Vec<usize>; N]> {
    let mut columns = [const { Vec::new() }; N];
    for (column, name) in columns.iter_mut().zip(names) {
        // A leaf may have a negative number where a split has its feature or its child.
        let listed: &[i64] = node.required(&format!("{prefix}_{name}"))?;
        ensure!(listed.len() == count, "{prefix}_{name} has {} entries, and must have {count}", listed.len());
        *column = listed.iter().map(|&number| usize::try_from(number).unwrap_or(usize::MAX)).collect();
    }
    Ok(columns)
}

/// For each node, whether a NaN passes its test.
fn passing_nans<'m>(node: &Node<'m>) -> Result<impl Fn(usize) -> bool + use<'m>> {
    node.irrelevant(&["nodes_hitrates", "nodes_hitrates_as_tensor"]);
    let flags: &[i64] = node.get("nodes_missing_value_tracks_true")?.unwrap_or_default();
    Ok(move |at: usize| flags.get(at).is_some_and(|&flag| flag != 0))
}

/// The older way: splits and leaves are in one list, and have an id within their tree, whose first node is its root.
fn by_ids<'m>(importer: &mut Importer<'m>, node: &Node<'m>, prefix: &str, targets: usize) -> Result<Forest> {
    let (modes, bounds) = (node.required::<Vec<&str>>("nodes_modes")?, numbers(importer, node, "nodes_values")?);
    ensure!(modes.len() == bounds.len(), "nodes_modes and nodes_values differ in length");
    let names = ["treeids", "nodeids", "featureids", "truenodeids", "falsenodeids"];
    let [trees, ids, features, passed, failed] = columns(node, "nodes", names, modes.len())?;
    let (leaves, splits): (Vec<usize>, Vec<usize>) = (0..modes.len()).partition(|&at| modes[at] == "LEAF");
    let as_leaves = leaves.iter().zip((0..).map(Child::Leaf));
    let children = as_leaves.chain(splits.iter().zip((0..).map(Child::Split)));
    let children: HashMap<_, _> = children.map(|(&at, child)| ((trees[at], ids[at]), child)).collect();
    ensure!(children.len() == modes.len(), "two nodes of a tree have one id");
    let find = |tree, id| children.get(&(tree, id)).copied().ok_or_else(|| error!("tree {tree} has no node {id}"));

    let nan_passes = passing_nans(node)?;
    let split = |&at: &usize| {
        let test = TESTS.iter().find(|(name, _)| *name == modes[at]);
        let (_, comparison) = test.ok_or_else(|| unsupported(format_args!("the mode {:?}", modes[at])))?;
        Ok(Split {
            feature: features[at],
            test: Test::Compare(*comparison, bounds[at]),
            passed: find(trees[at], passed[at])?,
            failed: find(trees[at], failed[at])?,
            nan_passes: nan_passes(at),
        })
    };
    let mut seen = HashSet::new();
    let roots = (0..modes.len()).filter(|&at| seen.insert(trees[at])).map(|at| find(trees[at], ids[at]));
    let mut forest = Forest {
        roots: roots.collect::<Result<_>>()?,
        splits: splits.iter().map(split).collect::<Result<_>>()?,
        leaves: vec![Vec::new(); leaves.len()],
        targets,
    };

    let weights = numbers(importer, node, &format!("{prefix}_weights"))?;
    let [trees, ids, targets] = columns(node, prefix, ["treeids", "nodeids", "ids"], weights.len())?;
    for (at, weight) in weights.into_iter().enumerate() {
        // Old exporters give splits weights too, which no runtime reads.
        if let Child::Leaf(leaf) = find(trees[at], ids[at])? {
            forest.leaves[leaf].push((targets[at], weight));
        }
    }
    Ok(forest)
}

/// The newer way: splits and leaves are two lists, and a child is a position in either.
pub(super) fn ensemble<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    use Aggregate::*;
    let mut list = |name| Ok(stored(importer, node, name)?.map(|tensor| tensor.to_f32s()).unwrap_or_default());
    let (modes, bounds) = (list("nodes_modes")?, list("nodes_splits")?);
    let (weights, members) = (list("leaf_weights")?, list("membership_values")?);
    ensure!(modes.len() == bounds.len(), "nodes_modes and nodes_splits differ in length");
    let names = ["featureids", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"];
    let [features, passed, passed_is_leaf, failed, failed_is_leaf] = columns(node, "nodes", names, modes.len())?;
    let [targets] = columns(node, "leaf", ["targetids"], weights.len())?;

    let (mut sets, nan_passes) = (members.split(|member| member.is_nan()), passing_nans(node)?);
    let child = |position, is_leaf| if is_leaf == 0 { Child::Split(position) } else { Child::Leaf(position) };
    let split = |at: usize| {
        let test = match TESTS.get(modes[at] as usize) {
            Some(&(_, comparison)) => Test::Compare(comparison, bounds[at]),
            None => {
                let set = sets.next().filter(|set| !set.is_empty() && modes[at] as usize == TESTS.len());
                Test::Among(set.ok_or_else(|| error!("node {at} has an unknown mode, or no members"))?.to_vec())
            }
        };
        let (passed, failed) = (child(passed[at], passed_is_leaf[at]), child(failed[at], failed_is_leaf[at]));
        Ok(Split { feature: features[at], test, passed, failed, nan_passes: nan_passes(at) })
    };
    let forest = Forest {
        roots: node.required::<Vec<usize>>("tree_roots")?.into_iter().map(Child::Split).collect(),
        splits: (0..modes.len()).map(split).collect::<Result<_>>()?,
        leaves: targets.into_iter().zip(weights).map(|weight| vec![weight]).collect(),
        targets: node.count("n_targets", None)?,
    };
    let aggregate = [Average, Sum, Min, Max].get(node.get("aggregate_function")?.unwrap_or(1_usize)).copied();
    let aggregate = aggregate.ok_or_else(|| unsupported("this aggregate_function"))?;
    let transform = Transform::NAMED.get(node.get("post_transform")?.unwrap_or(0_usize));
    let (_, transform) = transform.ok_or_else(|| unsupported("this post_transform"))?;
    let scores = scores(&mut importer.b, node, &forest, aggregate, &[])?;
    Ok(vec![Entry::Tensor(transform.apply(&mut importer.b, scores)?)])
}
