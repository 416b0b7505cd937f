//! LiteRT's GPU delegate, which sees every tensor as a batch of images, and computes in floats and 32-bit integers.

use tenon_ir::DType::{self, Bool, F32, I32};
use tenon_ir::op::{Binary, PadMode, Reduce, Unary};
use tenon_ir::target::Rewrite;
use tenon_ir::{Op, Type};

use super::{Objection, Query, cpu, forms, missing, rewrite, types};
use crate::schema::Activation;

const MAX_RANK: usize = 4;

pub(super) fn objection(node: Query) -> Objection {
    if matches!(node.op, Op::Constant(_) | Op::Bind(_)) {
        return None;
    }
    super::needs_fixed_shapes(node, "the GPU delegate")
        .or_else(|| unsupported(node))
        .or_else(|| cpu::kernel_objection(node))
        .or_else(|| if node.data().is_quantized() { None } else { types::widen(node, accepted(node)) })
        .or_else(|| rank(node))
        .or_else(|| form(node))
}

fn unsupported(node: Query) -> Objection {
    let name = match node.op {
        Op::Opaque(custom) => format!("the custom op {:?}", custom.name),
        Op::If { .. } | Op::While { .. } | Op::Random { .. } | Op::TopK { .. } | Op::NonMaxSuppression { .. } => {
            node.op.name().into()
        }
        // Its gathers do not check their positions.
        Op::Require { .. } => "a check at run time".into(),
        _ if node.types().any(|ty| ty.is_quantized() && ty.dtype == DType::I16) => "16-bit quantization".into(),
        _ => return None,
    };
    missing(format!("the GPU delegate does not run {name}"))
}

fn accepted(node: Query) -> &'static [DType] {
    match node.op {
        Op::Dequantize | Op::Densify(_) | Op::Retype(_) | Op::Cast(_) | Op::Reshape(_) => DType::ALL,
        Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or) | Op::Reduce { kind: Reduce::Any, .. } => &[Bool],
        Op::Iota { .. } | Op::Broadcast(_) | Op::GatherNd | Op::ScatterNd(_) | Op::LogSoftmax { .. } => &[],
        Op::Binary(Binary::Xor | Binary::ShiftRight) | Op::Reduce { kind: Reduce::All, .. } | Op::Lstm(_) => &[],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Min | Binary::Max) => &[F32, I32],
        Op::Binary(Binary::FloorDiv | Binary::FloorMod) | Op::Unary(Unary::Neg) => &[F32, I32],
        Op::Reduce { kind: Reduce::Mean, .. } => &[F32],
        Op::Reduce { .. } | Op::Tile(_) | Op::ArgReduce { .. } | Op::Select => &[F32, I32],
        Op::Compare(_) | Op::Transpose(_) | Op::Slice(_) | Op::Concat { .. } | Op::Gather { .. } => &[F32, I32, Bool],
        _ => &[F32],
    }
}

fn rank(node: Query) -> Objection {
    match node.op {
        Op::Reshape(_) if node.rank() > MAX_RANK => {
            missing(format!("the GPU delegate takes at most {MAX_RANK} axes, and an input or an output has more"))
        }
        _ => node.rank_at_most(MAX_RANK),
    }
}

fn form(node: Query) -> Objection {
    let is_whole = |ty: &Type| ty.shape == node.result().shape;
    match node.op {
        Op::Clamp { min, max } => match forms::activation(*min, *max, &node.result().element()) {
            Some(Activation::Relu | Activation::Relu6 | Activation::ReluN1To1 | Activation::None) => None,
            _ => rewrite(Rewrite::SpellOut),
        },
        Op::Select if node.broadcasts() => rewrite(Rewrite::BroadcastOperands),
        Op::Binary(_) | Op::Compare(_) if !is_whole(node.operand(0)) && !is_whole(node.operand(1)) => None,
        Op::Pad { mode, widths } if *mode == PadMode::Symmetric || widths[0].iter().any(|width| *width != 0) => {
            rewrite(Rewrite::SpellOut)
        }
        _ => None,
    }
}
