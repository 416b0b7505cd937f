//! Convolutions as matrix products whose rows are windows of the image.

use tenon_ir::Result;

use super::Product;
use crate::select::Selector;
use crate::task::{CACHED_BYTES, Conv, Kernel, Left, Numbers, Operand, RowUse, Slide, Task, Window};
use crate::view::{View, count};

/// Integer weights of this size stay in the first-level cache, and are mostly a microcontroller's. Longer parts would
/// take its RAM, and save no time.
const TINY_WEIGHT_BYTES: usize = 16 << 10;
const TINY_PART_PIXELS: usize = 256;

impl Selector<'_> {
    pub(super) fn convolution(
        &mut self,
        product: &Product,
        numbers: Numbers,
        mut window: Window,
        groups: usize,
    ) -> Result<()> {
        let filters = self.filters(product);
        if self.is_depthwise(product) {
            return self.depthwise(product, numbers, window);
        }
        if let Some(size) = self.winograd_tile(product, numbers, window, groups) {
            return self.winograd(product, window, size);
        }
        let weights = self.view(product.weights);
        let matrices = self.reshaped(&weights, &[groups, filters / groups, weights.len() / filters]);
        let is_padded = window.slides.iter().any(|slide| slide.reads_padding());
        let padded_rows = (is_padded && window.is_planar()).then(|| self.padded_rows(product, window, &matrices));

        let (x, left) = if let Some(rows) = padded_rows {
            let x = self.dense_image(product);
            let [depth, height, width] = window.slides;
            let slides = [depth, Slide { output: rows, ..height }, width];
            let left = Left::windows(x.dtype, &Conv::padded_image(window, rows), slides, groups);
            (x, left)
        } else {
            let mut x = self.with_dense_rows(&self.image(product));
            if is_padded {
                x = self.padded_volume(&x, &mut window, numbers);
            }
            let x = self.with_whole_steps(&x, window.channels / groups, numbers);
            let left = Left::windows(x.dtype, &self.reshaped(&x, &window.input_shape()).axes, window.slides, groups);
            (x, left)
        };
        let (gemm, weights, totals) = self.gemm(numbers, left, &matrices);
        let operands = [Operand::read("x", &x).by_rows(RowUse::Window), weights];
        let epilogue = self.product_epilogue(product, numbers, totals)?;
        self.push(Task::new(Kernel::Conv(Conv { window, gemm, padded_rows }), operands).with_epilogue(epilogue));
        Ok(())
    }

    /// How many rows of results to pad the input for at a time, so that it stays in the cache.
    fn padded_rows(&self, product: &Product, window: Window, matrices: &View) -> usize {
        // Each of these parts reads all the weights, so large ones allow a part as large.
        let room = if self.shared.small { 0 } else { (CACHED_BYTES / 2).max(matrices.bytes()) };
        let bytes = |rows| count(&Conv::padded_image(window, rows)) * self.image(product).dtype.size();
        let [_, height, width] = window.slides.map(|slide| slide.output);
        let is_tiny = matrices.dtype.size() == 1 && matrices.bytes() <= TINY_WEIGHT_BYTES;
        let fits = |rows: usize| bytes(rows) <= room && (!is_tiny || rows * width <= TINY_PART_PIXELS);
        (1..=height).rfind(|&rows| height.is_multiple_of(rows) && fits(rows)).unwrap_or(1)
    }

    /// A copy of a whole volume with its padding, to which the window is adapted.
    fn padded_volume(&mut self, x: &View, window: &mut Window, numbers: Numbers) -> View {
        let befores = window.slides.map(|slide| slide.before as usize);
        for slide in &mut window.slides {
            slide.input = slide.reach(slide.output).max(slide.before as usize + slide.input);
            slide.before = 0;
        }
        let whole = self.memory.temporary(x.dtype, &window.input_shape());
        let zero = self.memory.number(x.dtype, numbers.zero().into());
        self.copy(&zero.broadcast(&whole.shape()), &whole);
        let narrow =
            |view: View, (axis, before): (usize, usize)| view.narrowed(axis, before..before + x.axes[axis].len);
        self.copy(x, &(1usize..).zip(befores).fold(whole.clone(), narrow));
        whole
    }
}
