//! TFLite Micro, which has fewer operators than LiteRT, for fewer types, and plans all memory before it runs.

use tenon_ir::DType::{self, Bool, F32, I8, I16, I32, I64};
use tenon_ir::op::{Binary, Compare, Interpolation, PadMode, Reduce, Unary};
use tenon_ir::{Dim, DimOp, DimView, Op, Type, error};
use tenon_passes::target::{Rewrite, Support};

use super::{Legality, Query, cpu, forms, missing, rewrite, types};
use crate::schema::Activation;

pub(crate) const MAX_JOINED: usize = 10;

pub(super) fn legality(node: Query) -> Legality {
    let fixed = super::needs_fixed_shapes(node, "TFLite Micro");
    let fixed = fixed.or_else(|| run_time_position(node));
    if fixed.is_some() || matches!(node.op, Op::Constant(_) | Op::Bind(_) | Op::Opaque(_)) {
        return fixed;
    }
    form(node).or_else(|| cpu::kernel_legality(node)).or_else(|| types(node)).or_else(|| rank(node))
}

/// A position that is known only at run time must follow from an `i32` without a division.
fn run_time_position(node: Query) -> Legality {
    let is_plain = match node.op {
        Op::Bind(_) => node.data().dtype == I32,
        Op::Slice(spans) if spans.iter().any(|span| span.step != 1) => {
            node.op.dims().iter().all(|dim| dim.known().is_some())
        }
        op => op.dims().iter().all(|dim| can_compute(dim)),
    };
    if is_plain { None } else { missing(error!("TFLite Micro cannot compute this position at run time")) }
}

fn can_compute(dim: &Dim) -> bool {
    match dim.view() {
        DimView::Apply(DimOp::FloorDiv | DimOp::Broadcast, ..) => false,
        DimView::Apply(_, left, right) => can_compute(&left) && can_compute(&right),
        DimView::Known(_) | DimView::Symbol(_) => true,
    }
}

fn form(node: Query) -> Legality {
    let is_quantized = node.types().next().is_some_and(Type::is_quantized);
    let is_wide = is_quantized && node.data().dtype == I16;
    let is_hybrid = !is_quantized && node.operands.len() > 1 && node.operand(1).is_quantized();
    match node.op {
        Op::Random { .. } | Op::Retype(_) => missing(error!("TFLite Micro does not run {}", node.op.name())),
        Op::TopK { .. } | Op::NonMaxSuppression { .. } | Op::Cast(Bool) => rewrite(Rewrite::Decompose),
        Op::Conv { .. } | Op::FullyConnected { .. } | Op::MatMul { .. } | Op::Lstm(_) if is_hybrid => {
            rewrite(Rewrite::ComputeAs(F32))
        }
        // CMSIS-NN's kernel takes one scale and a 64-bit bias, and its convolution takes any.
        Op::FullyConnected { .. } if is_wide && (node.is_per_channel() || node.has_narrow_bias()) => {
            cpu::kernel_legality(node).or(rewrite(Rewrite::AsConvolution))
        }
        Op::FullyConnected { .. } if node.data().rank() == 1 => rewrite(Rewrite::RaiseRank(2)),
        Op::ConvTranspose { .. } if node.has_narrow_bias() => rewrite(Rewrite::ComputeAs(F32)),
        Op::Unary(Unary::Gelu | Unary::GeluTanh) if !is_quantized => Some(Support::Decompose),
        Op::Clamp { min, max } => match forms::activation(*min, *max, &node.result().element()) {
            Some(Activation::Relu | Activation::None) => None,
            Some(Activation::Relu6) if node.data() == node.result() => None,
            _ => rewrite(Rewrite::Decompose),
        },
        Op::Cast(_) if node.rounds_to_half() => rewrite(Rewrite::Decompose),
        Op::Dequantize if node.constant(0).is_some() => rewrite(Rewrite::Decompose),
        Op::Densify(_) | Op::Iota { .. } | Op::Tile(_) | Op::ScatterNd(_) => rewrite(Rewrite::Decompose),
        Op::ArgReduce { dtype: I64, .. } => {
            missing(error!("TFLite Micro gives positions only as int32, and this is int64"))
        }
        Op::Concat { .. } if node.operands.len() > MAX_JOINED => rewrite(Rewrite::LimitOperands(MAX_JOINED)),
        Op::Conv { groups: 2.., .. } if !node.is_depthwise() => rewrite(Rewrite::SplitGroups),
        // It gathers no wider integers than bytes, and a float holds these exactly.
        Op::Gather { .. }
            if node
                .constant(0)
                .is_some_and(|it| it.dtype() == I32 && it.iter().all(|x: i32| x.unsigned_abs() <= 1 << 24)) =>
        {
            rewrite(Rewrite::ComputeAs(F32))
        }
        Op::Gather { .. } | Op::GatherNd if node.operand(1).dtype == I64 => rewrite(Rewrite::FlatIndices),
        Op::Gather { batch_dims: 0, .. } if node.constant(1).is_some() => None,
        Op::Gather { .. } | Op::GatherNd | Op::Transpose(_) if node.data().dtype == I32 && !is_quantized => {
            rewrite(Rewrite::InHalves)
        }
        _ => None,
    }
}

fn types(node: Query) -> Legality {
    let (data, result) = (node.data(), node.results.first()?);
    let converts = |from: &[DType], to: &[DType]| {
        let fits = from.contains(&data.dtype) && to.contains(&result.dtype);
        let is_uniform = data.quantized_axis().is_none() && result.quantized_axis().is_none();
        (!fits || !is_uniform).then(|| Support::Missing(error!("TFLite Micro cannot turn {data} into {result}")))
    };
    match node.op {
        Op::Cast(_) => converts(&[F32, I32, I16, I8, DType::U32, Bool], &[F32, I32, I16, I8, DType::U32]),
        Op::Quantize(_) if data.dtype == F32 => converts(&[F32], &[I8, I16]),
        Op::Quantize(_) if involves_unsigned(node) => converts(&[I8, DType::U8], &[I8, DType::U8]),
        Op::Quantize(_) => converts(&[I8, I16, I32], &[I8, I16, I32]),
        Op::Dequantize => converts(&[I8, DType::U8, I16], &[F32]),
        Op::Dims { .. } => converts(&[data.dtype], &[F32, I32]),
        Op::Reshape(_) | Op::If { .. } | Op::While { .. } => None,
        _ if data.is_quantized() && data.dtype == DType::U8 => missing(
            error!("TFLite Micro has no kernels for uint8").with_help("quantize the float model with --quantize int8"),
        ),
        _ if data.is_quantized() => {
            if quantized(node).contains(&data.dtype) {
                None
            } else {
                rewrite(Rewrite::ComputeAs(F32))
            }
        }
        _ => types::widen(node, plain(node)),
    }
}

fn involves_unsigned(node: Query) -> bool {
    node.types().any(|ty| ty.dtype == DType::U8)
}

fn plain(node: Query) -> &'static [DType] {
    match node.op {
        Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or) => &[Bool],
        Op::Unary(Unary::Sign) | Op::Binary(Binary::Pow | Binary::Atan2 | Binary::Xor | Binary::ShiftRight) => &[],
        Op::Reduce { kind: Reduce::Prod | Reduce::Any | Reduce::All, .. } => &[],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::SquaredDifference) => &[F32, I32],
        Op::Compare(Compare::Equal | Compare::NotEqual) => &[F32, I32, I64, Bool],
        Op::Binary(Binary::Min | Binary::Max) | Op::Compare(_) => &[F32, I32, I64],
        Op::Broadcast(_) | Op::Concat { .. } => &[F32, I32, I64, I8, I16, Bool],
        Op::Slice(_) => &[F32, I32, I8, I16, Bool],
        Op::Split { .. } | Op::UpdateSlice { .. } | Op::Pad { mode: PadMode::Constant, .. } => &[F32, I32, I8],
        Op::Transpose(_) | Op::Gather { .. } | Op::GatherNd | Op::Select => &[F32, I8],
        _ => &[F32],
    }
}

/// Among those that LiteRT has.
fn quantized(node: Query) -> &'static [DType] {
    match node.op {
        Op::Unary(Unary::Exp | Unary::Log | Unary::Sqrt | Unary::Gelu | Unary::GeluTanh) => &[],
        Op::Unary(Unary::HardSwish | Unary::Elu) | Op::Binary(Binary::PRelu) | Op::Compare(_) => &[I8],
        Op::Gather { .. } | Op::GatherNd | Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } => &[I8],
        Op::Pad { mode: PadMode::Reflect | PadMode::Symmetric, .. } => &[I8],
        Op::Resize { interpolation: Interpolation::Linear, .. } => &[I8],
        Op::Reduce { kind: Reduce::Min | Reduce::Max, .. } => &[I8],
        _ => &[I8, I16],
    }
}

fn rank(node: Query) -> Legality {
    match node.op {
        Op::Reshape(_) | Op::If { .. } | Op::While { .. } | Op::Cast(_) | Op::Quantize(_) | Op::Dequantize => None,
        _ => node.rank_at_most(4),
    }
}
