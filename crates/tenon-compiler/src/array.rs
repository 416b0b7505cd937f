//! The data that goes into a model and comes out of it.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use tenon_ir::{DType, Tensor, error};

use crate::{Error, Result};

macro_rules! data_types {
    ($($(#[$doc:meta])* $public:ident = $inner:ident,)+) => {
        /// The type of a tensor's elements. It displays as NumPy's name for it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum DataType {
            $($(#[$doc])* $public,)+
        }

        impl DataType {
            pub(crate) const ALL: &[Self] = &[$(Self::$public),+];

            pub(crate) fn of(dtype: DType) -> Self {
                match dtype {
                    $(DType::$inner => Self::$public,)+
                }
            }

            pub(crate) fn dtype(self) -> DType {
                match self {
                    $(Self::$public => DType::$inner,)+
                }
            }
        }
    };
}

data_types! {
    /// One byte, 0 or 1.
    Bool = Bool,
    /// `i8`
    Int8 = I8,
    /// `u8`
    UInt8 = U8,
    /// `i16`
    Int16 = I16,
    /// `u16`
    UInt16 = U16,
    /// `i32`
    Int32 = I32,
    /// `u32`
    UInt32 = U32,
    /// `i64`
    Int64 = I64,
    /// IEEE half precision.
    Float16 = F16,
    /// `f32`
    Float32 = F32,
}

impl FromStr for DataType {
    type Err = Error;

    /// Takes NumPy's name, such as `float32`.
    fn from_str(name: &str) -> Result<Self> {
        let is_named = |data_type: &Self| data_type.dtype().numpy_name().eq_ignore_ascii_case(name.trim());
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| error!("no model takes the type {name:?}").into())
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.dtype().numpy_name())
    }
}

/// A tensor with its elements, in row-major order. Clones share them.
#[derive(Debug, Clone, PartialEq)]
pub struct Array(pub(crate) Tensor);

impl Array {
    /// An array over little-endian elements. Fails if `bytes` does not fit the shape.
    pub fn from_bytes(data_type: DataType, shape: &[usize], bytes: Vec<u8>) -> Result<Self> {
        Ok(Self(Tensor::from_bytes(data_type.dtype(), shape, bytes.into())?))
    }

    /// An array of `float32`. Fails if `values` does not fit the shape.
    pub fn from_f32(shape: &[usize], values: Vec<f32>) -> Result<Self> {
        Ok(Self(Tensor::try_new(shape, values)?))
    }

    /// An array of `int64`. Fails if `values` does not fit the shape.
    pub fn from_i64(shape: &[usize], values: Vec<i64>) -> Result<Self> {
        Ok(Self(Tensor::try_new(shape, values)?))
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        DataType::of(self.0.dtype())
    }

    /// The size of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements, little-endian and not necessarily aligned.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// The stored elements, converted. A quantized array gives its quantized values.
    pub fn to_f32(&self) -> Vec<f32> {
        self.0.to_f32s()
    }

    /// The stored elements, converted. Floats round towards zero.
    pub fn to_i64(&self) -> Vec<i64> {
        self.0.to_i64s()
    }
}
