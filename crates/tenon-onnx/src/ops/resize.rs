//! Resize and Upsample: the IR's own op where it computes the same, and else a weighted gather along each axis.

mod filter;
mod stretch;

use tenon_ir::op::{Coordinates, Interpolation};

use super::prelude::*;
use filter::{Filter, Kernel, Rounding};
use stretch::{Mapping, Scale, Stretch};

pub(super) const OPERATORS: Table = &[("Resize", One(resize)), ("Upsample", One(resize))];

fn resize(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    // Until opset 11 there is one mapping, and nearest rounds down.
    let legacy = node.opset < 11;
    let mapping = if legacy { Mapping::Asymmetric } else { Mapping::read(node)? };
    let filter = Filter::read(node, legacy)?;
    let mut stretches = stretch::read(b, node, x, mapping, legacy)?;
    stretches.retain(|stretch| !stretch.is_identity());
    match filter.kernel {
        Kernel::Nearest(_) => resample(b, x, &stretches, &filter),
        _ => b.in_floats(x, |b, real| resample(b, real, &stretches, &filter)),
    }
}

fn resample(b: &mut Builder, x: Value, stretches: &[Stretch], filter: &Filter) -> Result<Value> {
    if let Some(resized) = native(b, x, stretches, filter)? {
        return Ok(resized);
    }
    stretches.iter().try_fold(x, |x, stretch| filter.apply(b, x, stretch))
}

/// The IR's resize, if it gives the same result.
fn native(b: &mut Builder, x: Value, stretches: &[Stretch], filter: &Filter) -> Result<Option<Value>> {
    let mut forms = stretches.iter().map(|stretch| native_form(b, stretch, filter)).collect::<Result<Vec<_>>>()?;
    forms.dedup();
    let &[Some((interpolation, coordinates))] = forms.as_slice() else { return Ok(None) };
    let mut shape = b.shape(x).clone();
    stretches.iter().for_each(|stretch| shape[stretch.axis] = stretch.to.clone());
    let resize = |b: &mut Builder, image, size| b.emit(Op::Resize { interpolation, coordinates, size }, &[image]);
    let within = |axes: &[usize]| stretches.iter().all(|stretch| axes.contains(&stretch.axis));
    let resized = match shape.as_slice() {
        [_, _, height, width] if within(&[2, 3]) => {
            let image = b.channels_last(x)?;
            let resized = resize(b, image, [height.clone(), width.clone()])?;
            b.channels_first(resized)?
        }
        [_, height, width, _] if within(&[1, 2]) => resize(b, x, [height.clone(), width.clone()])?,
        [_, _, width] if within(&[2]) => {
            let line = b.channels_last(x)?;
            let image = b.unsqueeze(line, &[1])?;
            let resized = resize(b, image, [Dim::ONE, width.clone()])?;
            let line = b.squeeze(resized, &[1])?;
            b.channels_first(line)?
        }
        _ => return Ok(None),
    };
    Ok(Some(resized))
}

fn native_form(b: &mut Builder, stretch: &Stretch, filter: &Filter) -> Result<Option<(Interpolation, Coordinates)>> {
    let coordinates = match stretch.mapping {
        _ if stretch.from == 0 || stretch.to == 0 => return Ok(None),
        Mapping::AlignCorners => Coordinates::AlignCorners,
        _ if !matches!(stretch.scale, Scale::OfSizes) => return Ok(None),
        Mapping::Asymmetric => Coordinates::Asymmetric,
        Mapping::HalfPixel | Mapping::HalfPixelSymmetric => Coordinates::HalfPixel,
        // This one differs where the result has a single pixel, which an enlargement of several cannot.
        Mapping::PytorchHalfPixel if stretch.to.is_at_least(2) || stretch.from.is_at_most(&stretch.to) => {
            Coordinates::HalfPixel
        }
        _ => return Ok(None),
    };
    Ok(match filter.kernel {
        Kernel::Linear if !filter.widens(stretch) => Some((Interpolation::Linear, coordinates)),
        Kernel::Nearest(rounding) => {
            nearest_form(b, stretch, rounding, coordinates)?.map(|it| (Interpolation::Nearest, it))
        }
        _ => None,
    })
}

fn nearest_form(
    b: &mut Builder,
    stretch: &Stretch,
    rounding: Rounding,
    own: Coordinates,
) -> Result<Option<Coordinates>> {
    let rounding = rounding.on(stretch);
    let repeats = matches!(
        (own, rounding),
        (Coordinates::Asymmetric, Rounding::Down) | (Coordinates::HalfPixel, Rounding::HalfDown | Rounding::HalfUp)
    );
    if let Some(times) = stretch.to.exact_div(&stretch.from).and_then(|times| times.size()).filter(|_| repeats) {
        // Half-pixel positions lie clear of the borders between pixels, where an inexact `1 / times` could tip them.
        return Ok(Some(if times.is_power_of_two() { Coordinates::Asymmetric } else { Coordinates::HalfPixel }));
    }
    let wanted = rounding.indices(b, stretch)?;
    let (Some(wanted), Some(_)) = (b.as_constant(wanted).map(Tensor::to_i64s), stretch.from.known()) else {
        let alike = rounding == if own == Coordinates::Asymmetric { Rounding::Down } else { Rounding::HalfUp };
        return Ok(alike.then_some(own));
    };
    // Runtimes find the pixel in floats, so try whether they find the right ones.
    let (pixels, size) = (b.positions(DType::F32, &stretch.from, 2, 4)?, [Dim::ONE, stretch.to.clone()]);
    let found = b.emit(Op::Resize { interpolation: Interpolation::Nearest, coordinates: own, size }, &[pixels])?;
    Ok(b.as_constant(found).is_some_and(|found| found.to_i64s() == wanted).then_some(own))
}
