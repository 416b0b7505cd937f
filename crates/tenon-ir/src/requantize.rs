//! The integer arithmetic of quantized ops, bit for bit that of LiteRT's reference kernels.
//!
//! Each type here turns an op's scales into integers once, and has an `apply` that defines the op on one element or
//! row. The interpreter calls `apply`; a back end that emits code reads the fields, and must compute the same.
//!
//! The kernels are those of LiteRT 2.4. The precision in which a ratio of scales is taken follows them, since it
//! decides the last bits of the multiplier. `tools/fixtures/lite.py --sweep` compares the two on random scales.

mod arithmetic;
mod curve;
mod fixed;
mod linear;
mod logistic;
mod lstm;
mod multiplier;
mod normalize;

pub use arithmetic::{Arithmetic, Scaled, comparable};
pub use curve::{Curve, Interpolated};
pub use fixed::{sigmoid_q15, tanh_q15};
pub use linear::{Linear, Rescale, average, quantize_at_run_time, reduction};
pub use logistic::{Logistic, SIGMOID_KNOTS};
pub use lstm::IntegerLstm;
pub use multiplier::{Multiplier, rounding_shift};
pub use normalize::{Softmax8, Softmax16, l2_normalize};

use crate::{DType, Element, Quant};

/// How the integers of a tensor, or of one of its channels, stand for reals: `real = scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub dtype: DType,
    pub scale: f32,
    pub zero_point: i32,
}

impl From<Affine> for Element {
    fn from(affine: Affine) -> Self {
        Self::quantized(affine.dtype, Quant::per_tensor(affine.scale, affine.zero_point))
    }
}

impl Affine {
    /// `None` unless the element has exactly one scale.
    pub fn of(element: &Element) -> Option<Self> {
        let (scale, zero_point) = element.quant.as_ref()?.uniform()?;
        Some(Self { dtype: element.dtype, scale, zero_point })
    }

    /// One for each of the element's scales.
    pub fn channels(element: &Element) -> impl Iterator<Item = Self> {
        let pairs = element.quant.iter().flat_map(|quant| quant.scales.iter().zip(&quant.zero_points));
        pairs.map(|(&scale, &zero_point)| Self { dtype: element.dtype, scale, zero_point })
    }

    /// The lowest and the highest quantized value.
    pub fn bounds(self) -> (i32, i32) {
        match self.dtype {
            DType::I8 => (i8::MIN.into(), i8::MAX.into()),
            DType::U8 => (0, u8::MAX.into()),
            DType::I16 => (i16::MIN.into(), i16::MAX.into()),
            DType::U16 => (0, u16::MAX.into()),
            _ => (i32::MIN, i32::MAX),
        }
    }

    /// The quantized value that lies `steps` above the zero point, or the nearest that exists.
    #[inline]
    pub fn saturate(self, steps: i32) -> i32 {
        let (low, high) = self.bounds();
        steps.saturating_add(self.zero_point).clamp(low, high)
    }

    /// The quantized value nearest to `real`; ties go away from the zero point. Also gives the bounds of a quantized clamp.
    #[inline]
    pub fn quantize(self, real: f32) -> i32 {
        self.saturate((real / self.scale).round() as i32)
    }

    #[inline]
    pub fn dequantize(self, q: i32) -> f32 {
        (f64::from(self.scale) * (f64::from(q) - f64::from(self.zero_point))) as f32
    }

    /// The steps of `output` in one of this scale, times `factor`.
    fn ratio(self, factor: f32, output: Self) -> f64 {
        f64::from(self.scale) * f64::from(factor) / f64::from(output.scale)
    }

    /// Whether LiteRT computes on quantized values of this type, and does not only store or convert them.
    pub fn has_kernels(self) -> bool {
        matches!(self.dtype, DType::I8 | DType::U8 | DType::I16)
    }

    fn is_16_bit(self) -> bool {
        self.dtype == DType::I16
    }
}
