//! What the integers of a quantized tensor stand for.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::{DType, Element};

/// What stored integers stand for: `real = scale * (stored - zero_point)`.
#[derive(Debug, Clone, PartialEq)]
pub struct Quant {
    pub scales: Vec<f32>,
    /// As many as there are scales.
    pub zero_points: Vec<i32>,
    /// The axis with one scale for each position, or `None` for one scale in all.
    pub axis: Option<usize>,
    /// With these, neighbours along `axis` share a scale, and the scales are in row-major order.
    pub blocks: Option<Blocks>,
}

/// How the rows of a constant `i8` matrix are cut into blocks, each with its own scale.
///
/// Only [`Op::Dequantize`](crate::Op::Dequantize), [`Op::Lookup`](crate::Op::Lookup) and the weights of
/// [`Op::FullyConnected`](crate::Op::FullyConnected) take such a matrix, so no pass can part it from its scales.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// The elements in a block.
    pub size: usize,
    /// The bits that a file spends on a quantized value: 4 or 8. In memory each has a byte.
    pub bits: usize,
}

impl Blocks {
    /// The quantized values that fit the bits.
    pub fn bounds(self) -> RangeInclusive<i8> {
        i8::MIN >> (8 - self.bits)..=i8::MAX >> (8 - self.bits)
    }

    /// The bytes that files take for so many weights, with 16 bits for each scale.
    pub fn stored_bytes(self, weights: usize) -> usize {
        weights * self.bits / 8 + 2 * (weights / self.size)
    }

    /// The nearest scale that both `bfloat16` and `float16` hold, since kernels keep it in one or the other.
    pub fn nearest_scale(scale: f32) -> f32 {
        let largest = half::bf16::from_bits(0x477F).to_f32();
        half::bf16::from_f32(crate::f16::from_f32(scale.clamp(-largest, largest)).to_f32()).to_f32()
    }
}

impl Quant {
    pub fn per_tensor(scale: f32, zero_point: i32) -> Arc<Self> {
        Arc::new(Self { scales: vec![scale], zero_points: vec![zero_point], axis: None, blocks: None })
    }

    pub fn per_axis(scales: Vec<f32>, zero_points: Vec<i32>, axis: usize) -> Arc<Self> {
        Arc::new(Self { scales, zero_points, axis: Some(axis), blocks: None })
    }

    pub fn in_blocks(scales: Vec<f32>, zero_points: Vec<i32>, blocks: Blocks) -> Arc<Self> {
        Arc::new(Self { scales, zero_points, axis: Some(1), blocks: Some(blocks) })
    }

    pub fn is_symmetric(&self) -> bool {
        self.zero_points.iter().all(|&zero_point| zero_point == 0)
    }

    /// The scale and the zero point, if there is one of each.
    pub fn uniform(&self) -> Option<(f32, i32)> {
        match (self.scales.as_slice(), self.zero_points.as_slice()) {
            (&[scale], &[zero_point]) => Some((scale, zero_point)),
            _ => None,
        }
    }
}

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

    /// The quantized value nearest to `real`; ties go away from the zero point. Also gives the bounds of a quantized
    /// clamp.
    #[inline]
    pub fn quantize(self, real: f32) -> i32 {
        self.saturate((real / self.scale).round() as i32)
    }

    #[inline]
    pub fn dequantize(self, q: i32) -> f32 {
        (f64::from(self.scale) * (f64::from(q) - f64::from(self.zero_point))) as f32
    }

    /// The element of the bias of a layer with this input, which has the scales of the products.
    pub fn bias_element(self, weights: &Quant) -> Element {
        let scales: Vec<f32> = weights.scales.iter().map(|scale| scale * self.scale).collect();
        let quant = Quant { zero_points: vec![0; scales.len()], scales, axis: weights.axis.map(|_| 0), blocks: None };
        Element::quantized(if self.dtype == DType::I16 { DType::I64 } else { DType::I32 }, quant.into())
    }

    /// Whether LiteRT computes on quantized values of this type, and does not only store or convert them.
    pub fn has_kernels(self) -> bool {
        matches!(self.dtype, DType::I8 | DType::U8 | DType::I16)
    }
}
