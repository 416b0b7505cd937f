//! Winograd's 3x3 convolution, which trades multiplications for larger weights.

use tenon_ir::{DType, Result, Tensor};

use super::gemm::{CACHED_BYTES, Gemm, Right, Rows};
use super::packing::{PANEL, Packed, push_panels};
use super::{Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::formula::Formula;
use crate::lower::window::Window;
use crate::syntax::code;
use crate::view::{Axis, View};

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

fn tiles(window: Window, size: usize) -> usize {
    window.batch * window.slides.iter().map(|slide| slide.output.div_ceil(size)).product::<usize>()
}

impl Scope<'_> {
    /// The side of the tiles that are fastest, if any beat the direct way.
    pub(super) fn winograd_tile(
        &self,
        product: &Product,
        numbers: Numbers,
        window: Window,
        groups: usize,
    ) -> Option<usize> {
        let is_plain_3x3 =
            window.slides[1..].iter().all(|slide| (slide.taps, slide.stride, slide.dilation) == (3, 1, 1));
        let applies =
            is_plain_3x3 && window.is_planar() && groups == 1 && numbers == Numbers::Real && window.channels >= 8;
        if !applies || self.shared.small || !self.program.is_constant(&self.view(product.weights)) {
            return None;
        }
        let (channels, filters) = (window.channels, self.filters(product).next_multiple_of(PANEL));
        let cost = |&size: &usize| {
            let (positions, tiles) = ((size + 2) * (size + 2), tiles(window, size));
            let transforms = if size > 1 { TRANSFORM_COST * tiles * (channels + filters) } else { 0 };
            positions
                .saturating_mul(((tiles + WEIGHT_COST).saturating_mul(channels * filters)).saturating_add(transforms))
        };
        [1, 2, 4].into_iter().min_by_key(cost).filter(|&size| size > 1)
    }

    /// Takes a block of tiles at a time through the input's transform, the products and the results' transform.
    pub(super) fn winograd(&mut self, product: &Product, window: Window, size: usize) -> Result<()> {
        let (x, channels, filters) = (self.dense(product.x), window.channels, self.filters(product));
        let (positions, tiles) = ((size + 2) * (size + 2), tiles(window, size));
        let packed = self.transformed_weights(product, size, channels, filters);
        // Each block reads all the weights, so it must be long enough to make that worthwhile.
        let longest = (2 * CACHED_BYTES / (4 * positions * (channels + filters)))
            .max(if packed.view.bytes() > 4 * CACHED_BYTES { 64 } else { 24 });
        let block = tiles.div_ceil(tiles.div_ceil(longest));
        // An odd number of cache lines between the positions keeps them out of one cache set.
        let [inputs, products] = [channels, filters].map(|width| {
            let lines = (block * width).div_ceil(PANEL) | 1;
            self.program.scratch(DType::F32, &[positions, lines * PANEL])
        });
        let matrices = |of: &View, len| {
            of.with_axes(vec![of.axes[0], Axis { len: block, stride: len as isize }, Axis { len, stride: 1 }])
        };

        let mut layer = Layer::new("winograd", &[Kernel::Winograd, Kernel::GemmReal]);
        layer.read("x", &x);
        layer.write("inputs", &inputs);
        layer.read("products", &products);
        let finish = self.epilogue(&mut layer, product, Numbers::Real, None)?;
        let keep = self.store(&mut layer, Formula::new(Vec::new(), DType::F32), "x", &matrices(&products, filters), 2);
        let [batches, rows, depth] = [0, 1, 2].map(|axis| vec![matrices(&inputs, channels).axes[axis]]);
        let rows = Rows { batches, rows, depth, batches_are_groups: false };
        let work = self.describe_gemm(
            &mut layer,
            DType::F32,
            &rows,
            &Right { packed, batch: vec![positions], columns: filters, zero: 0 },
        );
        code!(
            layer,
            "static const tn_winograd winograd = {{{window}, {size}, {filters}, {}, {}}};",
            inputs.width(),
            products.width()
        );

        code!(layer, "for (tn_size first = 0; first < {tiles}; first += {block}) {{");
        code!(layer, "const tn_size tiles = tn_least({block}, {tiles} - first);");
        layer.share("tile", "tiles", work);
        code!(layer, "tn_winograd_input(&winograd, first + tile, x, inputs + tile * {channels});");
        layer.close(1);
        let mut gemm = Gemm { layer, numbers: Numbers::Real, finish: keep, work };
        gemm.multiply("inputs", "0");
        gemm.layer.share("tile", "tiles", work);
        code!(gemm.layer, "tn_winograd_output(&winograd, first + tile, products + tile * {filters}, {finish});");
        self.call(gemm.layer);
        Ok(())
    }

    /// One packed matrix for each position, column by column.
    fn transformed_weights(&mut self, product: &Product, size: usize, channels: usize, filters: usize) -> Packed {
        let weights = self.program.known(&self.view(product.weights)).map(|known| known.to_f32s()).unwrap_or_default();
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
            push_panels(&matrix, channels, PANEL, &mut panels);
        }
        let positions = transform.len() * transform.len();
        Packed {
            view: self.program.constant(Tensor::new([positions, panels.len() / positions], panels)),
            last_panel: PANEL,
        }
    }
}
