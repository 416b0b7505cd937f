//! Products with weights in blocks.
//!
//! XNNPACK's kernel for them rounds each row of the input to 8 bits, and takes only short, positive scales and no zero
//! points. A product that must not round has its weights decoded by other operators.

use tenon_ir::op::Reduce;
use tenon_ir::{Blocks, Builder, DType, Element, Op, Quant, Tensor};
use tenon_passes::rules::*;

use crate::target::blocks::{fits_kernel, has_kernel};

pub(super) const RULES: &[Rule] = rules![rounding(fit_to_kernel), exact(weights_on_the_left)];

/// Cutting a scale to 16 bits leaves less than this, unless it is out of their range.
const MAX_SCALE_NOISE: f32 = 2e-5;

/// XNNPACK leaves a fully connected layer whose weights are computed to a kernel that is three times as slow. It takes
/// a product of two matrices, but copies the right one into panels on each call.
fn weights_on_the_left(b: &mut Builder, at: At) -> Match {
    let (Op::FullyConnected { .. }, &[x, weights, ref bias @ ..]) = (at.op, at.inputs) else { return Err(Miss) };
    let stored = b.decoded_from(weights).unwrap_or(weights);
    require(b.ty(stored).blocks().is_some() && !has_kernel(at.op, b.ty(weights)))?;
    let (weights, last) = (b.emit(Op::Dequantize, &[stored])?, b.rank(x) - 1);
    let rows = b.reshape(x, [b.shape(x)[..last].iter().product(), b.dim(x, last)?])?;
    let columns = b.emit(Op::MatMul { transpose_a: false, transpose_b: true }, &[weights, rows])?;
    let product = b.transpose(columns, &[1, 0])?;
    let product = b.reshape(product, at.shape())?;
    Ok(bias.iter().try_fold(product, |product, &bias| b.add(product, bias))?)
}

fn fit_to_kernel(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::FullyConnected { .. }))?;
    let stored = b.as_constant(at.inputs[1]).ok_or(Miss)?;
    let blocks = stored.element().blocks().ok_or(Miss)?;
    require(fits_kernel(blocks) && !has_kernel(at.op, b.ty(at.inputs[1])))?;
    let (weights, offsets) = without_offsets(stored, blocks)?;

    let mut operands = at.inputs.to_vec();
    operands[1] = b.constant(weights);
    let product = b.emit(Op::FullyConnected { asymmetric: true }, &operands)?;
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

/// The weights with short, positive scales and no zero points, and what each block then lacks, if any does.
fn without_offsets(stored: &Tensor, blocks: Blocks) -> Match<(Tensor, Option<Tensor>)> {
    let (quant, rows) = (stored.quant().ok_or(Miss)?, stored.shape()[0]);
    let mut scales: Vec<f32> = quant.scales.iter().copied().map(Blocks::nearest_scale).collect();
    let in_a_row = scales.len() / rows;
    require(scales.chunks(in_a_row).zip(quant.scales.chunks(in_a_row)).all(|(short, exact)| is_close(short, exact)))?;

    let mut q_values: Vec<i8> = stored.iter().collect();
    let mut offsets = Vec::with_capacity(scales.len());
    for ((q_values, scale), &zero_point) in q_values.chunks_mut(blocks.size).zip(&mut scales).zip(&quant.zero_points) {
        let mut offset = -*scale * zero_point as f32;
        if *scale < 0.0 {
            // The lowest quantized value has no opposite, so the quantized values are mirrored about -1/2.
            q_values.iter_mut().for_each(|q| *q = !*q);
            *scale = -*scale;
            offset += *scale;
        } else if *scale == 0.0 {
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
