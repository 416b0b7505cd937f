//! RoiAlign: each region is cut into bins, and each bin joins a small grid of samples.

use super::{Tap, linear_taps, onto_axis, weighted_pixels};
use crate::ops::prelude::*;
use crate::ops::window::spatial_dims;

struct Settings {
    averages: bool,
    half_pixel: bool,
    /// The samples along each side of a bin, or 0 for as many as it has pixels.
    samples: usize,
}

pub(super) fn roi_align(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, regions, images] = node.inputs()?;
    let mapping = [("half_pixel", true), ("output_half_pixel", false)];
    let settings = Settings {
        averages: node.choice("mode", &[("avg", true), ("max", false)])?,
        half_pixel: node.opset >= 16 && node.choice("coordinate_transformation_mode", &mapping)?,
        samples: node.get("sampling_ratio")?.unwrap_or(0),
    };
    let ([count, _], sizes) = (b.dims_of(regions, "the regions")?, spatial_dims(b, x, 2)?);
    let regions = b.scale(regions, node.float("spatial_scale", 1.0)?)?;
    let [left, top, right, bottom] = b.chunks(regions, 1)?;
    let bins = [node.count("output_height", 1)?, node.count("output_width", 1)?];
    let (rows, down) = side(b, &settings, [top, bottom], bins[0], &sizes[0], 1)?;
    let (columns, across) = side(b, &settings, [left, right], bins[1], &sizes[1], 2)?;

    let images = b.cast(images, DType::I32).and_then(|images| b.along(images, 0, 3))?;
    let terms = weighted_pixels(b, x, images, &[rows, columns])?;
    // The operator's maximum is over the weighted pixels, not over the samples that they add up to.
    let samples = b.combine(&terms, if settings.averages { Builder::add } else { Builder::max })?;
    let (join, channels) = (if settings.averages { Reduce::Sum } else { Reduce::Max }, b.dim(x, 1)?);
    let by_row = b.reshape(samples, [&count * bins[0], down, &across * bins[1] * &channels])?;
    let by_row = b.reduce(join, by_row, &[1], true)?;
    let by_column = b.reshape(by_row, [&count * bins[0] * bins[1], across, channels.clone()])?;
    let joined = b.reduce(join, by_column, &[1], true)?;
    let result = b.reshape(joined, [count, bins[0].into(), bins[1].into(), channels])?;
    b.channels_first(result)
}

/// The taps for one side of all regions, along `axis` of `[regions, rows, columns]`, and the samples in each bin.
///
/// A region that needs fewer samples than others repeats its last one, with no weight in an average.
fn side(
    b: &mut Builder,
    settings: &Settings,
    [start, end]: [Value; 2],
    bins: usize,
    size: &Dim,
    axis: usize,
) -> Result<(Vec<Tap>, Dim)> {
    let (mut start, end) = (b.along(start, 0, 3)?, b.along(end, 0, 3)?);
    let mut length = b.sub(end, start)?;
    if settings.half_pixel {
        start = b.sub(start, 0.5)?;
    } else {
        length = b.max(length, 1.0)?;
    }
    let bin_length = b.div(length, bins as f32)?;
    let (own_samples, most_samples) = match settings.samples {
        0 => {
            let own = b.unary(Unary::Ceil, bin_length)?;
            let most = b.reduce(Reduce::Max, own, &[0], true).and_then(|most| b.max(most, 1.0))?;
            (own, b.cast(most, DType::I32).and_then(|most| b.as_size(most))?)
        }
        fixed => (b.operand(DType::F32, fixed as f32), fixed.into()),
    };

    let (bin, sample) = (b.positions(DType::F32, bins, 1, 3)?, b.iota(DType::F32, &most_samples)?);
    let (divisor, centre) = (b.max(own_samples, 1.0)?, b.add(sample, 0.5)?);
    let centre = b.sub(divisor, 0.5).and_then(|last| b.min(centre, last))?;
    let within = b.div(centre, divisor).and_then(|fraction| b.add(bin, fraction))?;
    let position = b.mul_add(within, bin_length, start)?;
    let share = match settings.averages {
        true => b.div(1.0, divisor).and_then(|share| b.choose((sample, Compare::Less, own_samples), share, 0.0))?,
        false => b.choose((own_samples, Compare::Greater, 0.0), 1.0, 0.0)?,
    };
    // A sample within one pixel of the image reads its edge, and one further out reads zero.
    let near = b.dim_scalar(DType::F32, size).and_then(|size| b.bound(position, -1.0, size))?;
    let (share, inside) = (b.choose((near, Compare::Equal, position), share, 0.0)?, onto_axis(b, position, size)?);

    let shape = Shape::from([b.dim(start, 0)?, Dim::ONE, Dim::ONE]).with(axis, &most_samples * bins);
    let taps = linear_taps(b, inside)?;
    let laid_out = |tap: Tap| {
        let (position, weight) = (tap.clamped(b, size)?.position, b.mul(tap.weight, share)?);
        Ok(Tap { position: b.reshape(position, &shape)?, weight: b.reshape(weight, &shape)? })
    };
    Ok((taps.into_iter().map(laid_out).collect::<Result<_>>()?, most_samples))
}
