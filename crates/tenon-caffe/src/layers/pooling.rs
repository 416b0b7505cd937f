//! Pooling, with Caffe's own sizes and divisors.

use tenon_ir::op::{Extreme, PadMode, Pool, Reduce, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, bail, ensure, error};
use tenon_ops::{average_with_zeros, under_taps};

use super::movement::flatten_from;
use super::window::per_axis;
use crate::layer::Layer;
use crate::message::{Key, TEXT_ONLY};

fn method(layer: &Layer, key: Key) -> Result<Pool> {
    match layer.params.choice(key, 0, &["MAX", "AVE", "STOCHASTIC"])? {
        Some("AVE") => Ok(Pool::Average),
        Some("STOCHASTIC") => bail!("stochastic pooling is not supported"),
        _ => Ok(Pool::Max),
    }
}

fn image_size(b: &Builder, x: Value) -> Result<[Dim; 2]> {
    let [_, _, height, width] = &b.shape(x)[..] else { bail!("its bottom must have four axes, and is {}", b.shape(x)) };
    Ok([height.clone(), width.clone()])
}

/// Extends the padding at the end to what Caffe's number of positions needs.
///
/// It rounds up, and then, if either axis is padded, drops a last window that would start past the input.
fn rounded_up(window: Vec<WindowAxis>, sizes: &[Dim; 2]) -> Vec<WindowAxis> {
    let is_padded = window.iter().any(WindowAxis::is_padded);
    let extend = |(axis, size): (&WindowAxis, &Dim)| {
        let mut last = (size + &axis.before * 2 - axis.size).ceil_div(axis.stride);
        if is_padded {
            last = last.min((size + &axis.before - 1).floor_div(axis.stride));
        }
        axis.padded(&axis.before, (last * axis.stride + axis.size - size - &axis.before).max(0))
    };
    window.iter().zip(sizes).map(extend).collect()
}

/// Pools channels-last `x`. The declared padding counts in the divisor, and what rounding up adds does not.
pub(super) fn average(b: &mut Builder, x: Value, window: &[WindowAxis]) -> Result<Value> {
    let counted = window.iter().map(|axis| [axis.before.clone(), axis.after.min(&axis.before)]);
    average_with_zeros(b, x, window, &Vec::from_iter(counted))
}

fn pool(b: &mut Builder, x: Value, kind: Pool, window: &[WindowAxis]) -> Result<Value> {
    ensure!(window.iter().all(|axis| axis.before.is_below(axis.size)), "the padding must be less than the window");
    let x = b.channels_last(x)?;
    // With a stride above its size, the last window can lie wholly outside. Caffe then gives its lowest float.
    let y = if window.iter().any(|axis| axis.after.is_at_least(axis.size)) {
        ensure!(kind == Pool::Max, "its last window lies outside the bottom, where Caffe divides by zero");
        let around = window.iter().map(|axis| [axis.before.clone(), axis.after.clone()]);
        let widths = [[Dim::ZERO; 2]].into_iter().chain(around).chain([[Dim::ZERO; 2]]).collect();
        let lowest = b.operand(DType::F32, f32::MIN);
        let padded = b.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x, lowest])?;
        b.emit(Op::Pool { kind, window: window.iter().map(|axis| axis.padded(0, 0)).collect() }, &[padded])?
    } else if kind == Pool::Average {
        average(b, x, window)?
    } else {
        b.emit(Op::Pool { kind, window: window.to_vec() }, &[x])?
    };
    b.channels_first(y)
}

pub(super) fn pooling(b: &mut Builder, layer: &mut Layer) -> Result<Vec<Value>> {
    let ([x], params, kind) = (layer.bottoms()?, &layer.params, method(layer, (1, "pool"))?);
    params.ignore(&[(11, "engine")]);
    let image = image_size(b, x)?;
    let strides = per_axis(params, ((3, "stride"), Some([(7, "stride_h"), (8, "stride_w")])), 2, Some(1))?;
    let pads = per_axis(params, ((4, "pad"), Some([(9, "pad_h"), (10, "pad_w")])), 2, Some(0))?;
    // Forks had their own ways to round down before Caffe got one.
    let rounds_down = (params.choice((13, "round_mode"), 0, &["CEIL", "FLOOR"])? == Some("FLOOR"))
        | !params.or((TEXT_ONLY, "ceil_mode"), true)?
        | params.or((TEXT_ONLY, "torch_pooling"), false)?;
    if params.or((12, "global_pooling"), false)? {
        ensure!(strides == [1, 1] && pads == [0, 0], "global pooling has neither a stride nor padding");
        return Ok(vec![b.reduce(if kind == Pool::Max { Reduce::Max } else { Reduce::Mean }, x, &[2, 3], true)?]);
    }

    let sizes = per_axis(params, ((2, "kernel_size"), Some([(5, "kernel_h"), (6, "kernel_w")])), 2, None)?;
    let window = (0..2).map(|at| WindowAxis::new(sizes[at], strides[at], 1).padded(pads[at], pads[at])).collect();
    let window = if rounds_down { window } else { rounded_up(window, &image) };
    let mut tops = vec![pool(b, x, kind, &window)?];
    if kind == Pool::Max && layer.definition.tops.len() == 2 {
        tops.push(mask(b, x, &window, &image[1])?);
    }
    Ok(tops)
}

/// Where in its plane each window's first maximum lies, as a float.
fn mask(b: &mut Builder, x: Value, window: &[WindowAxis], width: &Dim) -> Result<Value> {
    let seen = under_taps(b, x, 2, window, f32::NEG_INFINITY)?;
    let seen = b.stack(&seen, 4)?;
    let tap = b.emit(Op::ArgReduce { kind: Extreme::Max, axis: 4, dtype: DType::I32 }, &[seen])?;
    let tap = b.squeeze(tap, &[4])?;
    let down = b.div(tap, window[1].size as i64)?;
    let across = b.expr(tap - down * window[1].size as i64)?;

    let mut coordinate = |axis: usize, within: Value| {
        let positions = b.iota(DType::I32, b.dim(tap, 2 + axis)?)?;
        let positions = b.unsqueeze(positions, &[1 - axis])?;
        let before = b.dim_scalar(DType::I32, &window[axis].before)?;
        b.expr(positions * window[axis].stride as i64 - before + within)
    };
    let (row, column) = (coordinate(0, down)?, coordinate(1, across)?);
    let width = b.dim_scalar(DType::I32, width)?;
    let position = b.expr(row * width + column)?;
    b.cast(position, DType::F32)
}

/// Spatial pyramid pooling: level `l` pools into `2^l` bins along each axis.
pub(super) fn pyramid(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    layer.params.ignore(&[(6, "engine")]);
    let (levels, kind, image) = (layer.count((1, "pyramid_height"))?, method(layer, (2, "pool"))?, image_size(b, x)?);
    ensure!(levels <= 16, "`pyramid_height` is above the limit of 16");
    let mut pooled = Vec::new();
    for bins in (0..levels).map(|level| 1 << level) {
        let axis = |size: &Dim| {
            let size =
                size.size().filter(|&size| size > 0).ok_or_else(|| error!("the size of its bottom must be known"))?;
            let (taps, spare) = (size.div_ceil(bins), size.next_multiple_of(bins) - size);
            Ok(WindowAxis::new(taps, taps, 1).padded(spare.div_ceil(2), spare.div_ceil(2)))
        };
        let window = rounded_up(image.iter().map(axis).collect::<Result<_>>()?, &image);
        let level = pool(b, x, kind, &window)?;
        pooled.push(if levels == 1 { level } else { flatten_from(b, level, 1)? });
    }
    b.concat(&pooled, 1)
}
