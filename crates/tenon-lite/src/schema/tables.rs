//! The tables that make up a model.

use bytes::Bytes;
use tenon_ir::DType;

use super::declare::{enums, tables, unions};
use super::{Options, SecondOptions};

/// Stands for an optional operand that is not given.
pub(crate) const NO_TENSOR: i32 = -1;

tables! {
    Model {
        0 version: u32,
        1 operator_codes: Vec<OperatorCode>,
        2 subgraphs: Vec<SubGraph>,
        3 description: String,
        /// The first is empty, and is the buffer of every tensor that has no data.
        4 buffers: Vec<Buffer>,
        6 metadata: Vec<Metadata>,
        7 signatures: Vec<Signature>,
    }
    OperatorCode {
        0 short_code: i8,
        1 custom_name: Option<String>,
        2 version: i32 = 1,
        3 code: i32,
    }
    SubGraph {
        0 tensors: Vec<Tensor>,
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 operators: Vec<Operator>,
        4 name: String,
        /// In Circle, 1 if images have their channels first. TFLite keeps something else here.
        5 circle_data_format: u8,
    }
    Operator {
        0 code_index: u32,
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 options: Options,
        5 custom_options: Bytes,
        8 intermediates: Option<Vec<i32>>,
        9 custom_options_offset: u64,
        10 custom_options_size: u64,
        11 second_options: SecondOptions,
    }
    /// [`Model::read`] and [`Model::write`] see to `offset` and `size`, so that the rest only deals with `data`.
    Buffer { 0 data: Bytes, 1 offset: u64, 2 size: u64 }
    Metadata { 0 name: String, 1 buffer: u32 }
    Signature { 0 inputs: Vec<TensorMap>, 1 outputs: Vec<TensorMap>, 2 key: String, 4 subgraph: u32 }
    TensorMap { 0 name: String, 1 tensor: u32 }

    Tensor {
        /// With 1 for a dim that is dynamic.
        0 shape: Vec<i32>,
        1 dtype: TensorType,
        2 buffer: u32,
        3 name: String,
        4 quantization: Option<Quantization>,
        5 is_variable: bool,
        6 sparsity: Option<Sparsity>,
        /// With -1 for a dim that is dynamic.
        7 shape_signature: Option<Vec<i32>>,
        8 has_rank: bool,
        /// Not zero if the data is in another file (TFLite) or compressed (Circle), of which we read the low byte.
        10 stored_elsewhere: u8,
    }
    Quantization {
        0 min: Option<Vec<f32>>,
        1 max: Option<Vec<f32>>,
        2 scales: Vec<f32>,
        3 zero_points: Vec<i64>,
        /// A scheme other than the scales and zero points above.
        4 scheme: Scheme,
        6 axis: i32,
    }
    /// `scales` and `zero_points` are tensors of the same subgraph.
    Blockwise { 0 scales: i32, 1 zero_points: i32, 2 block_size: i32, 3 block_shape: Option<Vec<i32>> }
    Sparsity { 0 traversal_order: Vec<i32>, 1 block_map: Vec<i32>, 2 levels: Vec<SparseLevel> }
    SparseLevel { 0 format: LevelFormat, 1 dense_size: i32, 2 segments: Positions, 4 indices: Positions }
    I32Positions { 0 values: Vec<i32> }
    U16Positions { 0 values: Vec<u16> }
    U8Positions { 0 values: Vec<u8> }
}

unions! {
    Scheme { 2 Blockwise(Blockwise) }
    Positions { 1 I32(I32Positions), 2 U16(U16Positions), 3 U8(U8Positions) }
}

enums! {
    LevelFormat { Dense = 0, Compressed = 1 }
    /// The negative ones are Circle's.
    TensorType {
        Float32 = 0, Float16 = 1, Int32 = 2, UInt8 = 3, Int64 = 4, String = 5, Bool = 6, Int16 = 7, Complex64 = 8,
        Int8 = 9, Float64 = 10, Complex128 = 11, UInt64 = 12, Resource = 13, Variant = 14, UInt32 = 15, UInt16 = 16,
        Int4 = 17, BFloat16 = 18, Int2 = 19, UInt4 = 20, Float8E4M3 = 21, Float8E5M2 = 22,
        CircleUInt4 = -1, GgmlQ40 = -2, GgmlQ41 = -3, GgmlQ80 = -4, GgmlQ81 = -5, MxFloat4 = -6, MxInt8 = -7,
    }
}

impl From<DType> for TensorType {
    fn from(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            DType::I8 => Self::Int8,
            DType::U8 => Self::UInt8,
            DType::I16 => Self::Int16,
            DType::U16 => Self::UInt16,
            DType::I32 => Self::Int32,
            DType::U32 => Self::UInt32,
            DType::I64 => Self::Int64,
            DType::F16 => Self::Float16,
            DType::F32 => Self::Float32,
        }
    }
}

impl TensorType {
    /// The IR's type, if it has one.
    pub(crate) fn dtype(self) -> Option<DType> {
        DType::ALL.iter().copied().find(|&dtype| Self::from(dtype) == self)
    }
}

impl From<Bytes> for Buffer {
    fn from(data: Bytes) -> Self {
        Self { data, ..Self::default() }
    }
}
