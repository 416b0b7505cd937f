//! Operators that read or write at positions that a tensor gives.

use tenon_ir::op::Combine;
use tenon_ir::{Builder, DType, Op, Result, Tensor, Value, ensure, resolve_axis};
use tenon_ops::Shorthands;

use crate::read::node::{Node, plain};
use crate::schema::{GatherOptions, OneHotOptions, ReverseSequenceOptions};

fn indices(b: &mut Builder, x: Value) -> Result<Value> {
    let x = plain(b, x)?;
    if b.dtype(x) == DType::I16 { b.cast(x, DType::I32) } else { Ok(x) }
}

pub(super) fn gather(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, at) = (node.input(0)?, indices(b, node.input(1)?)?);
    let GatherOptions { axis, batch_dims } = node.options();
    let batch_dims = if batch_dims < 0 { resolve_axis(batch_dims.into(), b.rank(at))? } else { batch_dims as usize };
    b.emit(Op::Gather { axis: resolve_axis(axis.into(), b.rank(x))?, batch_dims }, &[x, at])
}

pub(super) fn gather_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    let at = indices(b, node.input(1)?)?;
    b.emit(Op::GatherNd, &[node.input(0)?, at])
}

/// A quantized table with a float result is dequantized after the look-up, and without its zero point.
pub(super) fn embedding_lookup(b: &mut Builder, node: &Node) -> Result<Value> {
    let (ids, table) = (node.input(0)?, node.input(1)?);
    let is_by_row = b.ty(table).quantized_axis() == Some(0) && b.rank(table) == 2 && b.dtype(table) == DType::I8;
    if node.result_dtype(0) == Ok(DType::F32) && (is_by_row || b.ty(table).blocks().is_some()) {
        let table = super::dense::symmetric(b, table)?;
        return b.emit(Op::Lookup, &[table, ids]);
    }
    let Some(quant) = b.ty(table).quant.clone().filter(|_| node.result_dtype(0) == Ok(DType::F32)) else {
        let rows = b.gather(table, ids, 0)?;
        return if b.dtype(rows) == DType::F16 { b.cast(rows, node.result_dtype(0)?) } else { Ok(rows) };
    };
    ensure!(quant.axis.is_none_or(|axis| axis == 0), "the table's scales must go with its rows");
    let table = b.emit(Op::Retype(DType::I8.into()), &[table])?;
    let rows = b.gather(table, ids, 0)?;
    let rows = b.cast(rows, DType::F32)?;
    let mut shape = vec![1; b.rank(table).max(1)];
    shape[0] = quant.scales.len();
    let scales = b.constant(Tensor::try_new(shape, quant.scales.clone())?);
    let scales = if quant.axis.is_some() { b.gather(scales, ids, 0)? } else { scales };
    b.mul(rows, scales)
}

pub(super) fn reverse_sequence(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, lengths, options) = (node.input(0)?, node.input(1)?, node.options::<ReverseSequenceOptions>());
    let rank = b.rank(x);
    let (batch, time) =
        (resolve_axis(options.batch_axis.into(), rank)?, resolve_axis(options.sequence_axis.into(), rank)?);
    tenon_ops::reverse_sequence(b, x, lengths, [batch, time])
}

pub(super) fn scatter_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    let (updates, shape) = (plain(b, node.input(1)?)?, b.as_sizes(node.input(2)?)?);
    let zeros = b.full(b.dtype(updates), shape, 0)?;
    let combine = if b.dtype(updates) == DType::Bool { Combine::Max } else { Combine::Add };
    b.emit(Op::ScatterNd(combine), &[zeros, node.input(0)?, updates])
}

pub(super) fn sparse_to_dense(b: &mut Builder, node: &Node) -> Result<Value> {
    let (shape, values, default) = (b.as_sizes(node.input(1)?)?, plain(b, node.input(2)?)?, plain(b, node.input(3)?)?);
    tenon_ops::sparse_to_dense(b, shape.into(), [node.input(0)?, values, default])
}

pub(super) fn segment_sum(b: &mut Builder, node: &Node) -> Result<Value> {
    let count = tenon_ops::segment_count(b, node.input(1)?)?;
    tenon_ops::segments(b, Combine::Add, [node.input(0)?, node.input(1)?], &count)
}

pub(super) fn unsorted_segment(b: &mut Builder, node: &Node, combine: Combine) -> Result<Value> {
    let count = b.as_size(node.input(2)?)?;
    tenon_ops::segments(b, combine, [node.input(0)?, node.input(1)?], &count)
}

pub(super) fn one_hot(b: &mut Builder, node: &Node) -> Result<Value> {
    let (at, depth) = (node.input(0)?, b.as_size(node.input(1)?)?);
    let axis = resolve_axis(node.options::<OneHotOptions>().axis.into(), b.rank(at) + 1)?;
    let values = [plain(b, node.input(2)?)?, plain(b, node.input(3)?)?];
    tenon_ops::one_hot(b, at, depth, axis, values)
}

pub(super) fn matrix_diag(b: &mut Builder, node: &Node) -> Result<Value> {
    let diagonal = plain(b, node.input(0)?)?;
    let (zero, len) = (b.operand(b.dtype(diagonal), 0), b.dim(diagonal, b.rank(diagonal).saturating_sub(1))?);
    tenon_ops::with_diagonal(b, zero, [len.clone(), len], diagonal)
}

pub(super) fn matrix_set_diag(b: &mut Builder, node: &Node) -> Result<Value> {
    let (matrices, diagonal) = (plain(b, node.input(0)?)?, plain(b, node.input(1)?)?);
    tenon_ops::with_diagonal(b, matrices, tenon_ops::matrix_size(b, matrices)?, diagonal)
}
