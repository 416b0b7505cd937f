//! Slices.

use tenon_ir::op::{Combine, Span};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, ensure};
use tenon_ops::{Shorthands, Subscript};

use super::{Operator, index, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Slice", slice),
    one("StridedSlice", |b, node| subscript(b, node)?.apply(b, node.input(0)?)),
    one("TensorStridedSliceUpdate", |b, node| assign_slice(b, node, node.input(0)?)),
    one("XlaDynamicSlice", dynamic_slice),
    one("XlaDynamicUpdateSlice", dynamic_update_slice),
];

fn for_each_axis(b: &Builder, x: Value, dims: Vec<Dim>) -> Result<Vec<Dim>> {
    ensure!(dims.len() == b.rank(x), "{} bounds do not fit {}", dims.len(), b.ty(x));
    Ok(dims)
}

/// A size of -1 means all that is left.
fn slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, starts, sizes] = node.operands()?;
    let (starts, sizes) = (b.as_sizes(starts)?, b.as_dims(sizes)?);
    let bounds = for_each_axis(b, x, starts)?.into_iter().zip(for_each_axis(b, x, sizes)?);
    let span = |((start, size), dim): ((Dim, Dim), &Dim)| {
        let len = &size + size.one_if_negative() * (dim - &start + 1);
        Span::new(start, len)
    };
    b.emit(Op::Slice(bounds.zip(b.shape(x)).map(span).collect()), &[x])
}

fn subscript(b: &mut Builder, node: &Node) -> Result<Subscript> {
    Ok(Subscript {
        begins: b.as_dims(node.input(1)?)?,
        ends: b.as_dims(node.input(2)?)?,
        strides: b.known_ints(node.input(3)?, "the list of strides")?,
        begin_mask: node.int("begin_mask", 0)?,
        end_mask: node.int("end_mask", 0)?,
        ellipsis_mask: node.int("ellipsis_mask", 0)?,
        new_axis_mask: node.int("new_axis_mask", 0)?,
        shrink_axis_mask: node.int("shrink_axis_mask", 0)?,
        ends_are_offsets: false,
    })
}

/// `x` with the node's last operand written to a strided slice of it.
pub(super) fn assign_slice(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    let (spans, shape) = subscript(b, node)?.spans(b.shape(x))?;
    let update = b.broadcast(node.input(4)?, shape)?;
    if spans.iter().all(|span| span.step == 1) {
        let update = b.reshape(update, spans.iter().map(|span| &span.len).collect::<Shape>())?;
        return b.emit(Op::UpdateSlice { starts: spans.into_iter().map(|span| span.start).collect() }, &[x, update]);
    }
    // The same slice of all positions tells where each element of the update goes.
    let (whole, count) = (b.shape(x).clone(), b.shape(update).elements());
    let positions = b.iota(DType::I32, whole.elements()).and_then(|all| b.reshape(all, &whole))?;
    let positions = b.emit(Op::Slice(spans), &[positions])?;
    let flat =
        [b.reshape(x, [whole.elements()])?, b.reshape(positions, [&count, &Dim::ONE])?, b.reshape(update, [count])?];
    let written = index::scatter(b, Combine::Replace, flat)?;
    b.reshape(written, whole)
}

/// XLA moves a window that would leave the tensor back inside it.
fn clamped_starts(b: &mut Builder, x: Value, starts: Value, sizes: &[Dim]) -> Result<Vec<Dim>> {
    let starts = b.as_dims(starts).and_then(|starts| for_each_axis(b, x, starts))?;
    Ok(starts.iter().zip(sizes).zip(b.shape(x)).map(|((start, size), dim)| start.clamp(0, dim - size)).collect())
}

fn dynamic_slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, starts, sizes] = node.operands()?;
    let sizes = b.as_sizes(sizes)?;
    let starts = clamped_starts(b, x, starts, &sizes)?;
    b.emit(Op::Slice(starts.into_iter().zip(sizes).map(|(start, len)| Span::new(start, len)).collect()), &[x])
}

fn dynamic_update_slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, update, starts] = node.operands()?;
    let starts = clamped_starts(b, x, starts, &b.shape(update).clone())?;
    b.emit(Op::UpdateSlice { starts }, &[x, update])
}
