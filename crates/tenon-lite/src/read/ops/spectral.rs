//! The Fourier transform of audio models, as matrix products on real and imaginary parts.

use std::f64::consts::TAU;

use tenon_ir::{Builder, Op, Result, Tensor, Value, bail, ensure, error};

use super::Build;
use crate::read::importer::{Importer, Slot};
use crate::read::node::Node;
use crate::read::tensors::sizes;

/// The matrices grow with the square of the length: this one takes 64 MiB.
const MAX_LENGTH: usize = 4096;

pub(super) fn parts(node: &Node) -> Result<[Value; 2]> {
    let Slot::Complex(parts) = node.slot(0)? else { bail!("the input must be complex") };
    Ok(parts)
}

/// Builds an operator on its first operand or, if that is complex, on each of its parts.
pub(in crate::read) fn on_each_part(b: &mut Builder, node: &Node, build: Build) -> Result<Slot> {
    let Ok([real, imaginary]) = parts(node) else { return build(b, node).map(Slot::Value) };
    let mut on = |part| {
        let mut node = node.clone();
        node.operands[0] = Some(Slot::Value(part));
        build(b, &node)
    };
    Ok(Slot::Complex([on(real)?, on(imaginary)?]))
}

pub(super) fn magnitude(b: &mut Builder, node: &Node) -> Result<Value> {
    let [real, imaginary] = parts(node)?;
    let (real, imaginary) = (b.square(real)?, b.square(imaginary)?);
    let sum = b.add(real, imaginary)?;
    b.sqrt(sum)
}

/// The real and imaginary matrices `[frequencies, samples]` of a transform that cuts or pads its input to `length`.
fn basis(b: &mut Builder, frequencies: usize, samples: usize, length: usize) -> [Value; 2] {
    [f64::cos, f64::sin].map(|wave| {
        let entry = |at: usize| wave(-TAU * (at / samples * (at % samples) % length) as f64 / length as f64) as f32;
        b.constant(Tensor::new([frequencies, samples], (0..frequencies * samples).map(entry).collect()))
    })
}

pub(super) fn rfft_2d(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let (b, mut x) = (&mut importer.b, node.input(0)?);
    let [height, width] = sizes(&node.integers(b, 1)?)?[..] else { bail!("it must have two lengths") };
    let fits = b.rank(x) >= 2 && [height, width].iter().all(|length| (1..=MAX_LENGTH).contains(length));
    ensure!(fits, "the input must be a matrix, and the lengths from 1 to {MAX_LENGTH}");
    let mut samples = [0; 2];
    for (at, length) in [height, width].into_iter().enumerate() {
        let axis = b.rank(x) - 2 + at;
        samples[at] = b.dim(x, axis)?.size().ok_or_else(|| error!("the transformed axes must be known"))?.min(length);
        x = b.slice_axis(x, axis, 0, samples[at])?;
    }

    let along_rows = basis(b, width / 2 + 1, samples[1], width);
    let [real, imaginary] = along_rows.map(|basis| b.emit(Op::FullyConnected { asymmetric: false }, &[x, basis]));
    let (real, imaginary) = (real?, imaginary?);
    if height == 1 {
        return Ok(vec![Slot::Complex([real, imaginary])]);
    }
    let [cosine, sine] = basis(b, height, samples[0], height);
    let (real_cosine, imaginary_sine) = (b.matmul(cosine, real)?, b.matmul(sine, imaginary)?);
    let (real_sine, imaginary_cosine) = (b.matmul(sine, real)?, b.matmul(cosine, imaginary)?);
    Ok(vec![Slot::Complex([b.sub(real_cosine, imaginary_sine)?, b.add(real_sine, imaginary_cosine)?])])
}
