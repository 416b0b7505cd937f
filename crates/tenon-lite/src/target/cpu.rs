//! LiteRT on a CPU: what its kernels take, and which of those forms its XNNPACK delegate runs.
//!
//! A node that the delegate leaves to the built-in kernels is slow itself, and splits the graph in two.

use tenon_ir::op::{Binary, Combine, Coordinates, Interpolation, Norm, PadMode, Pool, Unary, WindowAxis};
use tenon_ir::{DType, Dim, Op};
use tenon_passes::target::{Rewrite, Support};

use super::{Legality, Query, forms, quantized, rewrite, types};
use crate::schema::Padding;

const MAX_JOINED: usize = 5;
const MAX_SPLIT: usize = 4;

pub(super) fn legality(node: Query) -> Legality {
    kernel_legality(node).or_else(|| delegate_legality(node))
}

/// What stands between a node and any built-in kernel.
pub(super) fn kernel_legality(node: Query) -> Legality {
    if matches!(node.op, Op::Constant(_) | Op::Bind(_) | Op::If { .. } | Op::While { .. } | Op::Opaque(_)) {
        return None;
    }
    let converts = matches!(node.op, Op::Quantize(_) | Op::Dequantize | Op::Retype(_) | Op::Densify(_));
    if !node.data().is_quantized() || converts {
        let types = || if converts { None } else { types::legality(node) };
        return hybrid_legality(node).or_else(types).or_else(|| form(node)).or_else(|| rank(node));
    }
    match form(node) {
        Some(Support::Decompose) => rewrite(Rewrite::ComputeAs(DType::F32)),
        _ if !quantized::has_kernel(node) && !matches!(node.op, Op::Require { .. }) => {
            rewrite(Rewrite::ComputeAs(DType::F32))
        }
        legality => legality.or_else(|| rank(node)),
    }
}

fn hybrid_legality(node: Query) -> Legality {
    let is_hybrid = node.data().dtype.is_float() && node.operands.len() > 1 && node.operand(1).is_quantized();
    (is_hybrid && !quantized::has_hybrid_kernel(node)).then_some(Support::Rewrite(Rewrite::ComputeAs(DType::F32)))
}

fn form(node: Query) -> Legality {
    let is_quantized = node.data().is_quantized();
    let is_last = |axis: usize| axis + 1 == node.rank();
    match node.op {
        Op::Unary(Unary::Erf | Unary::Silu | Unary::Softplus) => Some(Support::Decompose),
        // The kernel fails on a divisor of 0.
        Op::Binary(Binary::FloorDiv) if node.data().dtype.is_float() => Some(Support::Decompose),
        Op::Binary(Binary::Atan2) if node.broadcasts() => rewrite(Rewrite::BroadcastOperands),
        Op::Binary(Binary::PRelu) if node.operand(0).shape != node.result().shape => Some(Support::Decompose),
        Op::Clamp { min, max } => {
            let is_named = forms::activation(*min, *max, &node.result().element()).is_some();
            let rescales_to_unit = [*min, *max] == [0.0, 1.0] && node.data() != node.result();
            if is_named || (rescales_to_unit && node.data().dtype.size() == 1) {
                None
            } else {
                rewrite(Rewrite::Decompose)
            }
        }
        Op::Require { .. } | Op::ScatterNd(Combine::Replace) => rewrite(Rewrite::Decompose),
        Op::ScatterNd(_) => {
            let (x, indices) = (node.operand(0), node.operand(1));
            let is_flat = x.rank() == 2 && indices.rank() == 2 && indices.shape[1] == 1 && indices.dtype == DType::I32;
            if is_flat { None } else { rewrite(Rewrite::FlatIndices) }
        }
        Op::GatherNd if node.operand(1).shape.last() == Some(&Dim::ZERO) => rewrite(Rewrite::Decompose),
        Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } if node.data().dtype == DType::I16 => {
            rewrite(Rewrite::Decompose)
        }
        Op::Tile(_) | Op::UpdateSlice { .. } if is_quantized => rewrite(Rewrite::Decompose),

        Op::Conv { window, .. } if is_same_by_cropping(node, window) => rewrite(Rewrite::ExplicitPadding),
        Op::Conv { window, .. } => sliding(node, window),
        // Releases up to 2.14 read past the operands.
        Op::MatMul { transpose_a: true, .. } => rewrite(Rewrite::ExplicitTransposes),
        // They also lack this type.
        Op::Split { .. } if node.data().dtype == DType::I64 => rewrite(Rewrite::Decompose),
        Op::Pool { kind, window } => pool(node, *kind, window),
        Op::ConvTranspose { window, groups } => transposed(node, window, *groups),
        Op::Softmax { axis, .. } | Op::LogSoftmax { axis } if !is_last(*axis) => rewrite(Rewrite::AxisLast),
        Op::Normalize { kind: Norm::L2, axes, .. } if is_quantized && axes.len() == 1 => {
            if is_last(axes[0]) {
                None
            } else {
                rewrite(Rewrite::AxisLast)
            }
        }
        Op::Normalize { .. } => Some(Support::Decompose),
        // The reference kernel leaves out the last neighbour.
        Op::Lrn { .. } => Some(Support::Decompose),
        Op::Lstm(_) if !updates_state_in_place(node) => Some(Support::Decompose),
        Op::Quantize(_) | Op::Dequantize if !quantized::converts(node.operand(0), node.result()) => {
            rewrite(Rewrite::Decompose)
        }
        Op::Quantize(_) if !quantized::scales_fit(node) => rewrite(Rewrite::Decompose),
        Op::Quantize(_) if quantized::may_overflow_steps(node) => rewrite(Rewrite::BoundOperand),
        // The integer kernel fails on a value below 0, which rounding can leave where the model has none.
        Op::Unary(Unary::Rsqrt) if is_quantized && !node.graph.is_never_negative(node.operands[0]) => {
            rewrite(Rewrite::BoundOperand)
        }
        Op::Densify(_) if !matches!(node.data().dtype, DType::F32 | DType::F16 | DType::I8) => {
            rewrite(Rewrite::Decompose)
        }
        _ => None,
    }
}

fn sliding(node: Query, window: &[WindowAxis]) -> Legality {
    match window.len() {
        0 | 1 => rewrite(Rewrite::Planar),
        2 if forms::padding(window, &node.data().shape).is_some() => None,
        2 => rewrite(Rewrite::ExplicitPadding),
        _ => Some(Support::Decompose),
    }
}

/// Whether the padding is SAME, and the stride skips the end of some axis. XNNPACK up to 2.14 then pads it wrongly.
fn is_same_by_cropping(node: Query, window: &[WindowAxis]) -> bool {
    let image = &node.data().shape;
    let skips_end = |(axis, size): (&WindowAxis, &Dim)| {
        let reach = (axis.size - 1) * axis.dilation + 1;
        reach < axis.stride && !((axis.output(size) - 1) * axis.stride + reach).is_at_least(size)
    };
    window.len() == 2
        && forms::padding(window, image) == Some(Padding::Same)
        && window.iter().zip(&image[1..]).any(skips_end)
}

fn pool(node: Query, kind: Pool, window: &[WindowAxis]) -> Legality {
    let is_plain = window.len() <= 2 && window.iter().all(|axis| axis.dilation == 1);
    match kind {
        Pool::Max if !is_plain => rewrite(Rewrite::Decompose),
        Pool::Average if !is_plain || forms::padding(window, &node.data().shape).is_none() => Some(Support::Decompose),
        Pool::L2 => Some(Support::Decompose),
        _ => sliding(node, window),
    }
}

fn transposed(node: Query, window: &[WindowAxis], groups: usize) -> Legality {
    match window.len() {
        _ if groups > 1 || window.iter().any(|axis| axis.dilation > 1) => Some(Support::Decompose),
        0 | 1 => rewrite(Rewrite::Planar),
        2 if forms::transposed_padding(window, &node.data().shape).is_some() => None,
        2 => rewrite(Rewrite::ExplicitPadding),
        _ => Some(Support::Decompose),
    }
}

/// The fused kernel keeps its state in tensors of its own, so it serves only where the model does the same.
fn updates_state_in_place(node: Query) -> bool {
    let is_state = |&value| node.graph.producer(value).is_none() && node.graph.shape(value).is_static();
    let is_stored = |&value| node.graph.stored_weights(value).is_some();
    node.operands[1..3].iter().all(is_state) && node.operands[3..].iter().all(is_stored)
}

/// The limits that have held over many releases. XNNPACK takes no more than 6 axes, and fails on some ops with more.
fn rank(node: Query) -> Legality {
    node.rank_at_most(match node.op {
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
            if node.data().dtype == DType::F32 && broadcasts_simply(node) =>
        {
            5
        }
        Op::Binary(_) | Op::Compare(_) | Op::Select | Op::Normalize { .. } => 4,
        Op::Softmax { .. } | Op::LogSoftmax { .. } | Op::Pad { .. } | Op::MatMul { .. } => 4,
        Op::Slice(_) => 5,
        Op::Transpose(_) | Op::Reduce { .. } | Op::Concat { .. } | Op::Split { .. } | Op::Broadcast(_) => 6,
        Op::Unary(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } | Op::FullyConnected { .. } => 6,
        Op::UpdateSlice { .. } => 8,
        _ => return None,
    })
}

/// Whether each operand repeats along at most one run of axes. With five axes, releases up to 2.14 abort otherwise.
fn broadcasts_simply(node: Query) -> bool {
    let result = &node.result().shape;
    (0..2).all(|position| {
        let axes = node.operand(position).shape.iter().zip(result).filter(|(_, size)| **size != 1);
        let mut repeats: Vec<bool> = axes.map(|(own, size)| own != size).collect();
        repeats.dedup();
        repeats.into_iter().filter(|&repeats| repeats).count() <= 1
    })
}

/// Forms that have a built-in kernel, and a faster form in what XNNPACK takes.
fn delegate_legality(node: Query) -> Legality {
    let data = node.types().next()?;
    let is_float = data.dtype == DType::F32;
    let is_eight_bit = data.is_quantized() && data.dtype.size() == 1;
    if !is_float && !is_eight_bit {
        return None;
    }
    let is_static = node.types().all(|ty| ty.shape.is_static());
    let is_small = |count: &Dim| count.is_at_most(MAX_JOINED - 1);
    let is_better_decomposed = match node.op {
        Op::Concat { .. } if node.operands.len() > MAX_JOINED => return rewrite(Rewrite::LimitOperands(MAX_JOINED)),
        Op::Split { sizes, .. } => sizes.len() > MAX_SPLIT || sizes.iter().any(|size| *size != sizes[0]),
        Op::Slice(spans) => {
            is_static && spans.iter().any(|span| span.step > 1) && spans.iter().all(|span| span.step > 0)
        }
        Op::Broadcast(_) => is_static && is_float,
        Op::Tile(counts) => counts.iter().all(is_small),
        Op::Pad { mode: PadMode::Reflect | PadMode::Symmetric, widths } => {
            is_static && widths.iter().all(|[before, after]| is_small(&(before + after)))
        }
        Op::Resize { interpolation: Interpolation::Nearest, coordinates, size } => {
            let is_multiple =
                |axis: usize| size[axis].exact_div(&data.shape[axis + 1]).and_then(|by| by.size()).is_some();
            is_static && *coordinates != Coordinates::AlignCorners && is_multiple(0) && is_multiple(1)
        }
        Op::Pool { window, .. } => {
            let skips = window.iter().any(|axis| axis.stride > axis.size);
            is_static && is_float && skips && window.iter().all(|axis| axis.size <= 2 && !axis.is_padded())
        }
        Op::Softmax { beta, .. } => is_float && *beta != 1.0,
        Op::LogSoftmax { .. } => is_float,
        _ => false,
    };
    is_better_decomposed.then_some(Support::Rewrite(Rewrite::Decompose))
}
