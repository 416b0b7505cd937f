//! The types and the data of tensors.

use std::sync::Arc;

use tenon_ir::op::{SparseLevel, Sparsity};
use tenon_ir::{Blocks, Builder, Bytes, DType, Dim, Element, Op, Quant, Result, Shape, Tensor, Type, Value};
use tenon_ir::{bail, ensure, error};

use crate::schema::{self, LevelFormat, Positions, Quantization, Scheme, TensorType};

/// Quantized values of 4 bits are held in 8, which changes no result.
pub(super) fn dtype(stored: TensorType) -> Result<DType> {
    let dtype = if stored == TensorType::Int4 { Some(DType::I8) } else { stored.dtype() };
    dtype.ok_or_else(|| {
        let error = error!("tensors of type {} are not supported", format!("{stored:?}").to_lowercase());
        error.with_help("convert the model with float32 or integer tensors").suggesting_cut()
    })
}

pub(super) fn element(tensor: &schema::Tensor) -> Result<Element> {
    let dtype = dtype(tensor.dtype)?;
    let quantization = tensor.quantization.as_ref().filter(|_| dtype.is_integer());
    let quant = quantization.map(|quantization| quant(quantization, tensor.shape.len())).transpose();
    Ok(Element { dtype, quant: quant.map_err(|error| error.context(format_args!("{:?}", tensor.name)))?.flatten() })
}

fn quant(quantization: &Quantization, rank: usize) -> Result<Option<Arc<Quant>>> {
    let Quantization { scales, zero_points, scheme, axis, .. } = quantization;
    if *scheme != Scheme::None {
        let error =
            error!("it is quantized by a custom scheme, or by blocks without being stored, which is not supported");
        return Err(error.with_help("quantize the model by tensor or by channel"));
    }
    if scales.iter().all(|&scale| scale == 0.0) {
        return Ok(None);
    }
    ensure!(scales.iter().all(|scale| (0.0..=f32::MAX).contains(scale)), "a scale is negative or not finite");
    let narrow = |&zero_point: &i64| i32::try_from(zero_point).map_err(|_| error!("a zero point is {zero_point}"));
    let zero_points: Vec<i32> = zero_points.iter().map(narrow).collect::<Result<_>>()?;
    let zero_points = match zero_points[..] {
        [] => vec![0; scales.len()],
        [shared] => vec![shared; scales.len()],
        _ => zero_points,
    };
    ensure!(zero_points.len() == scales.len(), "it has {} scales and {} zero points", scales.len(), zero_points.len());
    Ok(Some(match scales[..] {
        [scale] => Quant::per_tensor(scale, zero_points[0]),
        // Early converters gave a depthwise layer's bias the axis of its weights.
        _ => Quant::per_axis(scales.clone(), zero_points, if rank == 1 { 0 } else { size(*axis)? }),
    }))
}

/// The declared shape, with a new symbol for each dynamic dim.
pub(super) fn shape(tensor: &schema::Tensor) -> Shape {
    let dims = tensor.shape_signature.as_ref().filter(|dims| dims.len() == tensor.shape.len()).unwrap_or(&tensor.shape);
    dims.iter().map(|&dim| if dim == -1 { Dim::fresh() } else { dim.into() }).collect()
}

pub(super) fn size(number: impl Into<i64>) -> Result<usize> {
    let number = number.into();
    usize::try_from(number).map_err(|_| error!("{number} is negative, and must be a size"))
}

pub(super) fn sizes<T: Into<i64> + Copy>(numbers: &[T]) -> Result<Vec<usize>> {
    numbers.iter().map(|&number| size(number)).collect()
}

/// The tensor's data as a value, if it has any.
pub(super) fn constant(
    b: &mut Builder,
    file: &schema::Model,
    graph: &schema::SubGraph,
    tensor: &schema::Tensor,
) -> Result<Option<Value>> {
    ensure!(tensor.stored_elsewhere == 0, "its data is compressed or in another file, which is not supported");
    let data = file.buffer(tensor.buffer)?;
    if data.is_empty() && !tensor.shape.contains(&0) && tensor.sparsity.is_none() {
        return Ok(None);
    }
    if let Some(Quantization { scheme: Scheme::Blockwise(blockwise), .. }) = &tensor.quantization {
        let scales = graph.tensor(blockwise.scales)?;
        let scales = dense(scales, file.buffer(scales.buffer)?)?;
        return Ok(Some(b.constant(in_blocks(tensor, data, blockwise, &scales)?)));
    }
    let Some(sparsity) = &tensor.sparsity else { return Ok(Some(b.constant(dense(tensor, data)?))) };

    ensure!(tensor.dtype != TensorType::Int4, "sparse weights of 4 bits are not supported");
    let element = element(tensor)?;
    let has_channels = element.quant.as_ref().is_some_and(|quant| quant.axis.is_some());
    let stored = if has_channels { element.dtype.into() } else { element.clone() };
    let stored = b.constant(Tensor::from_bytes(stored, [data.len() / element.dtype.size()], data.clone())?);
    let dense = b.emit(Op::Densify(Arc::new(layout(sparsity, &tensor.shape)?)), &[stored])?;
    b.emit(Op::Retype(element), &[dense]).map(Some)
}

fn dense(tensor: &schema::Tensor, data: &Bytes) -> Result<Tensor> {
    let (element, shape) = (element(tensor)?, sizes(&tensor.shape)?);
    let ty = Type::new(element.clone(), shape.as_slice());
    ty.check()?;
    let needed = ty.bytes().unwrap_or_default();
    let data = match tensor.dtype {
        TensorType::Int4 => {
            let nibbles = data.iter().flat_map(|&byte| [byte << 4, byte].map(|high| (high as i8 >> 4) as u8));
            nibbles.take(needed).collect()
        }
        TensorType::Bool => data.iter().take(needed).map(|&byte| u8::from(byte != 0)).collect(),
        // Runtimes let a buffer be longer than its tensor, and some converters pad them.
        _ => data.slice(..needed.min(data.len())),
    };
    Tensor::from_bytes(element, shape, data)
}

/// Takes the one form that LiteRT computes rightly: it ignores zero points, and misreads other scales.
fn in_blocks(tensor: &schema::Tensor, data: &Bytes, blockwise: &schema::Blockwise, scales: &Tensor) -> Result<Tensor> {
    let is_plain = blockwise.zero_points < 0 && blockwise.block_shape.as_ref().is_none_or(Vec::is_empty);
    if !(is_plain && tensor.sparsity.is_none() && (tensor.dtype, scales.dtype()) == (TensorType::Int4, DType::F16)) {
        let error = error!("weights in blocks must be int4 along their rows, with float16 scales and no zero points");
        return Err(error.with_help("quantize the model symmetrically, or by channel"));
    }
    ensure!(scales.to_f32s().iter().all(|scale| scale.is_finite()), "a scale is not finite");
    let blocks = Blocks { size: size(blockwise.block_size)?, bits: 4 };
    let quant = Quant::in_blocks(scales.to_f32s(), vec![0; scales.len()], blocks);
    dense(&schema::Tensor { quantization: None, ..tensor.clone() }, data)?.retyped(Element::quantized(DType::I8, quant))
}

/// What a variable tensor holds before the first call: its data, or else real zeros.
pub(super) fn initial(file: &schema::Model, tensor: &schema::Tensor) -> Result<Tensor> {
    let data = file.buffer(tensor.buffer)?;
    if !data.is_empty() {
        return dense(tensor, data);
    }
    let zeros = Tensor::zeros(element(tensor)?, sizes(&tensor.shape)?)?;
    // LiteRT minds the zero point only for int8.
    match zeros.quant().and_then(|quant| quant.uniform()).filter(|_| zeros.dtype() == DType::I8) {
        Some((_, q)) => Tensor::from_bytes(zeros.element().clone(), zeros.shape(), vec![q as u8; zeros.len()].into()),
        None => Ok(zeros),
    }
}

fn layout(sparsity: &schema::Sparsity, shape: &[i32]) -> Result<Sparsity> {
    let positions = |positions: &Positions| match positions {
        Positions::I32(positions) => sizes(&positions.values),
        Positions::U16(positions) => sizes(&positions.values),
        Positions::U8(positions) => sizes(&positions.values),
        Positions::None | Positions::Unknown => bail!("a compressed axis has no indices"),
    };
    let level = |level: &schema::SparseLevel| match level.format {
        LevelFormat::Dense => size(level.dense_size).map(SparseLevel::Dense),
        LevelFormat::Compressed => {
            Ok(SparseLevel::Compressed { segments: positions(&level.segments)?, indices: positions(&level.indices)? })
        }
    };
    Ok(Sparsity {
        shape: sizes(shape)?,
        traversal_order: sizes(&sparsity.traversal_order)?,
        block_map: sizes(&sparsity.block_map)?,
        levels: sparsity.levels.iter().map(level).collect::<Result<_>>()?,
    })
}
