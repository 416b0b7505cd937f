//! Grids of positions from -1 to 1, whose last axis holds the coordinates in the order x, y, z.

use tenon_ir::expr::abs;
use tenon_ops::{Cubic, product};

use super::{Tap, linear_taps, weighted_pixels};
use crate::ops::prelude::*;
use crate::ops::window::spatial_dims;

type Taps = fn(&mut Builder, Value) -> Result<Vec<Tap>>;

const MODES: &[(&str, Taps)] = &[
    ("linear", linear_taps),
    ("bilinear", linear_taps),
    ("nearest", nearest_tap),
    ("cubic", cubic_taps),
    ("bicubic", cubic_taps),
];

#[derive(Clone, Copy)]
enum Outside {
    Zeros,
    Border,
    Reflection,
}

pub(super) fn grid_sample(b: &mut Builder, node: &Node) -> Result<Value> {
    use Outside::*;
    let [x, grid] = node.inputs()?;
    let (taps_at, aligned) = (node.choice("mode", MODES)?, node.flag("align_corners", false)?);
    let outside = node.choice("padding_mode", &[("zeros", Zeros), ("border", Border), ("reflection", Reflection)])?;
    let (shape, axes) = (b.shape(grid).clone(), b.rank(grid).saturating_sub(2));
    ensure!(shape.last().is_some_and(|it| it.may_equal(axes)), "a grid of shape {shape} needs {axes} coordinates");
    let (sizes, points) = (spatial_dims(b, x, axes)?, b.merge_axes(grid, 1..axes + 1)?);

    let mut taps = Vec::new();
    for (axis, size) in sizes.iter().enumerate() {
        let (coordinate, extent) =
            (b.pick(points, 2, axes - 1 - axis)?, b.dim_scalar(DType::F32, size - i64::from(aligned))?);
        let (shifted, half) = (b.add(coordinate, 1.0)?, b.mul(extent, 0.5)?);
        let position = if aligned { b.mul(shifted, half)? } else { b.mul_add(shifted, half, -0.5)? };
        let inside = taps_at(b, position)?.into_iter().map(|tap| match outside {
            Zeros => tap.masked(b, size),
            Border => tap.clamped(b, size),
            Reflection => reflected(b, tap, size, aligned),
        });
        taps.push(inside.collect::<Result<_>>()?);
    }
    let image = b.positions(DType::I32, &shape[0], 0, 2)?;
    b.in_floats(x, |b, x| {
        let terms = weighted_pixels(b, x, image, &taps)?;
        let sum = b.combine(&terms, Builder::add)?;
        let sampled = b.replace_axes(sum, 1..2, &shape[1..=axes])?;
        b.channels_first(sampled)
    })
}

fn nearest_tap(b: &mut Builder, position: Value) -> Result<Vec<Tap>> {
    Ok(vec![Tap { position: b.unary(Unary::Round, position)?, weight: b.operand(DType::F32, 1.0) }])
}

fn cubic_taps(b: &mut Builder, exact: Value) -> Result<Vec<Tap>> {
    let below = b.floor(exact)?;
    let tap = |offset: i32| {
        let position = b.add(below, offset)?;
        let distance = b.expr(abs(position - exact))?;
        Ok(Tap { position, weight: Cubic(-0.75).weights(b, distance)? })
    };
    (-1..=2).map(tap).collect()
}

/// Mirrors about the centres of the outermost pixels if `aligned`, and else about their outer edges.
fn reflected(b: &mut Builder, tap: Tap, size: &Dim, aligned: bool) -> Result<Tap> {
    let period = ((size - i64::from(aligned)) * 2).max(1);
    let (turn, period) = (b.dim_scalar(DType::F32, &period - i64::from(!aligned))?, b.dim_scalar(DType::F32, period)?);
    let forwards = b.binary(Binary::FloorMod, tap.position, period)?;
    let backwards = b.sub(turn, forwards)?;
    Tap { position: b.min(forwards, backwards)?, ..tap }.clamped(b, size)
}

pub(super) fn affine_grid(b: &mut Builder, node: &Node) -> Result<Value> {
    let (theta, sizes, aligned) = (node.input(0)?, b.as_sizes(node.input(1)?)?, node.flag("align_corners", false)?);
    let spatial = sizes.get(2..).unwrap_or_default();
    let mut columns = Vec::new();
    for (axis, size) in spatial.iter().enumerate().rev() {
        let pixel = b.positions(DType::F32, size, axis, spatial.len())?;
        let (twice, extent) = (b.mul_add(pixel, 2.0, i64::from(!aligned))?, (size - i64::from(aligned)).max(1));
        let extent = b.dim_scalar(DType::F32, extent)?;
        let coordinate = b.expr(twice / extent - 1.0)?;
        columns.push(b.broadcast(coordinate, spatial)?);
    }
    columns.push(b.full(DType::F32, spatial, 1.0)?);
    let points = b.stack(&columns, spatial.len())?;
    let points = b.merge_axes(points, 0..spatial.len())?;
    let moved = product(b, [points, theta], [false, true])?;
    b.replace_axes(moved, 1..2, spatial)
}
