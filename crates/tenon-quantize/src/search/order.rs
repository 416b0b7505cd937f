//! The order in which nodes are worth raising: greedily, by the noise that a step removes for the time that it adds.

use std::collections::BinaryHeap;

use tenon_ir::{DType, Graph, Result};

use crate::cost::{PRICE_OF_TIME, total_time};
use crate::samples::{Progress, Samples};
use crate::scheme::{NodeSet, Rounding, Scheme};
use crate::sensitivity::Backward;

/// Steps, each of which removes at least one rounding.
pub(super) struct Order {
    steps: Vec<Vec<usize>>,
    /// The noise that is expected at the outputs after each number of steps, from none to all.
    pub noise: Vec<f64>,
    /// Likewise, the time that has been added, as a share of the model's.
    time: Vec<f64>,
}

/// The noise that each rounding causes at the outputs.
pub(super) fn noises(
    mut pass: Backward,
    roundings: &[Rounding],
    corrects_biases: bool,
    samples: &dyn Samples,
    progress: Progress,
) -> Result<Vec<f64>> {
    let mut ask = |rounding: &Rounding| {
        let Some(gradient) = pass.gradient(rounding.value) else { return Ok([pass.b.operand(DType::F32, 0.0); 3]) };
        let operands: Vec<_> = rounding.operands.iter().map(|&operand| pass.forward(operand)).collect();
        let (exact, rounded) = (pass.forward(rounding.value), (rounding.simulate)(&mut pass.b, &operands)?);
        let error = pass.b.sub(rounded, exact)?;
        let effects = pass.b.mul(gradient, error)?;
        // The errors of one channel go together where an image is smooth. Those of different channels hardly do, and
        // squaring them apart makes a few samples enough.
        let (effect, of_shift) = (pass.channel_sums(effects)?, pass.channel_sums(gradient)?);
        Ok([pass.b.mul(effect, effect)?, pass.b.mul(effect, of_shift)?, pass.b.mul(of_shift, of_shift)?])
    };
    let questions = roundings.iter().map(&mut ask).collect::<Result<Vec<_>>>()?;
    let answers = pass.answer(questions.as_flattened(), samples, progress)?;
    let noise = |[whole, shared, of_shift]: &[Vec<f64>; 3]| {
        // What a shift of the channel explains, a corrected bias takes back.
        let explained =
            |at: usize| if corrects_biases && of_shift[at] > 0.0 { shared[at].powi(2) / of_shift[at] } else { 0.0 };
        (0..whole.len()).map(|at| (whole[at] - explained(at)).max(0.0)).sum()
    };
    Ok(answers.as_chunks().0.iter().map(noise).collect())
}

impl Order {
    pub(super) fn new(scheme: &dyn Scheme, graph: &Graph, roundings: &[Rounding], noises: &[f64]) -> Self {
        let costs: Vec<f64> = (0..graph.nodes().len()).map(|position| scheme.added_time(position) + 1.0).collect();
        let mut touching = vec![Vec::new(); costs.len()];
        for (position, rounding) in roundings.iter().enumerate() {
            rounding.nodes.iter().for_each(|&node| touching[node].push(position));
        }
        let mut state = Greedy { roundings, touching, is_raised: vec![false; costs.len()] };
        let price = |nodes: &[usize]| nodes.iter().map(|&node| costs[node]).sum::<f64>();
        let gain = |state: &Greedy, nodes: &[usize]| state.removed_by(nodes).iter().map(|&at| noises[at]).sum::<f64>();
        // The bits of floats that are not negative are in the order of their values.
        let entry = |state: &Greedy, rounding: usize| {
            let nodes = state.missing(rounding);
            (!nodes.is_empty()).then(|| ((gain(state, &nodes) / price(&nodes)).to_bits(), rounding))
        };

        let total_time = total_time(graph);
        let (mut steps, mut gains, mut time) = (Vec::new(), Vec::new(), vec![0.0]);
        let mut queue: BinaryHeap<_> = (0..roundings.len()).filter_map(|rounding| entry(&state, rounding)).collect();
        while let Some(best) = queue.pop() {
            let current = entry(&state, best.1);
            if current != Some(best) {
                queue.extend(current);
                continue;
            }
            let nodes = state.missing(best.1);
            gains.push(gain(&state, &nodes));
            time.push(time[steps.len()] + price(&nodes) / total_time);
            nodes.iter().for_each(|&node| state.is_raised[node] = true);
            queue.extend(state.touched_by(&nodes).into_iter().filter_map(|rounding| entry(&state, rounding)));
            steps.push(nodes);
        }
        // Summed from the end, since the last terms are tiny beside the first.
        let lasting = roundings.iter().zip(noises).filter(|(rounding, _)| rounding.nodes.is_empty());
        let mut noise = vec![lasting.map(|(_, noise)| noise).sum::<f64>(); steps.len() + 1];
        (0..steps.len()).rev().for_each(|step| noise[step] = noise[step + 1] + gains[step]);
        Self { steps, noise, time }
    }

    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    /// The number of steps after which the noise and the price of the time are least together.
    pub(super) fn worthwhile(&self) -> usize {
        let total = |steps: usize| self.noise[steps] + PRICE_OF_TIME * self.time[steps];
        (0..=self.len()).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)
    }

    pub(super) fn first(&self, steps: usize) -> NodeSet {
        self.steps[..steps].iter().flatten().copied().collect()
    }
}

struct Greedy<'a> {
    roundings: &'a [Rounding<'a>],
    /// For each node, the roundings that it takes part in.
    touching: Vec<Vec<usize>>,
    is_raised: Vec<bool>,
}

impl Greedy<'_> {
    /// The nodes that still keep a rounding alive.
    fn missing(&self, rounding: usize) -> Vec<usize> {
        self.roundings[rounding].nodes.iter().copied().filter(|&node| !self.is_raised[node]).collect()
    }

    fn touched_by(&self, nodes: &[usize]) -> NodeSet {
        nodes.iter().flat_map(|&node| &self.touching[node]).copied().collect()
    }

    /// The roundings that raising these sorted nodes would end.
    fn removed_by(&self, nodes: &[usize]) -> Vec<usize> {
        let will_be_raised = |node: &usize| self.is_raised[*node] || nodes.binary_search(node).is_ok();
        self.touched_by(nodes).into_iter().filter(|&at| self.roundings[at].nodes.iter().all(will_be_raised)).collect()
    }
}
