//! Winograd's F(4, 3) down the rows of a convolution, in ops that XNNPACK has.
//!
//! Four rows of output take six products of one row each, in place of twelve. Doing the same along the columns would
//! save a further tenth of the time, for another third of weights and five times the ops.
//! The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2015.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Op, Tensor, Value};
use tenon_passes::rules::*;

use super::cost::worst;

pub(super) const RULES: &[Rule] = rules![rounding(winograd)];

const TILE: usize = 4;
const INPUT: [[f32; 6]; 6] = [
    [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
    [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
    [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
    [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
];
const FILTER: [[f32; 3]; 6] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];

/// The share of the time that must be saved to be worth twice the weights.
const MIN_GAIN: f64 = 0.15;

/// On a smaller image, reading the weights takes as long as using them.
const MIN_POSITIONS: usize = 14 * 14;

fn winograd(b: &mut Builder, at: At) -> Match {
    let Op::Conv { window, groups: 1 } = at.op else { return Err(Miss) };
    let layer = Weighted::new(b, at.op, at.inputs)?;
    let sizes = [b.shape(layer.x), at.shape()].map(|shape| shape.sizes().unwrap_or_default()).concat();
    let (&[batch, rows, _, inputs, _, height, width, outputs], [down, across]) = (&sizes[..], &window[..]) else {
        return Err(Miss);
    };
    require((down.size, down.stride, down.dilation, across.stride) == (3, 1, 1, 1) && layer.own_weights(b).is_ok())?;

    // The tiles are placed where SAME padding puts them, which needs no op, and the rows that are not wanted are cut.
    let tiling = WindowAxis::new(INPUT.len(), TILE, 1).same(&rows.into());
    let (tiles, first_row) = (rows.div_ceil(TILE), (&tiling.before - &down.before).size().ok_or(Miss)?);
    let row_cost = (across.size * inputs * outputs) as f64;
    let cost = (INPUT.len() * tiles) as f64 * row_cost
        + (worst(|cpu| cpu.winograd_transform_in_macs) * height * (inputs + outputs)) as f64;
    require(height * width >= MIN_POSITIONS && cost <= (1.0 - MIN_GAIN) * (3 * height) as f64 * row_cost)?;

    let mut products = Vec::new();
    for (index, (input_row, filter_row)) in INPUT.iter().zip(FILTER).enumerate() {
        let coefficients = b.constant(Tensor::new([inputs, INPUT.len(), 1, 1], input_row.repeat(inputs)));
        let transform = Op::Conv { window: vec![tiling.clone(), WindowAxis::new(1, 1, 1)], groups: inputs };
        let x = b.emit(transform, &[layer.x, coefficients])?;
        let weights = mix_taps(b, layer.weights, 1, &[filter_row])?;
        let op = Op::Conv { window: vec![WindowAxis::new(1, 1, 1), across.clone()], groups: 1 };
        // The second product is part of every output row, once.
        products.push(Weighted { op, x, weights, bias: layer.bias.filter(|_| index == 1), ..layer }.emit(b)?);
    }
    let output_rows = output_transform(b, &products)?;
    let joined = b.concat(&output_rows, 2)?;
    let image = b.reshape(joined, [batch, tiles * TILE, width, outputs])?;
    Ok(b.slice_axis(image, 1, first_row, height)?)
}

fn output_transform(b: &mut Builder, m: &[Value]) -> Match<[Value; TILE]> {
    let (near_sum, near_difference) = (b.add(m[1], m[2])?, b.sub(m[1], m[2])?);
    let (far_sum, far_difference) = (b.add(m[3], m[4])?, b.sub(m[3], m[4])?);
    let (first, last) = (b.add(m[0], near_sum)?, b.add(m[5], near_difference)?);
    let far = [far_sum, b.mul(far_difference, 2.0)?, b.mul(far_sum, 4.0)?, b.mul(far_difference, 8.0)?];
    Ok([b.add(first, far[0])?, b.add(near_difference, far[1])?, b.add(near_sum, far[2])?, b.add(last, far[3])?])
}
