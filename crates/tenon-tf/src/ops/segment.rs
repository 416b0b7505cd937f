//! Ops that sort rows into groups, and that join groups.

use tenon_ir::op::{Binary, Combine, Compare};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure, error};
use tenon_ops::Shorthands;

use super::index::scatter;
use super::movement::part_count;
use super::{Operator, many, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("UnsortedSegmentSum SegmentSumV2", |b, node| given_segments(b, node, Combine::Add)),
    one("UnsortedSegmentProd SegmentProdV2", |b, node| given_segments(b, node, Combine::Mul)),
    one("UnsortedSegmentMin SegmentMinV2", |b, node| given_segments(b, node, Combine::Min)),
    one("UnsortedSegmentMax SegmentMaxV2", |b, node| given_segments(b, node, Combine::Max)),
    one("SegmentSum SegmentMean", |b, node| sorted_sums(b, node, node.operands()?)),
    one("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", sums_of_picked_rows),
    one("Bincount DenseBincount", bin_count),
    many("DynamicPartition", partition),
    one("DynamicStitch ParallelDynamicStitch", stitch),
    one("Bucketize", bucketize),
    one("LowerBound", |b, node| search_sorted(b, node, Compare::Less)),
    one("UpperBound", |b, node| search_sorted(b, node, Compare::LessEqual)),
];

/// `ids` as `[count, 1]`, and `rows` with one first axis in place of those that `ids` has.
fn flattened(b: &mut Builder, rows: Value, ids: Value) -> Result<[Value; 2]> {
    let ids = operands::indices(b, ids)?;
    Ok([b.merge_axes(rows, 0..b.rank(ids))?, b.along(ids, 0, 2)?])
}

/// Rows whose id is too large are dropped too.
fn segments(b: &mut Builder, combine: Combine, [rows, ids]: [Value; 2], count: &Dim) -> Result<Value> {
    let ids = operands::indices(b, ids)?;
    let end = b.dim_scalar(b.dtype(ids), count)?;
    let ids = b.choose((ids, Compare::Less, end), ids, -1)?;
    tenon_ops::segments(b, combine, [rows, ids], count)
}

fn given_segments(b: &mut Builder, node: &Node, combine: Combine) -> Result<Value> {
    let [rows, ids, count] = node.operands()?;
    let count = b.as_size(count)?;
    segments(b, combine, [rows, ids], &count)
}

fn sorted_sums(b: &mut Builder, node: &Node, [rows, ids]: [Value; 2]) -> Result<Value> {
    let count = tenon_ops::segment_count(b, ids)?;
    let sums = segments(b, Combine::Add, [rows, ids], &count)?;
    if node.op().ends_with("Sum") {
        return Ok(sums);
    }
    let ones = b.full(b.dtype(rows), b.shape(ids).clone(), 1)?;
    let sizes = segments(b, Combine::Add, [ones, ids], &count).and_then(|sizes| b.max(sizes, 1))?;
    let divisor = if node.op().ends_with("SqrtN") { b.sqrt(sizes)? } else { sizes };
    b.along(divisor, 0, b.rank(sums)).and_then(|divisor| b.div(sums, divisor))
}

fn sums_of_picked_rows(b: &mut Builder, node: &Node) -> Result<Value> {
    node.without_effect(&["Tsegmentids", "sparse_gradient"]);
    let [table, picks, ids] = node.operands()?;
    let rows = b.gather(table, picks, 0)?;
    sorted_sums(b, node, [rows, ids])
}

/// `tf.math.bincount` brings the largest id within a least and a greatest length, which Keras makes equal.
fn bins(b: &mut Builder, size: Value) -> Result<Dim> {
    let bounded = |x, kind| {
        let node = b.producer(x).filter(|node| node.op == Op::Binary(kind))?;
        Some((b.as_constant(node.inputs[0])?.splat()?, node.inputs[1]))
    };
    match bounded(size, Binary::Min).and_then(|(most, raised)| Some((most, bounded(raised, Binary::Max)?.0))) {
        Some((most, least)) if least >= most => Ok(Dim::from(most as i64)),
        _ => b.as_size(size),
    }
}

/// The dense version counts each row of a matrix by itself.
fn bin_count(b: &mut Builder, node: &Node) -> Result<Value> {
    let [ids, size, weights] = node.operands()?;
    let (bins, rank) = (bins(b, size)?, b.rank(ids));
    let is_binary = node.flag("binary_output", false)?;
    let is_unweighted = is_binary || b.shape(weights).elements() == 0;
    let weights = if is_unweighted { b.full(b.dtype(weights), b.shape(ids).clone(), 1)? } else { weights };
    let counts = if node.op() == "DenseBincount" && rank == 2 {
        let (rows, width) = (b.dim(ids, 0)?, b.dim_scalar(b.dtype(ids), &bins)?);
        let shifted = b.positions(b.dtype(ids), &rows, 0, 2).and_then(|row| b.mul_add(row, width, ids))?;
        let ids = b.choose((ids, Compare::Less, width), shifted, -1)?;
        segments(b, Combine::Add, [weights, ids], &(&rows * &bins)).and_then(|flat| b.reshape(flat, [rows, bins]))?
    } else {
        segments(b, Combine::Add, [weights, ids], &bins)?
    };
    if is_binary { b.min(counts, 1) } else { Ok(counts) }
}

fn partition(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [rows, ids] = node.operands()?;
    let (rows, ids) = (b.merge_axes(rows, 0..b.rank(ids))?, b.flatten(ids)?);
    let part = |id: usize| {
        let members = b.compare(Compare::Equal, ids, id as i64).and_then(|is_in| b.emit(Op::NonZero, &[is_in]))?;
        b.emit(Op::GatherNd, &[rows, members])
    };
    (0..part_count(node, "num_partitions")?).map(part).collect()
}

/// Puts each tensor's rows at its positions. Later ones win.
fn stitch(b: &mut Builder, node: &Node) -> Result<Value> {
    let inputs = node.inputs()?;
    ensure!(!inputs.is_empty() && inputs.len().is_multiple_of(2), "expected as many lists of positions as tensors");
    let (positions, tensors) = inputs.split_at(inputs.len() / 2);
    let parts: Vec<_> =
        tensors.iter().zip(positions).map(|(&rows, &at)| flattened(b, rows, at)).collect::<Result<_>>()?;
    let all = b.concat(&parts.iter().map(|&[_, at]| at).collect::<Vec<_>>(), 0)?;
    let (count, [first, _]) = (tenon_ops::segment_count(b, all)?, parts[0]);
    let zeros = b.full(b.dtype(first), b.shape(first).with(0, count), 0)?;
    parts.into_iter().try_fold(zeros, |table, [rows, at]| scatter(b, Combine::Replace, [table, at, rows]))
}

fn bucketize(b: &mut Builder, node: &Node) -> Result<Value> {
    let bounds = node.optional("boundaries", |attribute| Some(attribute.list.as_ref()?.f.clone()))?;
    tenon_ops::bucketize(b, node.input(0)?, bounds.ok_or_else(|| error!("it has no boundaries"))?)
}

fn search_sorted(b: &mut Builder, node: &Node, comparison: Compare) -> Result<Value> {
    let [sorted, values] = node.operands()?;
    let bounds = b.unsqueeze(sorted, &[1])?;
    let count = tenon_ops::count_bounds(b, bounds, comparison, values)?;
    b.cast(count, node.dtype("out_type", DType::I32)?)
}
