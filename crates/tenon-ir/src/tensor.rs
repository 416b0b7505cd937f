//! Tensors with their data: constants, and the interpreter's values.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use half::f16;

use crate::{DType, Element, Quant, Result, Type, ensure};

/// A Rust type that elements are stored as. Booleans are stored as `u8`.
pub trait Scalar: Pod + PartialOrd + Default + fmt::Debug + Send + Sync {
    const DTYPE: DType;

    fn as_f64(self) -> f64;
    fn as_i64(self) -> i64;
    /// Converts as `as` does: towards zero, saturating.
    fn of_f64(value: f64) -> Self;
    /// Converts as `as` does: wrapping.
    fn of_i64(value: i64) -> Self;
}

macro_rules! scalars {
    ($($scalar:ty => $dtype:ident),+) => {$(
        impl Scalar for $scalar {
            const DTYPE: DType = DType::$dtype;

            #[inline]
            fn as_f64(self) -> f64 {
                self as f64
            }

            #[inline]
            fn as_i64(self) -> i64 {
                self as i64
            }

            #[inline]
            fn of_f64(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn of_i64(value: i64) -> Self {
                value as Self
            }
        }
    )+};
}
scalars!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, f32 => F32);

impl Scalar for f16 {
    const DTYPE: DType = DType::F16;

    fn as_f64(self) -> f64 {
        self.to_f64()
    }

    fn as_i64(self) -> i64 {
        self.to_f32() as i64
    }

    fn of_f64(value: f64) -> Self {
        Self::from_f64(value)
    }

    fn of_i64(value: i64) -> Self {
        Self::from_f64(value as f64)
    }
}

/// Evaluates `$body` with `$T` as the [`Scalar`] that `$dtype` is stored as.
#[macro_export]
macro_rules! with_scalar {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_scalar!(@arms $dtype, $T, $body, Bool u8, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32,
            I64 i64, F16 $crate::f16, F32 f32)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $scalar:ty),+) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $scalar;
                $body
            })+
        }
    };
}

/// Elements in row-major order, little-endian. Cloning shares the data, which may be part of a mapped file.
#[derive(Clone, PartialEq)]
pub struct Tensor {
    element: Element,
    shape: Vec<usize>,
    data: Bytes,
}

struct Owned<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for Owned<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Tensor {
    /// A tensor over bytes from a file, which need not be aligned. Checks the shape against the data.
    pub fn from_bytes(element: impl Into<Element>, shape: impl Into<Vec<usize>>, data: Bytes) -> Result<Self> {
        let tensor = Self { element: element.into(), shape: shape.into(), data };
        let ty = tensor.ty();
        ty.check()?;
        let (needed, given) = (ty.bytes().unwrap_or_default(), tensor.data.len());
        ensure!(needed == given, "a tensor {ty} needs {needed} bytes of data, and has {given}");
        Ok(tensor)
    }

    /// # Panics
    /// If the number of values does not fit the shape. For sizes that come from a file, use [`Tensor::try_new`].
    pub fn new<T: Scalar>(shape: impl Into<Vec<usize>>, values: Vec<T>) -> Self {
        let shape = shape.into();
        assert_eq!(shape.iter().product::<usize>(), values.len(), "the values do not fit the shape {shape:?}");
        Self { element: T::DTYPE.into(), shape, data: Bytes::from_owner(Owned(values)) }
    }

    pub fn try_new<T: Scalar>(shape: impl Into<Vec<usize>>, values: Vec<T>) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, Bytes::from_owner(Owned(values)))
    }

    pub fn scalar<T: Scalar>(value: T) -> Self {
        Self::new([], vec![value])
    }

    pub fn vector<T: Scalar>(values: Vec<T>) -> Self {
        Self::new([values.len()], values)
    }

    /// Panics as [`Tensor::new`] does.
    pub fn from_bools(shape: impl Into<Vec<usize>>, values: impl IntoIterator<Item = bool>) -> Self {
        Self { element: DType::Bool.into(), ..Self::new(shape, values.into_iter().map(u8::from).collect()) }
    }

    /// Integers converted to any type. Panics as [`Tensor::new`] does.
    pub fn from_i64s(dtype: DType, shape: impl Into<Vec<usize>>, values: impl IntoIterator<Item = i64>) -> Self {
        match dtype {
            DType::Bool => Self::from_bools(shape, values.into_iter().map(|value| value != 0)),
            _ => with_scalar!(dtype, T => Self::new(shape, values.into_iter().map(T::of_i64).collect())),
        }
    }

    /// Floats converted to any type. Panics as [`Tensor::new`] does.
    pub fn from_f64s(dtype: DType, shape: impl Into<Vec<usize>>, values: impl IntoIterator<Item = f64>) -> Self {
        match dtype {
            DType::Bool => Self::from_bools(shape, values.into_iter().map(|value| value != 0.0)),
            _ => with_scalar!(dtype, T => Self::new(shape, values.into_iter().map(T::of_f64).collect())),
        }
    }

    /// A tensor whose stored bits are all zero. Checks the limits before it allocates.
    pub fn zeros(element: impl Into<Element>, shape: impl Into<Vec<usize>>) -> Result<Self> {
        let (element, shape) = (element.into(), shape.into());
        Type::new(element.clone(), shape.as_slice()).check()?;
        let count = shape.iter().product();
        Ok(Self {
            data: with_scalar!(element.dtype, T => Self::vector(vec![T::default(); count]).data),
            element,
            shape,
        })
    }

    pub fn dtype(&self) -> DType {
        self.element.dtype
    }

    pub fn quant(&self) -> Option<&Arc<Quant>> {
        self.element.quant.as_ref()
    }

    pub fn element(&self) -> &Element {
        &self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn ty(&self) -> Type {
        Type::new(self.element.clone(), self.shape())
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.data.len() / self.dtype().size()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.data
    }

    /// The stored bits read as `T`: borrowed if they are aligned, else copied.
    ///
    /// # Panics
    /// If `T` is not as large as an element.
    pub fn values<T: Pod>(&self) -> Cow<'_, [T]> {
        assert_eq!(size_of::<T>(), self.dtype().size(), "wrong scalar for a tensor of {}", self.dtype());
        match bytemuck::try_cast_slice(&self.data) {
            Ok(values) => Cow::Borrowed(values),
            Err(_) => Cow::Owned(self.iter().collect()),
        }
    }

    /// The stored bits read as `T`, one at a time, with no copy of the whole.
    pub fn iter<T: Pod>(&self) -> impl ExactSizeIterator<Item = T> + Clone {
        self.data.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// The stored values, converted. Quantization is not applied.
    pub fn to_i64s(&self) -> Vec<i64> {
        with_scalar!(self.dtype(), T => self.iter().map(T::as_i64).collect())
    }

    /// The stored values, converted. Quantization is not applied.
    pub fn to_f32s(&self) -> Vec<f32> {
        with_scalar!(self.dtype(), T => self.iter().map(|value: T| value.as_f64() as f32).collect())
    }

    /// The stored value, if there is at least one element and all are the same.
    pub fn splat(&self) -> Option<f64> {
        let mut elements = self.data.chunks_exact(self.dtype().size());
        let first = elements.next()?;
        let value = with_scalar!(self.dtype(), T => bytemuck::pod_read_unaligned::<T>(first).as_f64());
        elements.all(|element| element == first).then_some(value)
    }

    /// The same data under another shape. The quantization stays as it is.
    pub fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Result<Self> {
        Self::from_bytes(self.element.clone(), shape, self.data.clone())
    }

    /// The same data read as another element of the same size.
    pub fn retyped(&self, element: impl Into<Element>) -> Result<Self> {
        Self::from_bytes(element, self.shape(), self.data.clone())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 16;
        write!(f, "{} ", self.ty())?;
        with_scalar!(self.dtype(), T => f.debug_list().entries(self.iter::<T>().take(SHOWN)).finish())?;
        f.write_str(if self.len() > SHOWN { "..." } else { "" })
    }
}
