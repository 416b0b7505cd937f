//! The means and covariances of what a layer's weights are multiplied with.

use std::ops::Range;

use rayon::prelude::*;
use tenon_ir::op::WindowAxis;
use tenon_ir::{Dim, Graph, Node, Op, Tensor};

use crate::weights::float_constant;

/// Covariances are kept within runs of at most this many weights, so that time and memory are linear in the layer.
const MAX_BLOCK: usize = 160;
/// The least share of the mean variance that is added to each, since new inputs vary in ways that the samples did not.
const MIN_DAMPING: f64 = 0.01;

/// How the inputs of one element of a layer's result are found.
#[derive(Debug, Clone)]
pub(crate) struct Patch {
    /// Empty for a fully connected layer.
    window: Vec<WindowAxis>,
    groups: usize,
    /// The number of weights of one output channel.
    width: usize,
}

impl Patch {
    /// Whether the two give patches of one layout.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.groups, self.width) == (other.groups, other.width)
    }

    /// At most `count` patches from all over `x`, each as its groups in turn and in the order of the weights.
    pub(super) fn gather(&self, x: &Tensor, count: usize, sample: usize) -> Vec<f32> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let (numbers, shape) = (x.values::<f32>(), x.shape());
        let channels = shape[shape.len() - 1];
        let sizes = &shape[shape.len() - 1 - self.window.len()..shape.len() - 1];
        let known = |dim: &Dim| dim.known().unwrap_or(0);
        let outputs: Vec<usize> =
            self.window.iter().zip(sizes).map(|(axis, &size)| known(&axis.output(&size.into())) as usize).collect();
        let (image, positions) = (sizes.iter().product::<usize>() * channels, outputs.iter().product::<usize>());
        let total = numbers.len().checked_div(image).unwrap_or(0) * positions;
        let (count, depth) = (count.min(total), channels / self.groups);

        let mut patches = vec![0.0; count * self.groups * self.width];
        for (row, patch) in patches.chunks_mut(self.groups * self.width).enumerate() {
            // One from each of `count` equal parts, at a place that differs from part to part and sample to sample.
            let jitter = ((sample * count + row) as f64 * GOLDEN_RATIO).fract();
            let chosen = (((row as f64 + jitter) * total as f64 / count as f64) as usize).min(total - 1);
            'taps: for tap in 0..self.width / depth {
                let (mut position, mut taps) = (chosen % positions, tap);
                let (mut offset, mut stride) = (chosen / positions * image, channels);
                for ((axis, &size), &output) in self.window.iter().zip(sizes).zip(&outputs).rev() {
                    let padded = position % output * axis.stride + taps % axis.size * axis.dilation;
                    let inside = padded.checked_sub(known(&axis.before) as usize).filter(|&at| at < size);
                    let Some(at) = inside else { continue 'taps };
                    (position, taps) = (position / output, taps / axis.size);
                    (offset, stride) = (offset + at * stride, stride * size);
                }
                for (group, pixel) in patch.chunks_mut(self.width).zip(numbers[offset..][..channels].chunks(depth)) {
                    group[tap * depth..][..depth].copy_from_slice(pixel);
                }
            }
        }
        patches
    }
}

/// Sums over patches.
#[derive(Debug, Clone)]
pub(crate) struct Moments {
    patch: Patch,
    count: usize,
    /// For each group, its blocks in turn.
    blocks: Vec<Sums>,
}

#[derive(Debug, Clone)]
struct Sums {
    group: usize,
    columns: Range<usize>,
    /// The first patch. The sums are of differences from it, so that a large mean does not swamp the variance.
    origin: Vec<f32>,
    sums: Vec<f64>,
    /// A lower triangle, row by row.
    products: Vec<f32>,
}

/// The statistics of a run of a patch's columns.
pub(crate) struct Block {
    pub columns: Range<usize>,
    pub means: Vec<f64>,
    /// The mean of the columns' variances.
    pub variance: f64,
    /// The lower Cholesky factor of the damped covariance over `variance`, row by row.
    factor: Vec<f32>,
}

impl Block {
    /// A row of the factor, up to and with its diagonal element, which is positive.
    pub(crate) fn factor_row(&self, row: usize) -> &[f32] {
        &self.factor[triangle(row)..triangle(row + 1)]
    }
}

fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

impl Moments {
    /// `None` unless the node is a convolution or a fully connected layer with constant float weights to round.
    pub(super) fn new(graph: &Graph, node: &Node) -> Option<Self> {
        let (window, groups) = match &node.op {
            Op::Conv { window, groups } => (window.clone(), *groups),
            Op::FullyConnected { .. } => (Vec::new(), 1),
            _ => return None,
        };
        let weights = float_constant(graph, node.inputs[1])?;
        // Padding that depends on the input's size is a small part of the patches, and is left out of them.
        let fixed = |width: &Dim| width.known().unwrap_or(0);
        let window = window.iter().map(|axis| axis.padded(fixed(&axis.before), fixed(&axis.after))).collect();
        // A filter of one weight has a scale of its own, and so is exact.
        let width = Some(weights.len() / weights.shape()[0]).filter(|&width| width > 1)?;
        let size = width.div_ceil(width.div_ceil(MAX_BLOCK));
        let block = |group, start: usize| {
            let columns = start..width.min(start + size);
            let (sums, products) = (vec![0.0; columns.len()], vec![0.0; triangle(columns.len())]);
            Sums { group, columns, origin: Vec::new(), sums, products }
        };
        let blocks = (0..groups).flat_map(|group| (0..width).step_by(size).map(move |start| block(group, start)));
        Some(Self { patch: Patch { window, groups, width }, count: 0, blocks: blocks.collect() })
    }

    pub(super) fn patch(&self) -> &Patch {
        &self.patch
    }

    pub(super) fn add(&mut self, patches: &[f32]) {
        let Patch { groups, width, .. } = self.patch;
        self.count += patches.len() / (groups * width);
        self.blocks.par_iter_mut().for_each(|block| {
            let mut differences = vec![0.0; block.columns.len()];
            for patch in patches.chunks(groups * width) {
                block.add(&patch[block.group * width..][block.columns.clone()], &mut differences);
            }
        });
    }

    /// For each group, its blocks.
    pub(crate) fn factor(&self) -> Vec<Vec<Block>> {
        let groups = self.blocks.par_chunks(self.blocks.len() / self.patch.groups);
        groups.map(|blocks| blocks.par_iter().map(|sums| sums.factor(self.count.max(1) as f64)).collect()).collect()
    }
}

impl Sums {
    fn add(&mut self, columns: &[f32], differences: &mut [f32]) {
        if self.origin.is_empty() {
            self.origin = columns.to_vec();
        }
        for (difference, (x, origin)) in differences.iter_mut().zip(columns.iter().zip(&self.origin)) {
            *difference = x - origin;
        }
        for (row, &x) in differences.iter().enumerate().filter(|(_, x)| **x != 0.0) {
            self.sums[row] += f64::from(x);
            let products = &mut self.products[triangle(row)..triangle(row + 1)];
            products.iter_mut().zip(&*differences).for_each(|(product, y)| *product += x * y);
        }
    }

    fn factor(&self, count: f64) -> Block {
        let size = self.columns.len();
        let shifts: Vec<f64> = self.sums.iter().map(|sum| sum / count).collect();
        let covariance = |i: usize, j: usize| f64::from(self.products[triangle(i) + j]) / count - shifts[i] * shifts[j];
        let variance = (0..size).map(|i| covariance(i, i)).sum::<f64>() / size as f64;
        let varies = variance > 0.0 && variance.is_finite();
        // Few patches leave most directions unseen, which must not look like safe places for error.
        let damping = MIN_DAMPING.max(size as f64 / count);

        let mut factor = vec![0.0; triangle(size)];
        for i in 0..size {
            for j in 0..=i {
                let known: f64 =
                    factor[triangle(i)..][..j].iter().zip(&factor[triangle(j)..]).map(|(a, b)| a * b).sum();
                let rest = if varies { covariance(i, j) / variance } else { 0.0 } - known;
                factor[triangle(i) + j] =
                    if i == j { (rest.max(0.0) + damping).sqrt() } else { rest / factor[triangle(j) + j] };
            }
        }
        let origin = self.origin.iter().copied().chain(std::iter::repeat(0.0));
        Block {
            columns: self.columns.clone(),
            means: shifts.iter().zip(origin).map(|(shift, origin)| shift + f64::from(origin)).collect(),
            variance: if varies { variance } else { 0.0 },
            factor: factor.into_iter().map(|x| x as f32).collect(),
        }
    }
}
