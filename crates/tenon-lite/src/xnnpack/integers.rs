//! The 8-bit ops that XNNPACK leaves to the built-in kernels, which take up to 50 times as long as its float ones.

use tenon_ir::op::{Binary, Norm, Pool, Unary};
use tenon_ir::{Affine, Builder, Op, Tensor, Type};
use tenon_passes::rules::*;

use super::depthwise::KERNEL_TAPS;

pub(super) const RULES: &[Rule] = rules![exact(clamp_on_sum)];

/// On fewer elements even a slow kernel takes microseconds, and a model that is integer throughout is worth more.
pub(super) const MIN_ELEMENTS: f64 = 4096.0;

pub(crate) fn is_slow(op: &Op, operands: &[&Type], results: &[Type]) -> bool {
    let is_left = match op {
        // These have other forms that are taken, whatever their size.
        Op::Unary(Unary::HardSwish | Unary::Gelu | Unary::GeluTanh) => return true,
        Op::Unary(kind) => !matches!(kind, Unary::Sigmoid | Unary::Tanh | Unary::Elu),
        Op::Binary(Binary::SquaredDifference | Binary::PRelu) | Op::Pool { kind: Pool::Average, .. } => true,
        Op::Softmax { .. } | Op::LogSoftmax { .. } | Op::Normalize { kind: Norm::L2, .. } => true,
        Op::MatMul { .. } => Affine::of(&operands[1].element()).is_none_or(|right| right.zero_point != 0),
        Op::Conv { window, groups: 2.. } if operands[1].shape.last().is_some_and(|depth| *depth == 1) => {
            window.iter().map(|axis| axis.size).product::<usize>() > KERNEL_TAPS
        }
        _ => false,
    };
    is_left && operands.iter().copied().chain(results).any(|ty| volume(&ty.shape) >= MIN_ELEMENTS)
}

/// XNNPACK turns a chain of element-wise ops from bytes to bytes into a table, even where they are float in between.
/// That serves the pieces of a SiLU and of a hard swish as they are, and a GELU once it is written in float.
pub(crate) fn makes_lookup_table(op: &Op) -> bool {
    matches!(op, Op::Unary(Unary::Gelu | Unary::GeluTanh))
}

/// XNNPACK clamps quantized values only as part of another op. Adding zero at the same scale changes none.
fn clamp_on_sum(b: &mut Builder, at: At) -> Match {
    let (Op::Clamp { .. }, &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    require(at.ty().is_quantized() && at.ty().dtype.size() == 1 && b.ty(x) == at.ty() && b.rank(x) <= 4)?;
    let can_fuse = |op: &Op| {
        matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul) | Op::Pool { .. } | Op::Clamp { .. })
            || op.is_weighted()
    };
    require(volume(at.shape()) >= MIN_ELEMENTS && !single_use(b, x).is_ok_and(|node| can_fuse(&node.op)))?;
    let zero = b.constant(tenon_eval::quantize(&Tensor::new(vec![1; b.rank(x)], vec![0f32]), &at.ty().element())?);
    let same = b.emit_as(Op::Binary(Binary::Add), &[x, zero], at.ty().element())?;
    at.on(b, &[same])
}
