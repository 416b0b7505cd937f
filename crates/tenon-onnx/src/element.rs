//! ONNX's element types, and the IR's types that hold them.

use std::fmt;
use std::ops::RangeInclusive;

use tenon_ir::{DType, Result, error};

macro_rules! element_types {
    ($($variant:ident = $number:literal, $name:literal, $bits:literal, $held_as:expr;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum ElementType {
            $($variant),+
        }

        impl ElementType {
            pub(crate) const NUMBERS: &[(&str, i32)] = &[$(($name, $number)),+];

            pub(crate) fn from_number(number: impl Into<i64>) -> Result<Self> {
                match number.into() {
                    $($number => Ok(Self::$variant),)+
                    other => Err(error!("{other} is not the number of an element type that tenon knows")),
                }
            }

            fn facts(self) -> (&'static str, usize, Option<DType>) {
                match self {
                    $(Self::$variant => ($name, $bits, $held_as)),+
                }
            }
        }
    };
}

element_types! {
    Float = 1, "FLOAT", 32, Some(DType::F32);
    Uint8 = 2, "UINT8", 8, Some(DType::U8);
    Int8 = 3, "INT8", 8, Some(DType::I8);
    Uint16 = 4, "UINT16", 16, Some(DType::U16);
    Int16 = 5, "INT16", 16, Some(DType::I16);
    Int32 = 6, "INT32", 32, Some(DType::I32);
    Int64 = 7, "INT64", 64, Some(DType::I64);
    String = 8, "STRING", 0, None;
    Bool = 9, "BOOL", 8, Some(DType::Bool);
    Float16 = 10, "FLOAT16", 16, Some(DType::F32);
    Double = 11, "DOUBLE", 64, Some(DType::F32);
    Uint32 = 12, "UINT32", 32, Some(DType::U32);
    Uint64 = 13, "UINT64", 64, None;
    Complex64 = 14, "COMPLEX64", 64, None;
    Complex128 = 15, "COMPLEX128", 128, None;
    Bfloat16 = 16, "BFLOAT16", 16, Some(DType::F32);
    Float8E4M3 = 17, "FLOAT8E4M3FN", 8, None;
    Float8E4M3Unsigned0 = 18, "FLOAT8E4M3FNUZ", 8, None;
    Float8E5M2 = 19, "FLOAT8E5M2", 8, None;
    Float8E5M2Unsigned0 = 20, "FLOAT8E5M2FNUZ", 8, None;
    Uint4 = 21, "UINT4", 4, Some(DType::U8);
    Int4 = 22, "INT4", 4, Some(DType::I8);
    Float4 = 23, "FLOAT4E2M1", 4, None;
    Float8E8M0 = 24, "FLOAT8E8M0", 8, None;
    Uint2 = 25, "UINT2", 2, Some(DType::U8);
    Int2 = 26, "INT2", 2, Some(DType::I8);
    Float6E2M3 = 27, "FLOAT6E2M3", 6, None;
    Float6E3M2 = 28, "FLOAT6E3M2", 6, None;
}

impl ElementType {
    pub(crate) fn bits(self) -> usize {
        self.facts().1
    }

    /// The type that constants of this type are widened or narrowed to.
    pub(crate) fn held_as(self) -> Result<DType> {
        self.facts().2.ok_or_else(|| {
            error!("tensors of {self} are not supported")
                .with_help("export the model with float32, float16, bool or integers up to int64 in their place")
        })
    }

    /// The type that values of this type are computed in.
    pub(crate) fn computed_as(self) -> Result<DType> {
        if self.packed_range().is_some() {
            let error = error!("{self} is supported only in constants and between QuantizeLinear and DequantizeLinear");
            return Err(error.with_help("use int8 or uint8 here"));
        }
        self.held_as()
    }

    /// The values of an integer type that is narrower than a byte.
    pub(crate) fn packed_range(self) -> Option<RangeInclusive<i64>> {
        match self {
            Self::Uint4 => Some(0..=15),
            Self::Int4 => Some(-8..=7),
            Self::Uint2 => Some(0..=3),
            Self::Int2 => Some(-2..=1),
            _ => None,
        }
    }

    /// What the user should know about a model that has this type.
    pub(crate) fn warning(self) -> Option<&'static str> {
        match self {
            Self::Double => Some("float64 is narrowed to float32, in the inputs and outputs too"),
            Self::Bfloat16 => Some("bfloat16 is widened to float32, in the inputs and outputs too"),
            _ => None,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.facts().0.to_lowercase())
    }
}
