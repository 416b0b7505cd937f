//! Lookups, and weights in blocks. LiteRT takes few forms of them, and misreads others without a word.

use tenon_ir::{Blocks, DType, Op, Quant, Type};
use tenon_passes::target::{Rewrite, Support};

use super::Query;

/// `None` if the node has nothing to do with these. Only LiteRT on a CPU has the kernels.
pub(super) fn support(node: Query, has_kernels: bool) -> Option<Support> {
    let first = || node.operand(0).quant.as_deref();
    Some(match node.op {
        Op::Lookup if has_kernels && first().is_some_and(is_stored_exactly) => Support::Kernel,
        Op::Lookup => Support::Rewrite(Rewrite::Decompose),
        Op::Dequantize if node.operand(0).blocks().is_some() => match has_kernels {
            true if first().is_some_and(is_unscaled) => Support::Kernel,
            true => Support::Rewrite(Rewrite::Decompose),
            // The other runtimes do not take weights that are reshaped after they are decoded.
            false => Support::Rewrite(Rewrite::Fold),
        },
        Op::FullyConnected { .. } if has_kernels && has_kernel(node.op, node.operand(1)) => Support::Kernel,
        Op::FullyConnected { .. } if node.operand(1).blocks().is_some() => {
            Support::Rewrite(Rewrite::ComputeAs(DType::F32))
        }
        _ => return None,
    })
}

/// Whether XNNPACK computes this fully connected layer on weights in blocks.
pub(crate) fn has_kernel(op: &Op, weights: &Type) -> bool {
    let has_its_scales = |quant: &Quant| is_stored_exactly(quant) && quant.scales.iter().all(|&scale| scale > 0.0);
    *op == Op::FullyConnected { asymmetric: true }
        && weights.blocks().is_some_and(fits_kernel)
        && weights.quant.as_deref().is_some_and(has_its_scales)
}

pub(crate) fn fits_kernel(blocks: Blocks) -> bool {
    blocks.bits == 4 && blocks.size.is_multiple_of(32)
}

/// `DEQUANTIZE` knows no blocks, but reads 4 bits that have one scale.
fn is_unscaled(quant: &Quant) -> bool {
    is_stored_exactly(quant) && quant.scales.iter().all(|&scale| scale == 1.0)
}

/// The kernels ignore zero points. Blocks have 4 bits and `float16` scales, of which XNNPACK keeps a `bfloat16`.
fn is_stored_exactly(quant: &Quant) -> bool {
    let has_short_scales = || quant.scales.iter().all(|&scale| Blocks::nearest_scale(scale) == scale);
    let fits = |blocks: Blocks| blocks.bits == 4 && blocks.size.is_multiple_of(2) && has_short_scales();
    quant.is_symmetric() && quant.blocks.is_none_or(fits)
}
