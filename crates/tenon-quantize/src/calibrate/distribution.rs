//! The numbers that one value took.

use tenon_ir::{Affine, Tensor};

use crate::report::relative;

const BINS: usize = 4096;
/// An axis longer than this counts positions, not kinds of quantity.
const MAX_SLICES: usize = 1024;
/// Rare large activations are often the ones that decide, so their error counts for more than its square says.
const CLIPPING_WEIGHT: f64 = 8.0;

/// An interval of reals that includes zero, as every scale's does.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Range {
    pub low: f32,
    pub high: f32,
}

impl Range {
    pub(crate) const ALL: Self = Self { low: f32::NEG_INFINITY, high: f32::INFINITY };

    /// A NaN makes it unbounded.
    pub(crate) fn of(numbers: &[f32]) -> Self {
        const LANES: usize = 16;
        // Separate lanes and plain comparisons let the compiler use vectors.
        let (mut lows, mut highs, mut nans) = ([0f32; LANES], [0f32; LANES], [false; LANES]);
        let mut add = |run: &[f32]| {
            for (lane, &x) in run.iter().enumerate() {
                lows[lane] = if x < lows[lane] { x } else { lows[lane] };
                highs[lane] = if x > highs[lane] { x } else { highs[lane] };
                nans[lane] |= x.is_nan();
            }
        };
        let (runs, rest) = numbers.as_chunks::<LANES>();
        runs.iter().for_each(|run| add(run));
        add(rest);
        let (low, high) = (lows.into_iter().fold(0.0, f32::min), highs.into_iter().fold(0.0, f32::max));
        if nans.contains(&true) { Self::ALL } else { Self { low, high } }
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(crate) fn within(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub(crate) fn times(self, factor: f32) -> Self {
        Self { low: self.low * factor, high: self.high * factor }
    }

    pub(crate) fn magnitude(self) -> f32 {
        self.high.max(-self.low)
    }
}

/// Everything here merges exactly, so the order of the samples does not matter.
#[derive(Debug, Clone, Default)]
pub(crate) struct Distribution {
    pub extremes: Range,
    pub has_fractions: bool,
    /// The size of the last axis.
    channels: usize,
    /// The least of the rows' largest elements, along the axis that a softmax takes.
    pub lowest_peak: Option<f32>,
    softmax_axis: Option<usize>,
    /// For each short axis, the magnitude at each of its positions. `None` if that is not of interest.
    slices: Option<Vec<Vec<f32>>>,
    /// Counts of the numbers other than zero, which rounding does not change. Zero lies between the middle bins.
    bins: Vec<u64>,
    /// A power of two, so that a wider bin is a whole number of narrower ones.
    bin_width: f64,
}

impl Distribution {
    pub(super) fn new(softmax_axis: Option<usize>, watches_slices: bool) -> Self {
        Self { softmax_axis, slices: watches_slices.then(Vec::new), ..Self::default() }
    }

    /// Takes in only the numbers' extremes.
    pub(super) fn cover(&mut self, numbers: &[f32]) {
        self.extremes = self.extremes.union(Range::of(numbers));
        self.has_fractions = self.has_fractions || numbers.iter().any(|x| x.fract() != 0.0);
    }

    pub(super) fn add(&mut self, tensor: &Tensor) {
        let numbers = tensor.values::<f32>();
        self.cover(&numbers);
        if numbers.is_empty() || !self.extremes.magnitude().is_finite() {
            return;
        }
        self.count(&numbers);
        let shape = tensor.shape();
        self.channels = self.channels.max(shape.last().copied().unwrap_or(1));
        let inner = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        if let Some(axis) = self.softmax_axis {
            for rows in numbers.chunks(shape[axis] * inner(axis)) {
                let peak = |row| rows[row..].iter().step_by(inner(axis)).copied().fold(f32::MIN, f32::max);
                self.lowest_peak = (0..inner(axis)).map(peak).chain(self.lowest_peak).reduce(f32::min);
            }
        }
        if let Some(slices) = &mut self.slices {
            slices.resize(shape.len(), Vec::new());
            for (axis, magnitudes) in
                slices.iter_mut().enumerate().filter(|(axis, _)| (2..=MAX_SLICES).contains(&shape[*axis]))
            {
                magnitudes.resize(magnitudes.len().max(shape[axis]), 0.0);
                for (run, position) in numbers.chunks(inner(axis)).zip((0..shape[axis]).cycle()) {
                    magnitudes[position] = run.iter().fold(magnitudes[position], |largest, x| largest.max(x.abs()));
                }
            }
        }
    }

    fn count(&mut self, numbers: &[f32]) {
        let magnitude = f64::from(self.extremes.magnitude());
        if magnitude == 0.0 {
            return;
        }
        let width = (magnitude.log2().floor() + 1.0).exp2() / (BINS / 2) as f64;
        let density = width.recip();
        let bin = |x: f64| ((x * density + (BINS / 2) as f64) as i32 as usize).min(BINS - 1);
        if width != self.bin_width {
            let mut wider = vec![0; BINS];
            self.filled_bins().for_each(|(centre, count)| wider[bin(centre)] += count as u64);
            (self.bins, self.bin_width) = (wider, width);
        }
        for &x in numbers {
            self.bins[bin(x.into())] += u64::from(x != 0.0);
        }
    }

    /// The centre and the count of each.
    fn filled_bins(&self) -> impl Iterator<Item = (f64, f64)> {
        let centre = |bin: usize| (bin as f64 + 0.5 - (BINS / 2) as f64) * self.bin_width;
        self.bins
            .iter()
            .enumerate()
            .filter(|(_, count)| **count > 0)
            .map(move |(bin, &count)| (centre(bin), count as f64))
    }

    /// The least magnitude that a whole slice along some axis has, if it is not always zero.
    pub(crate) fn smallest_slice(&self) -> Option<f32> {
        self.slices.iter().flatten().flatten().copied().filter(|&magnitude| magnitude > 0.0).reduce(f32::min)
    }

    /// By how much new numbers can be expected to exceed those seen. The fewer were seen, the more.
    ///
    /// Where channels have been scaled to fill the range, each has only its own numbers to go by.
    pub(crate) fn headroom(&self, is_equalized: bool) -> f32 {
        let sharers = if is_equalized { self.channels.max(1) as f32 } else { 1.0 };
        let count = self.bins.iter().sum::<u64>() as f32 / sharers;
        (1.0 + 4.0 / count.max(1.0).sqrt()).min(2.0)
    }

    /// The range whose 8-bit values give the least squared error, from rounding inside it and from clipping outside.
    pub(crate) fn best_range(&self) -> Range {
        const CANDIDATES: usize = 64;
        let bins: Vec<(f64, f64)> = self.filled_bins().collect();
        let error = |range: Range| {
            let (low, high) = (f64::from(range.low), f64::from(range.high));
            let rounding = ((high - low) / 255.0).powi(2) / 12.0;
            bins.iter()
                .map(|&(x, count)| count * (rounding + CLIPPING_WEIGHT * (x - x.clamp(low, high)).powi(2)))
                .sum::<f64>()
        };
        let fractions = || (1..=CANDIDATES).rev().map(|step| step as f32 / CANDIDATES as f32);
        let least = |ranges: &mut dyn Iterator<Item = Range>| {
            ranges
                .map(|range| (range, error(range)))
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(self.extremes, |best| best.0)
        };
        let Range { low, high } = self.extremes;
        let top = least(&mut fractions().map(|fraction| Range { low, high: high * fraction }));
        least(&mut fractions().map(|fraction| Range { low: low * fraction, ..top }))
    }

    /// The power of the error that rounding to `affine` causes, as a share of the signal's. Readers see only what is
    /// `visible`.
    pub(crate) fn noise(&self, affine: Affine, visible: Range) -> f64 {
        let [low, high] = <[i32; 2]>::from(affine.bounds()).map(|q| f64::from(affine.dequantize(q)));
        let (mut noise, mut signal) = (0.0, 0.0);
        for (centre, count) in self.filled_bins() {
            let x = centre.clamp(visible.low.into(), visible.high.into());
            let clipping = ((x - x.clamp(low, high)).abs() - self.bin_width / 2.0).max(0.0);
            let rounding = if x == centre {
                (f64::from(affine.scale).powi(2) / 12.0).min(x * x + self.bin_width.powi(2))
            } else {
                0.0
            };
            noise += count * (rounding + clipping * clipping);
            signal += count * x * x;
        }
        relative(noise, signal)
    }
}
