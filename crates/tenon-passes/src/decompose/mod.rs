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
mod unroll;

use tenon_ir::op::{Combine, Interpolation, Pool};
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
    let result = match (op, inputs) {
        (Op::Iota { dtype, len }, []) => reduce::iota(b, *dtype, len),
        (Op::Unary(kind), &[x]) if b.dtype(x).is_float() => elementwise::unary(b, *kind, x),
        (Op::Unary(kind), &[x]) => integer::unary(b, *kind, x),
        (Op::Binary(kind), &[x, y]) if b.dtype(x).is_float() => elementwise::binary(b, *kind, x, y),
        (Op::Binary(kind), &[x, y]) => integer::binary(b, *kind, x, y),
        (Op::Clamp { min, max }, &[x]) => elementwise::clamp(b, x, *min, *max, &types[0]),
        (Op::Cast(DType::F32), &[half]) if let Some(x) = narrowed_from(b, half) => elementwise::round_to_half(b, x),
        (Op::LeakyRelu { alpha }, &[x]) => elementwise::leaky_relu(b, x, *alpha),

        (Op::Broadcast(shape), &[x]) => movement::broadcast(b, x, shape),
        (Op::Tile(counts), &[x]) => movement::tile(b, x, counts),
        (Op::Slice(spans), &[x]) => movement::strided_slice(b, x, spans),
        (Op::Split { axis, sizes }, &[x]) => return movement::split(b, x, *axis, sizes),
        (Op::Pad { mode, widths }, &[x, ..]) => movement::pad(b, x, inputs.get(1).copied(), *mode, widths),
        (Op::SpaceToDepth { block }, &[x]) => movement::space_to_depth(b, x, *block, &types[0].shape),
        (Op::DepthToSpace { block }, &[x]) => movement::depth_to_space(b, x, *block, &types[0].shape),
        (Op::UpdateSlice { starts }, &[x, update]) => movement::update_slice(b, x, update, starts),

        (Op::Gather { axis, batch_dims }, &[x, at]) => index::gather(b, x, at, *axis, *batch_dims, &types[0].shape),
        (Op::GatherNd, &[x, indices]) => index::gather_nd(b, [x, indices], &types[0].shape, target),
        (Op::Lookup, &[table, indices]) => blocks::lookup(b, table, indices, &types[0], target),
        (Op::ScatterNd(combine), &[x, indices, updates]) => {
            index::scatter_nd(b, *combine, [x, indices, updates], target)
        }
        (Op::Resize { interpolation, coordinates, size }, &[x]) => {
            index::resize(b, x, *interpolation, *coordinates, size)
        }
        (Op::Require { .. }, &[condition, x]) => index::require(b, condition, x),

        (Op::Reduce { kind, axes }, &[x]) => reduce::reduce(b, *kind, x, axes),
        (Op::ArgReduce { kind, axis, dtype }, &[x]) => reduce::arg_reduce(b, *kind, x, *axis, *dtype),
        (Op::CumSum { axis, exclusive, reverse }, &[x]) => reduce::cumsum(b, x, *axis, *exclusive, *reverse),

        (Op::Conv { window, groups }, _) => conv::conv(b, site, window, *groups),
        (Op::ConvTranspose { window, groups }, _) => in_phases(b, inputs, window, *groups, &types[0]),
        (Op::Pool { kind, window }, &[x]) => pool::pool(b, *kind, x, window),
        (Op::FullyConnected { .. }, _) => product::fully_connected(b, inputs),
        (Op::MatMul { transpose_a, transpose_b }, &[x, y]) => product::matmul(b, [x, y], [*transpose_a, *transpose_b]),
        (Op::Attention { start, window, scale }, &[queries, keys, values]) => {
            attention::attention(b, [queries, keys, values], start, *window, *scale)
        }
        (Op::Softmax { axis, beta }, &[x]) => normalize::softmax(b, x, *axis, *beta),
        (Op::LogSoftmax { axis }, &[x]) => normalize::log_softmax(b, x, *axis),
        (Op::Normalize { kind, axes, epsilon }, &[x]) => normalize::normalize(b, *kind, x, axes, *epsilon),
        (Op::Lrn { radius, bias, alpha, beta }, &[x]) => normalize::lrn(b, x, *radius, [*bias, *alpha, *beta]),
        (Op::While { condition, body }, _) => return unroll::while_loop(b, condition, body, inputs),
        (Op::Lstm(layer), _) => return lstm::lstm(b, layer, inputs, !target.has_loops()),

        (Op::Quantize(element), &[x]) => quantize::quantize(b, x, element),
        (Op::Dequantize, &[x]) if b.ty(x).blocks().is_some() => blocks::dequantize(b, x),
        (Op::Dequantize, &[x]) => quantize::dequantize(b, x),
        (Op::Densify(_), _) => return b.emit_folded(op.clone(), inputs),
        _ => Err(no_kernel(op.name(), inputs.last().map_or(DType::F32, |&x| b.dtype(x)))),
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

/// Whether the op's pieces only move or compare stored values, or are the conversions themselves.
fn is_exact_when_quantized(op: &Op) -> bool {
    op.is_movement()
        || matches!(op, Op::Pad { .. } | Op::UpdateSlice { .. } | Op::ScatterNd(Combine::Replace) | Op::Clamp { .. })
        || matches!(op, Op::Resize { interpolation: Interpolation::Nearest, .. } | Op::Pool { kind: Pool::Max, .. })
        || matches!(op, Op::While { .. } | Op::Quantize(_) | Op::Dequantize | Op::Densify(_) | Op::Lookup)
}
