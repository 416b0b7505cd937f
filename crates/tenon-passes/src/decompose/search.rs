//! Picking the best elements one at a time, each by a search for the maximum.

use tenon_ir::expr::{max, min};
use tenon_ir::op::{Compare, Extreme};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};
use tenon_ops::{Shorthands, unroll_or_repeat};

use super::no_kernel;

/// Up to this many picks take less code than a loop does.
const MAX_UNROLLED: usize = 2;

/// The position of each row's first extreme, as a column.
fn first(b: &mut Builder, kind: Extreme, rows: Value) -> Result<Value> {
    b.emit(Op::ArgReduce { kind, axis: b.rank(rows) - 1, dtype: DType::I32 }, &[rows])
}

fn in_each_row(b: &mut Builder, rows: Value, positions: Value) -> Result<Value> {
    b.emit(Op::Gather { axis: 1, batch_dims: 1 }, &[rows, positions])
}

pub(super) fn top_k(b: &mut Builder, x: Value, k: &Dim) -> Result<Vec<Value>> {
    let last = b.rank(x) - 1;
    let (shape, rows) = (b.shape(x).with(last, k), b.merge_axes(x, 0..last)?);
    let keys = match b.dtype(x) {
        DType::F32 => rows,
        dtype if dtype.size() >= 4 => return Err(no_kernel("top_k", dtype)),
        _ if b.ty(x).is_quantized() => b.emit(Op::Dequantize, &[rows])?,
        _ => b.cast(rows, DType::F32)?,
    };
    let (columns, none) =
        (b.positions(DType::I32, b.dim(x, last)?, 1, 2)?, b.full(DType::F32, b.shape(rows).clone(), 0)?);
    let found = unroll_or_repeat(b, k, MAX_UNROLLED, &[keys, none], |b, _, states| {
        let (left, taken) = (states[0], states[1]);
        // What is taken counts as -inf. If it is the best all the same, so is the first that is not.
        let (best, spare) = (first(b, Extreme::Max, left)?, first(b, Extreme::Min, taken)?);
        let is_taken = in_each_row(b, taken, best).and_then(|it| b.cast(it, DType::I32))?;
        let pick = b.expr(best + (spare - best) * is_taken)?;
        let is_picked = b.compare(Compare::Equal, columns, pick)?;
        Ok(vec![
            b.select(is_picked, f32::NEG_INFINITY, left)?,
            b.select(is_picked, 1.0, taken)?,
            b.squeeze(pick, &[1])?,
        ])
    })?;
    let positions = b.transpose(found[2], &[1, 0])?;
    let values = in_each_row(b, rows, positions)?;
    Ok(vec![b.reshape(values, &shape)?, b.reshape(positions, shape)?])
}

/// Takes the best box that is left, and strikes out those that it overlaps, until none is left.
pub(super) fn suppress(b: &mut Builder, operands: &[Value], most: &Dim) -> Result<Vec<Value>> {
    let [boxes, scores, most_overlap, least_score] = [0, 1, 2, 3].map(|at| operands[at]);
    let [y0, x0, y1, x1] = b.chunks(boxes, 1)?.map(|column| b.flatten(column));
    let (y0, x0, y1, x1) = (y0?, x0?, y1?, x1?);
    let sides = [b.min(y0, y1)?, b.min(x0, x1)?, b.max(y0, y1)?, b.max(x0, x1)?];
    let [top, left, bottom, right] = sides;
    let (areas, numbers) = (b.expr((bottom - top) * (right - left))?, b.iota(DType::I32, b.dim(scores, 0)?)?);

    let candidates = b.choose((scores, Compare::Greater, least_score), scores, f32::NEG_INFINITY)?;
    let (count, limit) = (b.full(DType::I32, [1], 0)?, b.dim_scalar(DType::I32, most)?);
    let initial = [b.full(DType::I32, [most], 0)?, count, candidates, first(b, Extreme::Max, candidates)?];
    let goes_on = |b: &mut Builder, variables: &[Value]| {
        let (has_room, score) =
            (b.compare(Compare::Less, variables[1], limit)?, b.gather(variables[2], variables[3], 0)?);
        let is_left = b.compare(Compare::Greater, score, least_score)?;
        b.and(has_room, is_left)
    };
    let found = Builder::while_loop(b, &initial, goes_on, |b, variables| {
        let [picked, count, candidates, best] = [0, 1, 2, 3].map(|at| variables[at]);
        let [own_top, own_left, own_bottom, own_right] = sides.map(|side| b.gather(side, best, 0));
        let height = b.expr(max(min(bottom, own_bottom?) - max(top, own_top?), 0.0))?;
        let width = b.expr(max(min(right, own_right?) - max(left, own_left?), 0.0))?;
        let (shared, own_area) = (b.mul(height, width)?, b.gather(areas, best, 0)?);
        let ratio = b.expr(shared / (areas + own_area - shared))?;
        let overlap = b.choose((shared, Compare::Greater, 0.0), ratio, 0.0)?;
        let (is_covered, is_best) =
            (b.compare(Compare::Greater, overlap, most_overlap)?, b.compare(Compare::Equal, numbers, best)?);
        let candidates =
            b.or(is_covered, is_best).and_then(|is_out| b.select(is_out, f32::NEG_INFINITY, candidates))?;
        Ok(vec![
            b.update_at(picked, 0, count, best)?,
            b.add(count, 1)?,
            candidates,
            first(b, Extreme::Max, candidates)?,
        ])
    })?;
    Ok(vec![found[0], b.scalar(found[1])?])
}
