//! Changing a node's rank: down, by treating neighbouring axes as one, or up.

use std::ops::Range;

use tenon_ir::op::AxisUse;
use tenon_ir::{Builder, Dim, Op, Result, Shape, Site, Value, bail, permutation};

use super::axes::broadcast_leading_axes;
use crate::decompose::decompose_node;
use crate::rewrite::{around, emit_instead};
use crate::target::Target;

pub(super) fn lower(b: &mut Builder, site: Site, limit: usize, target: &dyn Target) -> Result<Vec<Value>> {
    let Site { op, inputs, types, .. } = site;
    let Some(&x) = inputs.first() else { bail!("{} has no operand whose axes could be merged", op.name()) };
    let results = match (op, op.axis_use()) {
        (_, AxisUse::Elementwise) => vec![broadcasting(b, site, 0, limit)?],
        (Op::MatMul { .. }, _) => vec![broadcasting(b, site, 2, limit)?],
        (Op::Transpose(perm), _) => vec![transpose(b, x, perm, limit)?],
        (Op::Reduce { .. }, _) | (_, AxisUse::EachAxis) => vec![axis_by_axis(b, site, limit)?],
        (_, AxisUse::Along(&[axis])) => along_one_axis(b, site, axis)?,
        (_, AxisUse::Last) => {
            let rows = b.reshape(x, &around(b.shape(x), b.rank(x) - 1)[..2])?;
            b.emit_like(op.clone(), &[&[rows], &inputs[1..]].concat(), types)?
        }
        (Op::Gather { axis, batch_dims: 0 }, _) => {
            let table = b.reshape(x, around(b.shape(x), *axis))?;
            let positions = b.reshape(inputs[1], [b.shape(inputs[1]).elements()])?;
            vec![b.gather(table, positions, 1)?]
        }
        (Op::Gather { .. } | Op::GatherNd | Op::UpdateSlice { .. }, _) => return decompose_node(b, site, target),
        (_, AxisUse::Along(_) | AxisUse::Image | AxisUse::Other) => {
            bail!("the target's {} cannot have {} axes", op.name(), b.rank(x))
        }
    };
    results.into_iter().zip(types).map(|(result, ty)| b.reshape(result, &ty.shape)).collect()
}

pub(super) fn raise(b: &mut Builder, site: Site, rank: usize) -> Result<Value> {
    let op = site.op.clone();
    let mut operands = site.inputs.to_vec();
    let raised = if op.is_elementwise() { operands.len() } else { 1 };
    for operand in operands.iter_mut().take(raised) {
        *operand = b.expand_rank(*operand, rank)?;
    }
    let added = rank.saturating_sub(b.rank(site.inputs[0]));
    let sources: Vec<_> = (0..b.rank(operands[0])).map(|axis| axis.checked_sub(added)).collect();
    let op = op.with_axes(&sources, b.shape(operands[0])).unwrap_or(op);
    let result = emit_instead(b, site, op, &operands)?;
    b.reshape(result, &site.types[0].shape)
}

/// The axes below `rank`, in runs whose members each `join` the one before.
fn runs(rank: usize, join: impl Fn(usize, usize) -> bool) -> Vec<Range<usize>> {
    let axes: Vec<usize> = (0..rank).collect();
    axes.chunk_by(|&a, &b| join(a, b)).map(|run| run[0]..run[0] + run.len()).collect()
}

/// `x` with each run as one axis. The axes after the last run stay.
fn merged(b: &mut Builder, x: Value, runs: &[Range<usize>]) -> Result<Value> {
    let shape = b.shape(x);
    let rest = &shape[runs.last().map_or(0, |run| run.end)..];
    let shape: Shape = runs.iter().map(|run| shape[run.clone()].iter().product()).chain(rest.to_vec()).collect();
    b.reshape(x, shape)
}

/// Merges axes along which the same operands broadcast. The last `own` axes take no part.
fn broadcasting(b: &mut Builder, site: Site, own: usize, limit: usize) -> Result<Value> {
    let result = &site.types[0].shape;
    let rank = result.len() - own;
    let runs_of = |b: &Builder, operands: &[Value]| {
        // An axis of size 1 goes with the one before it. A symbolic size other than the result's might be 1 or not.
        let pattern = |axis: usize| -> Option<Vec<bool>> {
            let axis = (0..=axis).rfind(|&axis| result[axis] != 1).or((0..rank).find(|&axis| result[axis] != 1))?;
            let repeats = |dim: &Dim| (*dim == 1 || *dim == result[axis]).then_some(*dim == 1);
            operands.iter().map(|&operand| repeats(&b.shape(operand)[axis])).collect()
        };
        runs(rank, |a, next| result[next] == 1 || (pattern(a).is_some() && pattern(a) == pattern(next)))
    };
    let (mut operands, mut spread) = (site.inputs.to_vec(), 0);
    while runs_of(b, &operands).len() + own > limit && spread < rank {
        spread += 1;
        operands = broadcast_leading_axes(b, site.inputs, result, spread)?;
    }
    let runs = runs_of(b, &operands);
    let operands = operands.into_iter().map(|operand| merged(b, operand, &runs)).collect::<Result<Vec<_>>>()?;
    emit_instead(b, site, site.op.clone(), &operands)
}

fn transpose(b: &mut Builder, x: Value, perm: &[usize], limit: usize) -> Result<Value> {
    let shape = b.shape(x).clone();
    let kept: Vec<usize> = (0..perm.len()).filter(|&axis| shape[axis] != 1).collect();
    let order: Vec<usize> = perm.iter().filter_map(|axis| kept.binary_search(axis).ok()).collect();
    let places = permutation::inverse(&order);
    let runs = runs(kept.len(), |a, next| places[a] + 1 == places[next]);
    let order: Vec<usize> = order.iter().filter_map(|&axis| runs.iter().position(|run| run.start == axis)).collect();
    let sizes: Vec<Dim> = runs.iter().map(|run| kept[run.clone()].iter().map(|&axis| &shape[axis]).product()).collect();
    if order.len() <= limit {
        let merged = b.reshape(x, sizes)?;
        return b.transpose(merged, &order);
    }
    // Bring the axes to the front one at a time, until what is left fits.
    let mut waiting: Vec<usize> = (0..order.len()).collect();
    let size = |axes: &[usize]| axes.iter().map(|&axis| &sizes[axis]).product::<Dim>();
    let (mut x, mut placed) = (x, 0);
    while waiting.len() >= limit {
        let at = waiting.partition_point(|&axis| axis < order[placed]);
        if at > 0 {
            let blocks = [&order[..placed], &waiting[..at], &waiting[at..=at], &waiting[at + 1..]].map(size);
            let blocks = b.reshape(x, blocks)?;
            x = b.transpose(blocks, &[0, 2, 1, 3])?;
        }
        waiting.remove(at);
        placed += 1;
    }
    let rest = waiting.iter().map(|&axis| sizes[axis].clone());
    let x = b.reshape(x, [size(&order[..placed])].into_iter().chain(rest).collect::<Shape>())?;
    let rest = order[placed..].iter().map(|axis| 1 + waiting.partition_point(|other| other < axis));
    b.transpose(x, &[0].into_iter().chain(rest).collect::<Vec<_>>())
}

/// For an op that treats each axis by itself: merges those that it leaves alone, and takes the others a few at a time.
fn axis_by_axis(b: &mut Builder, site: Site, limit: usize) -> Result<Value> {
    let (mut x, result) = (site.inputs[0], &site.types[0].shape);
    let mut shape = b.shape(x).clone();
    let changes = |axis: &usize| match site.op {
        Op::Slice(spans) => !spans[*axis].is_whole(&shape[*axis]),
        _ => shape[*axis] != result[*axis],
    };
    let mut pending: Vec<usize> = (0..shape.len()).filter(changes).collect();
    let merges_changed = matches!(site.op, Op::Reduce { .. });
    let runs_for = |now: &[usize]| {
        runs(result.len(), |a, next| now.contains(&a) == now.contains(&next) && (merges_changed || !now.contains(&a)))
    };
    while !pending.is_empty() {
        let count = (1..=pending.len()).rfind(|&count| runs_for(&pending[..count]).len() <= limit).unwrap_or(1);
        let now: Vec<usize> = pending.drain(..count).collect();
        let (runs, whole) = (runs_for(&now), b.reshape(x, &shape)?);
        let operand = merged(b, whole, &runs)?;
        let changed: Vec<Option<usize>> =
            runs.iter().map(|run| now.contains(&run.start).then_some(run.start)).collect();
        let axes: Vec<usize> = (0..runs.len()).filter(|&axis| changed[axis].is_some()).collect();
        let op = site.op.with_axes(&changed, b.shape(operand)).or_else(|| site.op.along(&axes));
        let op = op.expect("it changes each axis by itself, or reduces some");
        x = emit_instead(b, site, op, &[&[operand], &site.inputs[1..]].concat())?;
        now.iter().for_each(|&axis| shape[axis] = result[axis].clone());
    }
    Ok(x)
}

fn along_one_axis(b: &mut Builder, site: Site, axis: usize) -> Result<Vec<Value>> {
    let op = site.op.along(&[1]).expect("it works along one axis");
    // A last axis stays the last.
    let kept = if axis + 1 == b.rank(site.inputs[0]) { 2 } else { 3 };
    let operands = site.inputs.iter().map(|&operand| b.reshape(operand, &around(b.shape(operand), axis)[..kept]));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    b.emit_like(op, &operands, site.types)
}
