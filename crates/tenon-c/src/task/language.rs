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
    /// Whether no two neighbouring quantized values add up to more than 128.
    pub(crate) pairs_fit: bool,
}

impl BlockProduct {
    /// The kernels take the depth in runs of this.
    pub(crate) const RUN: usize = 32;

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
