//! Simulated quantization, as a `Quantize` and a `Dequantize`, so that later passes can make it real.

use tenon_ir::{Builder, DType, Element, Op, Quant, Result, Tensor, Value, ensure};
use tenon_ops::Shorthands;

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("FakeQuantWithMinMaxArgs", |b, node| {
        fake_quant(b, node, &[node.float("min", -6.0)?], &[node.float("max", 6.0)?])
    }),
    one("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", with_variables),
];

/// Quantized values from `first` to `last` that cover about a range, shifted so that zero is one of them.
#[derive(Clone, Copy)]
struct Grid {
    scale: f32,
    zero_point: f32,
    min: f32,
    max: f32,
}

impl Grid {
    fn new([first, last]: [f32; 2], min: f32, max: f32) -> Result<Self> {
        // TensorFlow gives zeros for a range that training has not set yet.
        if min == 0.0 && max == 0.0 {
            return Ok(Self { scale: 1.0, zero_point: first, min, max });
        }
        let scale = (max - min) / (last - first);
        ensure!(scale.is_normal() && scale > 0.0, "the range from {min} to {max} is empty or unbounded");
        let zero_point = (first - min / scale).clamp(first, last).round();
        Ok(Self { scale, zero_point, min: (first - zero_point) * scale, max: (last - zero_point) * scale })
    }
}

fn with_variables(b: &mut Builder, node: &Node) -> Result<Value> {
    let [_, min, max] = node.operands()?;
    let (min, max) = (b.known(min, "the range")?, b.known(max, "the range")?);
    fake_quant(b, node, &min.to_f32s(), &max.to_f32s())
}

/// With several ranges, there is one for each position of the last axis.
fn fake_quant(b: &mut Builder, node: &Node, min: &[f32], max: &[f32]) -> Result<Value> {
    let (x, bits, narrow) = (node.input(0)?, node.int("num_bits", 8)?, node.flag("narrow_range", false)?);
    ensure!((2..=16).contains(&bits), "num_bits must be from 2 to 16, and is {bits}");
    let fits = min.len() == max.len()
        && (min.len() == 1 || b.shape(x).last().is_some_and(|dim| dim.size() == Some(min.len())));
    ensure!(fits, "{} minima and {} maxima do not fit {}", min.len(), max.len(), b.ty(x));
    let q_values = [f32::from(narrow), ((1 << bits) - 1) as f32];
    let grids: Vec<Grid> =
        min.iter().zip(max).map(|(&min, &max)| Grid::new(q_values, min, max)).collect::<Result<_>>()?;
    let column = |b: &mut Builder, field: fn(&Grid) -> f32| match grids.as_slice() {
        [grid] => b.operand(DType::F32, field(grid)),
        _ => b.constant(Tensor::vector(grids.iter().map(field).collect())),
    };

    let (low, high) = (column(b, |grid| grid.min), column(b, |grid| grid.max));
    let clamped = match grids.as_slice() {
        // An 8-bit integer saturates at just these bounds.
        _ if bits == 8 && !narrow && grids.iter().all(|grid| grid.min < grid.max) => x,
        [grid] => b.clamp(x, grid.min, grid.max)?,
        _ => b.min(x, high).and_then(|capped| b.max(capped, low))?,
    };
    if bits > 8 {
        // No runtime has 16-bit integers with a zero point, so the rounding is written out.
        let (scale, inverse) = (column(b, |grid| grid.scale), column(b, |grid| grid.scale.recip()));
        let steps = b.sub(clamped, low).and_then(|shifted| b.mul(shifted, inverse))?;
        let q = b.add(steps, 0.5).and_then(|raised| b.floor(raised))?;
        return b.mul(q, scale).and_then(|real| b.add(real, low));
    }
    let signed = |grid: &Grid| grid.zero_point as i32 - (1 << (bits - 1));
    let quant = match grids.as_slice() {
        [grid] => Quant::per_tensor(grid.scale, signed(grid)),
        _ => Quant::per_axis(
            grids.iter().map(|grid| grid.scale).collect(),
            grids.iter().map(signed).collect(),
            b.rank(x) - 1,
        ),
    };
    let quantized = b.emit(Op::Quantize(Element::quantized(DType::I8, quant)), &[clamped])?;
    b.emit(Op::Dequantize, &[quantized])
}
