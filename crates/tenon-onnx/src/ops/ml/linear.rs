//! Linear models, and support vector machines, which are linear in their kernels.

use tenon_ir::expr::{exp, pow, tanh};
use tenon_ops::product;

use super::scores::{Classes, Transform};
use super::{coupling, floats, samples, vector};
use crate::ops::prelude::*;

/// The numbers as a matrix with this many rows.
fn matrix(b: &mut Builder, numbers: &[f32], rows: usize) -> Result<Value> {
    ensure!(rows > 0 && numbers.len().is_multiple_of(rows), "{} numbers do not make {rows} rows", numbers.len());
    Ok(b.constant(Tensor::new([rows, numbers.len() / rows], numbers.to_vec())))
}

/// `x * weights^T + intercepts`
fn affine(b: &mut Builder, x: Value, weights: &[f32], rows: usize, intercepts: &[f32]) -> Result<Value> {
    ensure!([0, rows].contains(&intercepts.len()), "it has {} intercepts for {rows} scores", intercepts.len());
    let weights = matrix(b, weights, rows)?;
    let products = product(b, [x, weights], [false, true])?;
    let intercepts = (!intercepts.is_empty()).then(|| vector(b, intercepts));
    b.add_optional(products, intercepts)
}

pub(super) fn regressor(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = samples(b, node)?;
    let scores = affine(b, x, floats(node, "coefficients")?, node.count("targets", 1)?, floats(node, "intercepts")?)?;
    Transform::read(node)?.apply(b, scores)
}

pub(super) fn classifier<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    // It tells how the model was trained.
    node.irrelevant(&["multi_class"]);
    let b = &mut importer.b;
    let (classes, transform) = (Classes::read(node, "classlabels_ints")?, Transform::read(node)?);
    let intercepts = floats(node, "intercepts")?;
    let rows = if intercepts.is_empty() { classes.len() } else { intercepts.len() };
    let x = samples(b, node)?;
    let scores = affine(b, x, floats(node, "coefficients")?, rows, intercepts)?;
    Ok(match (rows, classes.len()) {
        (1, 2) => {
            vec![classes.by_threshold(b, node, scores, 0.0)?, Entry::Tensor(transform.of_two_classes(b, scores, true)?)]
        }
        _ => vec![classes.best(b, node, scores)?, Entry::Tensor(transform.apply(b, scores)?)],
    })
}

#[derive(Clone, Copy)]
enum Kernel {
    Linear,
    Polynomial,
    Radial,
    Sigmoid,
}

/// The kernel of each sample with each of `count` support vectors.
fn kernels(b: &mut Builder, node: &Node, x: Value, count: usize) -> Result<Value> {
    use Kernel::*;
    let kinds = [("LINEAR", Linear), ("POLY", Polynomial), ("RBF", Radial), ("SIGMOID", Sigmoid)];
    let [gamma, offset, degree] = floats(node, "kernel_params")?.first_chunk().copied().unwrap_or_default();
    let vectors = matrix(b, floats(node, "support_vectors")?, count)?;
    let products = product(b, [x, vectors], [false, true])?;
    match node.choice("kernel_type", &kinds)? {
        Linear => Ok(products),
        Polynomial => b.expr(pow(products * gamma + offset, degree)),
        Sigmoid => b.expr(tanh(products * gamma + offset)),
        // Differences, since the expanded square cancels for features that were not centred.
        Radial => {
            let rows = b.unsqueeze(x, &[1])?;
            let squares = b.binary(Binary::SquaredDifference, rows, vectors)?;
            let distances = b.reduce(Reduce::Sum, squares, &[2], false)?;
            b.expr(exp(distances * -gamma))
        }
    }
}

pub(super) fn support_vector_regressor(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut x = samples(b, node)?;
    match node.get::<usize>("n_supports")?.unwrap_or(0) {
        0 => node.irrelevant(&["kernel_type", "kernel_params", "support_vectors"]),
        count => x = kernels(b, node, x, count)?,
    }
    let mut score = affine(b, x, floats(node, "coefficients")?, 1, floats(node, "rho")?)?;
    if node.flag("one_class", false)? {
        score = b.choose((score, Compare::Greater, 0.0), 1.0, -1.0)?;
    }
    Transform::read(node)?.apply(b, score)
}

/// Each pair of classes has a score, which is a vote for the first if it is positive, and else for the second.
pub(super) fn support_vector_classifier<'m>(importer: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let b = &mut importer.b;
    let (classes, counts) =
        (Classes::read(node, "classlabels_ints")?, node.required::<Vec<usize>>("vectors_per_class")?);
    let (coefficients, rho, total) =
        (floats(node, "coefficients")?, floats(node, "rho")?, counts.iter().sum::<usize>());
    let others = counts.len().saturating_sub(1);
    let fits = coefficients.len() == others.saturating_mul(total) && rho.len() == counts.len() * others / 2;
    ensure!(fits && others > 0, "its coefficients do not fit its {} classes", counts.len());
    let size = rho.len().saturating_mul(total.max(counts.len()));
    tenon_ir::limit!(size <= tenon_ops::MAX_MATRIX_ELEMENTS, "its {} pairs of classes are above the limit", rho.len());

    let owners: Vec<usize> = counts.iter().enumerate().flat_map(|(class, &count)| vec![class; count]).collect();
    let pairs: Vec<[usize; 2]> = (0..others).flat_map(|i| (i + 1..=others).map(move |j| [i, j])).collect();
    // A vector has a coefficient for each class but its own.
    let weight = |[first, second]: [usize; 2], at: usize| match owners[at] {
        owner if owner == first => coefficients[(second - 1) * total + at],
        owner if owner == second => coefficients[first * total + at],
        _ => 0.0,
    };
    let weights: Vec<f32> = pairs.iter().flat_map(|&pair| (0..total).map(move |at| weight(pair, at))).collect();
    let x = samples(b, node)?;
    let kernels = kernels(b, node, x, total)?;
    let scores = affine(b, kernels, &weights, pairs.len(), rho)?;

    // Class `c` starts with the `c` votes of the pairs in which it is second, and each win moves one to the first.
    let moved = |class| pairs.iter().map(move |pair| f32::from(pair[0] == class) - f32::from(pair[1] == class));
    let moves: Vec<f32> = (0..counts.len()).flat_map(moved).collect();
    let start: Vec<f32> = (0..counts.len()).map(|class| class as f32).collect();
    let wins = b.choose((scores, Compare::Greater, 0.0), 1.0, 0.0)?;
    let votes = affine(b, wins, &moves, counts.len(), &start)?;
    let transform = Transform::read(node)?;
    let shown = match [floats(node, "prob_a")?, floats(node, "prob_b")?] {
        [[], []] if others == 1 => transform.of_two_classes(b, scores, false)?,
        [[], []] => transform.apply(b, scores)?,
        curves => coupling::probabilities(b, scores, curves, &pairs).and_then(|it| transform.apply(b, it))?,
    };
    Ok(vec![classes.best(b, node, votes)?, Entry::Tensor(shown)])
}
