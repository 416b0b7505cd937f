//! Arm's Ethos-U55 and U65, for which the Vela compiler turns a file into commands.
//!
//! Vela leaves an operator outside its limits to the CPU, so these are the limits that `vela --supported-ops-report`
//! lists. A float node is judged by its form alone, since quantizing comes between this and the last word.

use tenon_ir::DType::{self, I8, I16, U8};
use tenon_ir::op::{Binary, Coordinates, Extreme, Interpolation, Pool, Reduce, Span, Unary, WindowAxis};
use tenon_ir::{Dim, Module, Op, Result, error};
use tenon_passes::target::{Rewrite, Support};

use super::{Legality, Query, cpu, missing, rewrite};

pub(super) const NAME: &str = "the Ethos-U";

/// Past this, only windows without padding or dilation may stride, and no depthwise ones.
const MAX_STRIDE: usize = 3;
const MAX_PADDED_AVERAGE: usize = 8;
const MAX_POOL_HEIGHT: usize = 256;
const MAX_AREA: usize = 1 << 16;
const MAX_MEAN_AXIS: usize = 4095;
const MAX_CLASSES: usize = 127;
const MAX_WEIGHT_SUM: u64 = 127 << 16;

/// Refuses what is no node of a graph, and still needs the CPU.
pub(crate) fn check(module: &Module) -> Result<()> {
    if module.has_several_entries() {
        return Err(error!("{NAME} runs one entry").with_help("compile each --signature to a file of its own"));
    }
    let model = module.first();
    let is_computed = |value| model.graph.producer(value).is_some_and(|node| !matches!(node.op, Op::Constant(_)));
    if let Some((name, _)) = model.named_outputs().find(|&(_, output)| !is_computed(output)) {
        let error = error!("{NAME} has nothing to compute for the output {name:?}, which is an input or a constant");
        return Err(error.with_help("leave that output out with --output-name"));
    }
    let is_in_lstm = |after| model.graph.producer(after).is_some_and(|node| matches!(node.op, Op::Lstm(_)));
    if let Some((state, ..)) = model.state_values().find(|&(_, _, after)| !is_in_lstm(after)) {
        let error = error!("{NAME} keeps only an LSTM's state between calls, and {:?} is another", state.name);
        return Err(error.with_help("make it an input and an output, and feed it back from the firmware"));
    }
    Ok(())
}

/// By Vela's estimates, a mean takes twice as long as an average pool.
pub(super) fn is_slow(op: &Op) -> bool {
    matches!(op, Op::Reduce { kind: Reduce::Mean, .. })
}

pub(super) fn legality(node: Query) -> Legality {
    match node.op {
        Op::Constant(_) => return None,
        Op::While { .. } => return Some(Support::Decompose),
        _ => {}
    }
    let legality = super::needs_fixed_shapes(node, NAME).or_else(|| form(node)).or_else(|| cpu::kernel_legality(node));
    match legality.or_else(|| types(node)).or_else(|| rank(node)) {
        Some(Support::Rewrite(Rewrite::ComputeAs(_))) if node.data().is_quantized() => missing(error!(
            "{NAME} has no {} from {} to {}",
            node.op.name(),
            node.data().element(),
            node.result().element()
        )),
        legality => legality,
    }
}

fn lacks(what: impl std::fmt::Display) -> Legality {
    missing(error!("{NAME} has no {what}"))
}

/// Floats are decomposed early, so that the pieces get scales. Quantized values can be only where that is exact.
fn decompose(node: Query) -> Legality {
    if node.data().is_quantized() { rewrite(Rewrite::Decompose) } else { Some(Support::Decompose) }
}

fn form(node: Query) -> Legality {
    match node.op {
        Op::Transpose(_) => transpose(node),
        Op::Reshape(_) | Op::Concat { .. } | Op::Split { .. } | Op::Pad { .. } => None,
        Op::Slice(spans) => slice(node, spans),
        Op::Broadcast(_) | Op::Tile(_) | Op::UpdateSlice { .. } => rewrite(Rewrite::Decompose),
        Op::SpaceToDepth { .. } | Op::DepthToSpace { .. } | Op::Densify(_) => rewrite(Rewrite::Decompose),
        Op::Gather { batch_dims: 0, .. } if node.constant(1).is_some() => rewrite(Rewrite::Decompose),

        Op::Unary(Unary::Abs | Unary::Exp | Unary::Log | Unary::Rsqrt | Unary::Sigmoid | Unary::Tanh) => None,
        Op::Unary(Unary::Elu | Unary::Gelu | Unary::GeluTanh | Unary::HardSwish) => None,
        // Quantizing rewrites these as the others.
        Op::Unary(Unary::Neg | Unary::Square | Unary::Sqrt) | Op::Binary(Binary::Div)
            if !node.data().is_quantized() =>
        {
            None
        }
        Op::Unary(Unary::Silu | Unary::Softplus | Unary::Erf) | Op::Normalize { .. } | Op::Lrn { .. } => {
            decompose(node)
        }
        Op::LogSoftmax { .. } | Op::CumSum { .. } => decompose(node),
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Min | Binary::Max) => None,
        Op::Binary(Binary::PRelu | Binary::SquaredDifference) | Op::Clamp { .. } | Op::LeakyRelu { .. } => None,
        Op::Quantize(_) | Op::Dequantize | Op::Cast(_) | Op::MatMul { .. } | Op::Lstm(_) => None,

        Op::Conv { window, groups } => convolution(node, window, *groups).or_else(|| weights(node)),
        Op::ConvTranspose { window, .. } => transposed(node, window).or_else(|| weights(node)),
        Op::FullyConnected { .. } => weights(node),
        Op::Pool { kind, window } => pool(node, *kind, window),
        Op::Resize { interpolation, coordinates, .. } => resize(node, *interpolation, *coordinates),
        Op::Reduce { kind, axes } => reduction(node, *kind, axes),
        Op::Softmax { axis, .. } => {
            let rows = size(&node.data().shape.elements()) / size(&node.data().shape[*axis]);
            let fits = rows < MAX_AREA && size(&node.data().shape[*axis]) <= MAX_AREA;
            if fits { None } else { lacks(format_args!("softmax with more than {MAX_AREA} rows or columns")) }
        }
        Op::ArgReduce { kind: Extreme::Max, axis, .. } => match size(&node.data().shape[*axis]) {
            ..=MAX_CLASSES if axis + 1 == node.rank() && *axis > 0 => None,
            _ => lacks(format_args!(
                "arg max other than along the last of several axes, of at most {MAX_CLASSES} elements"
            )),
        },
        op => lacks(op.name()),
    }
}

fn size(dim: &Dim) -> usize {
    dim.size().unwrap_or(1)
}

fn transpose(node: Query) -> Legality {
    let mut sizes: Vec<usize> = node.data().shape.iter().map(size).collect();
    let has_batch = sizes.len() == 4 && (sizes[0] > 1 || node.result().shape[0] != 1);
    sizes.sort_unstable();
    let largest: usize = sizes.iter().rev().take(if has_batch { 2 } else { 1 }).product();
    if largest <= MAX_AREA { None } else { lacks(format_args!("transpose as large as {}", node.data().shape)) }
}

/// It strides only forwards, along the height or the width.
fn slice(node: Query, spans: &[Span]) -> Legality {
    if spans.iter().any(|span| span.start.known().is_none()) {
        return lacks("slice at a computed position");
    }
    let is_spatial = |axis: usize| (2..=3).contains(&(spans.len() - axis));
    let fits = |(axis, span): (usize, &Span)| span.step == 1 || (span.step > 1 && is_spatial(axis));
    if spans.iter().enumerate().all(fits) && node.rank() <= 4 || spans.iter().all(|span| span.step == 1) {
        None
    } else {
        rewrite(Rewrite::Decompose)
    }
}

fn long_strides(window: &[WindowAxis], padding: Rewrite) -> Legality {
    if window.iter().all(|axis| axis.stride <= MAX_STRIDE) {
        None
    } else if window.iter().any(|axis| axis.dilation > 1) {
        lacks(format_args!("dilated window with a stride above {MAX_STRIDE}"))
    } else {
        window.iter().any(WindowAxis::is_padded).then_some(Support::Rewrite(padding))
    }
}

fn convolution(node: Query, window: &[WindowAxis], groups: usize) -> Legality {
    match node.is_depthwise() {
        true if window.iter().any(|axis| axis.stride > MAX_STRIDE) => rewrite(Rewrite::SplitGroups),
        false if groups > 1 => rewrite(Rewrite::SplitGroups),
        // Vela would fuse a pad into the convolution, and then fail on that.
        _ => long_strides(window, Rewrite::JoinedPadding),
    }
}

fn transposed(node: Query, window: &[WindowAxis]) -> Legality {
    let strides_by = |stride: usize| window.iter().all(|axis| axis.stride == stride && axis.size >= stride);
    if window.len() == 2 && (strides_by(1) || strides_by(2)) { None } else { decompose(node) }
}

fn weights(node: Query) -> Legality {
    if !node.data().is_quantized() {
        return None;
    }
    let is_constant = (1..node.operands.len()).all(|position| node.constant(position).is_some());
    let Some(weights) = node.constant(1).filter(|_| is_constant) else {
        return lacks(format_args!("{} with computed weights or biases", node.op.name()));
    };
    let depth = weights.len() / weights.shape()[0];
    if depth > MAX_AREA {
        return lacks(format_args!("filter of more than {MAX_AREA} weights"));
    }
    let sum = |filter: &[i64]| filter.iter().map(|weight| weight.unsigned_abs()).sum::<u64>();
    let overflows = 255 * depth as u64 > MAX_WEIGHT_SUM
        && weights.to_i64s().chunks(depth).any(|filter| sum(filter) > MAX_WEIGHT_SUM);
    if overflows {
        lacks(format_args!("filter whose weights' magnitudes add up to more than {MAX_WEIGHT_SUM}"))
    } else {
        None
    }
}

fn pool(node: Query, kind: Pool, window: &[WindowAxis]) -> Legality {
    let is_padded = window.iter().any(WindowAxis::is_padded);
    let exceeds = |axis: &WindowAxis| axis.size > MAX_PADDED_AVERAGE || axis.stride > MAX_STRIDE;
    let area = window.iter().fold(1usize, |area, axis| area.saturating_mul(axis.size));
    match kind {
        Pool::Average if is_padded && window.iter().any(exceeds) => decompose(node),
        _ if area > MAX_AREA || (window.len() == 2 && window[0].size > MAX_POOL_HEIGHT) => {
            lacks(format_args!("pool of more than {MAX_POOL_HEIGHT} rows or {MAX_AREA} pixels"))
        }
        Pool::Max if window.iter().all(|axis| axis.dilation == 1) => long_strides(window, Rewrite::ExplicitPadding),
        _ => None,
    }
}

/// It scales both axes by 2, 4 or 8, and interpolates between the pixels' centres only by 2.
fn resize(node: Query, interpolation: Interpolation, coordinates: Coordinates) -> Legality {
    let corner = usize::from(coordinates == Coordinates::AlignCorners);
    let scales_by = |factor: usize| {
        let [from, to] = [node.data(), node.result()].map(|ty| [1, 2].map(|axis| size(&ty.shape[axis]) - corner));
        from.map(|side| side * factor) == to && !from.contains(&0) && node.data().shape[0] == 1
    };
    let is_centred = interpolation == Interpolation::Linear && coordinates == Coordinates::HalfPixel;
    let factors: &[usize] = if is_centred { &[2] } else { &[2, 4, 8] };
    if factors.iter().any(|&factor| scales_by(factor)) { None } else { decompose(node) }
}

fn reduction(node: Query, kind: Reduce, axes: &[usize]) -> Legality {
    let shape = &node.data().shape;
    match kind {
        Reduce::Sum | Reduce::Min | Reduce::Max => None,
        Reduce::Mean => {
            let inner = &shape[shape.len().saturating_sub(3)..];
            let has_batch = shape.len() > 3 && shape[0] != 1;
            let is_deep = axes.contains(&(shape.len() - 1)) && inner.len() == 3 && inner.iter().all(|dim| *dim != 1);
            let is_long = axes.iter().any(|&axis| size(&shape[axis]) > MAX_MEAN_AXIS);
            let is_large = axes.iter().map(|&axis| size(&shape[axis])).product::<usize>() > MAX_AREA;
            if has_batch || is_deep || is_long || is_large { decompose(node) } else { None }
        }
        _ => lacks(format_args!("{kind} along an axis")),
    }
}

fn types(node: Query) -> Legality {
    let data = node.data();
    let accepted: &[DType] = match node.op {
        // The legalizer refuses what is still float in the end.
        _ if node.types().any(|ty| ty.dtype.is_float()) => return None,
        // The positions that an arg max gives, which are narrowed to 32 bits in the end.
        Op::Reshape(_) if !data.is_quantized() => &[DType::I32, DType::I64],
        _ if !data.is_quantized() => return lacks(format_args!("{} of integers without a scale", node.op.name())),
        _ if data.quantized_axis().is_some() || node.result().quantized_axis().is_some() => {
            return lacks("activations with a scale for each channel");
        }
        Op::MatMul { .. } | Op::Unary(Unary::Elu) | Op::Lstm(_) => &[I8],
        Op::Unary(Unary::Gelu | Unary::GeluTanh) => &[I8, U8],
        Op::Unary(Unary::Log | Unary::Rsqrt) => &[I8, I16],
        Op::Quantize(_) if node.result().dtype.size() > 2 => &[],
        _ => &[I8, U8, I16],
    };
    if accepted.contains(&data.dtype) {
        None
    } else {
        lacks(format_args!("{} of {}", node.op.name(), data.dtype.numpy_name()))
    }
}

fn rank(node: Query) -> Legality {
    match node.op {
        Op::Reshape(_) | Op::Quantize(_) | Op::Dequantize | Op::Cast(_) => None,
        op if op.is_elementwise() && node.rank() == 0 => rewrite(Rewrite::RaiseRank(1)),
        _ => node.rank_at_most(4),
    }
}
