//! The resizes that the IR lacks, as weighted sums of rows and then of columns.

use std::f32::consts::PI;

use tenon_ir::op::{Coordinates, Reduce};
use tenon_ir::{Builder, DType, Result, Tensor, Value, bail, ensure};
use tenon_ops::{Cubic, Shorthands};

use super::resize::coordinates;
use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] =
    &[one("ResizeBicubic", bicubic), one("ResizeArea", area), one("ScaleAndTranslate", scale_and_translate)];

/// The most weights for one axis.
const MAX_WEIGHTS: usize = 1 << 22;

/// The input positions that one output position is made of, with their weights. Positions are clamped to the input.
type Taps = Vec<(i64, f32)>;

/// One spatial axis of a resize: the first or the second, and its size before and after.
#[derive(Clone, Copy)]
struct Axis {
    index: usize,
    input: usize,
    output: usize,
}

impl Axis {
    fn scale(self, coordinates: Coordinates) -> f32 {
        let ends = usize::from(coordinates == Coordinates::AlignCorners && self.output > 1);
        (self.input - ends) as f32 / (self.output - ends) as f32
    }
}

fn resample(b: &mut Builder, node: &Node, taps_at: impl Fn(Axis, f32) -> Taps) -> Result<Value> {
    let (mut x, size) = (b.cast(node.input(0)?, DType::F32)?, b.known_ints(node.input(1)?, "the size")?);
    ensure!(b.rank(x) == 4 && matches!(size[..], [(1..), (1..)]), "{} cannot be resized to {size:?}", b.ty(x));
    for (index, output) in size.into_iter().enumerate() {
        let axis = Axis { index, input: b.known_size(x, index + 1)?, output: output as usize };
        let too_large =
            || format!("resizing {} to {output} needs more than the limit of {MAX_WEIGHTS} weights", axis.input);
        ensure!((1..=MAX_WEIGHTS).contains(&axis.input), "{}", too_large());
        let (mut rows, mut width) = (Vec::new(), 1);
        for position in 0..axis.output {
            rows.push(taps_at(axis, position as f32));
            width = width.max(rows[position].len());
            ensure!(width.saturating_mul(axis.output) <= MAX_WEIGHTS, "{}", too_large());
        }
        rows.iter_mut().for_each(|row| row.resize(width, (0, 0.0)));
        let clamped = |&(position, weight): &(i64, f32)| (position.clamp(0, axis.input as i64 - 1) as i32, weight);
        let (positions, weights): (Vec<i32>, Vec<f32>) = rows.iter().flatten().map(clamped).unzip();
        let positions = b.constant(Tensor::new([axis.output, width], positions));
        let weights = b.constant(Tensor::new([&[axis.output, width][..], &[1, 1][index..]].concat(), weights));
        let products = b.gather(x, positions, index + 1).and_then(|taken| b.mul(taken, weights))?;
        x = b.reduce(Reduce::Sum, products, &[index + 2], false)?;
    }
    Ok(x)
}

fn normalized(mut taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
    if total.abs() >= 1000.0 * f32::MIN_POSITIVE {
        taps.iter_mut().for_each(|(_, weight)| *weight /= total);
    }
    taps
}

fn bicubic(b: &mut Builder, node: &Node) -> Result<Value> {
    /// TensorFlow looks its weights up in a table, which has this many steps between two pixels.
    const STEPS: f32 = 1024.0;
    let coordinates = coordinates(node)?;
    resample(b, node, |axis, position| {
        let is_centred = coordinates == Coordinates::HalfPixel;
        let (half, a) = if is_centred { (0.5, -0.5) } else { (0.0, -0.75) };
        let source = (position + half) * axis.scale(coordinates) - half;
        let fraction = ((source - source.floor()) * STEPS).round_ties_even() / STEPS;
        let taps = (-1..=2).map(|step| (source.floor() as i64 + step, Cubic(a).weight((step as f32 - fraction).abs())));
        match is_centred {
            true => normalized(taps.filter(|(at, _)| (0..axis.input as i64).contains(at)).collect()),
            false => taps.collect(),
        }
    })
}

fn area(b: &mut Builder, node: &Node) -> Result<Value> {
    let coordinates = coordinates(node)?;
    resample(b, node, |axis, position| {
        let scale = axis.scale(coordinates);
        let (start, end) = (position * scale, (position + 1.0) * scale);
        let share = |at: i64| (end.min(at as f32 + 1.0) - start.max(at as f32)) / scale;
        (start.floor() as i64..end.ceil() as i64).map(|at| (at, share(at))).collect()
    })
}

fn lanczos(radius: f32, distance: f32) -> f32 {
    let angle = PI * distance;
    match distance {
        ..=1e-3 => 1.0,
        _ if distance > radius => 0.0,
        _ => radius * angle.sin() * (angle / radius).sin() / (angle * angle),
    }
}

fn mitchell(distance: f32) -> f32 {
    match distance {
        ..1.0 => (7.0 / 6.0 * distance - 2.0) * distance * distance + 8.0 / 9.0,
        ..2.0 => ((-7.0 / 18.0 * distance + 2.0) * distance - 10.0 / 3.0) * distance + 16.0 / 9.0,
        _ => 0.0,
    }
}

/// What `tf.image.resize` uses for antialiasing and for its rarer methods.
fn scale_and_translate(b: &mut Builder, node: &Node) -> Result<Value> {
    let (radius, kernel): (f32, fn(f32) -> f32) = match node.text("kernel_type", "lanczos3")? {
        "lanczos1" => (1.0, |distance| lanczos(1.0, distance)),
        "lanczos3" => (3.0, |distance| lanczos(3.0, distance)),
        "lanczos5" => (5.0, |distance| lanczos(5.0, distance)),
        "gaussian" => (1.5, |distance| if distance < 1.5 { (-2.0 * distance * distance).exp() } else { 0.0 }),
        "box" => (1.0, |distance| (f32::from(distance < 0.5) + f32::from(distance <= 0.5)) / 2.0),
        "triangle" => (1.0, |distance| (1.0 - distance).max(0.0)),
        "keyscubic" => (2.0, |distance| Cubic(-0.5).weight(distance)),
        "mitchellcubic" => (2.0, mitchell),
        other => bail!("the kernel_type {other:?} is not valid"),
    };
    let (scales, shifts) = (b.known(node.input(2)?, "the scale")?, b.known(node.input(3)?, "the translation")?);
    let (scales, shifts, antialias) = (scales.to_f32s(), shifts.to_f32s(), node.flag("antialias", true)?);
    let is_valid = scales.len() == 2 && shifts.len() == 2 && scales.iter().all(|&scale| scale > 0.0);
    ensure!(is_valid, "expected two positive scales and two translations");
    resample(b, node, |axis, position| {
        let step = scales[axis.index].recip();
        let (centre, spread) =
            ((position + 0.5) * step - step * shifts[axis.index], if antialias { step.max(1.0) } else { 1.0 });
        if !(0.0..=axis.input as f32).contains(&centre) {
            return Vec::new();
        }
        let inside = |position: f32| (position as i64).clamp(0, axis.input as i64 - 1);
        let reach = inside((centre - radius * spread - 0.5).ceil())..=inside((centre + radius * spread - 0.5).floor());
        normalized(reach.map(|at| (at, kernel(((at as f32 + 0.5 - centre) * spread.recip()).abs()))).collect())
    })
}
