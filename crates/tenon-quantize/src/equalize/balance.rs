//! Chooses each channel's factor by the noise that is expected at the model's outputs.
//!
//! A channel that grows has finer steps, and the weights that read it get coarser ones. So the channels are first
//! brought to fill their tensors' ranges, and each then gives some of that back, the more the less it matters. Both
//! steps are blind to how the source happened to scale its channels.

use tenon_ir::{DType, Graph, Value};

use super::channels::{Channel, Channels};
use super::regions::{Region, Regions};
use super::roles::Role;
use crate::cost::{PASS, PRICE_OF_TIME, elements, total_time};
use crate::gates::GateForm;
use crate::integer::Outline;

/// The power of its importance that a channel's share of the range is. At 1, only the weights would be served.
const SUMMED_YIELD: f64 = 0.35;
/// Without weights to share the loss, the yield is only room for inputs beyond the samples.
const PLAIN_YIELD: f64 = 0.25;
/// With 16 bits, activations have precision to spare.
const WIDE_YIELD: f64 = 0.9;
/// A channel that was nearly silent on the samples may not be on other inputs. It is taken to have at least this share
/// of the greatest importance, but to grow by no more than `MAX_AWAKENING`.
const MIN_IMPORTANCE: f64 = 1.0 / 64.0;
const MAX_AWAKENING: f64 = 16.0;
/// The square of a row's largest weight over that of a typical one in its largest column.
const WEIGHT_PEAK: f64 = 4.0;
/// Float ops are added only where they cut a region's noise to this share,
const WORTH_FLOAT_OPS: f64 = 1.0 / 3.0;
/// and only if it was above this share of what varies about each channel's mean, which is 33 dB.
const NOTICEABLE_NOISE: f64 = 5e-4;
/// A gate with factors is three ops in place of one table lookup. Where the search can mend a loss in float, those two
/// more must remove this many hundredths of the noise for each hundredth of the time.
const GATE_PREMIUM: f64 = 16.0;

/// A region's channels become `(x - shifts) * factors`. Both are by the factor's number, and may be empty.
#[derive(Clone, Default)]
pub(super) struct Change {
    pub factors: Vec<f64>,
    pub shifts: Vec<f64>,
}

/// One for each region.
pub(super) fn choose(graph: &Graph, regions: &Regions, channels: &Channels, outline: &Outline) -> Vec<Change> {
    let offers = |region: &Region| {
        let balance = Balance::new(region, channels, outline.dtype())?;
        let changes = balance.changes(regions).into_iter().map(|change| (balance.noise(&change), change));
        Some(changes.filter(|(noise, _)| noise.is_finite()).collect::<Vec<_>>())
    };
    let offers: Vec<_> = regions.all.iter().map(|region| offers(region).unwrap_or_default()).collect();
    let least = |offers: &Vec<(f64, Change)>| offers.iter().map(|(noise, _)| *noise).reduce(f64::min);
    // A hundredth more time is worth a hundredth less noise.
    let price = offers.iter().filter_map(least).sum::<f64>();
    let gate_price =
        if outline.has_costly_gates { (GATE_PREMIUM * price).min(PRICE_OF_TIME).max(price) } else { price };
    let total_time = total_time(graph);

    let best = |(region, offers): (&Region, Vec<(f64, Change)>)| {
        let pass = |&value: &Value| PASS * elements(graph, value) / total_time;
        let edges = price * region.entries.iter().chain(&region.exits).map(pass).sum::<f64>();
        let gates = region.gates.iter().map(|&gate| 2.0 * pass(&graph.nodes()[gate].outputs[0]));
        let gates = gate_price * gates.sum::<f64>();
        let unchanged = offers.first().map_or(0.0, |(noise, _)| *noise);
        let measured = region.rounded.first().and_then(|value| channels.get(value)).into_iter().flatten();
        let varying: f64 = measured.map(|channel| channel.sensitivity * channel.variance).sum();
        let noticeable = NOTICEABLE_NOISE * varying.min(1.0);
        let total = |(noise, change): &(f64, Change)| {
            let (scales, shifts) = (f64::from(!change.factors.is_empty()), f64::from(!change.shifts.is_empty()));
            let is_futile =
                edges * (scales + shifts) > 0.0 && (*noise >= WORTH_FLOAT_OPS * unchanged || unchanged < noticeable);
            if is_futile { f64::INFINITY } else { noise + scales * (edges + gates) + shifts * edges }
        };
        offers.into_iter().min_by(|a, b| total(a).total_cmp(&total(b))).map(|(_, change)| change).unwrap_or_default()
    };
    regions.all.iter().zip(offers).map(best).collect()
}

/// A region with its measurements.
struct Balance<'a> {
    region: &'a Region,
    channels: &'a Channels,
    dtype: DType,
}

impl<'a> Balance<'a> {
    fn new(region: &'a Region, channels: &'a Channels, dtype: DType) -> Option<Self> {
        let is_finite = |channel: &Channel| channel.variance.is_finite() && channel.mean.is_finite();
        let is_measured = |value| channels.get(value).is_some_and(|all| !all.is_empty() && all.iter().all(is_finite));
        let values = || region.rounded.iter().chain(&region.capped).chain(&region.summed);
        (!region.is_fixed && !region.rounded.is_empty() && values().all(is_measured)).then_some(Self {
            region,
            channels,
            dtype,
        })
    }

    /// The changes that are possible, with none as the first.
    fn changes(&self, regions: &Regions) -> Vec<Change> {
        let region = self.region;
        let is_product = |&gate: &usize| matches!(regions.roles[gate], Role::Gate(_, GateForm::Product));
        let needs_grid = region.gates.iter().any(is_product);
        let mut changes = vec![Change::default()];
        if !region.needs_zero && region.entries.len() + region.exits.len() > 0 {
            let mut shifts = vec![0.0; region.factor_count];
            self.each(region.rounded[0], &Change::default())
                .for_each(|(number, channel)| shifts[number] = channel.mean);
            changes.push(Change { factors: Vec::new(), shifts });
        }
        for shifted in changes.clone().into_iter().filter(|_| !needs_grid || region.capped.is_empty()) {
            let factors = self.within_caps(self.yielding(self.filling(shifted.clone())));
            changes.push(Change { factors: if needs_grid { on_grid(factors) } else { factors }, ..shifted });
        }
        changes.retain(|change| change.factors.iter().all(|&factor| (factor as f32).is_normal()));
        changes
    }

    /// A value's channels as the change leaves them, each with the number of its factor.
    fn each<'s>(&'s self, value: Value, change: &'s Change) -> impl Iterator<Item = (usize, Channel)> + 's {
        self.region.values[&value].iter().zip(&self.channels[&value]).map(|(&number, channel)| {
            let factor = change.factors.get(number).copied().unwrap_or(1.0);
            let changed = |x: f64| (x - change.shifts.get(number).copied().unwrap_or(0.0)) * factor;
            let channel = Channel {
                low: changed(channel.low),
                high: changed(channel.high),
                mean: changed(channel.mean),
                variance: channel.variance * factor * factor,
                sensitivity: channel.sensitivity / (factor * factor),
            };
            (number, channel)
        })
    }

    /// The variance of the error that rounding the value adds to each element.
    fn rounding_error(&self, value: Value, change: &Change) -> f64 {
        let extremes =
            |(low, high): (f64, f64), (_, channel): (_, Channel)| (low.min(channel.low), high.max(channel.high));
        let (low, high) = self.each(value, change).fold((0.0, 0.0), extremes);
        let step = if self.dtype == DType::I16 { high.max(-low) / 16384.0 } else { (high - low) / 255.0 };
        step * step / 12.0
    }

    /// For each factor, the noise at the outputs from rounding its channels.
    fn activation_noises(&self, change: &Change) -> Vec<f64> {
        let mut noises = vec![0.0; self.region.factor_count];
        for &value in &self.region.rounded {
            let error = self.rounding_error(value, change);
            self.each(value, change).for_each(|(number, channel)| noises[number] += error * channel.sensitivity);
        }
        noises
    }

    /// A channel's sensitivity stands for the size of the weights that read it, of which the largest set the step.
    fn noise(&self, change: &Change) -> f64 {
        let of_weights = |&value: &Value| {
            let add = |(variance, peak): (f64, f64), (_, channel): (_, Channel)| {
                (variance + channel.variance, peak.max(channel.sensitivity))
            };
            let (variance, peak) = self.each(value, change).fold((0.0, 0.0), add);
            variance * peak * WEIGHT_PEAK / (127.0 * 127.0 * 12.0)
        };
        self.activation_noises(change).iter().sum::<f64>() + self.region.summed.iter().map(of_weights).sum::<f64>()
    }

    /// For each factor, how much of a range of length 1 the value's channel takes, with the best place for zero.
    fn extents(&self, value: Value, change: &Change) -> Vec<f64> {
        const PLACES: usize = 16;
        let channels: Vec<_> = self.each(value, change).collect();
        let extent = |channel: &Channel, below: f64| (channel.high / (1.0 - below)).max(-channel.low / below).max(0.0);
        let noise = |below: f64| channels.iter().map(|(_, c)| c.sensitivity * extent(c, below).powi(2)).sum::<f64>();
        let places = (0..=PLACES).map(|place| (place as f64 / PLACES as f64).clamp(1e-3, 1.0 - 1e-3));
        let below = places.min_by(|&a, &b| noise(a).total_cmp(&noise(b))).unwrap_or(0.5);
        let mut extents = vec![0.0; self.region.factor_count];
        channels.iter().for_each(|(number, channel)| extents[*number] = extent(channel, below).max(extents[*number]));
        extents
    }

    /// The factors that let each channel fill the range of at least one value. It is infinite for a silent channel.
    ///
    /// The values' ranges start at a typical channel's, and are then moved one at a time for as long as that helps.
    fn filling(&self, change: Change) -> Change {
        /// Bounds the search in regions with very many values, where it would take quadratic time.
        const MAX_MOVES: usize = 256;
        let extents: Vec<Vec<f64>> = self.region.rounded.iter().map(|&value| self.extents(value, &change)).collect();
        let typical = |(&value, extents): (&Value, &Vec<f64>)| {
            let weighted = self.each(value, &change).map(|(number, channel)| (extents[number], channel.sensitivity));
            let weighted: Vec<_> = weighted.filter(|(extent, _)| *extent > 0.0).collect();
            let weight = |&(extent, sensitivity): &(f64, f64)| sensitivity * extent * extent + f64::MIN_POSITIVE;
            let total: f64 = weighted.iter().map(weight).sum();
            weighted.iter().map(|pair| weight(pair) / total * pair.0.ln()).sum::<f64>().exp()
        };
        let mut ranges: Vec<f64> = self.region.rounded.iter().zip(&extents).map(typical).collect();
        let with_ranges = |ranges: &[f64]| {
            let factor = |number: usize| {
                ranges
                    .iter()
                    .zip(&extents)
                    .map(|(range, extents)| range / extents[number])
                    .fold(f64::INFINITY, f64::min)
            };
            Change { factors: (0..self.region.factor_count).map(factor).collect(), shifts: change.shifts.clone() }
        };
        let noise = |ranges: &[f64]| self.activation_noises(&with_ranges(ranges)).iter().sum::<f64>();
        let (mut least, count) = (noise(&ranges), ranges.len());
        let steps = [4.0, 2.0, 2.0, 1.4, 1.4, 1.2].into_iter().flat_map(|step: f64| [step, step.recip()]);
        for (step, value) in steps.flat_map(|step| (0..count).map(move |value| (step, value))).take(MAX_MOVES) {
            ranges[value] *= step;
            match noise(&ranges) {
                less if less < least => least = less,
                _ => ranges[value] /= step,
            }
        }
        with_ranges(&ranges)
    }

    /// Smaller factors for the channels that matter less.
    fn yielding(&self, filling: Change) -> Change {
        let power = match self.dtype {
            DType::I16 => WIDE_YIELD,
            _ if self.region.summed.is_empty() => PLAIN_YIELD,
            _ => SUMMED_YIELD,
        };
        let importances: Vec<f64> = self.activation_noises(&filling).iter().map(|noise| noise.sqrt()).collect();
        let greatest = importances.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let yielded = |(factor, importance): (&f64, &f64)| {
            let share = importance / greatest;
            factor * share.max(MIN_IMPORTANCE).powf(power) / (MIN_IMPORTANCE / share).clamp(1.0, MAX_AWAKENING)
        };
        let mut change = Change { factors: filling.factors.iter().zip(&importances).map(yielded).collect(), ..filling };
        self.quieten_silent(&mut change);
        change
    }

    /// A channel that is always zero tells nothing of its size. It gets the factor that makes its weights typical.
    fn quieten_silent(&self, change: &mut Change) {
        let mut sensitivities = vec![0.0; self.region.factor_count];
        for &value in &self.region.rounded {
            self.each(value, &Change::default())
                .for_each(|(number, channel)| sensitivities[number] += channel.sensitivity);
        }
        let median = |numbers: &mut dyn Iterator<Item = f64>| {
            let mut numbers: Vec<f64> = numbers.filter(|number| number.is_normal()).collect();
            numbers.sort_by(f64::total_cmp);
            numbers.get(numbers.len() / 2).copied().unwrap_or(1.0)
        };
        let typical_factor = median(&mut change.factors.iter().copied());
        let typical_weight =
            median(&mut sensitivities.iter().zip(&change.factors).map(|(s, factor)| s.sqrt() / factor));
        for (factor, sensitivity) in change.factors.iter_mut().zip(sensitivities) {
            if !factor.is_finite() {
                *factor = if sensitivity > 0.0 { sensitivity.sqrt() / typical_weight } else { typical_factor };
            }
        }
    }

    /// Under a clamp's upper bound a channel may grow into the room that it has, and beyond the samples only saturates.
    fn within_caps(&self, change: Change) -> Vec<f64> {
        let mut rooms = vec![f64::INFINITY; self.region.factor_count];
        for value in &self.region.capped {
            let top = self.channels[value].iter().map(|channel| channel.high).fold(0.0, f64::max);
            for (&number, channel) in self.region.values[value].iter().zip(&self.channels[value]) {
                rooms[number] = rooms[number].min(top / channel.high);
            }
        }
        let scale = rooms.iter().zip(&change.factors).map(|(room, factor)| room / factor).fold(f64::INFINITY, f64::min);
        match self.region.capped.is_empty() {
            true => change.factors,
            false => change.factors.iter().map(|factor| (factor * scale).max(1.0)).collect(),
        }
    }
}

/// The nearest factors, none larger, whose reciprocals 8 bits hold exactly.
fn on_grid(factors: Vec<f64>) -> Vec<f64> {
    let step = factors.iter().map(|factor| factor.recip()).fold(0.0, f64::max) / 255.0;
    factors.iter().map(|factor| ((factor.recip() / step).ceil().min(255.0) * step).recip()).collect()
}
