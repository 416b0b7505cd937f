//! Layers that only move elements.

use tenon_ir::op::Span;
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, bail, ensure, resolve_axis};

use crate::layer::Layer;
use crate::message::Key;
use crate::net::dims;

/// Merges `axis` and all axes after it.
pub(super) fn flatten_from(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    b.dim(x, axis.saturating_sub(1))?;
    let (kept, merged) = b.shape(x).split_at(axis);
    b.reshape(x, [kept, &[merged.iter().product()]].concat())
}

pub(super) fn flatten(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (first, last, shape) = (layer.axis(b, (1, "axis"), 1)?, layer.axis(b, (2, "end_axis"), -1)?, b.shape(x));
    ensure!(first <= last, "`end_axis` lies before `axis`");
    b.reshape(x, [&shape[..first], &[shape[first..=last].iter().product()], &shape[last + 1..]].concat())
}

pub(super) fn reshape(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (old, given) = (b.shape(x), dims(&layer.params.nested((1, "shape"))?)?);
    let start = resolve_axis(layer.params.or((2, "axis"), 0i32)?.into(), old.len() + 1)?;
    let end = usize::try_from(layer.params.or((3, "num_axes"), -1i32)?).map_or(old.len(), |axes| start + axes);
    ensure!(end <= old.len(), "`num_axes` reaches past the end of the shape {old}");

    let size = |(axis, &dim): (usize, &i64)| if dim == 0 { b.dim(x, axis) } else { Ok(dim.into()) };
    let middle = (start..).zip(&given).map(size).collect::<Result<Vec<Dim>>>()?;
    let mut shape = Shape::from([&old[..start], &middle, &old[end..]].concat());
    if let Some(open) = shape.iter().position(|dim| *dim == -1) {
        ensure!(given.iter().filter(|&&dim| dim < 0).count() == 1, "its shape has more than one negative dim");
        shape[open] = old.remaining(&shape.with(open, 1))?;
    }
    b.reshape(x, shape)
}

/// Axes that `order` leaves out follow in their own order.
pub(super) fn permute(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let given: Vec<usize> = layer.params.integers::<u32>((1, "order"))?.into_iter().map(|axis| axis as usize).collect();
    let order: Vec<usize> = given.iter().copied().chain((0..b.rank(x)).filter(|axis| !given.contains(axis))).collect();
    b.transpose(x, &order)
}

pub(super) fn shuffle_channel(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (groups, channels, shape) = (layer.params.or((1, "group"), 1u32)? as usize, b.dim(x, 1)?, b.shape(x).clone());
    ensure!(groups > 0 && channels.floor_mod(groups).may_equal(0), "{channels} channels do not form {groups} groups");
    let grouped =
        b.reshape(x, [&[shape[0].clone(), groups.into(), channels.floor_div(groups)], &shape[2..]].concat())?;
    let shuffled = b.move_axis(grouped, 1, 2)?;
    b.reshape(shuffled, shape)
}

/// `axis`, or the older parameter that it replaced.
fn axis_or_dim(b: &Builder, layer: &Layer, axis: Key, dim: Key) -> Result<usize> {
    let older = layer.params.get::<i32>(dim)?;
    ensure!(older.is_none() || layer.params.get::<i32>(axis)?.is_none(), "it has both `axis` and `{}`", dim.1);
    layer.axis(b, axis, older.unwrap_or(1))
}

pub(super) fn concat(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    b.concat(&layer.bottoms, axis_or_dim(b, layer, (2, "axis"), (1, "concat_dim"))?)
}

pub(super) fn slice(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let ([x], axis) = (layer.bottoms()?, axis_or_dim(b, layer, (3, "axis"), (1, "slice_dim"))?);
    let (size, parts, points) =
        (b.dim(x, axis)?, layer.definition.tops.len(), layer.params.integers::<i32>((2, "slice_point"))?);
    if points.is_empty() {
        return b.split(x, axis, &vec![size.floor_div(parts); parts]);
    }
    let ends: Vec<Dim> =
        [Dim::ZERO].into_iter().chain(points.iter().map(|&point| point.into())).chain([size]).collect();
    b.split(x, axis, &ends.windows(2).map(|pair| &pair[1] - &pair[0]).collect::<Vec<_>>())
}

pub(super) fn crop(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let ([x, like], first) = (layer.bottoms()?, layer.axis(b, (1, "axis"), 2)?);
    ensure!(b.rank(x) == b.rank(like), "its bottoms {} and {} differ in rank", b.shape(x), b.shape(like));
    let cropped = b.rank(x) - first;
    let offsets = match layer.params.integers::<i32>((2, "offset"))?[..] {
        [] => vec![0; cropped],
        [one] => vec![one; cropped],
        ref each if each.len() == cropped => each.to_vec(),
        _ => bail!("it must have one `offset`, or one for each of the {cropped} axes that it crops"),
    };
    let kept = b.shape(x)[..first].iter().map(Span::whole);
    let spans = kept.chain(offsets.into_iter().zip(&b.shape(like)[first..]).map(|(start, len)| Span::new(start, len)));
    b.emit(Op::Slice(spans.collect()), &[x])
}

pub(super) fn tile(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let mut counts = vec![Dim::ONE; b.rank(x)];
    counts[layer.axis(b, (1, "axis"), 1)?] = layer.count((2, "tiles"))?.into();
    b.emit(Op::Tile(counts), &[x])
}

pub(super) fn batch_reindex(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    let [x, samples] = layer.bottoms()?;
    let samples = b.cast(samples, DType::I32)?;
    b.gather(x, samples, 0)
}

/// The samples of each bottom for which the last bottom is not zero.
pub(super) fn filter(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let Some((&selector, filtered)) = layer.bottoms.split_last() else { bail!("it has no bottom") };
    let selector = b.reshape(selector, [b.dim(selector, 0)?])?;
    let samples = b.emit(Op::NonZero, &[selector])?;
    let samples = b.squeeze(samples, &[1])?;
    filtered.iter().map(|&x| b.gather(x, samples, 0)).collect()
}
