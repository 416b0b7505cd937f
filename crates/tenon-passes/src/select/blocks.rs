//! Products with weights that the source stores in blocks, computed on the quantized values themselves.
//!
//! The kernels round the input to 8 bits, as ONNX Runtime's fastest do, which leaves about 40 dB.

use tenon_ir::op::Reduce;
use tenon_ir::{Blocks, Builder, DType, Element, Op, Quant, Tensor};

use crate::rules::*;

/// For kernels that give each row of the input a scale, and take only positive scales.
pub const SCALING_ROWS: &[Rule] = rules![rounding(multiply_by_row)];
/// For kernels that give each block of the input a scale.
pub const SCALING_BLOCKS: &[Rule] = rules![rounding(multiply_by_block)];

const BLOCK_STEP: usize = 32;
/// Smaller layers save too little to be worth any rounding.
const MIN_WEIGHTS: usize = 1 << 14;
/// Cutting a scale to 16 bits leaves less than this, unless it is out of their range.
const MAX_SCALE_NOISE: f32 = 2e-5;

fn multiply_by_row(b: &mut Builder, at: At) -> Match {
    multiply(b, at, true)
}

fn multiply_by_block(b: &mut Builder, at: At) -> Match {
    multiply(b, at, false)
}

fn multiply(b: &mut Builder, at: At, by_row: bool) -> Match {
    require(matches!(at.op, Op::FullyConnected { .. }))?;
    let stored = b.decoded_from(at.inputs[1]).and_then(|stored| b.as_constant(stored)).ok_or(Miss)?;
    let blocks = stored.element().blocks().ok_or(Miss)?;
    require(blocks.size.is_multiple_of(BLOCK_STEP) && stored.len() >= MIN_WEIGHTS && blocks.bits == 4)?;
    let (weights, offsets) = without_offsets(stored, blocks, by_row)?;

    let mut operands = at.inputs.to_vec();
    operands[1] = b.constant(weights);
    let product = b.emit(Op::FullyConnected { asymmetric: by_row }, &operands)?;
    let Some(offsets) = offsets else { return Ok(product) };

    // What all weights of a block have in common needs only the sum of the block's inputs.
    let (x, count) = (at.inputs[0], offsets.shape()[1]);
    let in_blocks = b.reshape(x, [b.shape(x).elements().floor_div(blocks.size), blocks.size.into()])?;
    let sums = b.reduce(Reduce::Sum, in_blocks, &[1], true)?;
    let sums = b.reshape(sums, b.shape(x).with(b.rank(x) - 1, count))?;
    let offsets = b.constant(offsets);
    let common = b.emit(Op::FullyConnected { asymmetric: true }, &[sums, offsets])?;
    Ok(b.add(product, common)?)
}

/// The weights with short scales and no zero points, and what each block then lacks, if any does.
fn without_offsets(stored: &Tensor, blocks: Blocks, positive: bool) -> Match<(Tensor, Option<Tensor>)> {
    let (quant, rows) = (stored.quant().ok_or(Miss)?, stored.shape()[0]);
    let mut scales: Vec<f32> = quant.scales.iter().copied().map(Blocks::nearest_scale).collect();
    let in_a_row = scales.len() / rows;
    require(scales.chunks(in_a_row).zip(quant.scales.chunks(in_a_row)).all(|(short, exact)| is_close(short, exact)))?;

    let mut q_values: Vec<i8> = stored.iter().collect();
    let mut offsets = Vec::with_capacity(scales.len());
    for ((q_values, scale), &zero_point) in q_values.chunks_mut(blocks.size).zip(&mut scales).zip(&quant.zero_points) {
        let mut offset = -*scale * zero_point as f32;
        if positive && *scale < 0.0 {
            // The lowest quantized value has no opposite, so the quantized values are mirrored about -1/2.
            q_values.iter_mut().for_each(|q| *q = !*q);
            *scale = -*scale;
            offset += *scale;
        } else if positive && *scale == 0.0 {
            q_values.fill(0);
            *scale = 1.0;
        }
        offsets.push(offset);
    }
    let zero_points = vec![0; scales.len()];
    let element = Element::quantized(DType::I8, Quant::in_blocks(scales, zero_points, blocks));
    let weights = Tensor::new(stored.shape(), q_values).retyped(element)?;
    let has_offsets = offsets.iter().any(|&offset| offset != 0.0);
    Ok((weights, has_offsets.then(|| in_8_bits(offsets, rows)).transpose()?))
}

fn is_close(short: &[f32], exact: &[f32]) -> bool {
    let noise: f32 = short.iter().zip(exact).map(|(short, exact)| (short - exact).powi(2)).sum();
    noise <= MAX_SCALE_NOISE * exact.iter().map(|scale| scale * scale).sum::<f32>()
}

fn in_8_bits(matrix: Vec<f32>, rows: usize) -> Match<Tensor> {
    let width = matrix.len() / rows;
    let scale = |row: &[f32]| row.iter().fold(1e-15, |largest: f32, value| largest.max(value.abs())) / 127.0;
    let quant = Quant::per_axis(matrix.chunks(width).map(scale).collect(), vec![0; rows], 0);
    Ok(tenon_eval::quantize(&Tensor::new([rows, width], matrix), &Element::quantized(DType::I8, quant))?)
}
