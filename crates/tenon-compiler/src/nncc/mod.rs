//! The two kinds of file with which nncc's tools describe a TensorFlow graph.

pub(crate) mod custom_ops;
pub(crate) mod info;

use tenon_ir::DType;

/// TensorFlow's names for types, after `TF_` or `DT_`.
const TYPES: &[(&str, DType)] = &[
    ("FLOAT", DType::F32),
    ("HALF", DType::F16),
    ("BOOL", DType::Bool),
    ("INT8", DType::I8),
    ("UINT8", DType::U8),
    ("INT16", DType::I16),
    ("UINT16", DType::U16),
    ("INT32", DType::I32),
    ("UINT32", DType::U32),
    ("INT64", DType::I64),
];

fn dtype_named(prefix: &str, name: &str) -> Option<DType> {
    let name = name.to_ascii_uppercase();
    let name = name.strip_prefix(prefix)?;
    TYPES.iter().find(|&&(known, _)| known == name).map(|&(_, dtype)| dtype)
}
