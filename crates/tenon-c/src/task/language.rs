//! The sizes of the kernels that language models spend their time in.

use tenon_ir::{Blocks, DType};

use super::{Scratch, Size};

/// `rows` rows by weights `[columns, depth]`, packed as `kernels/blocks.h` describes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BlockProduct {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) depth: usize,
    pub(crate) blocks: Blocks,
    /// Whether a `bfloat16` holds each scale.
    pub(crate) has_short_scales: bool,
    pub(crate) has_zero_points: bool,
    /// Whether no two neighbouring quantized values add up to more than 128.
    pub(crate) pairs_fit: bool,
}

impl BlockProduct {
    /// Whether the kernels can decode such weights, which they do eight at a time.
    pub(crate) fn can_decode(blocks: Blocks) -> bool {
        blocks.size.is_multiple_of(8)
    }

    /// Whether they can multiply them in integers, which they do in runs of 32. A block's sums must not overflow.
    pub(crate) fn can_round_input(Blocks { size, bits }: Blocks) -> bool {
        size.is_multiple_of(32) && size <= if bits == 8 { 256 } else { 1 << 14 }
    }

    /// Whether there are rows enough to pay for rounding them to 16 bits, and the blocks suit `kernels/blocks_i16.h`.
    pub(crate) fn gains_from_16_bits(self) -> bool {
        self.rows >= 4 && self.blocks.size.is_multiple_of(16) && self.blocks.size <= 128
    }

    pub(crate) fn scratch_in_16_bits(self) -> Vec<Scratch> {
        let len = self.rows * self.depth;
        let scales = Scratch { name: "scales", dtype: DType::F32, len: len / self.blocks.size };
        vec![Scratch { name: "rounded", dtype: DType::I16, len }, scales]
    }

    pub(crate) fn scale_bytes(self) -> usize {
        if self.has_short_scales { 2 } else { 4 }
    }

    /// For the rounded input.
    pub(crate) fn scratch(self) -> Vec<Scratch> {
        let len = self.rows * self.depth;
        let terms = Scratch { name: "terms", dtype: DType::I32, len: 2 * len / self.blocks.size };
        vec![Scratch { name: "q_values", dtype: DType::I8, len }, terms]
    }
}

/// What [`Op::Attention`](tenon_ir::Op::Attention) has beside the shapes of its operands.
#[derive(Debug, Clone)]
pub(crate) struct Attention {
    pub(crate) start: Size,
    pub(crate) window: usize,
    pub(crate) scale: f32,
}

impl Attention {
    /// The kernel keeps a tile of heads on the stack.
    pub(crate) const MAX_HEAD_WIDTH: usize = 256;
}
