//! TensorFlow's element types.

use std::fmt;

use tenon_ir::{DType, Result, error};

/// A value of the `DataType` enum.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct DataType(i32);

/// What a TensorFlow 1 variable adds to the number of its type.
const REFERENCE: i32 = 100;

macro_rules! names {
    ($($name:ident $number:literal),+ $(,)?) => {
        &[$((concat!("DT_", stringify!($name)), $number), (concat!("DT_", stringify!($name), "_REF"), $number + REFERENCE)),+]
    };
}

impl DataType {
    /// The number of `DT_FLOAT`.
    pub(crate) const FLOAT: i32 = 1;
    pub(crate) const DOUBLE: Self = Self(2);
    pub(crate) const STRING: Self = Self(7);
    pub(crate) const COMPLEX64: Self = Self(8);
    pub(crate) const BOOL: Self = Self(10);
    const QINT8: Self = Self(11);
    const QUINT8: Self = Self(12);
    pub(crate) const BFLOAT16: Self = Self(14);
    pub(crate) const COMPLEX128: Self = Self(18);
    pub(crate) const RESOURCE: Self = Self(20);

    /// The names of the text form.
    pub(crate) const NAMES: &[(&str, i32)] = names! {
        INVALID 0, FLOAT 1, DOUBLE 2, INT32 3, UINT8 4, INT16 5, INT8 6, STRING 7, COMPLEX64 8, INT64 9, BOOL 10,
        QINT8 11, QUINT8 12, QINT32 13, BFLOAT16 14, QINT16 15, QUINT16 16, UINT16 17, COMPLEX128 18, HALF 19,
        RESOURCE 20, VARIANT 21, UINT32 22, UINT64 23, FLOAT8_E5M2 24, FLOAT8_E4M3FN 25, FLOAT8_E4M3FNUZ 26,
        FLOAT8_E4M3B11FNUZ 27, FLOAT8_E5M2FNUZ 28, INT4 29, UINT4 30, INT2 31, UINT2 32, FLOAT4_E2M1FN 33,
    };

    pub(crate) fn new(number: i32) -> Self {
        Self(if number > REFERENCE { number - REFERENCE } else { number })
    }

    /// The IR's type with the same bits.
    pub(crate) fn exact(self) -> Result<DType> {
        Ok(match self.0 {
            1 => DType::F32,
            3 => DType::I32,
            4 => DType::U8,
            5 => DType::I16,
            6 => DType::I8,
            9 => DType::I64,
            10 => DType::Bool,
            17 => DType::U16,
            19 => DType::F16,
            22 => DType::U32,
            _ => {
                let help = "export the model with float32 or integer tensors, or leave that part out with \
                            --input-name and --output-name";
                return Err(error!("tensors of {self} cannot be compiled").with_help(help));
            }
        })
    }

    /// The type that an inner tensor is computed in.
    pub(crate) fn computed(self) -> Result<DType> {
        match self {
            Self::DOUBLE | Self::BFLOAT16 => Ok(DType::F32),
            Self::QINT8 => Ok(DType::I8),
            Self::QUINT8 => Ok(DType::U8),
            _ => self.exact(),
        }
    }

    /// The type of an input or an output, which loses no value.
    pub(crate) fn at_interface(self) -> Result<DType> {
        if self == Self::BFLOAT16 { self.computed() } else { self.exact() }
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, Self::COMPLEX64 | Self::COMPLEX128)
    }

    /// What the user should know about a model that has this type.
    pub(crate) fn warning(self) -> Option<&'static str> {
        match self {
            Self::DOUBLE | Self::COMPLEX128 => Some("float64 is computed in float32"),
            Self::BFLOAT16 => Some("bfloat16 is widened to float32, in the inputs and outputs too"),
            _ => None,
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Self::NAMES.iter().find(|(_, number)| *number == self.0) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "type {}", self.0),
        }
    }
}
