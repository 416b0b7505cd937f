//! The forks' layers that change an image's size.

use tenon_ir::op::{Combine, Coordinates, Interpolation};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, bail, ensure};

use crate::layer::Layer;

fn resize(
    b: &mut Builder,
    x: Value,
    interpolation: Interpolation,
    coordinates: Coordinates,
    size: [Dim; 2],
) -> Result<Value> {
    let x = b.channels_last(x)?;
    let y = b.emit(Op::Resize { interpolation, coordinates, size }, &[x])?;
    b.channels_first(y)
}

/// DeepLab's and PSPNet's bilinear resizing, in which the corners stay where they are.
pub(super) fn interp(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let (mut x, params) = (layer.first_bottom()?, &layer.params);
    let (before, after) = (params.or((5, "pad_beg"), 0i32)?, params.or((6, "pad_end"), 0i32)?);
    ensure!(before <= 0 && after <= 0, "`pad_beg` and `pad_end` crop, and cannot be positive");
    for axis in [2, 3] {
        x = b.slice_axis(x, axis, -i64::from(before), b.dim(x, axis)? + before + after)?;
    }
    let (zoom, shrink) = (params.get::<i32>((3, "zoom_factor"))?, params.get::<i32>((4, "shrink_factor"))?);
    ensure!(zoom.unwrap_or(1) > 0 && shrink.unwrap_or(1) > 0, "its factors must be positive");
    let scaled = |size: Dim| (size - 1).floor_div(shrink.unwrap_or(1)) * zoom.unwrap_or(1) + 1;
    let size = match (
        &layer.bottoms[1..],
        zoom.or(shrink),
        params.get::<i32>((1, "height"))?,
        params.get::<i32>((2, "width"))?,
    ) {
        (&[like], None, None, None) => [b.dim(like, 2)?, b.dim(like, 3)?],
        ([], Some(_), None, None) => [scaled(b.dim(x, 2)?), scaled(b.dim(x, 3)?)],
        ([], None, Some(height), Some(width)) => [height.into(), width.into()],
        _ => bail!("its size must come from one of: its factors, `height` and `width`, or a second bottom"),
    };
    resize(b, x, Interpolation::Linear, Coordinates::AlignCorners, size)
}

/// With one bottom it repeats each element, as in YOLO. With the mask of a pooling layer it undoes that, as in SegNet.
pub(super) fn upsample(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    if layer.bottoms.len() != 1 {
        return unpool(b, layer);
    }
    let (x, scale) = (layer.first_bottom()?, layer.params.required::<f32>((1, "scale"))?);
    ensure!(scale >= 1.0 && scale.fract() == 0.0, "`scale` must be a positive whole number");
    let size = [b.dim(x, 2)? * scale as i32, b.dim(x, 3)? * scale as i32];
    resize(b, x, Interpolation::Nearest, Coordinates::Asymmetric, size)
}

fn unpool(b: &mut Builder, layer: &Layer) -> Result<Value> {
    let ([x, mask], params) = (layer.bottoms()?, &layer.params);
    let scale = params.or((1, "scale"), 2i32)?;
    let size = |axis, [factor, is_odd, given]: [_; 3]| {
        let scaled = b.dim(x, axis)? * params.or(factor, scale)? - i32::from(params.or(is_odd, false)?);
        Ok(params.get::<i32>(given)?.map_or(scaled, Dim::from))
    };
    let height: Result<Dim> = size(2, [(2, "scale_h"), (4, "pad_out_h"), (6, "upsample_h")]);
    let (height, width) = (height?, size(3, [(3, "scale_w"), (5, "pad_out_w"), (7, "upsample_w")])?);
    let (batch, channels) = (b.dim(x, 0)?, b.dim(x, 1)?);

    let planes = b.iota(DType::I32, &batch * &channels)?;
    let (planes, area) =
        (b.reshape(planes, [&batch, &channels, &Dim::ONE, &Dim::ONE])?, b.dim_scalar(DType::I32, &height * &width)?);
    let (starts, within) = (b.mul(planes, area)?, b.cast(mask, DType::I32)?);
    let positions = b.add(starts, within)?;
    let count = b.shape(x).elements();
    let (positions, values) = (b.reshape(positions, [&count, &Dim::ONE])?, b.reshape(x, [count])?);
    let zeros = b.full(DType::F32, [&batch * &channels * &height * &width], 0)?;
    let flat = b.emit(Op::ScatterNd(Combine::Replace), &[zeros, positions, values])?;
    b.reshape(flat, [batch, channels, height, width])
}
