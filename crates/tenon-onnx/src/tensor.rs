//! From stored tensors to the IR's.

use half::bf16;
use tenon_ir::{Bytes, DType, Result, Tensor, Type, bail, ensure, error};

use crate::element::ElementType;
use crate::proto::TensorProto;

/// A sparse tensor is made dense while the model is read, so a small file could ask for much memory.
const MAX_DENSIFIED_BYTES: usize = 1 << 30;

/// The sizes of a tensor of `dtype`, checked against the limits.
pub(crate) fn sizes(dims: &[i64], dtype: DType) -> Result<Vec<usize>> {
    Type::new(dtype, dims).check()?;
    Ok(dims.iter().map(|&size| size as usize).collect())
}

/// The data of a tensor that is not external, as `raw_data` would hold it.
pub(crate) fn inline_bytes(proto: &TensorProto, element: ElementType) -> Bytes {
    let width = element.bits().div_ceil(8);
    let low_bytes = |number: u64| number.to_le_bytes().into_iter().take(width);
    match element {
        _ if !proto.raw_data.is_empty() => proto.raw_data.clone(),
        ElementType::Float => Tensor::vector(proto.float_data.clone()).bytes().clone(),
        ElementType::Int64 => Tensor::vector(proto.int64_data.clone()).bytes().clone(),
        ElementType::Double => proto.double_data.iter().flat_map(|number| number.to_le_bytes()).collect(),
        ElementType::Uint32 => proto.uint64_data.iter().copied().flat_map(low_bytes).collect(),
        _ => proto.int32_data.iter().flat_map(|&number| low_bytes(number as u64)).collect(),
    }
}

/// The bytes that a tensor takes in a file.
pub(crate) fn stored_length(element: ElementType, sizes: &[usize]) -> usize {
    (sizes.iter().product::<usize>() * element.bits()).div_ceil(8)
}

/// A tensor that borrows `data` wherever the IR has its type. `float16` stays so.
pub(crate) fn decode(element: ElementType, sizes: Vec<usize>, data: Bytes) -> Result<Tensor> {
    let (needed, given) = (stored_length(element, &sizes), data.len());
    ensure!(needed == given, "{element} of shape {sizes:?} needs {needed} bytes of data, and has {given}");
    let dtype = element.held_as()?;
    if let Some(range) = element.packed_range() {
        let (bits, count) = (element.bits(), sizes.iter().product());
        let field = |at: usize| i64::from(data[at * bits / 8] >> (at * bits % 8)) % (1 << bits);
        let signed = |field: i64| if range.contains(&field) { field } else { field - (1 << bits) };
        return Ok(Tensor::from_i64s(dtype, sizes, (0..count).map(field).map(signed)));
    }
    Ok(match element {
        ElementType::Float16 => Tensor::from_bytes(DType::F16, sizes, data)?,
        ElementType::Bool => Tensor::from_bools(sizes, data.iter().map(|&byte| byte != 0)),
        ElementType::Double => {
            Tensor::from_f64s(dtype, sizes, data.as_chunks().0.iter().copied().map(f64::from_le_bytes))
        }
        ElementType::Bfloat16 => {
            Tensor::from_f64s(dtype, sizes, data.as_chunks().0.iter().map(|&pair| bf16::from_le_bytes(pair).into()))
        }
        _ => Tensor::from_bytes(dtype, sizes, data)?,
    })
}

/// Zeros, with `values` at `indices`: either flat positions `[count]` or coordinates `[count, rank]`.
pub(crate) fn densify(values: &Tensor, indices: &Tensor, dims: &[i64]) -> Result<Tensor> {
    let (sizes, width) = (sizes(dims, values.dtype())?, values.dtype().size());
    let total: usize = sizes.iter().product();
    ensure!(total * width <= MAX_DENSIFIED_BYTES, "a sparse tensor of shape {sizes:?} is above the limit of 1 GiB");
    let extents = match *indices.shape() {
        [count] if count == values.len() => vec![total],
        [count, rank] if count == values.len() && rank == sizes.len() && rank > 0 => sizes.clone(),
        _ => bail!("indices of shape {:?} do not fit {} sparse values", indices.shape(), values.len()),
    };
    let mut dense = vec![0; total * width];
    for (index, value) in indices.to_i64s().chunks(extents.len()).zip(values.bytes().chunks(width)) {
        let position = index.iter().zip(&extents).try_fold(0, |position, (&at, &extent)| {
            usize::try_from(at).ok().filter(|&at| at < extent).map(|at| position * extent + at)
        });
        let position = position.ok_or_else(|| error!("the sparse index {index:?} lies outside the shape {sizes:?}"))?;
        dense[position * width..][..width].copy_from_slice(value);
    }
    Tensor::from_bytes(values.dtype(), sizes, dense.into())
}
