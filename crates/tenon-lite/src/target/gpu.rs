//! LiteRT's GPU delegate, which sees every tensor as a batch of images, and computes in floats and 32-bit integers.
//!
//! These are the rules of the accelerator of LiteRT 2, and those of the classic delegate wherever a form suits both.

use tenon_ir::DType::{self, Bool, F16, F32, I8, I32, U8};
use tenon_ir::op::{Binary, Extreme, PadMode, Pool, Reduce, Unary};
use tenon_ir::{Op, Tensor, Type, Value, error};
use tenon_passes::target::{Rewrite, Support};

use super::{Legality, Query, cpu, forms, missing, rewrite, types};

const RANK: usize = 4;
/// The floats in the largest buffer that every Vulkan and WebGPU device can bind.
const MAX_ELEMENTS: usize = 32 << 20;

pub(super) fn legality(node: Query) -> Legality {
    let refusal = super::needs_fixed_shapes(node, "the GPU delegate").or_else(|| unsupported(node));
    if refusal.is_some() || matches!(node.op, Op::Constant(_)) {
        return refusal;
    }
    constants(node)
        .or_else(|| cpu::kernel_legality(node))
        .or_else(|| if node.data().is_quantized() { None } else { types::widen(node, accepted(node)) })
        .or_else(|| rank(node))
        .or_else(|| form(node))
        .or_else(|| size(node))
}

fn unsupported(node: Query) -> Legality {
    let is_foreign = |ty: &&Type| !matches!(ty.dtype, F32 | F16 | I32 | Bool | I8 | U8 | DType::I64);
    let survives_a_float = |tensor: &Tensor| tensor.dtype() != I32 || tensor.iter().all(|x: i32| x as f32 as i32 == x);
    let what = match node.op {
        Op::Opaque(custom) => format!("the custom op {:?}", custom.name),
        Op::If { .. } | Op::While { .. } | Op::Random { .. } | Op::TopK { .. } | Op::NonMaxSuppression { .. } => {
            node.op.name().into()
        }
        Op::Bind(_) => "a size or a position that is computed at run time".into(),
        // Its gathers do not check their positions, and its conversions saturate.
        Op::Require { .. } => "a check at run time".into(),
        Op::Binary(Binary::Pow) if node.data().dtype.is_float() && !power_is_safe(node) => {
            "a whole power of a number that may be negative".into()
        }
        Op::Cast(I8 | U8) if node.data().dtype.is_integer() => "integers that wrap around at 8 bits".into(),
        Op::Binary(_) | Op::Compare(_) if !(0..2).filter_map(|at| node.constant(at)).all(survives_a_float) => {
            "an integer constant that a float cannot hold".into()
        }
        _ => format!("tensors of {}", node.types().find(is_foreign)?.dtype.numpy_name()),
    };
    missing(error!("the GPU delegate does not take {what}"))
}

/// It runs no node on constants alone, and takes the constant factor of a product only on the right.
fn constants(node: Query) -> Legality {
    let is_stored = |&operand: &Value| node.graph.is_weights(operand);
    let stays_encoded = matches!(node.op, Op::Dequantize | Op::Quantize(_));
    if !stays_encoded && !node.operands.is_empty() && node.operands.iter().all(is_stored) {
        return rewrite(Rewrite::Fold);
    }
    match node.op {
        Op::MatMul { .. } if is_stored(&node.operands[0]) => rewrite(Rewrite::SwapFactors),
        _ => None,
    }
}

/// Its power is NaN for every negative base, which is right only if the exponent is no whole number.
fn power_is_safe(node: Query) -> bool {
    let all =
        |at, holds: fn(f32) -> bool| node.constant(at).is_some_and(|tensor| tensor.to_f32s().into_iter().all(holds));
    node.graph.is_never_negative(node.operands[0])
        || all(0, |base| base >= 0.0)
        || all(1, |exponent| exponent.fract() != 0.0)
}

fn accepted(node: Query) -> &'static [DType] {
    match node.op {
        Op::Dequantize | Op::Densify(_) | Op::Retype(_) | Op::Cast(_) | Op::Reshape(_) => DType::ALL,
        Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or) | Op::Reduce { kind: Reduce::Any, .. } => &[Bool],
        Op::Binary(Binary::Xor | Binary::ShiftRight) | Op::Reduce { kind: Reduce::All, .. } => &[],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Min | Binary::Max) => &[F32, I32],
        Op::Binary(Binary::FloorDiv | Binary::FloorMod) | Op::Unary(Unary::Neg) => &[F32, I32],
        Op::Reduce { kind: Reduce::Mean, .. } => &[F32],
        Op::Reduce { .. } | Op::Tile(_) | Op::ArgReduce { .. } | Op::Select | Op::Slice(_) => &[F32, I32],
        Op::Compare(_) | Op::Transpose(_) | Op::Concat { .. } | Op::Gather { .. } => &[F32, I32, Bool],
        _ => &[F32],
    }
}

fn rank(node: Query) -> Legality {
    match node.op {
        Op::Reshape(_) if node.rank() > RANK => {
            missing(error!("the GPU delegate takes at most {RANK} axes, and an input or an output has more"))
        }
        // With fewer axes, it reads those of a constant in another order than those of its other operand.
        Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Pad { .. } if node.rank() < RANK => {
            rewrite(Rewrite::RaiseRank(RANK))
        }
        // The classic delegate slices only three or four axes.
        Op::Slice(_) if node.rank() < RANK - 1 => rewrite(Rewrite::RaiseRank(RANK)),
        Op::FullyConnected { .. } if node.data().rank() == 1 => rewrite(Rewrite::RaiseRank(RANK)),
        _ => node.rank_at_most(RANK),
    }
}

fn form(node: Query) -> Legality {
    let has_only_channels = |tensor: &Tensor| {
        tensor.shape().last() == node.result().shape[3].size().as_ref() && tensor.len() == tensor.shape()[3]
    };
    let is_lacking = match node.op {
        // It has forms of its own only for `x + x` and `x * x`.
        Op::Binary(_) | Op::Compare(_)
            if node.operands[0] == node.operands[1] && !matches!(node.op, Op::Binary(Binary::Add | Binary::Mul)) =>
        {
            return rewrite(Rewrite::DistinctOperands);
        }
        Op::Select if node.broadcasts() => return rewrite(Rewrite::BroadcastOperands),
        Op::MatMul { .. } if node.operand(0).shape[..node.rank() - 2] != node.operand(1).shape[..node.rank() - 2] => {
            return rewrite(Rewrite::BroadcastOperands);
        }
        // The classic delegate does not read these flags, and declines the later versions of a fully connected layer.
        Op::MatMul { transpose_a, transpose_b } if *transpose_a || *transpose_b => {
            return rewrite(Rewrite::ExplicitTransposes);
        }
        Op::FullyConnected { .. } if node.is_per_channel() => return rewrite(Rewrite::AsConvolution),
        Op::Gather { batch_dims: 0, .. } if node.operand(1).rank() != 1 => return rewrite(Rewrite::LowerRank(RANK)),

        Op::Conv { groups, .. } if node.is_depthwise() && !node.operand(1).shape[0].is_at_most(2 * groups) => {
            // It gives wrong numbers for more filters on each channel.
            return rewrite(Rewrite::SplitGroups);
        }

        Op::Pool { kind, .. } => mistakes_zeros_for_padding(node, *kind),
        Op::Unary(Unary::Ceil) => true,
        Op::Iota { .. } | Op::Broadcast(_) | Op::UpdateSlice { .. } | Op::LogSoftmax { .. } | Op::Lstm(_) => true,
        Op::Gather { batch_dims: 1.., .. } | Op::GatherNd | Op::ScatterNd(_) | Op::Normalize { .. } => true,
        Op::Binary(Binary::PRelu) => !node.constant(1).is_some_and(has_only_channels),
        Op::Clamp { min, max } => forms::activation(*min, *max, &node.result().element()).is_none(),
        Op::Slice(spans) => spans.iter().any(|span| span.step < 0),
        Op::Pad { mode, widths } => {
            let pads_batch = widths[0].iter().any(|width| *width != 0);
            *mode == PadMode::Symmetric || pads_batch || node.operands.len() > 1
        }
        Op::ArgReduce { kind, .. } => *kind == Extreme::Min,
        Op::CumSum { exclusive, reverse, .. } => *exclusive || *reverse,
        // It takes a vector for a batch of single numbers.
        Op::Softmax { beta, .. } => *beta != 1.0 || node.rank() == 1,
        Op::Dequantize => node.data().dtype == F16 && node.constant(0).is_none(),
        _ => false,
    };
    // It computes quantized ops in floats anyway.
    let dequantizes = node.data().is_quantized() && !node.op.is_movement();
    is_lacking.then_some(Support::Rewrite(if dequantizes { Rewrite::ComputeAs(F32) } else { Rewrite::Decompose }))
}

/// It merges a pad into the pool after it, where the zeros then count for nothing. Only a maximum after a ReLU is safe.
fn mistakes_zeros_for_padding(node: Query, kind: Pool) -> bool {
    let Some(pad) = node.graph.producer(node.operands[0]).filter(|pad| matches!(pad.op, Op::Pad { .. })) else {
        return false;
    };
    let before = node.graph.producer(pad.inputs[0]).map(|before| &before.op);
    !(kind == Pool::Max && matches!(before, Some(Op::Clamp { min: 0.0, .. })))
}

fn size(node: Query) -> Legality {
    let is_too_large = |ty: &Type| !ty.shape.elements().is_at_most(MAX_ELEMENTS);
    let is_quantized = node.types().any(Type::is_quantized);
    match node.op {
        Op::Gather { axis, .. } if is_too_large(node.data()) && axis + 1 < node.data().rank() => {
            rewrite(Rewrite::HalveWeights)
        }
        Op::FullyConnected { .. } if is_too_large(node.operand(1)) && !is_quantized => rewrite(Rewrite::HalveWeights),
        _ => None,
    }
}
