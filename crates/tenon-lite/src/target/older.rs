//! What older releases of the runtime lack, and the forms that they have in its place.
//!
//! The writer knows the release of each operator that it writes, and refuses what has no older form.

use tenon_ir::op::{Binary, Combine, PadMode, Reduce, Unary};
use tenon_ir::{DType, Op};
use tenon_passes::target::Rewrite::{self, AsConvolution, ComputeAs, Decompose, LowerRank};

use super::{Legality, Query, forms, rewrite};
use crate::{Lite, Release};

/// The release that brought weights in blocks.
pub(crate) const BLOCKS: Release = Release(20);

/// A release that turns 8-bit values into 16-bit ones. LiteRT 1.2 does not.
pub(crate) const WIDENING: Release = Release(21);
/// A release that rescales a sum of 16-bit integers. LiteRT 1.2 fails on it.
pub(crate) const WIDE_SUM: Release = Release(21);
/// A release whose gather along one axis fails on an index past its end.
pub(crate) const CHECKED_GATHER: Release = Release(14);
/// A release that checks each coordinate of any index. LiteRT 1.2 checks only where they lead to together.
pub(crate) const CHECKED_COORDINATES: Release = Release(21);

pub(super) fn legality(node: Query, target: Lite) -> Legality {
    if matches!(node.op, Op::Reduce { kind: Reduce::Sum, .. }) && node.data().is_quantized() {
        return if target.uses_xnnpack() { integer_sum(node, target) } else { None };
    }
    let (minor, older_form) = novelty(node)?;
    if target.may_need(Release(minor)) { None } else { rewrite(older_form) }
}

/// Older releases load a sum of integers, and let it wrap around where it should saturate: 2.9 any of 8 bits, and
/// LiteRT 1.2 one of 16 bits that keeps its scale.
fn integer_sum(node: Query, target: Lite) -> Legality {
    let (data, result) = (node.data(), node.result());
    let Op::Reduce { axes, .. } = node.op else { return None };
    let (is_wide, rescales) = (data.dtype == DType::I16, data.element() != result.element());
    let is_safe = match is_wide {
        true => target.starts_from(WIDE_SUM) || (rescales && target.may_need(WIDE_SUM)),
        false => target.starts_from(Release(14)),
    };
    match target.keeps_integers {
        true if is_safe => None,
        _ if axes.iter().any(|&axis| data.shape[axis].size().is_none_or(|size| size == 0)) => {
            rewrite(ComputeAs(DType::F32))
        }
        true if !is_wide => rewrite(Rewrite::SumAsConvolution),
        _ => rewrite(Rewrite::SumAsMean),
    }
}

/// The minor release that brought the node's kernel, and how to do without it.
fn novelty(node: Query) -> Option<(u16, Rewrite)> {
    const IN_FLOATS: Rewrite = ComputeAs(DType::F32);
    let data = node.types().next()?;
    let (is_quantized, is_wide) = (data.is_quantized(), data.dtype == DType::I16);
    Some(match node.op {
        Op::Clamp { min, max } if forms::activation(*min, *max, &node.result().element()).is_none() => (10, Decompose),
        Op::ScatterNd(Combine::Mul | Combine::Max) => (10, Decompose),
        Op::ScatterNd(Combine::Min) | Op::Unary(Unary::Sign) => (11, Decompose),
        Op::Cast(_) if node.rounds_to_half() => (12, Decompose),
        Op::Transpose(_) if node.rank() > 5 => (12, LowerRank(5)),
        Op::Pad { mode: PadMode::Reflect | PadMode::Symmetric, .. } if is_wide => (12, Decompose),
        Op::Binary(Binary::ShiftRight) => (13, Decompose),
        Op::GatherNd if data.dtype == DType::Bool => (16, Decompose),

        Op::Unary(Unary::Exp) if is_quantized => (12, IN_FLOATS),
        Op::Unary(Unary::Log) if is_quantized => (15, IN_FLOATS),
        Op::Unary(Unary::Rsqrt) if is_wide => (15, IN_FLOATS),
        Op::Unary(Unary::Gelu | Unary::GeluTanh) if is_wide => (21, IN_FLOATS),
        Op::Unary(Unary::Sqrt) if is_quantized => (21, IN_FLOATS),

        Op::Quantize(to) if is_quantized && data.dtype.size() == 1 && to.dtype == DType::I16 => (WIDENING.0, Decompose),
        _ if node.has_narrow_bias() => (15, IN_FLOATS),
        Op::FullyConnected { .. } if node.is_per_channel() => (if is_quantized { 11 } else { 17 }, AsConvolution),
        Op::ConvTranspose { .. } if !is_quantized && node.operand(1).is_quantized() => (17, IN_FLOATS),
        _ => return None,
    })
}
