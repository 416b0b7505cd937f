//! Element-wise ops on two quantized operands.

use tenon_ir::op::Binary;
use tenon_ir::{Affine, DType};

use super::{Multiplier, ratio};

/// Brings one operand to the scale that both share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scaled {
    /// Applied first, so that the multiplier, which is at most 1/2, loses no bits.
    pub left_shift: u32,
    pub multiplier: Multiplier,
}

impl Scaled {
    #[inline]
    pub fn apply(self, steps: i32) -> i32 {
        self.multiplier.apply(steps << self.left_shift)
    }
}

/// From the operands' steps above their zero points to the result's steps above its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add {
        a: Scaled,
        b: Scaled,
        output: Multiplier,
    },
    Sub {
        a: Scaled,
        b: Scaled,
        output: Multiplier,
    },
    SquaredDifference {
        a: Scaled,
        b: Scaled,
        output: Multiplier,
    },
    Mul {
        output: Multiplier,
    },
    PRelu {
        positive: Multiplier,
        negative: Multiplier,
    },
    /// The operands and the result share their scale and zero point.
    Min,
    Max,
}

impl Arithmetic {
    /// `None` if LiteRT has no kernel for this op on these types.
    pub fn new(op: Binary, a: Affine, b: Affine, output: Affine) -> Option<Self> {
        if a.dtype != b.dtype || a.dtype != output.dtype || !a.has_kernels() {
            return None;
        }
        let shared = f64::from(2.0 * a.scale.max(b.scale));
        let scaled =
            |of: Affine, left_shift| Scaled { left_shift, multiplier: Multiplier::new(f64::from(of.scale) / shared) };
        let back = |scale: f64, shift: u32| Multiplier::new(scale / f64::from((1 << shift) as f32 * output.scale));
        let product = Multiplier::new(ratio(a, b.scale, output));
        let sum_shift = if a.dtype == DType::I16 { 15 } else { 20 };
        Some(match op {
            Binary::Add => {
                Self::Add { a: scaled(a, sum_shift), b: scaled(b, sum_shift), output: back(shared, sum_shift) }
            }
            Binary::Sub => {
                Self::Sub { a: scaled(a, sum_shift), b: scaled(b, sum_shift), output: back(shared, sum_shift) }
            }
            Binary::SquaredDifference if a.dtype != DType::I16 => {
                Self::SquaredDifference { a: scaled(a, 7), b: scaled(b, 7), output: back(shared * shared, 14) }
            }
            Binary::Mul => Self::Mul { output: product },
            Binary::PRelu => Self::PRelu { positive: Multiplier::new(ratio(a, 1.0, output)), negative: product },
            Binary::Min if a == b && a == output => Self::Min,
            Binary::Max if a == b && a == output => Self::Max,
            _ => return None,
        })
    }

    #[inline]
    pub fn apply(self, x: i32, y: i32) -> i32 {
        match self {
            Self::Add { a, b, output } => output.apply(a.apply(x).wrapping_add(b.apply(y))),
            Self::Sub { a, b, output } => output.apply(a.apply(x).wrapping_sub(b.apply(y))),
            Self::SquaredDifference { a, b, output } => output.apply((a.apply(x) - b.apply(y)).wrapping_pow(2)),
            Self::Mul { output } => output.apply(x.wrapping_mul(y)),
            Self::PRelu { positive, .. } if x >= 0 => positive.apply(x),
            Self::PRelu { negative, .. } => negative.apply(x.wrapping_mul(y)),
            Self::Min => x.min(y),
            Self::Max => x.max(y),
        }
    }
}

/// What a comparison sees of a quantized value: its real value in units of 1/256, rounded.
pub fn comparable(of: Affine, q: i32) -> i32 {
    Multiplier::new(of.scale).apply(q.wrapping_sub(of.zero_point) << 8)
}
