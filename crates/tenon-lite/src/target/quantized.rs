//! LiteRT's integer kernels.

use tenon_ir::DType::{I8, I16, I32, U8};
use tenon_ir::op::{Binary, Combine, Norm, Pool, Reduce, Unary};
use tenon_ir::{DType, Op, Type};

use super::Query;

/// Whether a node whose data is quantized has a kernel, or an exact form in such kernels.
pub(super) fn has_kernel(node: Query) -> bool {
    let dtype = node.data().dtype;
    let is_symmetric =
        |ty: &Type| ty.quant.as_ref().is_none_or(|quant| quant.zero_points.iter().all(|&zero| zero == 0));
    if node.op.is_movement() || matches!(node.op, Op::Pad { .. } | Op::UpdateSlice { .. }) {
        return matches!(dtype, I8 | U8 | I16 | I32);
    }
    let fits = dtype != I16 || node.types().filter(|ty| ty.dtype == I16).all(is_symmetric);
    let keeps_type = !node.result().is_quantized() || node.result().dtype == dtype;
    let keeps_element = node.types().filter(|ty| ty.is_quantized()).all(|ty| ty.element() == node.data().element());
    let gives = |scale: f32, [signed, unsigned]: [i32; 2]| {
        let expected = match node.result().dtype {
            I8 => (scale, signed),
            U8 => (scale, unsigned),
            _ => (1.0 / 32768.0, 0),
        };
        node.result().quant.as_ref().and_then(|quant| quant.uniform()) == Some(expected)
    };
    let accepted: &[DType] = match node.op {
        Op::Softmax { .. } if gives(1.0 / 256.0, [-128, 0]) && keeps_type => &[I8, U8, I16],
        Op::Softmax { .. } if node.result().dtype == I16 && !keeps_type => &[I8, U8],
        Op::FullyConnected { .. } if !keeps_type && node.result().dtype == I16 => &[U8],
        _ if !keeps_type => &[],
        Op::Softmax { .. } => &[U8],

        Op::Unary(Unary::Sigmoid) if gives(1.0 / 256.0, [-128, 0]) => &[I8, U8, I16],
        Op::Unary(Unary::Tanh) if dtype != I16 || gives(1.0 / 128.0, [0, 128]) => &[I8, U8, I16],
        Op::Unary(Unary::Abs | Unary::Exp | Unary::Log | Unary::Sqrt | Unary::Rsqrt) => &[I8, I16],
        Op::Unary(Unary::Gelu | Unary::GeluTanh) => &[I8, U8, I16],
        Op::Unary(Unary::HardSwish) | Op::Compare(_) => &[I8, U8],
        Op::Unary(Unary::Elu) | Op::Binary(Binary::SquaredDifference) => &[I8],
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Clamp { .. } | Op::LeakyRelu { .. } => &[I8, U8, I16],
        Op::Binary(Binary::Div) => &[U8],
        Op::Binary(Binary::PRelu) if node.operand(0).shape == node.result().shape => &[I8, U8],

        Op::Binary(Binary::Min | Binary::Max)
        | Op::Select
        | Op::Concat { .. }
        | Op::Resize { .. }
        | Op::Pool { kind: Pool::Max | Pool::Average, .. }
        | Op::Reduce { kind: Reduce::Min | Reduce::Max, .. }
        | Op::ScatterNd(Combine::Replace)
            if keeps_element =>
        {
            &[I8, U8, I16]
        }
        Op::Concat { .. } => &[U8],
        Op::Reduce { kind: Reduce::Sum | Reduce::Mean, .. } => &[I8, U8, I16],
        Op::ArgReduce { .. } | Op::TopK { .. } => &[I8, U8],
        Op::LogSoftmax { .. } if gives(16.0 / 256.0, [127, 255]) => &[I8, U8],
        Op::Normalize { kind: Norm::L2, axes, .. } if axes.len() == 1 && gives(1.0 / 128.0, [0, 128]) => &[I8, U8],

        Op::Conv { .. } | Op::ConvTranspose { .. } | Op::FullyConnected { .. } => {
            let weights = node.operand(1);
            match (weights.dtype, weights.quantized_axis()) {
                (I8, None | Some(0)) if is_symmetric(weights) => &[I8, I16],
                (U8, None) => &[U8],
                _ => &[],
            }
        }
        Op::MatMul { .. } if node.operand(1).dtype == dtype && node.operand(1).quantized_axis().is_none() => &[I8, I16],
        Op::Lstm(_) => &[I8],
        _ => &[],
    };
    fits && accepted.contains(&dtype) && scales_fit(node)
}

pub(super) fn scales_fit(node: Query) -> bool {
    tenon_passes::integer::scales_fit(node.op, &node.graph.types(node.operands), node.result())
}

/// The kernel that quantizes floats counts steps in 32 bits before it clamps them. With a scale as fine as this, that
/// overflows on ordinary numbers, and after these functions with any scale.
pub(super) fn may_overflow_steps(node: Query) -> bool {
    const FINE: f32 = 1.0 / (1 << 20) as f32;
    let before = node.graph.producer(node.operands[0]).map(|before| &before.op);
    let is_bounded = matches!(before, Some(Op::Clamp { .. } | Op::Binary(Binary::Min)));
    let scale = node.result().quant.as_ref().and_then(|quant| quant.uniform());
    let is_unbounded = matches!(before, Some(Op::Unary(Unary::Exp | Unary::Log | Unary::Rsqrt)));
    node.data().dtype == DType::F32 && !is_bounded && scale.is_some_and(|(scale, _)| scale < FINE || is_unbounded)
}

/// Whether a kernel quantizes a float operand by itself, to multiply it with these weights.
pub(super) fn has_hybrid_kernel(node: Query) -> bool {
    let weights = node.operand(1);
    let is_symmetric = weights.quant.as_ref().is_some_and(|quant| quant.zero_points.iter().all(|&zero| zero == 0));
    let by_filter = matches!(weights.quantized_axis(), None | Some(0));
    is_symmetric
        && match node.op {
            Op::FullyConnected { .. } | Op::Lstm(_) => by_filter && matches!(weights.dtype, I8 | U8),
            Op::Conv { .. } => by_filter && weights.dtype == I8,
            Op::ConvTranspose { .. } => weights.quantized_axis() == Some(0) && weights.dtype == I8,
            // With more than one batch axis, the kernel takes the wrong rows' scales.
            Op::MatMul { .. } => weights.dtype == I8 && weights.quantized_axis().is_none() && weights.rank() <= 3,
            _ => false,
        }
}

pub(super) fn converts(from: &Type, to: &Type) -> bool {
    let is_uniform = from.quantized_axis().is_none() && to.quantized_axis().is_none();
    match (from.dtype, to.dtype) {
        (DType::F32, I8 | U8 | I16) | (I8 | U8 | DType::F16, DType::F32) => true,
        (I16, DType::F32) | (I8 | U8, I8 | U8 | I16) | (I16, I8 | I16 | I32) | (I32, I8 | I16) => is_uniform,
        _ => false,
    }
}
