//! Operators that read or write at positions that a tensor gives.

use tenon_ir::op::{Combine, Compare, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Tensor, Value, bail, ensure, resolve_axis};

use super::sources::single_dim;
use crate::read::node::{Node, plain};
use crate::schema::{GatherOptions, OneHotOptions, ReverseSequenceOptions};

fn indices(b: &mut Builder, x: Value) -> Result<Value> {
    let x = plain(b, x)?;
    if b.dtype(x) == DType::I16 { b.cast(x, DType::I32) } else { Ok(x) }
}

/// `0, 1, .. len - 1` along one of `rank` axes.
fn positions(b: &mut Builder, dtype: DType, len: &Dim, axis: usize, rank: usize) -> Result<Value> {
    let positions = b.iota(dtype, len)?;
    b.reshape(positions, Shape::SCALAR.expanded_to(rank).with(axis, len))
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
    let order: Vec<usize> =
        [batch, time].into_iter().chain((0..rank).filter(|&axis| axis != batch && axis != time)).collect();
    let x = b.transpose(x, &order)?;

    let steps = b.iota(b.dtype(lengths), b.dim(x, 1)?)?;
    let lengths = b.unsqueeze(lengths, &[1])?;
    let (inside, last) = (b.compare(Compare::Less, steps, lengths)?, b.sub(lengths, 1)?);
    let mirrored = b.sub(last, steps)?;
    let sources = b.select(inside, mirrored, steps)?;
    let reversed = b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[x, sources])?;
    b.transpose(reversed, &tenon_ir::permutation::inverse(&order))
}

pub(super) fn scatter_nd(b: &mut Builder, node: &Node) -> Result<Value> {
    let (updates, shape) = (plain(b, node.input(1)?)?, b.as_sizes(node.input(2)?)?);
    let zeros = b.full(b.dtype(updates), shape, 0)?;
    let combine = if b.dtype(updates) == DType::Bool { Combine::Max } else { Combine::Add };
    b.emit(Op::ScatterNd(combine), &[zeros, node.input(0)?, updates])
}

pub(super) fn sparse_to_dense(b: &mut Builder, node: &Node) -> Result<Value> {
    let (at, shape) = (node.input(0)?, b.as_sizes(node.input(1)?)?);
    let at = if b.rank(at) < 2 { b.reshape(at, [b.shape(at).elements(), Dim::ONE])? } else { at };
    let (values, default) = (plain(b, node.input(2)?)?, plain(b, node.input(3)?)?);
    let (values, background) = (b.broadcast(values, [b.dim(at, 0)?])?, b.broadcast(default, shape)?);
    b.emit(Op::ScatterNd(Combine::Replace), &[background, at, values])
}

/// Joins the rows of `x` that have the same id.
fn segments(b: &mut Builder, x: Value, ids: Value, count: Dim, combine: Combine) -> Result<Value> {
    let Some(inner) = b.shape(x).get(b.rank(ids)..) else { bail!("the ids have more axes than the data") };
    let (shape, dtype) = ([&[count], inner].concat(), b.dtype(x));
    // Floats saturate when they become integers, which gives the extremes of those too.
    let start = match combine {
        Combine::Add | Combine::Replace => 0.0,
        Combine::Mul => 1.0,
        Combine::Min => f32::MAX,
        Combine::Max => f32::MIN,
    };
    let (start, at) = (b.full(dtype, shape, start)?, b.unsqueeze(ids, &[b.rank(ids)])?);
    b.emit(Op::ScatterNd(combine), &[start, at, x])
}

pub(super) fn segment_sum(b: &mut Builder, node: &Node) -> Result<Value> {
    let ids = node.input(1)?;
    let last = b.reduce(Reduce::Max, ids, &[0], false)?;
    let count = single_dim(b, last, Builder::as_dims)?.max(-1) + 1;
    segments(b, node.input(0)?, ids, count, Combine::Add)
}

/// Rows with a negative id are dropped, by way of a spare segment.
pub(super) fn unsorted_segment(b: &mut Builder, node: &Node, combine: Combine) -> Result<Value> {
    let (ids, count) = (node.input(1)?, single_dim(b, node.input(2)?, Builder::as_sizes)?);
    let ids = b.max(ids, -1)?;
    let ids = b.add(ids, 1)?;
    let all = segments(b, node.input(0)?, ids, &count + 1, combine)?;
    b.slice_axis(all, 0, 1, count)
}

pub(super) fn one_hot(b: &mut Builder, node: &Node) -> Result<Value> {
    let (at, depth) = (node.input(0)?, single_dim(b, node.input(1)?, Builder::as_sizes)?);
    let axis = resolve_axis(node.options::<OneHotOptions>().axis.into(), b.rank(at) + 1)?;
    let at = b.unsqueeze(at, &[axis])?;
    let classes = positions(b, b.dtype(at), &depth, axis, b.rank(at))?;
    let hot = b.compare(Compare::Equal, at, classes)?;
    let (on, off) = (plain(b, node.input(2)?)?, plain(b, node.input(3)?)?);
    let (on, off) = (b.reshape(on, Shape::SCALAR)?, b.reshape(off, Shape::SCALAR)?);
    b.select(hot, on, off)
}

fn with_diagonal(b: &mut Builder, matrices: Value, diagonal: Value) -> Result<Value> {
    let [.., rows, columns] = &b.shape(matrices).clone()[..] else { bail!("the input is no matrix") };
    let (row, column) = (positions(b, DType::I32, rows, 0, 2)?, positions(b, DType::I32, columns, 1, 2)?);
    let is_on = b.compare(Compare::Equal, row, column)?;
    let (diagonal, matrices) = (plain(b, diagonal)?, plain(b, matrices)?);
    let mut widths = vec![[Dim::ZERO; 2]; b.rank(diagonal)];
    let Some(last) = widths.last_mut() else { bail!("the diagonal is a scalar") };
    last[1] = columns - rows.min(columns);
    let diagonal = b.pad(diagonal, widths)?;
    let diagonal = b.unsqueeze(diagonal, &[b.rank(diagonal) - 1])?;
    b.select(is_on, diagonal, matrices)
}

pub(super) fn matrix_diag(b: &mut Builder, node: &Node) -> Result<Value> {
    let diagonal = node.input(0)?;
    let shape: Shape = b.shape(diagonal).iter().chain(b.shape(diagonal).last()).collect();
    let zeros = b.full(b.dtype(diagonal), shape, 0)?;
    with_diagonal(b, zeros, diagonal)
}

pub(super) fn matrix_set_diag(b: &mut Builder, node: &Node) -> Result<Value> {
    with_diagonal(b, node.input(0)?, node.input(1)?)
}
