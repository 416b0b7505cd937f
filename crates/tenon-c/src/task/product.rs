//! The kernels that sum products.

use tenon_eval::requantize::Rescale;
use tenon_ir::{Affine, DType};

use super::{Scratch, Slide, Window};
use crate::view::{Axis, count, dense_axes, merged};

/// What a kernel keeps in the second-level cache while something else streams by. Processors have 256 KiB to 2 MiB.
pub(crate) const CACHED_BYTES: usize = 256 << 10;

/// The columns in a panel of packed weights.
pub(crate) const PANEL: usize = 16;

/// How a matrix of weights is laid out for the kernels: in panels of `nr` columns, which hold `kr` neighbouring
/// elements of depth for one column after another. Those elements are a step, and fill one 32-bit word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Packing {
    pub(crate) nr: usize,
    pub(crate) kr: usize,
    /// Whether the last panel is filled up to `nr` columns.
    pub(crate) is_padded: bool,
}

impl Packing {
    pub(crate) const F32: Self = Self { nr: PANEL, kr: 1, is_padded: true };
    /// Every instruction set reads this, so that one file suits them all. Those that multiply deeper join steps.
    pub(crate) const I8: Self = Self { nr: PANEL, kr: 4, is_padded: false };

    /// The steps in a run of neighbouring elements.
    pub(crate) fn steps(self, run: usize) -> usize {
        run.div_ceil(self.kr)
    }

    /// The columns that the last panel stores.
    pub(crate) fn last_panel(self, columns: usize) -> usize {
        if self.is_padded { self.nr } else { (columns - 1) % self.nr + 1 }
    }

    /// The words of a matrix.
    pub(crate) fn words(self, columns: usize, steps: usize) -> usize {
        ((columns - 1) / self.nr * self.nr + self.last_panel(columns)) * steps
    }

    /// The words past the last matrix that a kernel may read, since it loads whole vectors from a narrow panel too.
    pub(crate) fn slack(self, columns: usize) -> usize {
        self.nr - self.last_panel(columns)
    }
}

/// The arithmetic of the fast kernels.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Numbers {
    F32,
    /// Signed or unsigned bytes, with the zero points of the input and of the weights.
    I8 {
        zero: i32,
        weight_zero: i32,
    },
    /// 16-bit inputs by signed bytes, with no zero points. Sums wrap at 32 bits, or stop at 2^30 from zero.
    I16 {
        saturates: bool,
    },
}

impl Numbers {
    /// The input's value for a real zero.
    pub(crate) fn zero(self) -> i32 {
        match self {
            Self::F32 | Self::I16 { .. } => 0,
            Self::I8 { zero, .. } => zero,
        }
    }

    pub(crate) fn weight_zero(self) -> i32 {
        match self {
            Self::F32 | Self::I16 { .. } => 0,
            Self::I8 { weight_zero, .. } => weight_zero,
        }
    }

    /// The type of the sums.
    pub(crate) fn accumulator(self) -> DType {
        if self == Self::F32 { DType::F32 } else { DType::I32 }
    }

    pub(crate) fn packing(self) -> Packing {
        if self == Self::F32 { Packing::F32 } else { Packing::I8 }
    }

    /// The elements past the end of a run that a kernel reads, since it reads whole steps.
    pub(crate) fn overrun(self, run: usize) -> usize {
        run.next_multiple_of(self.packing().kr) - run
    }
}

/// A batch of matrix products.
#[derive(Debug, Clone)]
pub(crate) struct Gemm {
    pub(crate) numbers: Numbers,
    pub(crate) left: Left,
    pub(crate) right: Right,
}

impl Gemm {
    /// The runs in a row, and the steps in each.
    pub(crate) fn depth(&self) -> (usize, usize) {
        let (segments, run) = self.left.runs();
        (count(&segments), self.right.packing.steps(run))
    }

    /// Whether the left operand is one row that a micro-kernel can read where it lies.
    pub(crate) fn is_read_in_place(&self) -> bool {
        let (segments, steps) = self.depth();
        count(&self.left.rows) == 1 && segments == 1 && steps.is_multiple_of(4) && self.left.dtype != DType::U8
    }

    /// Where `kernels/gemm_staged.h` lays out a few rows at a time.
    pub(crate) fn stage(&self) -> Option<Scratch> {
        let (segments, steps) = self.depth();
        let len = match self.numbers {
            Numbers::F32 | Numbers::I16 { saturates: true } => return None,
            _ if self.is_read_in_place() => return None,
            _ if count(&self.left.rows) == 1 => (segments * steps).next_multiple_of(4) * self.left.dtype.size(),
            _ => 8 * (segments * steps + 2),
        };
        Some(Scratch { name: "stage", dtype: DType::I32, len })
    }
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
    pub(crate) packing: Packing,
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

    pub(super) fn scratch(&self) -> Vec<Scratch> {
        let Gemm { numbers, left, .. } = &self.gemm;
        let len = |rows| count(&Self::padded_image(self.window, rows)) + numbers.overrun(left.runs().1);
        let padded = self.padded_rows.map(|rows| Scratch { name: "padded", dtype: left.dtype, len: len(rows) });
        padded.into_iter().chain(self.gemm.stage()).collect()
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
