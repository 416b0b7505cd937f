//! Pooling, and the other ops that slide a window without multiplying.

use tenon_ir::op::{Compare, Pool, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, bail};
use tenon_ops::{Shorthands, check_taps, under_taps};

use super::layout::{Layout, spatial_dims, window};
use super::{Operator, many, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("AvgPool AvgPool3D", |b, node| pool(b, node, Pool::Average, node.ints("ksize")?, node.ints("strides")?)),
    one("MaxPool MaxPool3D", |b, node| pool(b, node, Pool::Max, node.ints("ksize")?, node.ints("strides")?)),
    one("MaxPoolV2", max_pool_v2),
    many("MaxPoolWithArgmax", max_pool_with_positions).giving(&["output", "argmax"]),
    one("ExtractImagePatches ExtractVolumePatches", extract_patches),
    one("Dilation2D", dilation),
];

fn pool(b: &mut Builder, node: &Node, kind: Pool, sizes: &[i64], strides: &[i64]) -> Result<Value> {
    let (layout, axes) = (Layout::of(node)?, if node.op().ends_with("3D") { 3 } else { 2 });
    let (sizes, strides) = (layout.spatial("ksize", sizes, axes)?, layout.spatial("strides", strides, axes)?);
    layout.apply(b, node.input(0)?, |b, x| {
        let window = window(node, layout, [&sizes, &strides, &vec![1; axes]], &spatial_dims(b, x, axes)?)?;
        b.emit(Op::Pool { kind, window }, &[x])
    })
}

fn max_pool_v2(b: &mut Builder, node: &Node) -> Result<Value> {
    let [_, sizes, strides] = node.operands()?;
    let (sizes, strides) = (b.known_ints(sizes, "ksize")?, b.known_ints(strides, "strides")?);
    pool(b, node, Pool::Max, &sizes, &strides)
}

/// The window of an op that is always channels-last, and calls its dilations `rates`.
fn window_with_rates(b: &Builder, node: &Node, x: Value, sizes: &[usize]) -> Result<Vec<WindowAxis>> {
    let (layout, axes) = (Layout::ChannelsLast, sizes.len());
    let strides = layout.spatial("strides", node.ints("strides")?, axes)?;
    let rates = match node.ints("rates")? {
        [] => vec![1; axes],
        rates => layout.spatial("rates", rates, axes)?,
    };
    check_taps(sizes.iter().copied())?;
    window(node, layout, [sizes, &strides, &rates], &spatial_dims(b, x, axes)?)
}

/// Also gives where in the flattened input the first of each window's largest elements is.
fn max_pool_with_positions(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let ([x], sizes) = (node.operands()?, node.ints("ksize")?);
    let largest = pool(b, node, Pool::Max, sizes, node.ints("strides")?)?;
    let window = window_with_rates(b, node, x, &Layout::ChannelsLast.spatial("ksize", sizes, 2)?)?;
    let counted = if node.flag("include_batch_in_index", false)? { b.shape(x).clone() } else { b.shape(x).with(0, 1) };
    let positions = b.iota(DType::I32, counted.elements()).and_then(|all| b.reshape(all, counted))?;
    // Padding gets a position that no real one is after.
    let mut first = b.operand(DType::I32, i32::MAX);
    for (seen, position) in
        under_taps(b, x, 1, &window, f32::MIN)?.into_iter().zip(under_taps(b, positions, 1, &window, f32::MAX)?)
    {
        let earlier = b.min(first, position)?;
        first = b.choose((seen, Compare::Equal, largest), earlier, first)?;
    }
    Ok(vec![largest, b.cast(first, node.dtype("Targmax", DType::I64)?)?])
}

fn extract_patches(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x], axes) = (node.operands()?, if node.op() == "ExtractVolumePatches" { 3 } else { 2 });
    let sizes = Layout::ChannelsLast.spatial("ksizes", node.ints("ksizes")?, axes)?;
    let window = window_with_rates(b, node, x, &sizes)?;
    if !window.iter().all(|axis| *axis == WindowAxis::new(axis.size, axis.size, 1)) {
        let views = under_taps(b, x, 1, &window, 0.0)?;
        return b.concat(&views, axes + 1);
    }
    // Patches that tile the input, as a vision transformer's do, take one transpose.
    let shape = b.shape(x).clone();
    let counts: Vec<Dim> = window.iter().zip(&shape[1..]).map(|(axis, size)| axis.output(size)).collect();
    let (mut x, mut tiled) = (x, vec![shape[0].clone()]);
    for (axis, (count, &size)) in counts.iter().zip(&sizes).enumerate() {
        x = b.slice_axis(x, axis + 1, 0, count * size)?;
        tiled.extend([count.clone(), size.into()]);
    }
    let x = b.reshape(x, [&tiled, &shape[axes + 1..]].concat())?;
    let (outer, inner) = ((0..axes).map(|axis| 2 * axis + 1), (0..axes).map(|axis| 2 * axis + 2));
    let x = b.transpose(x, &[0].into_iter().chain(outer).chain(inner).chain([2 * axes + 1]).collect::<Vec<_>>())?;
    let depth = sizes.iter().copied().product::<Dim>() * &shape[axes + 1];
    b.reshape(x, [&shape[..1], &counts, &[depth]].concat())
}

/// Grey-scale dilation: the largest sum of an element and the filter's tap over it.
fn dilation(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, filter] = node.operands()?;
    let Some(&[height, width, channels]) = b.shape(filter).sizes().as_deref() else {
        bail!("the filter must have 3 known sizes, and is {}", b.ty(filter))
    };
    let window = window_with_rates(b, node, x, &[height, width])?;
    let offsets = b.reshape(filter, [height * width, channels])?;
    let mut sums = Vec::new();
    for (tap, view) in under_taps(b, x, 1, &window, f32::MIN)?.into_iter().enumerate() {
        let offset = b.slice_axis(offsets, 0, tap, 1)?;
        sums.push(b.add(view, offset)?);
    }
    b.combine(&sums, Builder::max)
}
