//! Resizing, as gathers of rows and columns.

use tenon_ir::op::{Binary, Compare, Coordinates, Interpolation, Unary};
use tenon_ir::{Affine, Builder, DType, Dim, Op, Result, Tensor, Value};
use tenon_ops::Shorthands;

use super::movement::repeat;
use super::no_kernel;
use crate::rewrite::{along, few_enough, known};

/// What stands for 1 in the weights of LiteRT's integer kernel.
const UNIT: i64 = 1 << 10;

pub(super) fn resize(
    b: &mut Builder,
    x: Value,
    interpolation: Interpolation,
    coordinates: Coordinates,
    size: &[Dim; 2],
) -> Result<Value> {
    if interpolation == Interpolation::Linear && b.ty(x).is_quantized() {
        return in_fixed_point(b, x, coordinates, size);
    }
    // The width goes first, so that the larger step copies whole rows.
    [2, 1].into_iter().try_fold(x, |x, axis| {
        let (shape, to) = (b.shape(x).clone(), &size[axis - 1]);
        let factor = to.exact_div(&shape[axis]).and_then(|factor| factor.size());
        match (interpolation, factor) {
            (_, Some(1)) => Ok(x),
            (Interpolation::Nearest, Some(factor)) if coordinates != Coordinates::AlignCorners => {
                let rows =
                    b.reshape(x, [shape[..=axis].iter().product::<Dim>(), shape[axis + 1..].iter().product()])?;
                let repeated = repeat(b, rows, 1, factor)?;
                b.reshape(repeated, shape.with(axis, to))
            }
            _ => resample(b, x, axis, known(to, "a resize")?, interpolation, coordinates),
        }
    })
}

fn resample(
    b: &mut Builder,
    x: Value,
    axis: usize,
    to: usize,
    interpolation: Interpolation,
    coordinates: Coordinates,
) -> Result<Value> {
    let from = known(&b.dim(x, axis)?, "a resize")?;
    let aligns = coordinates == Coordinates::AlignCorners;
    let scale = if aligns && to > 1 { (from - 1) as f32 / (to - 1) as f32 } else { from as f32 / to as f32 };
    let offset = if coordinates == Coordinates::HalfPixel { 0.5 } else { 0.0 };
    let places = (0..few_enough(to, "positions of a resize")?).map(|at| (at as f32 + offset) * scale);
    let mut take = |places: &mut dyn Iterator<Item = f32>| {
        let positions = b.constant(Tensor::vector(places.map(|at| (at as i32).clamp(0, from as i32 - 1)).collect()));
        b.gather(x, positions, axis)
    };
    if interpolation == Interpolation::Nearest {
        return take(&mut places.map(|at| if aligns { at.round() } else { at.floor() }));
    }
    let places = places.map(|at| at - offset);
    let (low, high) = (take(&mut places.clone().map(f32::floor))?, take(&mut places.clone().map(f32::ceil))?);
    let weights = b.constant(Tensor::from_f64s(b.dtype(x), [to], places.map(|at| (at - at.floor()).into())));
    let (weights, rise) = (b.reshape(weights, along(4, axis, to))?, b.sub(high, low)?);
    let part = b.mul(rise, weights)?;
    b.add(low, part)
}

/// The bits of LiteRT's `i8` kernel. Its sums have up to 28 bits, which is more than a float holds.
fn in_fixed_point(b: &mut Builder, x: Value, coordinates: Coordinates, size: &[Dim; 2]) -> Result<Value> {
    let affine = Affine::of(&b.ty(x).element()).filter(|affine| affine.dtype == DType::I8);
    let affine = affine.ok_or_else(|| no_kernel("a linear resize", b.dtype(x)))?;
    let real = b.emit(Op::Dequantize, &[x])?;
    let steps = b.div(real, affine.scale).and_then(|steps| b.unary(Unary::Round, steps))?;
    let mut sum = b.cast(steps, DType::I32).and_then(|steps| b.add(steps, affine.zero_point))?;
    for axis in [2, 1] {
        sum = blend_in_fixed_point(b, sum, axis, &size[axis - 1], coordinates)?;
    }
    // Halves go away from the integer 0.
    let is_negative = b.compare(Compare::Less, sum, 0).and_then(|it| b.cast(it, DType::I32))?;
    let raised = b.expr(sum + (UNIT * UNIT / 2) as f32 - is_negative)?;
    let quantized = b.binary(Binary::FloorDiv, raised, UNIT * UNIT)?;
    let steps = b.sub(quantized, affine.zero_point).and_then(|steps| b.cast(steps, DType::F32))?;
    let real = b.mul(steps, affine.scale)?;
    b.emit(Op::Quantize(affine.into()), &[real])
}

/// Resizes one axis of integers. The result is `UNIT` times too large.
fn blend_in_fixed_point(b: &mut Builder, x: Value, axis: usize, to: &Dim, coordinates: Coordinates) -> Result<Value> {
    let from = b.dim(x, axis)?;
    let (span, count) = match coordinates {
        Coordinates::AlignCorners => (&from - 1, (to - 1).max(1)),
        _ => (from.clone(), to.clone()),
    };
    let stride = (span * UNIT + count.floor_div(2)).floor_div(count);
    let start = if coordinates == Coordinates::HalfPixel { stride.floor_div(2) - UNIT / 2 } else { Dim::ZERO };
    let [stride, start, last] = [stride, start, from - 1].map(|dim| b.dim_scalar(DType::I32, dim));
    let (numbers, last) = (b.emit_now(Op::Iota { dtype: DType::I32, len: to.clone() }, &[])?, last?);
    let places = b.mul_add(numbers, stride?, start?)?;
    let low = b.binary(Binary::FloorDiv, places, UNIT).and_then(|low| b.bound(low, 0, last))?;
    let high = b.add(places, UNIT - 1).and_then(|it| b.binary(Binary::FloorDiv, it, UNIT))?;
    let high = b.min(high, last)?;
    let weights = b.binary(Binary::FloorMod, places, UNIT).and_then(|weights| b.along(weights, axis, 4))?;
    let (low, high) = (b.gather(x, low, axis)?, b.gather(x, high, axis)?);
    b.expr(low * UNIT as f32 + (high - low) * weights)
}
