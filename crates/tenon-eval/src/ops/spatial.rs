//! Pooling and resizing.

use tenon_ir::op::{Coordinates, Interpolation, Pool, WindowAxis};
use tenon_ir::{DType, Result, Tensor, ensure};

use super::elementwise::maximum;
use super::index::take;
use super::no_kernel;
use crate::kernels::resize::{Stretch, bilinear, blend, blend_fixed_point};
use crate::kernels::window::{Axis, Tap, Windows};
use crate::requantize::average;
use crate::values::{Output, integer, q_values, reals};

/// The windows over an image of the shape `image`, one for each pixel of the shape `places`.
pub(super) fn windows(window: &[WindowAxis], image: &[usize], places: &[usize]) -> Result<Windows> {
    let axis = |(at, axis): (usize, &WindowAxis)| {
        let WindowAxis { size: taps, stride, dilation, .. } = *axis;
        Ok(Axis {
            image: image[at + 1],
            places: places[at + 1],
            taps,
            stride,
            dilation,
            before: integer(&axis.before)?,
        })
    };
    Ok(Windows { batch: image[0], axes: window.iter().enumerate().map(axis).collect::<Result<_>>()? })
}

/// Joins the pixels under `taps` into `out`, channel by channel.
fn join<T: Copy>(image: &[T], taps: &[Tap], out: &mut [T], with: impl Fn(T, T) -> T) {
    for tap in taps {
        let pixel = &image[tap.pixel * out.len()..];
        out.iter_mut().zip(pixel).for_each(|(out, &x)| *out = with(*out, x));
    }
}

pub(super) fn pool(kind: Pool, window: &[WindowAxis], x: &Tensor, out: &Output) -> Result<Tensor> {
    let (windows, channels) = (windows(window, x.shape(), &out.shape)?, out.shape[window.len() + 1]);
    let Some(range) = x.dtype().range() else {
        let image = reals(x);
        return out.of_reals(match kind {
            Pool::Max => windows.map(channels, f32::NEG_INFINITY, &|taps, out| join(&image, taps, out, maximum)),
            Pool::Average => windows.map(channels, 0.0, &|taps, out| {
                join(&image, taps, out, |sum, x| sum + x);
                out.iter_mut().for_each(|sum| *sum /= taps.len().max(1) as f32);
            }),
            Pool::L2 => windows.map(channels, 0.0, &|taps, out| {
                join(&image, taps, out, |sum, x| sum + x * x);
                out.iter_mut().for_each(|sum| *sum = (*sum / taps.len().max(1) as f32).sqrt());
            }),
        });
    };
    let image = x.to_i64s();
    out.of_integers(match kind {
        Pool::Max => windows.map(channels, *range.start(), &|taps, out| join(&image, taps, out, i64::max)),
        Pool::Average if x.dtype().size() <= 2 => windows.map(channels, 0, &|taps, out| {
            join(&image, taps, out, |sum, x| sum + x);
            out.iter_mut().for_each(|sum| *sum = average(*sum, taps.len() as i64));
        }),
        Pool::Average | Pool::L2 => return Err(no_kernel("this pool", x)),
    })
}

pub(super) fn resize(
    interpolation: Interpolation,
    coordinates: Coordinates,
    x: &Tensor,
    out: &Output,
) -> Result<Tensor> {
    ensure!(!x.is_empty(), "an empty image cannot be enlarged");
    let mut dims = [0, 1, 2, 3].map(|axis| x.shape()[axis]);
    let axes = [1, 2].map(|axis| Stretch::new(dims[axis], out.shape[axis], coordinates));
    match (interpolation, x.dtype()) {
        (Interpolation::Nearest, dtype) => {
            // The axis that grows less goes first, so that the image in between is never the largest.
            let mut order = [1, 2];
            order.sort_by_key(|&axis| out.shape[axis] * dims[3 - axis]);
            let mut bytes = x.bytes().clone();
            for axis in order {
                bytes = take(&bytes, &dims, dtype.size(), axis, &axes[axis - 1].nearest()).into();
                dims[axis] = out.shape[axis];
            }
            out.of_bytes(bytes)
        }
        (Interpolation::Linear, DType::I8 | DType::I16) => {
            let [rows, columns] = axes.map(Stretch::linear_fixed_point);
            out.of_quantized(bilinear(&q_values(x), dims, [&rows, &columns], blend_fixed_point))
        }
        (Interpolation::Linear, DType::F32 | DType::F16 | DType::U8) => {
            let [rows, columns] = axes.map(Stretch::linear);
            let to_nearest = if x.dtype() == DType::U8 { 0.5 } else { 0.0 };
            out.of_reals(bilinear(&reals(x), dims, [&rows, &columns], |corners, y, x| {
                blend(corners, y, x) + to_nearest
            }))
        }
        (Interpolation::Linear, _) => Err(no_kernel("linear resizing", x)),
    }
}
