//! Winograd's 3x3 convolution, which trades multiplications for larger weights.

use tenon_ir::{Result, Tensor};

use super::Product;
use super::packing::push_panels;
use crate::select::Selector;
use crate::task::{CACHED_BYTES, Kernel, Numbers, Operand, PANEL, Packing, RowUse, Task, Window, Winograd};
use crate::view::View;

/// What one more weight costs, in multiply-adds: it must come from memory, and a C compiler must hold it.
const WEIGHT_COST: usize = 28;
/// What transforming one element of a tile costs.
const TRANSFORM_COST: usize = 24;

/// The filters' transforms for tiles of 2 and of 4 results, at the points that `kernels/winograd.h` uses.
const SMALL: [[f64; 3]; 4] = [[1.0, 0.0, 0.0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]];
const LARGE: [[f64; 3]; 6] = [
    [1.0 / (NEAR * NEAR * FAR * FAR), 0.0, 0.0],
    at_point(NEAR, FAR),
    at_point(-NEAR, FAR),
    at_point(FAR, NEAR),
    at_point(-FAR, NEAR),
    [0.0, 0.0, 1.0],
];
const NEAR: f64 = 0.625;
const FAR: f64 = 1.5;

/// A filter's value at `point`, over the product of that point's distances from the others.
const fn at_point(point: f64, other: f64) -> [f64; 3] {
    let distances = 2.0 * point * point * (point * point - other * other);
    [1.0 / distances, point / distances, point * point / distances]
}

impl Selector<'_> {
    /// The side of the tiles that are fastest, if any beat the direct way.
    pub(super) fn winograd_tile(
        &mut self,
        product: &Product,
        numbers: Numbers,
        window: Window,
        groups: usize,
    ) -> Option<usize> {
        let is_plain_3x3 =
            window.slides[1..].iter().all(|slide| (slide.taps, slide.stride, slide.dilation) == (3, 1, 1));
        let applies =
            is_plain_3x3 && window.is_planar() && groups == 1 && numbers == Numbers::F32 && window.channels >= 8;
        if !applies || self.shared.small || !self.memory.is_constant(&self.view(product.weights)) {
            return None;
        }
        let (channels, filters) = (window.channels, self.filters(product).next_multiple_of(PANEL));
        let cost = |&size: &usize| {
            let positions = (size + 2) * (size + 2);
            let tiles = window.tiles(size);
            let transforms = if size > 1 { TRANSFORM_COST * tiles * (channels + filters) } else { 0 };
            positions
                .saturating_mul(((tiles + WEIGHT_COST).saturating_mul(channels * filters)).saturating_add(transforms))
        };
        let fastest = [1, 2, 4].into_iter().min_by_key(cost).filter(|&size| size > 1);
        // Layers that share their weights store them in one form.
        *self.shared.winograd_tiles.entry(self.view(product.weights).buffer).or_insert(fastest)
    }

    pub(super) fn winograd(&mut self, product: &Product, window: Window, size: usize) -> Result<()> {
        let x = self.dense(product.x);
        let filters = self.filters(product);
        let weights = self.transformed_weights(product, size, window.channels, filters);
        // Each block reads all the weights, so it must be long enough to make that worthwhile.
        let cached_tiles = 2 * CACHED_BYTES / (4 * weights.axes[0].len * (window.channels + filters));
        let max_block = cached_tiles.max(if weights.bytes() > 4 * CACHED_BYTES { 64 } else { 24 });
        let kernel = Kernel::Winograd(Winograd { window, size, filters, max_block });
        let operands = [Operand::read("x", &x).by_rows(RowUse::Window), Operand::read("weights", &weights)];
        let epilogue = self.product_epilogue(product, Numbers::F32, None)?;
        self.push(Task::new(kernel, operands).with_epilogue(epilogue));
        Ok(())
    }

    /// One packed matrix for each position, column by column.
    fn transformed_weights(&mut self, product: &Product, size: usize, channels: usize, filters: usize) -> View {
        let weights = self.memory.known(&self.view(product.weights)).map(|known| known.to_f32s()).unwrap_or_default();
        let transform: &[[f64; 3]] = if size == 2 { &SMALL } else { &LARGE };
        let (mut panels, mut matrix) = (Vec::new(), vec![0.0; filters * channels]);
        for (across, down) in transform.iter().flat_map(|across| transform.iter().map(move |down| (across, down))) {
            matrix.fill(0.0);
            for (sums, filter) in matrix.chunks_exact_mut(channels).zip(weights.chunks_exact(9 * channels)) {
                for (tap, weights) in filter.chunks_exact(channels).enumerate() {
                    let factor = (down[tap / 3] * across[tap % 3]) as f32;
                    sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += factor * weight);
                }
            }
            push_panels(&matrix, channels, Packing::F32, &mut panels);
        }
        let positions = transform.len() * transform.len();
        self.memory.constant(Tensor::new([positions, panels.len() / positions], panels))
    }
}
