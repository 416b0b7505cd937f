//! The memory that TFLite Micro's kernels ask for when they are built with CMSIS-NN.
//!
//! The sizes are those of the `arm_*_get_buffer_size` functions, which depend on the core and on the compiler.

use super::arena::Needs;
use crate::schema::{Builtin, Operator, Options, SubGraph, TensorType};

/// The channels that Helium's depthwise kernel takes at a time.
const HELIUM_CHANNELS: usize = 124;
/// With more input channels, a transposed convolution of short strides runs as a plain one.
const MAX_SCATTERED_CHANNELS: usize = 16;
/// The LSTM keeps its sizes, scales and pointers a second time, in CMSIS-NN's own form.
const LSTM_RECORD_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Core {
    Plain,
    Dsp,
    Helium,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Build {
    core: Core,
    is_arm_compiler: bool,
}

/// The shapes are `[batch, height, width, channels]`, and pairs are for the height and the width.
#[derive(Clone, Copy)]
struct Layer {
    input: [usize; 4],
    filter: [usize; 4],
    output: [usize; 4],
    stride: [usize; 2],
    dilation: [usize; 2],
    is_16_bit: bool,
}

impl Layer {
    fn taps(&self) -> usize {
        self.filter[1] * self.filter[2]
    }

    /// On both sides of the height (0) or the width (1) together.
    fn padding(&self, axis: usize) -> usize {
        let span = (self.filter[axis + 1] - 1) * self.dilation[axis] + 1;
        ((self.output[axis + 1] - 1) * self.stride[axis] + span).saturating_sub(self.input[axis + 1])
    }
}

impl Build {
    pub(super) const ALL: [Self; 5] = [
        Self { core: Core::Plain, is_arm_compiler: false },
        Self { core: Core::Dsp, is_arm_compiler: false },
        Self { core: Core::Dsp, is_arm_compiler: true },
        Self { core: Core::Helium, is_arm_compiler: false },
        Self { core: Core::Helium, is_arm_compiler: true },
    ];

    /// Turns what the reference kernel needs into what this build's does.
    pub(super) fn adjust(self, needs: &mut Needs, builtin: Builtin, operator: &Operator, graph: &SubGraph) {
        let tensor = |ids: &[i32], at: usize| graph.tensor(*ids.get(at)?).ok();
        let image = if builtin == Builtin::TRANSPOSE_CONV { 2 } else { 0 };
        let (Some(x), Some(y)) = (tensor(&operator.inputs, image), tensor(&operator.outputs, 0)) else { return };
        if !matches!(x.dtype, TensorType::Int8 | TensorType::Int16) {
            return;
        }
        let weights = tensor(&operator.inputs, 1).unwrap_or(x);
        let [stride, dilation] = match &operator.options {
            Options::Conv2d(it) => [[it.stride_h, it.stride_w], [it.dilation_h, it.dilation_w]],
            Options::Depthwise(it) => [[it.stride_h, it.stride_w], [it.dilation_h, it.dilation_w]],
            Options::TransposeConv(it) => [[it.stride_h, it.stride_w], [1, 1]],
            _ => [[1, 1]; 2],
        }
        .map(|pair| pair.map(|step| step.max(1) as usize));
        let [input, filter, output] = [x, weights, y].map(|tensor| last_four(&tensor.shape));
        let layer = Layer { input, filter, output, stride, dilation, is_16_bit: x.dtype == TensorType::Int16 };
        let words = 4 * output[3];
        let scratch = match builtin {
            Builtin::CONV_2D => vec![self.convolution(&layer)],
            Builtin::DEPTHWISE_CONV_2D => vec![self.depthwise(&layer)],
            Builtin::TRANSPOSE_CONV if !layer.is_16_bit => self.transposed(&layer),
            Builtin::AVERAGE_POOL_2D if self.core == Core::Dsp => vec![4 * input[3]],
            // It runs as a pointwise convolution, which wants a multiplier and a shift for each channel.
            Builtin::FULLY_CONNECTED if !layer.is_16_bit && y.shape.len() > 2 && filter[3].is_multiple_of(4) => {
                vec![2 * words, self.pointwise(filter[3])]
            }
            // The sums of the filters are kept or computed anew, as the runtime is built for speed or for size.
            Builtin::FULLY_CONNECTED | Builtin::BATCH_MATMUL if self.core == Core::Helium => {
                needs.kept += words;
                vec![words]
            }
            Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM => {
                needs.kept +=
                    LSTM_RECORD_BYTES + 8 * (words * if layer.is_16_bit { 2 } else { 1 }).next_multiple_of(16);
                return;
            }
            _ => return,
        };
        needs.scratch = scratch.into_iter().filter(|&bytes| bytes > 0).collect();
    }

    fn pointwise(self, channels: usize) -> usize {
        if self.core == Core::Dsp && self.is_arm_compiler { 4 * channels } else { 0 }
    }

    /// A few windows of the input, side by side.
    fn columns(self, layer: &Layer) -> usize {
        let depth = layer.taps() * layer.input[3];
        match (self.core, layer.is_16_bit) {
            (Core::Helium, false) => 4 * depth.next_multiple_of(16),
            (Core::Helium, true) => 8 * depth.next_multiple_of(8),
            (_, false) => 4 * depth.next_multiple_of(4),
            (_, true) => 4 * depth,
        }
    }

    fn convolution(self, layer: &Layer) -> usize {
        let Layer { input: [_, height, _, channels], filter, stride, dilation, .. } = *layer;
        let is_one_row = (height, filter[1], dilation[1]) == (1, 1, 1) && (stride[1] * channels).is_multiple_of(4);
        if layer.is_16_bit {
            self.columns(layer)
        } else if layer.taps() == 1 && dilation == [1, 1] {
            if stride == [1, 1] { self.pointwise(channels) } else { 0 }
        } else if is_one_row && self.core == Core::Helium {
            padded_ends(layer).unwrap_or_else(|| self.columns(layer))
        } else {
            self.columns(layer)
        }
    }

    fn depthwise(self, layer: &Layer) -> usize {
        let Layer { input, filter, output, dilation, is_16_bit, .. } = *layer;
        let has_fast_kernel = input[3] == output[3] && dilation == [1, 1] && (is_16_bit || input[0] == 1);
        let is_3x3 = filter[1..3] == [3, 3] && layer.padding(0) <= 3 && layer.padding(1) <= 3;
        let is_convolution = input[3] == 1 && output[3] > if self.is_arm_compiler { 8 } else { 1 };
        match (self.core, is_16_bit) {
            (Core::Helium, false) if is_convolution => self.convolution(layer) + layer.taps() * output[3],
            _ if !has_fast_kernel => 0,
            (Core::Plain, _) => 0,
            (Core::Dsp, false) if is_3x3 => 0,
            (Core::Dsp, _) => 2 * layer.taps() * input[3],
            (Core::Helium, false) => 4 * HELIUM_CHANNELS * layer.taps(),
            (Core::Helium, true) => 8 * layer.taps() * input[3] + 8,
        }
    }

    fn transposed(self, layer: &Layer) -> Vec<usize> {
        let Layer { input, filter, output, stride, .. } = *layer;
        if stride.iter().all(|&step| step <= 2) && input[3] > MAX_SCATTERED_CHANNELS {
            return vec![self.columns(layer), filter.iter().product()];
        }
        let width = (input[2] - 1) * stride[1] + filter[2].max(stride[0]);
        vec![4 * width * output[3] * filter[1].max(stride[0])]
    }
}

/// Helium's kernel for one row copies only the windows that meet padding, unless those of the two ends overlap.
fn padded_ends(layer: &Layer) -> Option<usize> {
    let before = layer.padding(1) / 2;
    let after = layer.padding(1) - before;
    let [first, last] = [before, after].map(|padding| padding.div_ceil(layer.stride[1]));
    let behind = if before == after { before } else { last };
    let taps = layer.filter[2];
    (first + last <= layer.output[2]).then(|| (taps + before).max(taps - 1 + behind) * layer.input[3])
}

/// With axes of size 1 in front of a shorter shape.
fn last_four(shape: &[i32]) -> [usize; 4] {
    let mut sizes = [1; 4];
    sizes.iter_mut().rev().zip(shape.iter().rev()).for_each(|(size, &dim)| *size = dim.max(1) as usize);
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layer(input: [usize; 3], taps: [usize; 2], output: [usize; 3], stride: usize) -> Layer {
        let filter = [output[2], taps[0], taps[1], input[2]];
        let [input, output] = [input, output].map(|[height, width, channels]| [1, height, width, channels]);
        Layer { input, filter, output, stride: [stride; 2], dilation: [1; 2], is_16_bit: false }
    }

    /// The expected sizes are what CMSIS-NN's own functions give.
    #[test]
    fn the_sizes_are_those_of_the_library() {
        let builds = [Core::Dsp, Core::Helium].map(|core| Build { core, is_arm_compiler: false });
        let spectrogram = layer([49, 10, 1], [10, 4], [25, 5, 64], 2);
        for (layer, bytes) in [
            (layer([32, 32, 16], [3, 3], [32, 32, 16], 1), [576, 576]),
            (spectrogram, [160, 192]),
            (layer([24, 24, 16], [1, 1], [24, 24, 32], 1), [0, 0]),
            (layer([1, 50, 12], [1, 5], [1, 50, 8], 1), [240, 84]),
        ] {
            assert_eq!(builds.map(|build| build.convolution(&layer)), bytes);
        }
        for (layer, bytes) in [
            (spectrogram, [0, 2752]),
            (layer([12, 12, 40], [5, 5], [12, 12, 40], 1), [2000, 12400]),
            (layer([12, 12, 40], [3, 3], [12, 12, 40], 1), [0, 4464]),
        ] {
            assert_eq!(builds.map(|build| build.depthwise(&layer)), bytes);
        }
        assert_eq!(builds[1].transposed(&layer([8, 8, 24], [4, 4], [16, 16, 5], 2)), [1536, 1920]);
        assert_eq!(builds[0].transposed(&layer([8, 8, 6], [3, 3], [16, 16, 5], 2)), [1020]);
    }
}
