//! Operators that read an image at fractional positions which a tensor gives.

mod deform;
mod grid;
mod roi;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("AffineGrid", One(grid::affine_grid)),
    ("DeformConv", One(deform::deform_conv)),
    ("GridSample", One(grid::grid_sample)),
    ("RoiAlign", One(roi::roi_align)),
];

/// Each further axis multiplies the number of gathers.
const MAX_SPATIAL_AXES: usize = 4;

/// A pixel's position on one axis, as a float, and its share of the result.
#[derive(Clone, Copy)]
struct Tap {
    position: Value,
    weight: Value,
}

/// The two pixels that `position` lies between. They may be outside the image.
fn linear_taps(b: &mut Builder, position: Value) -> Result<Vec<Tap>> {
    let below = b.floor(position)?;
    let (above, fraction) = (b.add(below, 1.0)?, b.sub(position, below)?);
    Ok(vec![Tap { position: below, weight: b.sub(1.0, fraction)? }, Tap { position: above, weight: fraction }])
}

pub(super) fn onto_axis(b: &mut Builder, position: Value, size: &Dim) -> Result<Value> {
    let last = b.dim_scalar(DType::F32, size - 1)?;
    b.bound(position, 0.0, last)
}

impl Tap {
    /// Outside the axis, this reads the pixel at the edge.
    fn clamped(self, b: &mut Builder, size: &Dim) -> Result<Self> {
        Ok(Self { position: onto_axis(b, self.position, size)?, ..self })
    }

    /// Outside the axis, this reads zero.
    fn masked(self, b: &mut Builder, size: &Dim) -> Result<Self> {
        let position = onto_axis(b, self.position, size)?;
        Ok(Self { position, weight: b.choose((position, Compare::Equal, self.position), self.weight, 0.0)? })
    }
}

/// The weighted pixels `[points.., channels]`, for each way to choose one tap on each axis.
///
/// `images` is channels-first. `image` holds the `i32` number of the one that each point reads, and broadcasts
/// with the taps, all of which lie inside.
fn weighted_pixels(b: &mut Builder, images: Value, image: Value, taps: &[Vec<Tap>]) -> Result<Vec<Value>> {
    tenon_ir::limit!((1..=MAX_SPATIAL_AXES).contains(&taps.len()), "images of {} axes are not supported", taps.len());
    let sizes = super::window::spatial_dims(b, images, taps.len())?;
    let pixels = b.channels_last(images)?;
    let pixels = b.merge_axes(pixels, 0..taps.len() + 1)?;
    let mut corners = vec![(image, None)];
    for (taps, size) in taps.iter().zip(sizes) {
        let (size, mut refined) = (b.dim_scalar(DType::I32, size)?, Vec::new());
        let positions = taps.iter().map(|tap| b.cast(tap.position, DType::I32)).collect::<Result<Vec<_>>>()?;
        for (outer, outer_weight) in corners {
            let row = b.mul(outer, size)?;
            for (tap, &position) in taps.iter().zip(&positions) {
                let weight = outer_weight.map_or(Ok(tap.weight), |outer: Value| b.mul(outer, tap.weight))?;
                refined.push((b.add(row, position)?, Some(weight)));
            }
        }
        corners = refined;
    }
    let read = |(index, weight): (Value, Option<Value>)| {
        let pixel = b.gather(pixels, index, 0)?;
        weight
            .map_or(Ok(pixel), |weight| b.unsqueeze(weight, &[b.rank(weight)]).and_then(|weight| b.mul(pixel, weight)))
    };
    corners.into_iter().map(read).collect()
}
