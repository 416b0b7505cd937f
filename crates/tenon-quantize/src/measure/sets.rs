//! Outputs whose rows come in an order that close calls decide, as a detector's do. They are matched as sets.

use tenon_ir::{Graph, Op, Shape, Tensor};

use super::Distance;
use super::parts::Spread;
use crate::report::relative;

/// Matching takes quadratic time, and the first rows are the best.
const MAX_ROWS: usize = 256;
const MAX_NUMBERS: usize = 1 << 16;
/// Rows near a threshold come and go with any noise at all, so this share of the worst matches does not count.
const UNSTEADY_SHARE: f64 = 0.25;
/// A row has been found if its error is below this share of the power that a row has about the mean.
const FOUND_NOISE: f64 = 0.01;

/// For each value, by its index, whether it was picked or ordered by a search.
pub(super) fn unordered(graph: &Graph) -> Vec<bool> {
    let mut unordered = vec![false; graph.value_count()];
    for node in graph.nodes() {
        let searches = |op: &Op| matches!(op, Op::NonMaxSuppression { .. } | Op::TopK { .. } | Op::NonZero);
        let mut nested = node.op.graphs().into_iter().flat_map(Graph::with_nested).flat_map(Graph::nodes);
        let is_picked = searches(&node.op)
            || nested.any(|node| searches(&node.op))
            // Scattering puts each row back in a place of its own.
            || (node.inputs.iter().any(|x| unordered[x.index()]) && !matches!(node.op, Op::ScatterNd(_)));
        node.outputs.iter().for_each(|result| unordered[result.index()] = is_picked);
    }
    unordered
}

/// The last axis of a table, and 1 for a list.
pub(super) fn row_width(shape: &Shape) -> usize {
    let Some((last, others)) = shape.split_last() else { return 1 };
    last.size().filter(|&size| size > 0 && others.iter().any(|dim| *dim != 1)).unwrap_or(1)
}

pub(super) fn distance<'a>(pairs: impl Iterator<Item = (&'a Tensor, &'a Tensor)>, width: usize) -> Distance {
    let pairs: Vec<[Vec<Vec<f32>>; 2]> =
        pairs.map(|(got, expected)| [rows(got, width), rows(expected, width)]).collect();
    let (mut columns, mut count) = (vec![Spread::default(); width], 0.0);
    for row in pairs.iter().flat_map(|[_, expected]| expected) {
        columns.iter_mut().zip(row).for_each(|(column, &x)| column.add(x));
        count += 1.0;
    }
    // Each column counts by its own spread, so that scores count as much as coordinates.
    let noise = |a: &[f32], b: &[f32]| {
        let column = |((a, b), of): ((&f32, &f32), &Spread)| relative(f64::from(a - b).powi(2), of.power() / count);
        (a.iter().zip(b).zip(&columns).map(column).sum::<f64>() / width as f64).min(1.0)
    };
    let mut noises = Vec::new();
    for [got, expected] in &pairs {
        let mut candidates = Vec::new();
        for (wanted, row) in expected.iter().enumerate() {
            candidates.extend(got.iter().enumerate().map(|(found, other)| (noise(row, other), wanted, found)));
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut is_matched, mut is_taken) = (vec![false; expected.len()], vec![false; got.len()]);
        for (noise, wanted, found) in candidates {
            if !is_matched[wanted] && !is_taken[found] {
                (is_matched[wanted], is_taken[found]) = (true, true);
                noises.push(noise);
            }
        }
        noises.extend(std::iter::repeat_n(1.0, got.len().abs_diff(expected.len())));
    }
    noises.sort_by(f64::total_cmp);
    let steady = &noises[..noises.len() - (noises.len() as f64 * UNSTEADY_SHARE).round() as usize];
    let missed = noises.iter().filter(|&&noise| noise > FOUND_NOISE).count();
    Distance {
        noise: steady.iter().sum::<f64>() / steady.len().max(1) as f64,
        agreement: Some(1.0 - missed as f64 / noises.len().max(1) as f64),
    }
}

/// Without the zeros that fill a table up to its fixed size.
fn rows(tensor: &Tensor, width: usize) -> Vec<Vec<f32>> {
    let numbers = tensor.values::<f32>();
    numbers
        .chunks(width)
        .filter(|row| row.iter().any(|&x| x != 0.0))
        .take(MAX_ROWS.min(MAX_NUMBERS.div_ceil(width)))
        .map(<[f32]>::to_vec)
        .collect()
}
