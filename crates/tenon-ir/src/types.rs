//! The types of values.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::keywords::keywords;
use crate::limits::{MAX_DIM, MAX_RANK, MAX_TENSOR_BYTES};
use crate::{Blocks, Dim, Quant, Result, Shape, bail, ensure, error, limit};

keywords! {
    /// How one element is stored.
    pub enum DType {
        /// One byte, 0 or 1.
        Bool = "bool",
        I8 = "i8",
        U8 = "u8",
        I16 = "i16",
        U16 = "u16",
        I32 = "i32",
        U32 = "u32",
        I64 = "i64",
        F16 = "f16",
        F32 = "f32",
    }
}

impl DType {
    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    pub fn is_integer(self) -> bool {
        self.range().is_some()
    }

    /// The values of an integer type.
    pub fn range(self) -> Option<RangeInclusive<i64>> {
        Some(match self {
            Self::I8 => i8::MIN.into()..=i8::MAX.into(),
            Self::U8 => 0..=u8::MAX.into(),
            Self::I16 => i16::MIN.into()..=i16::MAX.into(),
            Self::U16 => 0..=u16::MAX.into(),
            Self::I32 => i32::MIN.into()..=i32::MAX.into(),
            Self::U32 => 0..=u32::MAX.into(),
            Self::I64 => i64::MIN..=i64::MAX,
            Self::Bool | Self::F16 | Self::F32 => return None,
        })
    }

    /// The name that users know from NumPy.
    pub fn numpy_name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::I16 => "int16",
            Self::U16 => "uint16",
            Self::I32 => "int32",
            Self::U32 => "uint32",
            Self::I64 => "int64",
            Self::F16 => "float16",
            Self::F32 => "float32",
        }
    }
}

/// A type without its shape.
#[derive(Debug, Clone, PartialEq)]
pub struct Element {
    pub dtype: DType,
    pub quant: Option<Arc<Quant>>,
}

impl Element {
    pub fn quantized(dtype: DType, quant: Arc<Quant>) -> Self {
        Self { dtype, quant: Some(quant) }
    }

    pub fn blocks(&self) -> Option<Blocks> {
        self.quant.as_ref()?.blocks
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        Self { dtype, quant: None }
    }
}

/// The type of a value. Every value is a tensor.
#[derive(Debug, Clone, PartialEq)]
pub struct Type {
    pub dtype: DType,
    pub shape: Shape,
    pub quant: Option<Arc<Quant>>,
}

impl Type {
    pub fn new(element: impl Into<Element>, shape: impl Into<Shape>) -> Self {
        let Element { dtype, quant } = element.into();
        Self { dtype, shape: shape.into(), quant }
    }

    pub fn element(&self) -> Element {
        Element { dtype: self.dtype, quant: self.quant.clone() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn is_quantized(&self) -> bool {
        self.quant.is_some()
    }

    /// The axis that has one scale for each position.
    pub fn quantized_axis(&self) -> Option<usize> {
        self.quant.as_ref()?.axis
    }

    pub fn blocks(&self) -> Option<Blocks> {
        self.quant.as_ref()?.blocks
    }

    /// The bytes that a tensor of this type takes, if its shape is known.
    pub fn bytes(&self) -> Option<usize> {
        (self.shape.elements() * self.dtype.size()).size()
    }

    pub fn with_shape(&self, shape: impl Into<Shape>) -> Self {
        Self::new(self.element(), shape)
    }

    pub fn with_element(&self, element: impl Into<Element>) -> Self {
        Self::new(element, &self.shape)
    }

    /// Checks the limits, and that the quantization fits the shape.
    pub fn check(&self) -> Result<()> {
        let shape = &self.shape;
        limit!(self.rank() <= MAX_RANK, "a tensor has rank {}, and the limit is {MAX_RANK}", self.rank());
        let mut bytes = self.dtype.size() as u64;
        for size in shape.iter().filter_map(Dim::known) {
            ensure!(size >= 0, "the shape {shape} has a negative dim");
            limit!(size <= MAX_DIM, "the shape {shape} has a dim above the limit of {MAX_DIM}");
            bytes = bytes.saturating_mul(size.max(1) as u64);
        }
        limit!(bytes <= MAX_TENSOR_BYTES, "a tensor {self} is above the limit of {} GiB", MAX_TENSOR_BYTES >> 30);
        let Some(quant) = &self.quant else { return Ok(()) };
        let Some(q_values) = self.dtype.range() else { bail!("a tensor of {} cannot have a scale", self.dtype) };
        let stray = quant.zero_points.iter().find(|&&zero_point| !q_values.contains(&zero_point.into()));
        stray.map_or(Ok(()), |zero_point| Err(error!("the zero point {zero_point} is no {}", self.dtype)))?;
        let expected = match quant.blocks {
            Some(blocks) => Some(self.count_blocks(blocks)?),
            None => quant.axis.map_or(Some(Dim::ONE), |axis| shape.get(axis).cloned()),
        };
        let (scales, zero_points) = (quant.scales.len(), quant.zero_points.len());
        ensure!(
            expected.is_some_and(|count| count.may_equal(scales)) && scales == zero_points,
            "{scales} scales and {zero_points} zero points do not fit a tensor of shape {shape}"
        );
        Ok(())
    }

    fn count_blocks(&self, Blocks { size, bits }: Blocks) -> Result<Dim> {
        ensure!(self.dtype == DType::I8 && [4, 8].contains(&bits), "blocks hold signed values of 4 or 8 bits");
        match self.shape.sizes().as_deref() {
            Some(&[rows, width]) if rows > 0 && width > 0 && width.is_multiple_of(size) => {
                Ok((rows * (width / size)).into())
            }
            _ => bail!("the shape {} is not a matrix whose rows are whole blocks of {size}", self.shape),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Blocks { size, bits }) = self.blocks() {
            return write!(f, "i{bits}<blocks of {size}>");
        }
        write!(f, "{}", self.dtype)?;
        match self.quant.as_deref().map(|quant| (quant.axis, quant.uniform())) {
            Some((Some(axis), _)) => write!(f, "<scales on axis {axis}>"),
            Some((None, Some((scale, zero_point)))) => write!(f, "<{scale:?},{zero_point}>"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.element(), self.shape)
    }
}
