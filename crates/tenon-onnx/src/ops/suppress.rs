//! NonMaxSuppression, for each image and class.
//!
//! The result is one slice of a table of fixed size, whose real rows come first. So one count is all that depends on
//! the values, and a target without dynamic shapes can bound it.

use std::collections::HashSet;

use tenon_ir::op::Combine;
use tenon_ops::{MAX_UNROLLED_SUPPRESSIONS, unroll_or_repeat};

use super::prelude::*;
use crate::proto::NodeProto;
use crate::schedule::reads;
use crate::survey::Functions;

pub(super) const OPERATORS: Table = &[(
    "NonMaxSuppression",
    General(|importer, node| {
        let most = importer.session.options.max_detections.filter(|&most| most > 0 && i32::try_from(most).is_ok());
        Ok(vec![Entry::Tensor(non_max_suppression(&mut importer.b, node, most)?)])
    }),
)];

/// For each node, whether its results lead to a suppression, as the proposals of a first stage do.
pub(crate) fn lead_to_suppression<'m>(nodes: &[&'m NodeProto], functions: &Functions<'m>) -> Vec<bool> {
    fn suppresses<'m>(node: &'m NodeProto, functions: &Functions<'m>) -> bool {
        let called = functions.called_by(node).into_iter().flat_map(|function| &function.node);
        let mut inner = called.chain(node.graphs().flat_map(|graph| &graph.node));
        node.op_type == "NonMaxSuppression" || inner.any(|node| suppresses(node, functions))
    }
    let (mut leads, mut needed) = (vec![false; nodes.len()], HashSet::new());
    for (at, node) in nodes.iter().enumerate().rev() {
        leads[at] = node.output.iter().any(|name| needed.contains(name.as_str()));
        if leads[at] || suppresses(node, functions) {
            needed.extend(reads(node));
        }
    }
    leads
}

/// With `most`, only so many boxes are kept: the best of all classes, in the usual order.
fn non_max_suppression(b: &mut Builder, node: &Node, most: Option<usize>) -> Result<Value> {
    let [mut boxes, scores] = node.inputs()?;
    let [images, classes, candidates] = b.dims_of(scores, "the scores")?;
    if node.flag("center_point_box", false)? {
        let [centres, sizes] = b.chunks(boxes, 2)?;
        let corners = [b.mul_add(sizes, -0.5, centres)?, b.mul_add(sizes, 0.5, centres)?];
        boxes = b.concat(&corners, 2)?;
    }
    let mut scalar = |position, dtype, default: f32| match node.optional(position)? {
        Some(given) if b.shape(given).elements() != 0 => b.scalar(given),
        _ => Ok(b.operand(dtype, default)),
    };
    let (max, overlap) = (scalar(2, DType::I64, 0.0)?, scalar(3, DType::F32, 0.0)?);
    let (least_score, max) = (scalar(4, DType::F32, f32::NEG_INFINITY)?, b.as_dim(max)?.clamp(0, candidates));
    let (pairs, max) = (images * &classes, most.map_or(max.clone(), |most| max.min(most)));
    if max == 0 || pairs == 0 {
        return b.full(DType::I64, [0, 3], 0);
    }

    let (scores, classes) = (b.merge_axes(scores, 0..2)?, b.dim_scalar(DType::I32, classes)?);
    let found = unroll_or_repeat(b, &pairs, MAX_UNROLLED_SUPPRESSIONS, &[], |b, pair, _| {
        let image = b.div(pair, classes)?;
        let operands = [b.take(boxes, image, 0)?, b.take(scores, pair, 0)?, overlap, least_score];
        b.emit_all(Op::NonMaxSuppression { max: max.clone() }, &operands)
    })?;
    let (picked, mut counts) = (found[0], found[1]);
    if let Some(most) = most.filter(|&most| !(&pairs * &max).is_at_most(most)) {
        counts = counts_of_best(b, scores, picked, counts, most)?;
    }
    let pair = b.positions(DType::I32, &pairs, 0, 2).and_then(|pair| b.broadcast(pair, [&pairs, &max]))?;
    let columns = [b.div(pair, classes)?, b.binary(Binary::FloorMod, pair, classes)?, picked];
    let rows = b.stack(&columns, 2)?;
    let table = if pairs == 1 { b.squeeze(rows, &[0])? } else { compact(b, rows, counts)? };
    let (table, total) = (b.cast(table, DType::I64)?, b.reduce(Reduce::Sum, counts, &[0], false)?);
    let total = b.as_size(total)?;
    b.slice_axis(table, 0, 0, total)
}

/// How many of the `most` best boxes each pair has. They are its first ones, since it picks the best first.
fn counts_of_best(b: &mut Builder, scores: Value, picked: Value, counts: Value, most: usize) -> Result<Value> {
    let [pairs, max] = b.dims_of(picked, "the picked boxes")?;
    let scores = b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[scores, picked])?;
    let (row, real_rows) = (b.positions(DType::I32, &max, 1, 2)?, b.along(counts, 0, 2)?);
    let scores = b.choose((row, Compare::Less, real_rows), scores, f32::NEG_INFINITY)?;
    let scores = b.along(scores, 1, 2)?;
    let best = b.emit_all(Op::TopK { k: (&pairs * &max).min(most) }, &[scores])?[1];
    let (max, pair) = (b.dim_scalar(DType::I32, max)?, b.positions(DType::I32, pairs, 0, 2)?);
    let owner = b.div(best, max)?;
    let is_own = b.compare(Compare::Equal, owner, pair).and_then(|is_own| b.cast(is_own, DType::I32))?;
    let owned = b.reduce(Reduce::Sum, is_own, &[1], false)?;
    b.min(counts, owned)
}

/// Joins the first `counts[i]` rows of each block of `[blocks, rows, 3]`, and fills up with zeros.
fn compact(b: &mut Builder, blocks: Value, counts: Value) -> Result<Value> {
    let offsets = b.emit(Op::CumSum { axis: 0, exclusive: true, reverse: false }, &[counts])?;
    let (offsets, counts) = (b.along(offsets, 0, 3)?, b.along(counts, 0, 3)?);
    let row = b.positions(DType::I32, b.dim(blocks, 1)?, 1, 3)?;
    // The other rows land among the real ones, where their zeros add nothing.
    let (places, rows) = (b.add(offsets, row)?, b.choose((row, Compare::Less, counts), blocks, 0)?);
    let (places, rows) = (b.merge_axes(places, 0..2)?, b.merge_axes(rows, 0..2)?);
    let zeros = b.full(DType::I32, b.shape(rows).clone(), 0)?;
    b.emit(Op::ScatterNd(Combine::Add), &[zeros, places, rows])
}
