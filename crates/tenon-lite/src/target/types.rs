//! The types, other than quantized ones, that LiteRT's kernels take.

use tenon_ir::DType::{self, Bool, F16, F32, I8, I16, I32, I64, U8};
use tenon_ir::Op;
use tenon_ir::op::{Binary, Combine, Compare, Unary};
use tenon_passes::target::Rewrite;

use super::{Legality, Query, rewrite};

pub(super) fn legality(node: Query) -> Legality {
    widen(node, accepted(node))
}

/// Moves a node towards one of the `accepted` types without losing a value, or has it decomposed.
pub(super) fn widen(node: Query, accepted: &[DType]) -> Legality {
    let dtype = node.data().dtype;
    let is_logical = dtype == Bool && matches!(node.op, Op::Binary(_) | Op::Unary(_) | Op::Reduce { .. });
    let only_picks = node.op.is_movement() || matches!(node.op, Op::Select | Op::Pad { .. } | Op::ArgReduce { .. });
    match dtype {
        _ if accepted.contains(&dtype) => None,
        F16 => rewrite(Rewrite::ComputeAs(F32)),
        DType::U32 => rewrite(Rewrite::ComputeAs(I64)),
        _ if dtype.size() < 4 && only_picks && accepted.contains(&F32) && !accepted.contains(&I32) => {
            rewrite(Rewrite::ComputeAs(F32))
        }
        _ if dtype.size() < 4 && !is_logical => rewrite(Rewrite::ComputeAs(I32)),
        _ => rewrite(Rewrite::Decompose),
    }
}

fn accepted(node: Query) -> &'static [DType] {
    const WORDS: &[DType] = &[F32, I32, I64];
    let right_is_within = |range: std::ops::Range<i64>| {
        node.constant(1).is_some_and(|right| right.to_i64s().iter().all(|number| range.contains(number)))
    };
    match node.op {
        Op::Constant(_) | Op::Dims { .. } | Op::Bind(_) | Op::Cast(_) | Op::Reshape(_) | Op::Retype(_) => DType::ALL,
        Op::Dequantize | Op::Densify(_) | Op::Require { .. } => DType::ALL,
        Op::If { .. } | Op::While { .. } | Op::Opaque(_) => DType::ALL,
        Op::Iota { .. } => &[I32],

        Op::Unary(Unary::Not) => &[Bool],
        Op::Unary(Unary::Neg) => WORDS,
        Op::Binary(kind) => match kind {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max | Binary::FloorMod => WORDS,
            Binary::Div | Binary::FloorDiv | Binary::SquaredDifference => &[F32, I32],
            Binary::Pow if right_is_within(0..i64::MAX) => &[F32, I32],
            Binary::Pow | Binary::Atan2 | Binary::PRelu => &[F32],
            Binary::And | Binary::Or => &[Bool],
            Binary::Xor => &[I32],
            Binary::ShiftRight if right_is_within(0..32) => &[I32],
            Binary::ShiftLeft | Binary::ShiftRight => &[],
        },
        Op::Compare(Compare::Equal | Compare::NotEqual) => &[F32, I32, I64, Bool],
        Op::Compare(_) | Op::CumSum { .. } | Op::ScatterNd(Combine::Add) => WORDS,
        Op::ScatterNd(Combine::Replace) => &[],
        Op::ScatterNd(_) | Op::ArgReduce { .. } => &[F32, I32],
        Op::Reduce { .. } => &[F32, I32, I64, Bool],
        Op::TopK { .. } => &[F32, I32, I64, I8, U8],
        Op::NonZero => &[F32, I32, I64, Bool],

        Op::Transpose(_) | Op::Broadcast(_) | Op::Slice(_) | Op::Concat { .. } | Op::Gather { .. } | Op::Select => {
            &[F32, I32, I64, I8, U8, I16, Bool]
        }
        Op::GatherNd | Op::UpdateSlice { .. } => &[F32, I32, I64, I8, Bool],
        Op::Tile(_) => &[F32, I32, I64, U8, Bool],
        Op::Split { .. } | Op::Pad { .. } | Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } => {
            &[F32, I32, I64, I8, U8]
        }
        Op::Resize { .. } => &[F32, I8, U8, I16],
        _ => &[F32],
    }
}
