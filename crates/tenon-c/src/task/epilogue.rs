//! The element-wise ops that a kernel's results pass through, one vector at a time, before they are stored.

use strum::IntoStaticStr;
use tenon_eval::requantize::{Arithmetic, Curve, Multiplier};
use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{Affine, DType};

use super::Operand;

#[derive(Debug, Clone)]
pub(crate) struct Epilogue {
    /// The type of the kernel's own results.
    pub(crate) argument: DType,
    /// Each op defines the register with its position, which has this type.
    pub(crate) ops: Vec<(VectorOp, DType)>,
    pub(crate) stored: Register,
    pub(crate) operands: Vec<Operand>,
    pub(crate) result: Operand,
    /// The kernel sees its results as a matrix, whose columns are the axes from this one on.
    pub(crate) first_column: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Register(pub(crate) usize);

/// A boolean is a lane that holds 0 or 1. A `usize` is the position of one of the epilogue's operands.
#[derive(Debug, Clone, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum VectorOp {
    /// The kernel's own result.
    Argument,
    /// The elements at the results' position.
    Load(usize),
    Float(f32),
    Integer(i32),

    Unary(Unary, Register),
    Binary(Binary, [Register; 2]),
    Compare(Compare, [Register; 2]),
    Select([Register; 3]),
    Clamp {
        x: Register,
        min: f32,
        max: f32,
    },
    LeakyRelu {
        x: Register,
        alpha: f32,
    },
    /// To the register's own type, which is `f32` or `bool`.
    Cast(Register),

    Quantize {
        x: Register,
        output: Affine,
    },
    Dequantize {
        x: Register,
        input: Affine,
    },
    /// From a product's sums to quantized values.
    Requantize(Requantize),
    /// From a sum of steps above a zero point to quantized values.
    Rescale {
        sum: Register,
        multiplier: Multiplier,
        output: Affine,
    },
    /// Moves a part of a concatenation to the result's scale, in floats as LiteRT does.
    RescaleInFloats {
        x: Register,
        input: Affine,
        output: Affine,
    },
    /// Takes from a sum of 8-bit products what the input's zero point, in the signed range, has added. `total` is the
    /// sum of a filter.
    CancelZero {
        sum: Register,
        zero: Register,
        total: Register,
    },
    /// From the sums of a product whose input was quantized at run time to floats.
    DequantizeSum {
        sum: Register,
        scales: [Register; 2],
        bias: Register,
    },
    /// `table` holds the curve's table or knots, if it has any.
    Curve {
        x: Register,
        curve: Curve,
        table: Option<usize>,
        output: Affine,
    },
    QuantizedClamp {
        x: Register,
        min: i32,
        max: i32,
    },
    QuantizedBinary {
        operands: [Register; 2],
        inputs: [Affine; 2],
        arithmetic: Arithmetic,
        output: Affine,
    },
    /// A quantized sum or difference in a cheaper form.
    WeightedSum {
        operands: [Register; 2],
        form: WeightedSum,
    },
    QuantizedCompare {
        kind: Compare,
        operands: [Register; 2],
        inputs: [Affine; 2],
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Requantize {
    pub(crate) sum: Register,
    pub(crate) bias: Bias,
    pub(crate) scaling: Scaling,
    pub(crate) output: Affine,
}

/// A number for each output channel.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ByChannel {
    Same(i32),
    /// The operand with this position.
    Table(usize),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Bias {
    Plain(ByChannel),
    /// Tables that also take out the input's zero point, for instruction sets that read the input in either way.
    Corrected {
        if_signed: usize,
        if_unsigned: usize,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Scaling {
    /// By `mantissa / 2^(31 + bits)`, with a mantissa of at least 2^30 and from 2 to 32 bits.
    Down { mantissa: ByChannel, bits: ByChannel, rounding: Rounding },
    /// As [`Multiplier::apply`].
    Any { mantissa: ByChannel, left_shift: ByChannel, right_shift: ByChannel },
    /// As by the `f64` in the table `factors`, though in integers. `below` holds the mantissa and the bits of the
    /// multiplier just below each, if all have one, which settles nearly every result sooner.
    Double { factors: usize, per_channel: bool, below: Option<[ByChannel; 2]> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// To the nearest, with ties upward.
    Once,
    /// As [`Multiplier::apply`].
    Twice,
}

/// `(x * factors[0] + y * factors[1] + offset) >> shift`, held within the result's type. No step overflows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct WeightedSum {
    pub(crate) factors: [i32; 2],
    pub(crate) offset: i32,
    pub(crate) shift: u32,
}

impl VectorOp {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Unary(kind, _) => kind.name(),
            Self::Binary(kind, _) => kind.name(),
            Self::Compare(kind, _) => kind.name(),
            _ => self.into(),
        }
    }

    /// Whether it only fetches a value.
    pub(crate) fn is_leaf(&self) -> bool {
        matches!(self, Self::Argument | Self::Load(_) | Self::Float(_) | Self::Integer(_))
    }
}
