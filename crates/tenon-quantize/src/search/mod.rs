//! Finds few and cheap nodes whose higher precision brings every output to a signal-to-noise ratio.
//!
//! One backward pass predicts what each rounding costs the outputs, which gives an [`Order`]. How many of its steps are
//! needed is then measured on the quantized model itself, in a handful of runs that the prediction guides.

mod order;

use std::collections::BTreeMap;

use tenon_ir::{Error, Model, Result, error};

use crate::measure::{Distance, Reference};
use crate::report::{decibels, name_of};
use crate::samples::{Progress, Samples};
use crate::scheme::{NodeSet, Rounding, Scheme};
use crate::sensitivity::Backward;
use order::Order;

/// Measurements that go to finding fewer steps, once enough are known.
const REFINEMENTS: usize = 3;
/// A demand that cannot be met is followed to within this many decibels of the best there is.
const NEAR_BEST: f64 = 1.0;
const NAMED_LAYERS: usize = 3;

/// What the outputs must reach, in decibels.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Demand {
    /// A model below this is refused.
    pub floor: f64,
    /// As many nodes are raised as it takes to reach this, or to come near the best that can be had.
    pub need: f64,
    /// Beyond that and up to this, only those that remove much noise for the time that they add.
    pub aim: f64,
}

impl Demand {
    pub(crate) const fn exactly(decibels: f64) -> Self {
        Self { floor: decibels, need: decibels, aim: decibels }
    }
}

/// A quantized model, and how its outputs compare.
pub(crate) struct Candidate {
    pub raised: NodeSet,
    pub model: Model,
    pub distances: Vec<Distance>,
}

impl Candidate {
    fn noise(&self) -> f64 {
        self.distances.iter().map(|distance| distance.noise).fold(0.0, f64::max)
    }

    fn reaches(&self, wanted: f64) -> bool {
        wanted <= 0.0 || decibels(self.noise()) >= wanted
    }
}

pub(crate) struct Search<'a> {
    pub scheme: &'a dyn Scheme,
    /// The float model that the scheme quantizes.
    pub model: &'a Model,
    pub reference: &'a Reference,
    /// What the prediction is made on.
    pub samples: &'a dyn Samples,
    pub progress: Progress<'a>,
}

impl Search<'_> {
    pub(crate) fn run(&self, demand: Demand) -> Result<Candidate> {
        let plain = self.candidate(NodeSet::new())?;
        if plain.reaches(demand.aim) {
            return Ok(plain);
        }
        let roundings = self.scheme.roundings();
        let pass = Backward::new(self.model, self.reference)?;
        let noises = order::noises(pass, &roundings, self.scheme.corrects_biases(), self.samples, self.progress)?;
        let order = Order::new(self.scheme, &self.model.graph, &roundings, &noises);
        let mut trials = Trials { search: self, order: &order, measured: BTreeMap::from([(0, plain)]) };

        let worthwhile = if demand.need < demand.aim { order.worthwhile() } else { 0 };
        let mut steps = trials.fewest(demand.aim, worthwhile)?;
        if steps.is_none() && trials.measure(worthwhile)?.reaches(demand.need) {
            steps = Some(worthwhile);
        }
        if steps.is_none() {
            steps = trials.fewest(demand.need, order.len())?;
        }
        if steps.is_none() && demand.floor < demand.need {
            let best = decibels(trials.measure(order.len())?.noise());
            steps = trials.fewest((best - NEAR_BEST).max(demand.floor), order.len())?;
        }
        match steps.and_then(|steps| trials.measured.remove(&steps)) {
            Some(candidate) => Ok(candidate),
            None => Err(self.refusal(demand.floor, trials.measure(order.len())?, &roundings, &noises)),
        }
    }

    fn candidate(&self, raised: NodeSet) -> Result<Candidate> {
        let model = self.scheme.build(&raised)?;
        Ok(Candidate { distances: self.reference.distances(&model)?, model, raised })
    }

    fn refusal(&self, floor: f64, best: &Candidate, roundings: &[Rounding], noises: &[f64]) -> Error {
        let outputs = self.model.outputs.iter().zip(&best.distances);
        let worst = outputs.max_by(|a, b| a.1.noise.total_cmp(&b.1.noise)).map_or("", |(port, _)| &port.name);
        let mut ranked: Vec<_> = roundings.iter().zip(noises).collect();
        ranked.sort_by(|a, b| b.0.nodes.is_empty().cmp(&a.0.nodes.is_empty()).then(b.1.total_cmp(a.1)));
        let mut names: Vec<String> = Vec::new();
        for node in ranked.iter().filter_map(|(rounding, _)| self.model.graph.producer(rounding.value)) {
            let name = format!("{:?}", name_of(node));
            names.extend((names.len() < NAMED_LAYERS && !names.contains(&name)).then_some(name));
        }
        let culprits = if names.is_empty() { String::new() } else { format!("; most is lost at {}", names.join(", ")) };
        error!(
            "{floor} dB cannot be reached: with every layer at higher precision, the output {worst:?} has {:.1} dB{culprits}",
            decibels(best.noise())
        )
        .with_help("leave out --integer-only, --input-type and --output-type, or accept less with --min-sqnr")
    }
}

/// The numbers of steps that have been measured.
struct Trials<'a> {
    search: &'a Search<'a>,
    order: &'a Order,
    measured: BTreeMap<usize, Candidate>,
}

impl Trials<'_> {
    fn measure(&mut self, steps: usize) -> Result<&Candidate> {
        if !self.measured.contains_key(&steps) {
            (self.search.progress)("choosing precisions", self.measured.len(), self.measured.len() + REFINEMENTS)?;
            self.measured.insert(steps, self.search.candidate(self.order.first(steps))?);
        }
        Ok(&self.measured[&steps])
    }

    /// Few steps that reach `wanted`, if any number up to `most` does.
    fn fewest(&mut self, wanted: f64, most: usize) -> Result<Option<usize>> {
        let (mut refinements, mut stride) = (0, 1);
        loop {
            let enough = self.measured.range(..=most).find(|(_, found)| found.reaches(wanted)).map(|(&steps, _)| steps);
            let Some((&too_few, short)) = self.measured.range(..enough.unwrap_or(most + 1)).next_back() else {
                return Ok(enough);
            };
            let last = enough.map_or(most, |enough| enough - 1);
            if too_few == last || refinements == REFINEMENTS {
                return Ok(enough);
            }
            // The prediction is trusted for how the noise falls, and the last measurement for where it stands.
            let allowed = self.order.noise[too_few] * 10f64.powf(-wanted / 10.0) / short.noise();
            let predicted = self.order.noise.partition_point(|&noise| noise > allowed);
            let next = match enough {
                Some(enough) if predicted >= enough => (too_few + enough).div_ceil(2),
                Some(_) => predicted.max(too_few + 1),
                // Doubling bounds the number of measurements where the prediction is poor.
                None => predicted.max(too_few + stride),
            };
            (refinements, stride) = (refinements + usize::from(enough.is_some()), stride * 2);
            self.measure(next.min(last))?;
        }
    }
}
