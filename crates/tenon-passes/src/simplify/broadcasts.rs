//! Repeating elements and reshaping happen last, if at all, so that element-wise ops meet their producers.

use tenon_ir::{Builder, Dim, Op, Shape, Value};

use crate::rules::*;

pub(super) const RULES: &[Rule] =
    rules![exact(tile_as_broadcast), exact(merge_broadcasts), exact(broadcast_last), exact(reshape_last)];

fn tile_as_broadcast(b: &mut Builder, at: At) -> Match {
    let (Op::Tile(counts), &[x]) = (at.op, at.inputs) else { return Err(Miss) };
    require(counts.iter().zip(b.shape(x)).all(|(count, size)| *count == 1 || *size == 1))?;
    Ok(b.broadcast(x, at.shape())?)
}

fn unbroadcast(b: &Builder, value: Value) -> Value {
    b.producer(value).filter(|node| matches!(node.op, Op::Broadcast(_))).map_or(value, |node| node.inputs[0])
}

fn merge_broadcasts(b: &mut Builder, at: At) -> Match {
    require(matches!(at.op, Op::Broadcast(_)))?;
    let source = unbroadcast(b, at.inputs[0]);
    require(source != at.inputs[0])?;
    at.on(b, &[source])
}

/// Element-wise ops broadcast by themselves.
fn broadcast_last(b: &mut Builder, at: At) -> Match {
    require(at.op.is_elementwise())?;
    let operands: Vec<Value> = at.inputs.iter().map(|&operand| unbroadcast(b, operand)).collect();
    require(operands != at.inputs)?;
    let result = at.on(b, &operands)?;
    Ok(b.broadcast(result, at.shape())?)
}

/// `f(reshape(x), constant)` is `reshape(f(x, constant))`, where that lets `f` fuse with a layer or saves a reshape.
fn reshape_last(b: &mut Builder, at: At) -> Match {
    require(at.op.is_elementwise())?;
    let reshaped = single_use(b, at.inputs[0])?;
    let (Op::Reshape(shape), &[x]) = (&reshaped.op, reshaped.inputs.as_slice()) else { return Err(Miss) };
    let (source, inner) = (b.shape(x).clone(), producer(b, x)?.op);
    let is_layer = inner.is_weighted();
    require(shape == at.shape() && b.uses(x) == 1 && (is_layer || inner.is_elementwise()))?;
    let mut operands = vec![x];
    for &operand in &at.inputs[1..] {
        b.as_constant(operand).ok_or(Miss)?;
        let before = shape_before(b.shape(operand), shape, &source)?;
        operands.push(b.reshape(operand, before)?);
    }
    let result = at.on(b, &operands)?;
    Ok(b.reshape(result, shape)?)
}

/// The shape in which an operand that broadcasts to `reshaped` meets the same elements of `source`.
fn shape_before(operand: &Shape, reshaped: &Shape, source: &Shape) -> Match<Shape> {
    let mut before = Shape::from(vec![Dim::ONE; source.len()]);
    for (axis, size) in operand.iter().enumerate().filter(|(_, size)| **size != 1) {
        let inner = |shape: &Shape, axis: usize| shape[axis + 1..].iter().product::<Dim>();
        let same = |&other: &usize| source[other] == *size && inner(source, other) == inner(reshaped, axis);
        before[(0..source.len()).find(same).ok_or(Miss)?] = size.clone();
    }
    Ok(before)
}
