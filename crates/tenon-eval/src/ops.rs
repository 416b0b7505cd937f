//! What each op means, on tensors.

mod attention;
mod blocks;
mod elementwise;
mod index;
mod linear;
mod lstm;
mod movement;
mod normalize;
mod quantize;
mod reduce;
mod rows;
mod search;
mod source;
mod spatial;

pub use quantize::{dequantize, quantize};
use tenon_ir::{Error, Op, Result, Tensor, Type, bail, ensure, error};

use crate::values::{Output, integer, size, truth};

/// Computes one op, whose dims are all known.
///
/// `results` are the types that [`tenon_ir::infer`] gives for these operands, with the declared element where the op is
/// quantized. Ops that hold graphs or bind symbols need an [`Interpreter`](crate::Interpreter).
pub fn evaluate(op: &Op, operands: &[&Tensor], results: &[Type]) -> Result<Vec<Tensor>> {
    if *op == Op::NonZero {
        return Ok(vec![search::non_zero(operands[0])?]);
    }
    let outputs = results.iter().map(Output::new).collect::<Result<Vec<_>>>()?;
    let can_be_skipped = !matches!(op, Op::Require { .. } | Op::Bind(_));
    if can_be_skipped && outputs.iter().all(|output| output.len() == 0) {
        return outputs.iter().map(Output::zeros).collect();
    }
    let Some(out) = outputs.first() else { bail!("{} has no result to compute", op.name()) };
    let x = || operands[0];
    let result = match op {
        Op::Constant(tensor) => Ok(tensor.clone()),
        Op::Dims { values, .. } => out.of_integers(values.iter().map(integer).collect::<Result<_>>()?),
        Op::Iota { .. } => out.of_integers((0..out.len() as i64).collect()),
        Op::Random { distribution, seed, .. } => source::random(*distribution, *seed, out),
        Op::Densify(sparsity) => source::densify(sparsity, x(), out),

        Op::Unary(kind) => elementwise::unary(*kind, x(), out),
        Op::Binary(kind) => elementwise::binary(*kind, x(), operands[1], out),
        Op::Compare(kind) => elementwise::compare(*kind, x(), operands[1], out),
        Op::Select => elementwise::select(x(), operands[1], operands[2], out),
        Op::Clamp { min, max } => elementwise::clamp(*min, *max, x(), out),
        Op::LeakyRelu { alpha } => elementwise::leaky_relu(*alpha, x(), out),
        Op::Cast(_) => elementwise::cast(x(), out),

        Op::Reshape(_) | Op::Retype(_) => out.of_bytes(x().bytes().clone()),
        Op::Transpose(order) => movement::transpose(x(), order, out),
        Op::Broadcast(_) => movement::broadcast(x(), out),
        Op::Slice(spans) => movement::slice(x(), spans, out),
        Op::Concat { axis } => movement::concat(operands, *axis, out),
        Op::Split { axis, .. } => return movement::split(x(), *axis, &outputs),
        Op::Pad { mode, widths } => movement::pad(*mode, widths, operands, out),
        Op::Tile(_) => movement::tile(x(), out),
        Op::SpaceToDepth { block } => movement::space_to_depth(x(), *block, out),
        Op::DepthToSpace { block } => movement::depth_to_space(x(), *block, out),
        Op::UpdateSlice { starts } => movement::update_slice(x(), operands[1], starts, out),

        Op::Gather { axis, batch_dims } => index::gather(x(), operands[1], *axis, *batch_dims, out),
        Op::GatherNd => index::gather_nd(x(), operands[1], out),
        Op::Lookup => blocks::lookup(x(), operands[1], out),
        Op::ScatterNd(combine) => index::scatter_nd(*combine, x(), operands[1], operands[2], out),

        Op::Reduce { kind, axes } => reduce::reduce(*kind, axes, x(), out),
        Op::CumSum { axis, exclusive, reverse } => reduce::cumsum(*axis, *exclusive, *reverse, x(), out),
        Op::ArgReduce { kind, axis, .. } => search::arg_reduce(*kind, *axis, x(), out),
        Op::TopK { .. } => return search::top_k(x(), out, &outputs[1]),
        Op::NonZero => search::non_zero(x()),
        Op::NonMaxSuppression { .. } => return search::non_max_suppression(operands, out, &outputs[1]),

        Op::Conv { window, groups } => linear::conv(window, *groups, operands, out),
        Op::ConvTranspose { window, groups } => linear::conv_transpose(window, *groups, operands, out),
        Op::FullyConnected { asymmetric } => linear::fully_connected(*asymmetric, operands, out),
        Op::MatMul { transpose_a, transpose_b } => linear::matmul([*transpose_a, *transpose_b], operands, out),
        Op::Attention { start, window, scale } => attention::attention(size(start)?, *window, *scale, operands, out),
        Op::Pool { kind, window } => spatial::pool(*kind, window, x(), out),
        Op::Resize { interpolation, coordinates, .. } => spatial::resize(*interpolation, *coordinates, x(), out),
        Op::Softmax { axis, beta } => normalize::softmax(*axis, *beta, x(), out),
        Op::LogSoftmax { axis } => normalize::log_softmax(*axis, x(), out),
        Op::Normalize { kind, axes, epsilon } => normalize::normalize(*kind, axes, *epsilon, x(), out),
        Op::Lrn { radius, bias, alpha, beta } => normalize::lrn(*radius, [*bias, *alpha, *beta], x(), out),
        Op::Lstm(lstm) => return lstm::lstm(lstm, operands, &outputs),

        Op::Quantize(element) => quantize(x(), element),
        Op::Dequantize => dequantize(x()),

        Op::Require { message } => {
            ensure!(truth(x())?, "{message}");
            Ok(operands[1].clone())
        }
        Op::Opaque(opaque) => bail!("the custom op {:?} can be run only by a runtime that knows it", opaque.name),
        Op::Bind(_) | Op::If { .. } | Op::While { .. } => bail!("{} can be run only as part of a graph", op.name()),
    };
    Ok(vec![result?])
}

fn no_kernel(op: &str, operand: &Tensor) -> Error {
    error!("{op} is not defined on {}", operand.element())
}
