//! The Fourier transform of audio models, as matrix products on real and imaginary parts.

use tenon_ir::{Builder, Result, Value, bail, ensure};
use tenon_ops::{Shorthands, dft};

use super::Build;
use crate::read::importer::{Importer, Slot};
use crate::read::node::Node;
use crate::read::tensors::sizes;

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

pub(super) fn rfft_2d(importer: &mut Importer, node: &Node) -> Result<Vec<Slot>> {
    let (b, x) = (&mut importer.b, node.input(0)?);
    let [height, width] = sizes(&node.integers(b, 1)?)?[..] else { bail!("it must have two lengths") };
    let rank = b.rank(x);
    ensure!(rank >= 2, "the input must be a matrix");
    let real = b.unsqueeze(x, &[rank])?;
    let mut spectrum = dft(b, real, rank - 1, Some(width.into()), false, true)?;
    spectrum = match height {
        1 => b.slice_axis(spectrum, rank - 2, 0, 1)?,
        _ => dft(b, spectrum, rank - 2, Some(height.into()), false, false)?,
    };
    Ok(vec![Slot::Complex([b.pick(spectrum, rank, 0)?, b.pick(spectrum, rank, 1)?])])
}
