//! Rewrites that spare the back end a kernel.

use tenon_ir::op::{PadMode, Span, WindowAxis};
use tenon_ir::{Builder, DType, Dim, Element, Graph, Op, Quant, Result, Site, Tensor, Value, error};

/// Limits on the zeros that a transposed convolution's weights are filled up with.
const MAX_GROWTH: usize = 64;
const SMALL_WEIGHT_BYTES: usize = 64 << 20;

pub(crate) fn prepare(graph: Graph) -> Result<Graph> {
    graph.map_all(&mut |graph| tenon_eval::builder().folding_weights().rewrite(graph, &mut rule))
}

fn rule(b: &mut Builder, site: Site) -> Result<Option<Vec<Value>>> {
    let is_constant = |&value: &Value| b.as_constant(value).is_some();
    Ok(match site.op {
        // Kernels pack their weights ahead, so these cannot stay in the encoding that they were stored in.
        Op::Dequantize | Op::Densify(_) | Op::Quantize(_) | Op::Cast(_) | Op::Retype(_)
            if site.inputs.iter().all(is_constant) =>
        {
            Some(b.emit_folded(site.op.clone(), site.inputs)?)
        }
        Op::ConvTranspose { window, groups } if can_split_into_phases(b, site.inputs) => {
            Some(vec![in_phases(b, site, window, *groups)?])
        }
        _ => None,
    })
}

fn can_split_into_phases(b: &Builder, operands: &[Value]) -> bool {
    let (x, weights) = (b.ty(operands[0]), b.ty(operands[1]));
    match &weights.quant {
        None => x.dtype == DType::F32,
        Some(quant) => {
            let one_zero = quant.zero_points.iter().all(|&zero| zero == quant.zero_points[0]);
            x.is_quantized() && one_zero && quant.axis.is_none_or(|axis| axis == 0)
        }
    }
}

/// Results whose positions are equal modulo the stride see the same taps. So a transposed convolution is a plain one
/// with a set of filters for each such phase, whose results are then interleaved.
fn in_phases(b: &mut Builder, site: Site, window: &[WindowAxis], groups: usize) -> Result<Value> {
    let (x, result, rank) = (site.inputs[0], &site.types[0], window.len());
    let (phases, filters) = (window.iter().map(|axis| axis.stride).product::<usize>(), &result.shape[rank + 1]);
    let mut operands = vec![x, weights_in_phases(b, site.inputs[1], window, groups)?];
    if let Some(&bias) = site.inputs.get(2) {
        let plain = without_scales(b, bias)?;
        let by_group = b.reshape(plain, [groups.into(), filters.floor_div(groups)])?;
        let repeated = b.emit_folded(Op::Tile(vec![Dim::ONE, phases.into()]), &[by_group])?[0];
        operands.push(b.reshape(repeated, [filters * phases])?);
    }

    // The steps of one stride that hold the wanted results, counted from the first input.
    let steps = |(axis, wanted): (&WindowAxis, &Dim)| {
        (axis.before.floor_div(axis.stride), (&axis.before + wanted).ceil_div(axis.stride))
    };
    let steps: Vec<(Dim, Dim)> = window.iter().zip(&result.shape[1..]).map(steps).collect();
    let plain = |((axis, (first, end)), input): ((&WindowAxis, &(Dim, Dim)), &Dim)| {
        let taps = axis.span().div_ceil(axis.stride);
        WindowAxis::new(taps, 1, 1).padded(Dim::from(taps - 1) - first.min(0), (end - input).max(0))
    };
    let plain = window.iter().zip(&steps).zip(&b.shape(x)[1..]).map(plain).collect();
    let y = b.emit_as(Op::Conv { window: plain, groups }, &operands, result.element())?;

    let (places, strides) = (b.shape(y)[..=rank].to_vec(), window.iter().map(|axis| Dim::from(axis.stride)));
    let channels = [groups.into()].into_iter().chain(strides).chain([filters.floor_div(groups)]);
    let y = b.reshape(y, places.iter().cloned().chain(channels).collect::<Vec<_>>())?;
    let interleaved = (1..=rank).flat_map(|axis| [axis, rank + 1 + axis]);
    let y = b.transpose(y, &[0].into_iter().chain(interleaved).chain([rank + 1, 2 * rank + 2]).collect::<Vec<_>>())?;
    let mut shape = result.shape.clone();
    let mut spans: Vec<Span> = shape.iter().map(Span::whole).collect();
    for (at, (axis, (first, _))) in (1..).zip(window.iter().zip(&steps)) {
        shape[at] = &places[at] * axis.stride;
        spans[at].start = &axis.before - first.min(0) * axis.stride;
    }
    let y = b.reshape(y, shape)?;
    b.emit(Op::Slice(spans), &[y])
}

/// `[out, taps.., in]` as `[phases * out, taps of a phase.., in]`, with the phases of each group together.
fn weights_in_phases(b: &mut Builder, weights: Value, window: &[WindowAxis], groups: usize) -> Result<Value> {
    let (ty, rank) = (b.ty(weights).clone(), window.len());
    let phases: usize = window.iter().map(|axis| axis.stride).product();
    let zero_point = ty.quant.as_ref().map_or(0, |quant| quant.zero_points[0]);
    let zero = b.constant(Tensor::from_i64s(ty.dtype, [], [zero_point.into()]));
    let grown =
        |bytes: usize, axis: &WindowAxis| bytes.saturating_mul(axis.size * axis.dilation + axis.stride) / axis.size;
    let most = ty.bytes().unwrap_or(0).saturating_mul(MAX_GROWTH).max(SMALL_WEIGHT_BYTES);
    if window.iter().fold(ty.bytes().unwrap_or(0), grown) > most {
        let error = error!("its stride or dilation would make the weights more than {MAX_GROWTH} times as large in C");
        return Err(error.with_help("write TFLite, or compile the part before this node with --output-name"));
    }
    let mut w = without_scales(b, weights)?;
    let fold = |b: &mut Builder, op, operands: &[Value]| b.emit_folded(op, operands).map(|results| results[0]);
    let pad_end = |b: &mut Builder, w: Value, axis: usize, width: Dim| {
        let mut widths = vec![[Dim::ZERO; 2]; b.rank(w)];
        widths[axis][1] = width;
        fold(b, Op::Pad { mode: PadMode::Constant, widths }, &[w, zero])
    };
    for (at, axis) in (1..rank + 1).zip(window).rev() {
        let taps = axis.span().div_ceil(axis.stride);
        let shape = b.shape(w).to_vec();
        let with = |dims: &[usize]| {
            [&shape[..at], &dims.iter().map(|&dim| dim.into()).collect::<Vec<Dim>>(), &shape[at + 1..]].concat()
        };
        w = b.reshape(w, with(&[axis.size, 1]))?;
        w = pad_end(b, w, at + 1, (axis.dilation - 1).into())?;
        w = b.reshape(w, with(&[axis.size * axis.dilation]))?;
        w = b.slice_axis(w, at, 0, axis.span())?;
        w = pad_end(b, w, at, (taps * axis.stride - axis.span()).into())?;
        w = b.reshape(w, with(&[taps, axis.stride]))?;
        w = b.reverse(w, at)?;
    }
    w = b.reshape(w, [&[groups.into(), ty.shape[0].floor_div(groups)], &b.shape(w)[1..]].concat())?;
    let (of_phases, of_taps) = ((1..=rank).map(|axis| 2 * axis + 1), (1..=rank).map(|axis| 2 * axis));
    let order = [0].into_iter().chain(of_phases).chain([1]).chain(of_taps).chain([2 * rank + 2]);
    w = b.transpose(w, &order.collect::<Vec<_>>())?;
    w = b.reshape(w, [&[&ty.shape[0] * phases], &b.shape(w)[rank + 2..]].concat())?;
    let Some(quant) = ty.quant else { return Ok(w) };
    let quant = match quant.axis {
        Some(axis) => {
            let scales = quant.scales.chunks(quant.scales.len() / groups).flat_map(|group| group.repeat(phases));
            Quant::per_axis(scales.collect(), quant.zero_points.repeat(phases), axis)
        }
        None => quant,
    };
    fold(b, Op::Retype(Element::quantized(ty.dtype, quant)), &[w])
}

fn without_scales(b: &mut Builder, x: Value) -> Result<Value> {
    Ok(b.emit_folded(Op::Retype(b.dtype(x).into()), &[x])?[0])
}
