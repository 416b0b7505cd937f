//! Decomposes the ops that a target lacks into simpler ones.
//!
//! The pieces are chosen from what runtimes do fastest: arithmetic, plain slices and joins rather than selects and
//! gathers. A piece may be an op that the target lacks too, and is then decomposed in turn.

mod attention;
mod blocks;
mod conv;
mod elementwise;
mod index;
mod integer;
mod lstm;
mod movement;
mod normalize;
mod phases;
mod pool;
mod product;
mod quantize;
mod reduce;
mod resize;
mod search;
mod unroll;

use tenon_ir::op::{Combine, Compare, Pool};
use tenon_ir::{Builder, DType, Error, Graph, Op, Result, Site, Value, ensure, error};

use crate::rewrite::rewrite_until_legal;
use crate::target::{Support, Target};
pub(crate) use conv::in_groups;
pub(crate) use index::as_rows;
pub(crate) use movement::pad as pad_by_joining;
pub use phases::in_phases;

pub(crate) fn decompose(graph: Graph, target: &dyn Target) -> Result<Graph> {
    rewrite_until_legal(graph, &|graph, site| support(target, graph, site) == Support::Decompose, &|b, site| {
        decompose_node(b, site, target)
    })
}

pub(crate) fn support(target: &dyn Target, graph: &Graph, site: Site) -> Support {
    target.support(graph, site.op, site.inputs, site.types)
}

/// The results of one node, from simpler ops.
pub(crate) fn decompose_node(b: &mut Builder, site: Site, target: &dyn Target) -> Result<Vec<Value>> {
    let Site { op, inputs, types, .. } = site;
    if let Op::Opaque(custom) = op
        && let Some(definition) = &custom.definition
    {
        return b.inline(Graph::clone(definition), inputs);
    }
    let is_quantized = inputs.first().is_some_and(|&x| b.ty(x).is_quantized());
    ensure!(!is_quantized || is_exact_when_quantized(op), "{} has no quantized {}", target.name(), op.name());
    let x = || inputs[0];
    let result = match op {
        Op::Iota { dtype, len } => reduce::iota(b, *dtype, len),
        Op::Unary(kind) if b.dtype(x()).is_float() => elementwise::unary(b, *kind, x()),
        Op::Unary(kind) => integer::unary(b, *kind, x()),
        Op::Binary(kind) if b.dtype(x()).is_float() => elementwise::binary(b, *kind, x(), inputs[1]),
        Op::Binary(kind) => integer::binary(b, *kind, x(), inputs[1]),
        Op::Clamp { min, max } => elementwise::clamp(b, x(), *min, *max, &types[0]),
        Op::Cast(DType::F32) if let Some(wide) = narrowed_from(b, x()) => elementwise::round_to_half(b, wide),
        Op::Cast(DType::Bool) => b.compare(Compare::NotEqual, x(), 0),
        Op::Select if types[0].dtype == DType::I32 && !types[0].is_quantized() => {
            integer::select(b, x(), inputs[1], inputs[2])
        }
        Op::LeakyRelu { alpha } => elementwise::leaky_relu(b, x(), *alpha),

        Op::Broadcast(shape) => movement::broadcast(b, x(), shape),
        Op::Tile(counts) => movement::tile(b, x(), counts),
        Op::Slice(spans) => movement::strided_slice(b, x(), spans),
        Op::Split { axis, sizes } => return movement::split(b, x(), *axis, sizes),
        Op::Pad { mode, widths } => movement::pad(b, x(), inputs.get(1).copied(), *mode, widths),
        Op::SpaceToDepth { block } => movement::space_to_depth(b, x(), *block, &types[0].shape),
        Op::DepthToSpace { block } => movement::depth_to_space(b, x(), *block, &types[0].shape),
        Op::UpdateSlice { starts } => movement::update_slice(b, x(), inputs[1], starts),

        Op::Gather { axis, batch_dims } => {
            index::gather(b, [x(), inputs[1]], *axis, *batch_dims, &types[0].shape, target)
        }
        Op::GatherNd => index::gather_nd(b, [x(), inputs[1]], &types[0].shape, target),
        Op::Lookup => blocks::lookup(b, x(), inputs[1], &types[0], target),
        Op::ScatterNd(combine) => index::scatter_nd(b, *combine, [x(), inputs[1], inputs[2]], target),
        Op::Resize { interpolation, coordinates, size } => resize::resize(b, x(), *interpolation, *coordinates, size),
        Op::Require { .. } => index::require(b, x(), inputs[1]),

        Op::Reduce { kind, axes } => reduce::reduce(b, *kind, x(), axes),
        Op::ArgReduce { kind, axis, dtype } => reduce::arg_reduce(b, *kind, x(), *axis, *dtype),
        Op::CumSum { axis, exclusive, reverse } => reduce::cumsum(b, x(), *axis, *exclusive, *reverse),
        Op::TopK { k } => return search::top_k(b, x(), k),
        Op::NonMaxSuppression { max } => return search::suppress(b, inputs, max),

        Op::Conv { window, groups } => conv::conv(b, site, window, *groups),
        Op::ConvTranspose { window, groups } => in_phases(b, inputs, window, *groups, &types[0]),
        Op::Pool { kind, window } => pool::pool(b, *kind, x(), window),
        Op::FullyConnected { .. } => product::fully_connected(b, inputs),
        Op::MatMul { transpose_a, transpose_b } => product::matmul(b, [x(), inputs[1]], [*transpose_a, *transpose_b]),
        Op::Attention { start, window, scale } => {
            attention::attention(b, [x(), inputs[1], inputs[2]], start, *window, *scale)
        }
        Op::Softmax { axis, beta } => normalize::softmax(b, x(), *axis, *beta),
        Op::LogSoftmax { axis } => normalize::log_softmax(b, x(), *axis),
        Op::Normalize { kind, axes, epsilon } => normalize::normalize(b, *kind, x(), axes, *epsilon),
        Op::Lrn { radius, bias, alpha, beta } => normalize::lrn(b, x(), *radius, [*bias, *alpha, *beta]),
        Op::While { condition, body } => return unroll::while_loop(b, condition, body, inputs),
        Op::Lstm(layer) => return lstm::lstm(b, layer, inputs, !target.has_loops()),

        Op::Quantize(element) => quantize::quantize(b, x(), element),
        Op::Dequantize if b.ty(x()).blocks().is_some() => blocks::dequantize(b, x(), target),
        Op::Dequantize => quantize::dequantize(b, x()),
        Op::Densify(_) => return b.emit_folded(op.clone(), inputs),

        // Nothing is simpler than these.
        Op::Compare(_)
        | Op::Constant(_)
        | Op::Dims { .. }
        | Op::Bind(_)
        | Op::Random { .. }
        | Op::Select
        | Op::Cast(_)
        | Op::Reshape(_)
        | Op::Transpose(_)
        | Op::Concat { .. }
        | Op::NonZero
        | Op::Retype(_)
        | Op::If { .. }
        | Op::Opaque(_) => Err(no_kernel(op.name(), inputs.last().map_or(DType::F32, |&x| b.dtype(x)))),
    };
    Ok(vec![result?])
}

/// The `f32` value of which `half` is the cast to `f16`, if it is one.
pub fn narrowed_from(graph: &Graph, half: Value) -> Option<Value> {
    let cast = graph.producer(half).filter(|node| node.op == Op::Cast(DType::F16))?;
    Some(cast.inputs[0]).filter(|&x| graph.dtype(x) == DType::F32)
}

fn no_kernel(op: impl std::fmt::Display, dtype: DType) -> Error {
    error!("this needs {op} of {}, for which the target has no kernel", dtype.numpy_name()).suggesting_cut()
}

/// Whether the op's pieces give the same bits as its integer kernel.
fn is_exact_when_quantized(op: &Op) -> bool {
    op.is_movement()
        || matches!(op, Op::Pad { .. } | Op::UpdateSlice { .. } | Op::ScatterNd(Combine::Replace) | Op::Clamp { .. })
        || matches!(op, Op::Resize { .. } | Op::TopK { .. } | Op::Pool { kind: Pool::Max, .. })
        || matches!(op, Op::While { .. } | Op::Quantize(_) | Op::Dequantize | Op::Densify(_) | Op::Lookup)
}
