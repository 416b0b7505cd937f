//! Lookups, and weights in blocks. LiteRT takes few forms of them, and misreads others without a word.

use tenon_ir::{Blocks, DType, Op, Quant};
use tenon_passes::target::{Rewrite, Support};

use super::Query;

/// XNNPACK's blocks are a multiple of this.
const BLOCK_STEP: usize = 32;

/// `None` if the node has nothing to do with these. Only LiteRT on a CPU has the kernels.
pub(super) fn support(node: Query, has_kernels: bool) -> Option<Support> {
    let quant = |position| node.operand(position).quant.as_deref();
    Some(match node.op {
        Op::Lookup if has_kernels && quant(0).is_some_and(is_stored_exactly) => Support::Kernel,
        Op::Lookup => Support::Rewrite(Rewrite::Decompose),
        // The other runtimes do not take weights that are reshaped after they are decoded.
        Op::Dequantize if node.operand(0).blocks().is_some() => {
            Support::Rewrite(if has_kernels { Rewrite::Decompose } else { Rewrite::Fold })
        }
        Op::FullyConnected { asymmetric } => {
            let (blocks, quant) = (node.operand(1).blocks()?, quant(1)?);
            let is_delegated = blocks.size.is_multiple_of(BLOCK_STEP) && quant.scales.iter().all(|&scale| scale > 0.0);
            match has_kernels && *asymmetric && is_delegated && is_stored_exactly(quant) {
                true => Support::Kernel,
                false => Support::Rewrite(Rewrite::ComputeAs(DType::F32)),
            }
        }
        _ => return None,
    })
}

/// The kernels ignore zero points. Blocks have 4 bits and `float16` scales, of which XNNPACK keeps a `bfloat16`.
fn is_stored_exactly(quant: &Quant) -> bool {
    let has_short_scales = || quant.scales.iter().all(|&scale| Blocks::nearest_scale(scale) == scale);
    let fits = |blocks: Blocks| blocks.bits == 4 && blocks.size.is_multiple_of(2) && has_short_scales();
    quant.is_symmetric() && quant.blocks.is_none_or(fits)
}
