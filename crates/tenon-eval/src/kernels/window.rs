//! A window that slides over channels-last images of any rank.

use std::ops::Range;

use super::parallel;

/// One spatial axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    /// The image's length.
    pub(crate) image: usize,
    /// How many places the window takes.
    pub(crate) places: usize,
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) dilation: usize,
    /// How far before the image the first window starts.
    pub(crate) before: i64,
}

impl Axis {
    /// The taps of the window at `place` that lie in the image, and the pixel under the first of them.
    fn inside(&self, place: usize) -> (Range<usize>, usize) {
        let start = (place * self.stride) as i64 - self.before;
        let reach = |pixel: usize| ((pixel as i64 - start).max(0) as usize).div_ceil(self.dilation).min(self.taps);
        let taps = reach(0)..reach(self.image);
        let pixel = start + (taps.start * self.dilation) as i64;
        (taps, pixel as usize)
    }
}

/// A tap of a window, and the pixel under it, each counted in row-major order. Pixels count on through the batch.
#[derive(Clone, Copy)]
pub(crate) struct Tap {
    pub(crate) index: usize,
    pub(crate) pixel: usize,
}

pub(crate) struct Windows {
    pub(crate) batch: usize,
    pub(crate) axes: Vec<Axis>,
}

impl Windows {
    /// How many windows the whole batch has.
    pub(crate) fn count(&self) -> usize {
        self.axes.iter().fold(self.batch, |count, axis| count.saturating_mul(axis.places))
    }

    pub(crate) fn pixels(&self) -> usize {
        self.axes.iter().fold(self.batch, |count, axis| count.saturating_mul(axis.image))
    }

    /// How many taps a window has, padding included.
    pub(crate) fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.taps))
    }

    /// Whether each window is the one pixel of the same number.
    pub(crate) fn is_pointwise(&self) -> bool {
        self.axes.iter().all(|axis| (axis.taps, axis.stride, axis.before, axis.places) == (1, 1, 0, axis.image))
    }

    /// Sets `taps` to those of the numbered window that lie in the image.
    pub(crate) fn taps(&self, mut window: usize, taps: &mut Vec<Tap>) {
        taps.clear();
        taps.push(Tap { index: 0, pixel: 0 });
        let (mut index_stride, mut pixel_stride) = (1usize, 1);
        for axis in self.axes.iter().rev() {
            let (inside, first) = axis.inside(window % axis.places);
            window /= axis.places;
            let inner = taps.len();
            for (tap, pixel) in inside.zip((first..axis.image).step_by(axis.dilation)) {
                // A pool's window may be too large to number, and a pool never reads the index.
                let (index, pixel) = (tap.wrapping_mul(index_stride), pixel * pixel_stride);
                for at in 0..inner {
                    taps.push(Tap { index: taps[at].index.wrapping_add(index), pixel: taps[at].pixel + pixel });
                }
            }
            taps.drain(..inner);
            (index_stride, pixel_stride) = (index_stride.wrapping_mul(axis.taps), pixel_stride * axis.image);
        }
        taps.iter_mut().for_each(|tap| tap.pixel += window * pixel_stride);
    }

    /// A row of `width` values for each window, on all cores. `fill` gets the taps that lie in the image.
    pub(crate) fn map<T>(&self, width: usize, initial: T, fill: &(dyn Fn(&[Tap], &mut [T]) + Sync)) -> Vec<T>
    where
        T: Copy + Send,
    {
        let mut out = vec![initial; self.count().saturating_mul(width)];
        parallel::rows(&mut out, width, width.saturating_mul(self.size()), &|first, out| {
            let mut taps = Vec::new();
            for (window, out) in (first..).zip(out.chunks_exact_mut(width)) {
                self.taps(window, &mut taps);
                fill(&taps, out);
            }
        });
        out
    }
}
