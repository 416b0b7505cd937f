//! Scatters at positions that are known, as exporters write an assignment to a slice.

use std::collections::{BTreeSet, HashMap};

use tenon_ir::op::{Binary, Combine, Span};
use tenon_ir::{Builder, DType, Dim, Op, Tensor, Value, permutation};

use crate::rules::*;

pub(super) const RULES: &[Rule] = rules![exact(scatter_at_known_positions), exact(update_between_transposes)];

/// Bounds on the work of computing the positions, which folding has left because they are larger than their parts.
const MAX_NODES: usize = 128;
const MAX_ELEMENTS: usize = 1 << 24;

/// ScatterND indexes leading axes, so an exporter moves another axis to the front and back.
fn update_between_transposes(b: &mut Builder, at: At) -> Match {
    let Op::Transpose(back) = at.op else { return Err(Miss) };
    let update = single_use(b, at.inputs[0])?;
    let Op::UpdateSlice { starts } = &update.op else { return Err(Miss) };
    let whole = producer(b, update.inputs[0])?;
    require(whole.op == Op::Transpose(permutation::inverse(back)))?;
    let part = b.transpose(update.inputs[1], back)?;
    Ok(b.emit(Op::UpdateSlice { starts: permutation::apply(starts, back) }, &[whole.inputs[0], part])?)
}

/// A block of positions becomes an update of a slice. Others become one constant number each.
fn scatter_at_known_positions(b: &mut Builder, at: At) -> Match {
    let (&Op::ScatterNd(combine), &[x, indices, updates]) = (at.op, at.inputs) else { return Err(Miss) };
    let shape = b.shape(x).sizes().ok_or(Miss)?;
    require(!b.ty(x).is_quantized())?;
    let known = computed(b, indices)?;
    let depth = known.shape().last().copied().filter(|&depth| depth > 0 && !known.is_empty()).ok_or(Miss)?;
    let coordinates = known.to_i64s();
    let positions: Vec<&[i64]> = coordinates.chunks(depth).collect();
    require(positions.iter().all(|it| it.iter().zip(&shape).all(|(&at, &size)| (0..size as i64).contains(&at))))?;

    if let Some(block) = as_block(&positions) {
        let spans: Vec<Span> = block.into_iter().chain(b.shape(x)[depth..].iter().map(Span::whole)).collect();
        let starts = spans.iter().map(|span| span.start.clone()).collect();
        let old = b.emit(Op::Slice(spans), &[x])?;
        let updates = b.reshape(updates, b.shape(old).clone())?;
        let new = match combine {
            Combine::Replace => updates,
            Combine::Add => b.binary(Binary::Add, old, updates)?,
            Combine::Mul => b.binary(Binary::Mul, old, updates)?,
            Combine::Min | Combine::Max => return Err(Miss),
        };
        return Ok(b.emit(Op::UpdateSlice { starts }, &[x, new])?);
    }
    let (height, width) = (shape[..depth].iter().product::<usize>(), shape[depth..].iter().product::<usize>());
    require(b.as_constant(indices).is_none() && i32::try_from(height).is_ok() && i32::try_from(width).is_ok())?;
    let row = |position: &&[i64]| position.iter().zip(&shape).fold(0, |row, (at, &size)| row * size as i64 + at);
    let rows = b.constant(Tensor::from_i64s(DType::I32, [positions.len(), 1], positions.iter().map(row)));
    let operands = [b.reshape(x, [height, width])?, rows, b.reshape(updates, [positions.len(), width])?];
    let scattered = at.on(b, &operands)?;
    Ok(b.reshape(scattered, at.shape())?)
}

/// The spans of a block, if the positions are all of its own, in row-major order.
fn as_block(positions: &[&[i64]]) -> Option<Vec<Span>> {
    let (first, last) = (positions.first()?, positions.last()?);
    let sizes = first.iter().zip(*last).map(|(first, last)| last - first + 1);
    let lies_inside = |position: &&[i64]| (0..first.len()).all(|at| (first[at]..=last[at]).contains(&position[at]));
    let is_block = positions.iter().all(lies_inside)
        && positions.is_sorted_by(|earlier, later| earlier < later)
        && sizes.clone().product::<i64>() == positions.len() as i64;
    is_block.then(|| first.iter().zip(sizes).map(|(&start, size)| Span::new(start, size)).collect())
}

/// The elements of a value that follows from constants alone.
fn computed(b: &Builder, value: Value) -> Match<Tensor> {
    let (mut pending, mut nodes) = (vec![value], BTreeSet::new());
    while let Some(value) = pending.pop() {
        let (id, node) = b.producer_id(value).zip(b.producer(value)).ok_or(Miss)?;
        let is_small = |&result: &Value| b.shape(result).elements().size().is_some_and(|count| count <= MAX_ELEMENTS);
        let is_known = node.op.is_deterministic() && node.op.dims().into_iter().all(|dim: &Dim| dim.known().is_some());
        require(is_known && node.outputs.iter().all(is_small) && nodes.len() < MAX_NODES)?;
        if nodes.insert(id) {
            pending.extend(&node.inputs);
        }
    }
    let mut tensors: HashMap<Value, Tensor> = HashMap::new();
    for node in nodes.into_iter().map(|id| &b.nodes()[id.index()]) {
        let operands: Vec<&Tensor> = node.inputs.iter().map(|input| &tensors[input]).collect();
        let types: Vec<_> = b.types(&node.outputs).into_iter().cloned().collect();
        let results = tenon_eval::evaluate(&node.op, &operands, &types).map_err(|_| Miss)?;
        tensors.extend(node.outputs.iter().copied().zip(results));
    }
    tensors.remove(&value).ok_or(Miss)
}
