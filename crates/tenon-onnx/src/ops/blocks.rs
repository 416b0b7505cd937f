//! ONNX Runtime's weights of a few bits, in which each block has its own scale.

use tenon_ir::op::Span;
use tenon_ir::{Blocks, Element, Quant, resolve_axis};

use super::prelude::*;
use super::quantize::Scaling;
use crate::element::ElementType;
use crate::tensor;

pub(super) const OPERATORS: Table = &[
    ("com.microsoft:GatherBlockQuantized", One(gather_block_quantized)),
    ("com.microsoft:MatMulNBits", One(matmul_n_bits)),
];

/// A constant's fields of `bits` bits, one in each byte, as `rows` rows of which the first `len` count.
fn stored_fields(b: &mut Builder, packed: Value, bits: usize, [rows, len]: [usize; 2]) -> Result<Value> {
    let element = match bits {
        2 => ElementType::Uint2,
        4 => ElementType::Uint4,
        8 => ElementType::Uint8,
        _ => return Err(unsupported(format_args!("bits = {bits}"))),
    };
    ensure!(rows > 0 && len > 0, "the weights are empty");
    let bytes = b.known(packed, "a tensor of packed weights")?.bytes().clone();
    let fields = b.constant(tensor::decode(element, vec![rows, bytes.len() / rows * 8 / bits], bytes)?);
    let spans = vec![Span::new(0, rows), Span::new(0, len)];
    b.emit_now(Op::Slice(spans), &[fields])
}

/// A matrix of quantized values as the IR's weights in blocks, if all is constant and the zero points are quantized
/// values too.
fn in_blocks(b: &mut Builder, q_values: Value, bits: usize, size: usize, scaling: Scaling) -> Option<Value> {
    let (q_values, scales) = (b.as_constant(q_values)?, b.as_constant(scaling.scale)?.to_f32s());
    let zero_points = b.as_constant(scaling.zero_point?).filter(|it| it.dtype() == q_values.dtype())?.to_i64s();
    let is_whole = [1, scales.len()].contains(&zero_points.len()) && scales.iter().all(|scale| scale.is_finite());
    is_whole.then_some(())?;
    let middle = if q_values.dtype() == DType::U8 { 1u8 << (bits - 1) } else { 0 };
    let signed = q_values.iter::<u8>().map(|q| q.wrapping_sub(middle) as i8).collect();
    let zero_points = zero_points.iter().cycle().take(scales.len()).map(|&it| it as i32 - i32::from(middle)).collect();
    let quant = Quant::in_blocks(scales, zero_points, Blocks { size, bits: bits.max(4) });
    let weights = Tensor::new(q_values.shape(), signed).retyped(Element::quantized(DType::I8, quant)).ok()?;
    Some(b.constant(weights))
}

/// A product with weights `[N, K]`, whose blocks lie along `K`.
fn matmul_n_bits(b: &mut Builder, node: &Node) -> Result<Value> {
    // Levels 2 and 3 allow floats of 16 bits, and 4 allows bytes.
    let level = node.int("accuracy_level", 0)?;
    ensure!((0..=4).contains(&level), "accuracy_level is {level}, and must be from 0 to 4");
    ensure!(node.int("weight_prepacked", 0)? == 0, "weights that are packed for one device are not supported");
    let (outputs, depth, block) = (node.count("N", None)?, node.count("K", None)?, node.count("block_size", None)?);
    let (bits, blocks) = (node.count("bits", 4)?, depth.div_ceil(block));
    let q_values = stored_fields(b, node.input(1)?, bits, [outputs, blocks * block])?;
    let zero_point = match node.optional(3)? {
        Some(packed) if b.dtype(packed) == DType::U8 => stored_fields(b, packed, bits, [outputs, blocks])?,
        Some(real) => real,
        None => b.operand(DType::U8, 1 << (bits - 1)),
    };
    let scaling = Scaling { scale: node.input(2)?, zero_point: Some(zero_point), axis: 0, block: 0 };
    let weights = match in_blocks(b, q_values, bits, block, scaling) {
        Some(stored) if level == 4 => stored,
        Some(stored) => b.emit(Op::Dequantize, &[stored])?,
        None => {
            let scaling =
                Scaling { scale: b.flatten(scaling.scale)?, zero_point: Some(b.flatten(zero_point)?), ..scaling };
            let by_block = b.reshape(q_values, [outputs * blocks, block])?;
            let reals = scaling.dequantize(b, by_block)?;
            b.reshape(reals, [outputs, blocks * block])?
        }
    };
    let x = node.input(0)?;
    ensure!(b.shape(x).last().is_some_and(|size| size.may_equal(depth)), "K is {depth}, and the input is {}", b.ty(x));
    let mut widths = vec![[Dim::ZERO; 2]; b.rank(x)];
    widths[b.rank(x) - 1][1] = (blocks * block - depth).into();
    let mut operands = vec![b.pad(x, widths)?, weights];
    operands.extend(node.optional(5)?);
    // Blocks are decoded to `f32`, whatever the type of their scales.
    for operand in &mut operands {
        *operand = if b.dtype(*operand).is_float() { b.cast(*operand, DType::F32)? } else { *operand };
    }
    let product = b.emit(Op::FULLY_CONNECTED, &operands)?;
    b.cast(product, b.dtype(x))
}

fn gather_block_quantized(b: &mut Builder, node: &Node) -> Result<Value> {
    let [mut q_values, indices, scale] = [node.input(0)?, node.input(1)?, node.input(2)?];
    let (bits, block, rank) = (node.count("bits", 4)?, node.count("block_size", 128)?, b.rank(q_values));
    let gathered = resolve_axis(node.int("gather_axis", 0)?, rank)?;
    let axis = resolve_axis(node.int("quantize_axis", 1)?, rank)?;
    ensure!(b.rank(scale) == rank, "the scales {} and the data {} differ in rank", b.shape(scale), b.shape(q_values));

    let mut zero_point = node.optional(3)?;
    match node.entry(0) {
        Entry::Packed(_, ElementType::Int4 | ElementType::Uint4) => {
            ensure!(bits == 4, "bits is {bits}, and the data has 4")
        }
        Entry::Tensor(_) if b.dtype(q_values) == DType::U8 => {
            ensure!(axis + 1 == rank, "data in bytes must have its blocks along the last axis");
            let (bytes, blocks) = (b.known_size(q_values, axis)?, b.known_size(scale, axis)?);
            q_values = unpacked(b, q_values, bits, bytes.saturating_mul(8) / bits)?;
            zero_point = Some(match zero_point {
                Some(packed) => unpacked(b, packed, bits, blocks)?,
                None => b.operand(DType::U8, 1 << (bits - 1)),
            });
        }
        _ => bail!("the data must be int4, uint4 or uint8"),
    }
    let zero_point = Some(zero_point.unwrap_or_else(|| b.operand(b.dtype(q_values), 0)));
    let scaling = Scaling { scale, zero_point, axis: axis as i64, block };
    let indices = b.wrap_indices(indices, &b.dim(q_values, gathered)?)?;
    if (rank, gathered, axis) == (2, 0, 1)
        && let Some(table) = in_blocks(b, q_values, bits, block, scaling)
    {
        let rows = b.emit(Op::Lookup, &[table, indices])?;
        return b.cast(rows, b.dtype(scale));
    }
    let reals = scaling.dequantize(b, q_values)?;
    b.gather(reals, indices, gathered)
}

/// The first `len` fields along the last axis.
fn unpacked(b: &mut Builder, packed: Value, bits: usize, len: usize) -> Result<Value> {
    let mut shape = b.known(packed, "a tensor of packed weights")?.shape().to_vec();
    shape.pop();
    let fields = stored_fields(b, packed, bits, [shape.iter().product(), len])?;
    shape.push(len);
    b.emit_now(Op::Reshape(shape.as_slice().into()), &[fields])
}
