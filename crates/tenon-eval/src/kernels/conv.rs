//! Convolution and its transpose, channels-last, with weights `[outputs, taps.., inputs / groups]`.

use super::gemm::{self, Matrix, Scalar};
use super::parallel;
use super::window::Windows;

/// The most elements in a scratch matrix, unless one row is longer.
const SCRATCH: usize = 1 << 21;

pub(crate) struct Convolution {
    /// Over the input; for a transposed convolution, over the output.
    pub(crate) windows: Windows,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) groups: usize,
}

impl Convolution {
    pub(crate) fn forward<T: Scalar>(&self, image: &[T], weights: &[T]) -> Vec<T> {
        if self.groups == self.inputs && self.groups > 1 {
            return self.depthwise(image, weights);
        }
        let Self { windows, inputs, outputs, groups } = self;
        let mut out = vec![T::default(); windows.count().saturating_mul(*outputs)];
        if image.is_empty() || weights.is_empty() {
            return out;
        }
        let (group_inputs, group_outputs) = (inputs / groups, outputs / groups);
        let depth = windows.size() * group_inputs;
        let block = gemm::block_rows(windows.count(), depth * outputs).min(SCRATCH.div_ceil(depth));
        parallel::blocks(&mut out, *outputs, block, &|first, out| {
            let rows = out.len() / outputs;
            let mut patches = vec![T::default(); if windows.is_pointwise() { 0 } else { rows * depth }];
            for (group, weights) in weights.chunks_exact(group_outputs * depth).enumerate() {
                let image = &image[group * group_inputs..];
                let patches = if windows.is_pointwise() {
                    Matrix::new(&image[first * inputs..], rows, depth, *inputs)
                } else {
                    self.unfold(image, first, &mut patches);
                    Matrix::new(&patches, rows, depth, depth)
                };
                let weights = Matrix::new(weights, group_outputs, depth, depth).transposed();
                T::add_product(patches, weights, &mut out[group * group_outputs..], *outputs);
            }
        });
        out
    }

    /// Copies one group's channels of the windows from `first` on to the rows of `patches`. Padding is left alone.
    fn unfold<T: Copy>(&self, image: &[T], first: usize, patches: &mut [T]) {
        let channels = self.inputs / self.groups;
        let mut taps = Vec::new();
        for (window, patch) in (first..).zip(patches.chunks_exact_mut(self.windows.size() * channels)) {
            self.windows.taps(window, &mut taps);
            for tap in &taps {
                patch[tap.index * channels..][..channels]
                    .copy_from_slice(&image[tap.pixel * self.inputs..][..channels]);
            }
        }
    }

    fn depthwise<T: Scalar>(&self, image: &[T], weights: &[T]) -> Vec<T> {
        let (inputs, outputs, size) = (self.inputs, self.outputs, self.windows.size());
        let by_tap: Vec<T> = (0..weights.len()).map(|at| weights[at % outputs * size + at / outputs]).collect();
        self.windows.map(outputs, T::default(), &|taps, out| {
            for tap in taps {
                let (pixel, weights) = (&image[tap.pixel * inputs..][..inputs], &by_tap[tap.index * outputs..]);
                let out = out.iter_mut().zip(weights);
                if inputs == outputs {
                    out.zip(pixel).for_each(|((out, &weight), &x)| *out += weight * x);
                } else {
                    let repeated = pixel.iter().flat_map(|x| std::iter::repeat_n(x, outputs / inputs));
                    out.zip(repeated).for_each(|((out, &weight), &x)| *out += weight * x);
                }
            }
        })
    }

    /// Each input pixel times the weights gives a whole window, which is added to the output.
    pub(crate) fn transposed<T: Scalar>(&self, image: &[T], weights: &[T]) -> Vec<T> {
        let Self { windows, inputs, outputs, groups } = self;
        let mut out = vec![T::default(); windows.pixels().saturating_mul(*outputs)];
        if image.is_empty() || weights.is_empty() {
            return out;
        }
        let (group_inputs, group_outputs, size) = (inputs / groups, outputs / groups, windows.size());
        let width = group_outputs * size;
        let block = SCRATCH.div_ceil(width);
        let mut taps = Vec::new();
        for (group, weights) in weights.chunks_exact(width * group_inputs).enumerate() {
            let weights = Matrix::new(weights, width, group_inputs, group_inputs).transposed();
            for first in (0..windows.count()).step_by(block) {
                let rows = block.min(windows.count() - first);
                let pixels = Matrix::new(&image[first * inputs + group * group_inputs..], rows, group_inputs, *inputs);
                let mut stamps = vec![T::default(); rows * width];
                gemm::add_product(pixels, weights, &mut stamps);
                for (window, stamp) in (first..).zip(stamps.chunks_exact(width)) {
                    windows.taps(window, &mut taps);
                    for tap in &taps {
                        let out = &mut out[tap.pixel * outputs + group * group_outputs..][..group_outputs];
                        out.iter_mut().zip(stamp[tap.index..].iter().step_by(size)).for_each(|(out, &x)| *out += x);
                    }
                }
            }
        }
        out
    }
}
