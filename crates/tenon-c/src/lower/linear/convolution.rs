//! Convolutions as matrix products whose rows are windows of the image.

use tenon_ir::Result;

use super::gemm::{CACHED_BYTES, Rows};
use super::{Numbers, Product};
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::window::{Slide, Window};
use crate::syntax::code;
use crate::view::{Axis, View};

impl Scope<'_> {
    pub(super) fn convolution(
        &mut self,
        product: &Product,
        numbers: Numbers,
        window: Window,
        groups: usize,
    ) -> Result<()> {
        let filters = self.filters(product);
        if groups > 1 && groups == window.channels && groups == filters && window.is_planar() {
            return self.depthwise(product, numbers, window);
        }
        if let Some(size) = self.winograd_tile(product, numbers, window, groups) {
            return self.winograd(product, window, size);
        }
        let weights = self.view(product.weights);
        let matrices = self.reshaped(&weights, &[groups, filters / groups, weights.len() / filters]);
        let is_padded = window.slides.iter().any(|slide| slide.reads_padding());
        if is_padded && window.is_planar() {
            return self.in_bands(product, numbers, window, &matrices);
        }
        let x = self.with_dense_rows(&self.view(product.x));
        let x = self.reshaped(&x, &window.input_shape());
        let x = if is_padded { self.padded(&x, window, numbers) } else { x };
        let x = self.with_whole_words(&x, window.channels / groups);
        let mut gemm = self.gemm(product, numbers, &windows(&x, window.slides, groups), &matrices)?;
        gemm.layer.read("x", &x);
        gemm.multiply("x", "0");
        self.call(gemm.layer);
        Ok(())
    }

    /// Pads a few rows of the image at a time, which stay in the cache and take little of the arena.
    fn in_bands(&mut self, product: &Product, numbers: Numbers, window: Window, matrices: &View) -> Result<()> {
        let (x, [depth, height, width]) = (self.dense(product.x), window.slides);
        let (columns, pixel_bytes) = (width.reach(width.output), window.channels * x.dtype.size());
        // Each band reads all the weights, so large ones allow a band as large.
        let room = if self.shared.small { 0 } else { (CACHED_BYTES / 2).max(matrices.bytes()) };
        let fits =
            |&rows: &usize| height.output.is_multiple_of(rows) && height.reach(rows) * columns * pixel_bytes <= room;
        let rows = (1..=height.output).rfind(fits).unwrap_or(1);
        let band = self.program.scratch(x.dtype, &[1, 1, height.reach(rows), columns, window.channels]);
        let band = self.with_whole_words(&band, window.channels / matrices.axes[0].len);

        let of_band = windows(&band, [depth, Slide { output: rows, ..height }, width], matrices.axes[0].len);
        let mut gemm = self.gemm(product, numbers, &of_band, matrices)?;
        let (layer, bands) = (&mut gemm.layer, height.output / rows);
        layer.uses(Kernel::Window);
        layer.read("x", &x);
        layer.write("band", &band);
        code!(layer, "static const tn_window window = {window};");
        layer.repeat("number", window.batch * bands);
        let image = format!("x + number / {bands} * {}", x.len() / window.batch);
        let top = format!("number % {bands} * {} - {}", rows * height.stride, height.before);
        code!(
            layer,
            "tn_pad_rows(&window, band, {image}, {top}, {}, {columns}, {pixel_bytes}, {});",
            height.reach(rows),
            numbers.zeros().0
        );
        gemm.multiply("band", &format!("number * {}", rows * width.output));
        self.call(gemm.layer);
        Ok(())
    }

    /// A copy of a whole volume, with its padding.
    fn padded(&mut self, x: &View, window: Window, numbers: Numbers) -> View {
        let (mut shape, befores) = (x.shape(), window.slides.map(|slide| slide.before as usize));
        for (axis, slide) in (1..).zip(window.slides) {
            shape[axis] = slide.reach(slide.output).max(befores[axis - 1] + slide.input);
        }
        let (whole, zero) = (self.program.scratch(x.dtype, &shape), self.number(x.dtype, numbers.zeros().0.into()));
        self.copy(&zero.broadcast(&shape), &whole);
        let inside = (1..)
            .zip(befores)
            .fold(whole.clone(), |view, (axis, before)| view.narrowed(axis, before..before + x.axes[axis].len));
        self.copy(x, &inside);
        whole
    }
}

/// The windows over an image `[batch, depth, height, width, channels]` that needs no more padding.
fn windows(image: &View, slides: [Slide; 3], groups: usize) -> Rows {
    let channels = image.width() / groups;
    let along = |of: fn(Slide) -> (usize, usize)| {
        let axis =
            move |(slide, axis): (Slide, &Axis)| Axis { len: of(slide).0, stride: axis.stride * of(slide).1 as isize };
        slides.into_iter().zip(&image.axes[1..]).map(axis)
    };
    Rows {
        batches: vec![Axis { len: groups, stride: channels as isize }],
        rows: [image.axes[0]].into_iter().chain(along(|slide| (slide.output, slide.stride))).collect(),
        depth: along(|slide| (slide.taps, slide.dilation)).chain([Axis { len: channels, stride: 1 }]).collect(),
        batches_are_groups: true,
    }
}
