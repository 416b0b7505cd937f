//! Stored shapes and elements as the IR's.

use bytes::Bytes;
use tenon_ir::{DType, Dim, Result, Shape, Tensor, ensure, error, f16};

use crate::proto::{DataType, TensorProto, TensorShape};

impl TensorShape {
    /// With a new symbol for each unknown dim. `None` if not even the rank is known.
    pub(crate) fn declared(&self) -> Option<Shape> {
        let dim = |size: i64| if size < 0 { Dim::fresh() } else { size.into() };
        (!self.unknown_rank).then(|| self.dim.iter().map(|known| dim(known.size)).collect())
    }

    pub(crate) fn sizes(&self) -> Result<Vec<usize>> {
        self.declared().and_then(|shape| shape.sizes()).ok_or_else(|| error!("a stored tensor has an unknown shape"))
    }
}

/// A tensor over little-endian data, which it borrows unless it must convert it.
pub(crate) fn from_bytes(data_type: DataType, shape: Vec<usize>, data: Bytes) -> Result<Tensor> {
    if data_type == DataType::DOUBLE {
        let (numbers, rest) = data.as_chunks();
        ensure!(rest.is_empty(), "{} bytes are no whole number of doubles", data.len());
        return Tensor::try_new(shape, numbers.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect());
    }
    if data_type == DataType::BFLOAT16 {
        let halves = Tensor::from_bytes(DType::U16, shape, data)?;
        return Ok(Tensor::new(halves.shape(), halves.iter().map(widened).collect()));
    }
    let tensor = Tensor::from_bytes(data_type.computed()?, shape, data)?;
    Ok(match tensor.dtype() {
        DType::Bool => Tensor::from_bools(tensor.shape(), tensor.iter().map(|byte: u8| byte != 0)),
        _ => tensor,
    })
}

/// A bfloat16 is the upper half of a float32.
fn widened(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

impl TensorProto {
    /// Complex numbers as two tensors of real ones, for their real and their imaginary parts.
    pub(crate) fn complex_parts(&self) -> Result<[Self; 2]> {
        let is_double = DataType::new(self.dtype) == DataType::COMPLEX128;
        let numbers = match (self.tensor_content.len(), is_double) {
            (0, false) => self.scomplex_val.clone(),
            (0, true) => self.dcomplex_val.iter().map(|&number| number as f32).collect(),
            (bytes, false) => Tensor::from_bytes(DType::F32, [bytes / 4], self.tensor_content.clone())?.to_f32s(),
            (bytes, true) => from_bytes(DataType::DOUBLE, vec![bytes / 8], self.tensor_content.clone())?.to_f32s(),
        };
        Ok([0, 1].map(|part| Self {
            dtype: DataType::FLOAT,
            tensor_shape: self.tensor_shape.clone(),
            float_val: numbers.iter().copied().skip(part).step_by(2).collect(),
            ..Self::default()
        }))
    }

    /// The vector of the elements that are listed one by one. They may be fewer than the shape holds.
    pub(crate) fn listed(&self) -> Result<Tensor> {
        let data_type = DataType::new(self.dtype);
        Ok(match data_type.computed()? {
            _ if data_type == DataType::DOUBLE => Tensor::vector(self.double_val.iter().map(|&x| x as f32).collect()),
            _ if data_type == DataType::BFLOAT16 => {
                Tensor::vector(self.half_val.iter().map(|&bits| widened(bits as u16)).collect())
            }
            DType::F32 => Tensor::vector(self.float_val.clone()),
            DType::F16 => Tensor::vector(self.half_val.iter().map(|&bits| f16::from_bits(bits as u16)).collect()),
            DType::I64 => Tensor::vector(self.int64_val.clone()),
            DType::U32 => Tensor::vector(self.uint32_val.clone()),
            DType::Bool => Tensor::from_bools([self.bool_val.len()], self.bool_val.iter().copied()),
            dtype => Tensor::from_i64s(dtype, [self.int_val.len()], self.int_val.iter().map(|&x| x.into())),
        })
    }
}
