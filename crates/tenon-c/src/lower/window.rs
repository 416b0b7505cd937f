//! Sliding windows with all their sizes known.

use std::fmt;

use tenon_ir::Result;
use tenon_ir::op::WindowAxis;

use super::fixed;

/// The kernels' `tn_axis`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Slide {
    pub(super) input: usize,
    pub(super) output: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    /// Negative only in a transposed convolution.
    pub(super) before: i64,
}

impl Slide {
    const NONE: Self = Self { input: 1, output: 1, taps: 1, stride: 1, dilation: 1, before: 0 };

    /// How many positions so many neighbouring windows cover.
    pub(super) fn reach(self, windows: usize) -> usize {
        (windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    pub(super) fn is_pointwise(self) -> bool {
        (self.taps, self.stride, self.before, self.output) == (1, 1, 0, self.input)
    }

    pub(super) fn reads_padding(self) -> bool {
        self.before > 0 || self.reach(self.output) > self.input
    }
}

/// The kernels' `tn_window`. It prints as an initializer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub(super) batch: usize,
    /// Depth, height and width.
    pub(super) slides: [Slide; 3],
    pub(super) channels: usize,
}

impl Window {
    /// For at most three axes.
    pub(super) fn new(axes: &[WindowAxis], input: &[usize], output: &[usize]) -> Result<Self> {
        let mut slides = [Slide::NONE; 3];
        for (at, (slide, axis)) in (1..).zip(slides[3 - axes.len()..].iter_mut().zip(axes)) {
            let WindowAxis { size: taps, stride, dilation, .. } = *axis;
            *slide =
                Slide { input: input[at], output: output[at], taps, stride, dilation, before: fixed(&axis.before)? };
        }
        Ok(Self { batch: input[0], slides, channels: input[axes.len() + 1] })
    }

    /// The number of output pixels, through the whole batch.
    pub(super) fn places(&self) -> usize {
        self.batch * self.slides.iter().map(|slide| slide.output).product::<usize>()
    }

    pub(super) fn taps(&self) -> usize {
        self.slides.iter().fold(1, |taps, slide| taps.saturating_mul(slide.taps))
    }

    pub(super) fn is_planar(&self) -> bool {
        self.slides[0] == Slide::NONE
    }

    /// The input's shape, with three spatial axes.
    pub(super) fn input_shape(&self) -> [usize; 5] {
        let [depth, height, width] = self.slides.map(|slide| slide.input);
        [self.batch, depth, height, width, self.channels]
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("{")?;
        for Slide { input, output, taps, stride, dilation, before } in self.slides {
            write!(f, "{{{input}, {output}, {taps}, {stride}, {dilation}, {before}}}, ")?;
        }
        write!(f, "{}}}", self.channels)
    }
}
