//! The parts of an output that joins unlike things, such as boxes in pixels and scores below 1.
//!
//! One figure for such an output would speak only of its largest numbers. So the positions of one axis are clustered by
//! the mean and the spread that they have over the samples, and each cluster is measured about its own mean.

use tenon_ir::op::Unary;
use tenon_ir::{Graph, Op, Tensor, Value};

use crate::report::relative;

/// A longer axis counts places or classes, not kinds of quantity.
const MAX_POSITIONS: usize = 256;
/// Fewer numbers at a position do not tell its spread.
const MIN_OBSERVATIONS: f64 = 8.0;
/// Clusters are apart if their means differ by this many of their deviations,
const MEAN_GAP: f64 = 4.0;
/// or if the deviations differ by this factor.
const DEVIATION_GAP: f64 = 8.0;
/// More positions than this between 0 and 1 are the scores of classes, of which some are rare.
const MAX_FRACTIONS: usize = 8;

/// A detector's scores stay below this where there is nothing to find.
const IDLE_PROBABILITY: f32 = 0.01;

pub(crate) struct Parts {
    /// The axis that is divided, with the part of each of its positions.
    division: Option<(usize, Vec<usize>)>,
    /// For each part, the squares about its mean, summed over an average sample.
    powers: Vec<f64>,
}

impl Parts {
    pub(super) fn of(graph: &Graph, output: Value, samples: &[Tensor]) -> Self {
        let power = |spread: Spread| spread.power() / samples.len() as f64;
        let axes = graph.shape(output).iter().enumerate().rev().filter(|_| !holds_probabilities(graph, output));
        for (axis, size) in axes.filter_map(|(axis, dim)| Some((axis, dim.size()?))) {
            let has_axis = |tensor: &Tensor| tensor.shape().get(axis) == Some(&size);
            if !(2..=MAX_POSITIONS).contains(&size) || !samples.iter().all(has_axis) {
                continue;
            }
            let mut positions = vec![Spread::default(); size];
            for tensor in samples {
                positions_along(tensor, axis).zip(tensor.iter()).for_each(|(at, x)| positions[at].add(x));
            }
            let clusters = clusters((0..size).collect(), &positions);
            if clusters.len() > 1 && positions.iter().all(|spread| spread.count >= MIN_OBSERVATIONS) {
                let part_of = |at| clusters.iter().position(|cluster| cluster.contains(&at)).unwrap_or(0);
                let powers = clusters.iter().map(|cluster| power(Spread::joined(cluster, &positions))).collect();
                return Self { division: Some((axis, (0..size).map(part_of).collect())), powers };
            }
        }
        let mut whole = Spread::default();
        samples.iter().flat_map(Tensor::iter).for_each(|x| whole.add(x));
        // The few numbers of a single sample may lie close together by chance.
        let is_too_few = samples.len() == 1 && whole.count < MIN_OBSERVATIONS;
        Self { division: None, powers: vec![if is_too_few { whole.squares } else { power(whole) }] }
    }

    /// If the output holds probabilities that all stay near 0, measures its errors against that bound instead.
    pub(super) fn excuse_if_idle(&mut self, graph: &Graph, output: Value, samples: &[Tensor]) -> bool {
        let mut numbers = samples.iter().flat_map(Tensor::iter::<f32>);
        let is_idle = holds_probabilities(graph, output) && numbers.all(|probability| probability < IDLE_PROBABILITY);
        if is_idle {
            let elements = samples.iter().map(Tensor::len).max().unwrap_or(0);
            self.powers = vec![elements as f64 * f64::from(IDLE_PROBABILITY).powi(2)];
        }
        is_idle
    }

    pub(super) fn is_whole(&self) -> bool {
        self.division.is_none()
    }

    /// The power of the error as a share of the signal's, in the part where that is largest.
    pub(super) fn worst_noise<'a>(&self, pairs: impl ExactSizeIterator<Item = (&'a Tensor, &'a Tensor)>) -> f64 {
        let (samples, mut noises) = (pairs.len() as f64, vec![0.0; self.powers.len()]);
        for (got, expected) in pairs {
            let mut parts = self.division.as_ref().map(|(axis, parts)| positions_along(got, *axis).map(|at| parts[at]));
            for (got, expected) in got.iter::<f32>().zip(expected.iter::<f32>()) {
                let part = parts.as_mut().and_then(Iterator::next).unwrap_or(0);
                noises[part] += if expected.is_finite() { f64::from(got - expected).powi(2) } else { 0.0 };
            }
        }
        noises.iter().zip(&self.powers).map(|(noise, &power)| relative(noise / samples, power)).fold(0.0, f64::max)
    }

    /// Factors that broadcast over an output of this rank, and give each part of a sample a power of 1.
    pub(crate) fn normalizer(&self, rank: usize) -> Tensor {
        let factor =
            |part: usize| Some(self.powers[part].sqrt().recip() as f32).filter(|x| x.is_finite()).unwrap_or(0.0);
        let (mut shape, mut factors) = (vec![1; rank], vec![factor(0)]);
        if let Some((axis, parts)) = &self.division {
            (shape[*axis], factors) = (parts.len(), parts.iter().copied().map(factor).collect());
        }
        Tensor::new(shape, factors)
    }
}

/// Probabilities are one kind of thing, however unequal they are.
fn holds_probabilities(graph: &Graph, output: Value) -> bool {
    let producers = std::iter::successors(graph.producer(output), |node| graph.producer(*node.inputs.first()?));
    let mut computing = producers.filter(|node| !node.op.is_movement() && node.op != Op::Dequantize);
    computing.next().is_some_and(|node| matches!(node.op, Op::Softmax { .. } | Op::Unary(Unary::Sigmoid)))
}

/// For each element in turn, its position along the axis.
fn positions_along(tensor: &Tensor, axis: usize) -> impl Iterator<Item = usize> + use<> {
    let (size, run) = (tensor.shape()[axis], tensor.shape()[axis + 1..].iter().product::<usize>());
    (0..tensor.len()).map(move |element| element / run % size)
}

/// Divides at the widest gap for as long as there is a clear one.
fn clusters(mut members: Vec<usize>, positions: &[Spread]) -> Vec<Vec<usize>> {
    if members.len() > MAX_FRACTIONS && Spread::joined(&members, positions).outside_unit == 0.0 {
        return vec![members];
    }
    let keys: [fn(&Spread) -> f64; 2] = [Spread::mean, |spread| spread.deviation().max(f64::MIN_POSITIVE).ln()];
    for key in keys {
        members.sort_by(|&a, &b| key(&positions[a]).total_cmp(&key(&positions[b])));
        let gap = |at: usize| key(&positions[members[at]]) - key(&positions[members[at - 1]]);
        let Some(cut) = (1..members.len()).max_by(|&a, &b| gap(a).total_cmp(&gap(b))) else { break };
        let (below, above) = members.split_at(cut);
        let [last, first] = [&positions[members[cut - 1]], &positions[members[cut]]];
        let sides = [below, above].map(|side| Spread::joined(side, positions));
        let widest = sides[0].deviation().max(sides[1].deviation());
        let is_clear =
            first.mean() - last.mean() > MEAN_GAP * widest || first.deviation() > DEVIATION_GAP * sides[0].deviation();
        // Channels that a ReLU nearly always silences are no part of their own.
        if is_clear && sides.iter().all(|side| side.zeros < side.count / 2.0) {
            return [below, above].into_iter().flat_map(|side| clusters(side.to_vec(), positions)).collect();
        }
    }
    vec![members]
}

/// Sums over finite numbers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spread {
    count: f64,
    sum: f64,
    squares: f64,
    zeros: f64,
    outside_unit: f64,
}

impl Spread {
    pub(super) fn add(&mut self, x: f32) {
        if x.is_finite() {
            self.count += 1.0;
            self.sum += f64::from(x);
            self.squares += f64::from(x).powi(2);
            self.zeros += f64::from(x == 0.0);
            self.outside_unit += f64::from(!(0.0..=1.0).contains(&x));
        }
    }

    fn joined(members: &[usize], positions: &[Self]) -> Self {
        let total = |field: fn(&Self) -> f64| members.iter().map(|&at| field(&positions[at])).sum();
        Self {
            count: total(|spread| spread.count),
            sum: total(|spread| spread.sum),
            squares: total(|spread| spread.squares),
            zeros: total(|spread| spread.zeros),
            outside_unit: total(|spread| spread.outside_unit),
        }
    }

    fn mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0) - self.mean().powi(2)).max(0.0).sqrt()
    }

    /// The sum of squares about the mean. Numbers that differ only by the rounding of floats have their own.
    pub(super) fn power(&self) -> f64 {
        let is_constant = self.deviation() <= 1e-6 * self.mean().abs();
        if is_constant { self.squares } else { self.count * self.deviation().powi(2) }
    }
}
