//! Sliding windows with all their sizes known.

/// A window's moves along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slide {
    pub(crate) input: usize,
    pub(crate) output: usize,
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    /// Negative only in a transposed convolution.
    pub(crate) before: i64,
}

impl Slide {
    /// One tap, over each of so many positions.
    pub(crate) const fn pointwise(len: usize) -> Self {
        Self { input: len, output: len, taps: 1, stride: 1, dilation: 1, before: 0 }
    }

    /// How many positions so many neighbouring windows cover.
    pub(crate) fn reach(self, windows: usize) -> usize {
        (windows - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    pub(crate) fn reads_padding(self) -> bool {
        self.before > 0 || self.reach(self.output) > self.input
    }

    /// So many neighbouring windows, over an input that holds exactly what they cover.
    pub(crate) fn band(self, windows: usize) -> Self {
        Self { input: self.reach(windows), output: windows, before: 0, ..self }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) batch: usize,
    /// Depth, height and width. Fewer axes are filled up in front.
    pub(crate) slides: [Slide; 3],
    pub(crate) channels: usize,
}

impl Window {
    /// The number of output pixels, through the whole batch.
    pub(crate) fn places(&self) -> usize {
        self.tiles(1)
    }

    /// The number of tiles with this side that cover the output pixels.
    pub(crate) fn tiles(&self, size: usize) -> usize {
        self.batch * self.slides.iter().map(|slide| slide.output.div_ceil(size)).product::<usize>()
    }

    pub(crate) fn taps(&self) -> usize {
        self.slides.iter().fold(1, |taps, slide| taps.saturating_mul(slide.taps))
    }

    pub(crate) fn is_planar(&self) -> bool {
        self.slides[0] == Slide::pointwise(1)
    }

    /// The input's shape, with three spatial axes.
    pub(crate) fn input_shape(&self) -> [usize; 5] {
        let [depth, height, width] = self.slides.map(|slide| slide.input);
        [self.batch, depth, height, width, self.channels]
    }
}
