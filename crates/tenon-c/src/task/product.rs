//! The kernels that sum products.

use tenon_ir::DType;
use tenon_ir::requantize::{Affine, Rescale};

use super::{Scratch, Slide, Window};
use crate::view::{Axis, count, dense_axes, merged};

/// What a kernel keeps in the second-level cache while something else streams by. Processors have 256 KiB to 2 MiB.
pub(crate) const CACHED_BYTES: usize = 256 << 10;

/// The columns in a panel of packed weights.
pub(crate) const PANEL: usize = 16;

/// The arithmetic of the fast kernels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Numbers {
    F32,
    /// Signed or unsigned bytes, with the zero points of the input and of the weights.
    I8 {
        zero: i32,
        weight_zero: i32,
    },
}

impl Numbers {
    /// The input's value for a real zero.
    pub(crate) fn zero(self) -> i32 {
        match self {
            Self::F32 => 0,
            Self::I8 { zero, .. } => zero,
        }
    }

    pub(crate) fn weight_zero(self) -> i32 {
        match self {
            Self::F32 => 0,
            Self::I8 { weight_zero, .. } => weight_zero,
        }
    }

    /// The type of the sums.
    pub(crate) fn accumulator(self) -> DType {
        if self == Self::F32 { DType::F32 } else { DType::I32 }
    }
}

/// A batch of matrix products.
#[derive(Debug, Clone)]
pub(crate) struct Gemm {
    pub(crate) numbers: Numbers,
    pub(crate) left: Left,
    pub(crate) right: Right,
}

/// Where the left operand's elements lie.
#[derive(Debug, Clone)]
pub(crate) struct Left {
    pub(crate) dtype: DType,
    pub(crate) batches: Vec<Axis>,
    pub(crate) rows: Vec<Axis>,
    /// The last of these has neighbouring elements.
    pub(crate) depth: Vec<Axis>,
    /// Whether each batch gives more columns of the result, rather than more rows.
    pub(crate) batches_are_groups: bool,
}

impl Left {
    /// Matrices whose rows are `depth` neighbouring elements.
    pub(crate) fn matrices(dtype: DType, batches: &[Axis], rows: &[Axis], depth: usize) -> Self {
        let depth = vec![Axis { len: depth, stride: 1 }];
        Self { dtype, batches: batches.to_vec(), rows: rows.to_vec(), depth, batches_are_groups: false }
    }

    /// The windows over an image `[batch, depth, height, width, channels]` that needs no more padding.
    pub(crate) fn windows(dtype: DType, image: &[Axis], slides: [Slide; 3], groups: usize) -> Self {
        let channels = image[4].len / groups;
        let along = || slides.into_iter().zip(&image[1..]);
        let places =
            along().map(|(slide, axis)| Axis { len: slide.output, stride: axis.stride * slide.stride as isize });
        let taps = along().map(|(slide, axis)| Axis { len: slide.taps, stride: axis.stride * slide.dilation as isize });
        Self {
            dtype,
            batches: vec![Axis { len: groups, stride: channels as isize }],
            rows: [image[0]].into_iter().chain(places).collect(),
            depth: taps.chain([Axis { len: channels, stride: 1 }]).collect(),
            batches_are_groups: true,
        }
    }

    /// The axes that lead to each run of neighbouring elements in a row, and the length of a run.
    pub(crate) fn runs(&self) -> (Vec<Axis>, usize) {
        let mut segments = merged(&self.depth);
        let run = segments.pop_if(|axis| axis.stride == 1).map_or(1, |axis| axis.len);
        (segments, run)
    }
}

/// How the operand `weights`, which is `[matrices, words]`, is packed.
#[derive(Debug, Clone)]
pub(crate) struct Right {
    /// The shape of the batch of matrices, which is broadcast to that of the left operand.
    pub(crate) batch: Vec<usize>,
    pub(crate) columns: usize,
    /// The columns that the last panel stores.
    pub(crate) last_panel: usize,
    /// In the signed range.
    pub(crate) zero: i32,
}

/// A convolution as a matrix product whose rows are windows of the image.
#[derive(Debug, Clone)]
pub(crate) struct Conv {
    pub(crate) window: Window,
    pub(crate) gemm: Gemm,
    /// If set, the product reads the scratch `padded`, which holds the padded input of so many rows of results at a time.
    pub(crate) padded_rows: Option<usize>,
}

impl Conv {
    /// The padded input of so many rows of results, as `[1, 1, rows, columns, channels]`.
    pub(crate) fn padded_image(window: Window, rows: usize) -> Vec<Axis> {
        let [_, height, width] = window.slides;
        dense_axes(&[1, 1, height.reach(rows), width.reach(width.output), window.channels])
    }

    /// Pads no more than so many rows of results at a time.
    pub(crate) fn pad_at_most(&mut self, rows: usize) {
        let Some(padded_rows) = &mut self.padded_rows else { return };
        let height = self.window.slides[1].output;
        *padded_rows = (1..=rows.min(*padded_rows)).rfind(|&rows| height.is_multiple_of(rows)).unwrap_or(1);
        self.gemm.left.rows[2].len = *padded_rows;
    }

    pub(super) fn scratch(&self) -> Option<Scratch> {
        let left = &self.gemm.left;
        // The kernel reads whole words, so it may pass the end of a run by three bytes.
        let slack = if (left.runs().1 * left.dtype.size()).is_multiple_of(4) { 0 } else { 3 };
        let len = count(&Self::padded_image(self.window, self.padded_rows?)) + slack;
        Some(Scratch { name: "padded", dtype: left.dtype, len })
    }
}

/// A convolution with one filter for each channel. The weights are `[taps, channels]`.
#[derive(Debug, Clone)]
pub(crate) struct Depthwise {
    pub(crate) window: Window,
    pub(crate) numbers: Numbers,
}

/// Winograd's 3x3 convolution. It takes a block of tiles at a time through the input's transform, one product for each
/// position in a tile, and the results' transform.
#[derive(Debug, Clone)]
pub(crate) struct Winograd {
    pub(crate) window: Window,
    /// The side of a tile of results.
    pub(crate) size: usize,
    pub(crate) filters: usize,
    /// The most tiles in a block.
    pub(crate) max_block: usize,
}

impl Winograd {
    pub(crate) fn positions(&self) -> usize {
        (self.size + 2) * (self.size + 2)
    }

    pub(crate) fn block(&self) -> usize {
        let tiles = self.window.tiles(self.size);
        tiles.div_ceil(tiles.div_ceil(self.max_block))
    }

    /// The floats from one position's matrix to the next. An odd number of cache lines keeps them out of one cache set.
    pub(crate) fn pitch(&self, width: usize) -> usize {
        ((self.block() * width).div_ceil(PANEL) | 1) * PANEL
    }

    pub(super) fn scratch(&self) -> [Scratch; 2] {
        [("inputs", self.window.channels), ("products", self.filters)].map(|(name, width)| Scratch {
            name,
            dtype: DType::F32,
            len: self.positions() * self.pitch(width),
        })
    }
}

/// A product that no fast kernel takes, one result at a time. It may have the operand `bias`.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    /// `None` for matrices: `[batch.., rows, depth]` by `[batch.., columns, depth]`.
    pub(crate) window: Option<Window>,
    pub(crate) groups: usize,
    pub(crate) transposed: bool,
    /// `None` if the operand `input_zeros` holds one for each part of the input.
    pub(crate) zero: Option<i32>,
    /// `None` if the operand `zeros` holds one for each filter.
    pub(crate) weight_zero: Option<i32>,
    pub(crate) result: ReferenceResult,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum ReferenceResult {
    /// The sum itself.
    Integer,
    /// The sum times the operands `input_scales` and `scales`.
    Float,
    /// The operand `rescales` holds two words for each filter, or for all. They are of the same kind as `first`.
    Quantized { first: Rescale, output: Affine },
}
