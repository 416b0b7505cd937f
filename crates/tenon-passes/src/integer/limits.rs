//! How far apart the scales of an integer op may lie.
//!
//! A kernel turns their ratio into a fixed-point multiplier. Past these limits it aborts while the model loads, or
//! overflows while it runs. Calibration gives such scales to a tensor that it saw as all zeros.

use tenon_ir::op::{Binary, Reduce, Unary};
use tenon_ir::{Op, Type};

/// XNNPACK fails on a layer with a larger ratio, and the 16-bit kernels shift by at most 7 bits.
const MAX_LAYER_RATIO: [f64; 2] = [256.0, 128.0];

/// Whether the reference kernel of `op` can work with the scales of these types. True for floats.
pub fn scales_fit(op: &Op, operands: &[&Type], result: &Type) -> bool {
    let largest = |ty: &Type| Some(f64::from(ty.quant.as_ref()?.scales.iter().copied().fold(0.0, f32::max)));
    let Some((x, first)) = operands.first().and_then(|&x| Some((x, largest(x)?))) else { return true };
    let second = operands.get(1).and_then(|&ty| largest(ty)).unwrap_or(first);
    let (output, is_wide) = (largest(result).unwrap_or(first), x.dtype.size() > 1);
    let bits = |count: i32| 2f64.powi(count);
    // The steps of one operand, shifted left by this much, still fit in 31 bits.
    let headroom = if is_wide { 15 } else { 22 };
    let shared = 2.0 * first.max(second);
    match op {
        Op::Binary(Binary::Add | Binary::Sub) => shared / output < bits(if is_wide { 15 } else { 20 }),
        Op::Binary(Binary::SquaredDifference) => shared * shared / output < bits(14),
        Op::Binary(Binary::Mul | Binary::PRelu) => first * second / output < bits(if is_wide { 0 } else { 14 }),
        _ if op.is_product() => first * second / output < MAX_LAYER_RATIO[usize::from(is_wide)],
        Op::Compare(_) => first.max(second) < 1.0,
        Op::Softmax { beta, .. } if !is_wide => f64::from(*beta) * first > bits(-26),
        Op::LogSoftmax { .. } => first > bits(-26),
        Op::Unary(Unary::HardSwish) => first / output < bits(7),
        Op::Reduce { kind: Reduce::Sum | Reduce::Mean, .. } => first / output < bits(headroom - 8),
        Op::Quantize(_) | Op::Clamp { .. } | Op::LeakyRelu { .. } | Op::Unary(Unary::Abs) if x.dtype.size() <= 2 => {
            first / output < bits(headroom)
        }
        _ => true,
    }
}
