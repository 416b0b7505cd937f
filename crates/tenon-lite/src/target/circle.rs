//! Circle, which has operators of its own, and onert, the runtime that lacks or miscomputes some of TFLite's.

use tenon_ir::op::{Binary, Coordinates, Interpolation, Norm, PadMode, Pool, Reduce, Unary};
use tenon_ir::{DType, Op};
use tenon_passes::target::{Rewrite, Support};
use tenon_passes::unwrapped;

use super::{Legality, Query, cpu, rewrite};

pub(super) fn legality(node: Query, target: super::Lite) -> Legality {
    let is_float = node.types().all(|ty| ty.dtype == DType::F32);
    match node.op {
        Op::Normalize { kind, axes, .. } if is_float && is_own_norm(node, *kind, axes) => None,
        // onert gives wrong numbers for these four. A resize in floats is faster, and may round the other way.
        Op::Conv { groups: 2.., .. } if !node.is_depthwise() => rewrite(Rewrite::SplitGroups),
        Op::Split { sizes, .. } if sizes.iter().any(|size| *size != sizes[0]) => rewrite(Rewrite::Decompose),
        Op::Gather { batch_dims: 1.., .. } => rewrite(Rewrite::Decompose),
        Op::Resize { interpolation: Interpolation::Linear, coordinates: Coordinates::HalfPixel, .. }
            if node.data().dtype == DType::I8 =>
        {
            rewrite(if target.keeps_integers { Rewrite::Decompose } else { Rewrite::ComputeAs(DType::F32) })
        }
        // It applies the first scale to every channel.
        Op::Quantize(_) | Op::Dequantize if node.types().any(|ty| ty.quantized_axis().is_some()) => {
            rewrite(Rewrite::Decompose)
        }
        // It has no kernels for these.
        Op::MatMul { .. } if is_float && node.constant(0).is_some() => {
            rewrite(if node.constant(1).is_some() { Rewrite::Fold } else { Rewrite::SwapFactors })
        }
        Op::Clamp { min: -1.0, max: 1.0 } if is_float => rewrite(Rewrite::Decompose),
        Op::Pool { kind: Pool::Max, .. } if node.data().dtype == DType::I8 => rewrite(Rewrite::ComputeAs(DType::F32)),
        Op::Cast(_) if node.rounds_to_half() => rewrite(Rewrite::Decompose),
        Op::Unary(Unary::HardSwish | Unary::Ceil) | Op::Binary(Binary::PRelu) | Op::ConvTranspose { .. }
            if is_float =>
        {
            Some(Support::Decompose)
        }
        Op::Dequantize if node.data().dtype == DType::F16 && !target.keeps_half_weights => rewrite(Rewrite::Decompose),
        Op::FullyConnected { .. } if node.data().dtype == DType::I8 && node.constant(1).is_some() => {
            cpu::kernel_legality(node).or(rewrite(Rewrite::AsConvolution))
        }
        Op::Gather { .. }
            if node.operand(1).dtype == DType::I64 && unwrapped(node.graph, node.operands[1]).is_some() =>
        {
            rewrite(Rewrite::NarrowIndices)
        }
        _ if has_exact_substitute(node) => rewrite(Rewrite::Decompose),
        Op::Constant(_) | Op::Reshape(_) | Op::Bind(_) | Op::If { .. } | Op::While { .. } | Op::Opaque(_) => None,
        // Several of its kernels misread a fifth axis.
        _ if node.op.is_movement() || matches!(node.op, Op::Binary(_) | Op::Reduce { .. } | Op::Concat { .. }) => {
            cpu::kernel_legality(node).or_else(|| node.rank_at_most(4))
        }
        _ => cpu::kernel_legality(node),
    }
}

/// Whether onert lacks the op, and has the pieces that give the same bits.
fn has_exact_substitute(node: Query) -> bool {
    let is_float = || node.data().dtype == DType::F32;
    match node.op {
        Op::Densify(_) | Op::Unary(Unary::Not) => true,
        Op::Unary(Unary::Sign) | Op::Reduce { kind: Reduce::Min, .. } | Op::GatherNd | Op::UpdateSlice { .. } => {
            is_float()
        }
        Op::Select | Op::Binary(Binary::Min | Binary::Max) => node.data().element() == DType::I32.into(),
        Op::Pad { mode: PadMode::Reflect | PadMode::Symmetric, .. } => is_float(),
        Op::Resize { interpolation: Interpolation::Nearest, coordinates, size } => {
            let is_multiple =
                |axis: usize| size[axis].exact_div(&node.data().shape[axis + 1]).and_then(|by| by.size()).is_some();
            node.types().all(|ty| ty.shape.is_static())
                || (is_multiple(0) && is_multiple(1) && *coordinates != Coordinates::AlignCorners)
        }
        _ => false,
    }
}

fn is_own_norm(node: Query, kind: Norm, axes: &[usize]) -> bool {
    let has_known_channels = node.data().shape.last().is_some_and(|channels| channels.known().is_some());
    has_known_channels
        && match (kind, node.rank()) {
            (Norm::Standardize, 4) => axes == [1, 2],
            (Norm::Rms, rank @ (3 | 4)) => axes == [rank - 1],
            _ => false,
        }
}
