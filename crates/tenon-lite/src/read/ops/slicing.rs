//! Operators that read or write a part of each axis.

use tenon_ir::op::Span;
use tenon_ir::{Builder, Dim, Op, Result, Value, ensure};
use tenon_ops::Subscript;

use super::shapes::or_rest;
use crate::read::node::Node;
use crate::schema::StridedSliceOptions;

pub(super) fn slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (sizes, starts) = (b.as_dims(node.input(2)?)?, b.as_sizes(node.input(1)?)?);
    ensure!(starts.len() == b.rank(x) && sizes.len() == b.rank(x), "it must have a start and a size for each axis");
    let span = |((start, len), size): ((&Dim, &Dim), &Dim)| Ok(Span::new(start, or_rest(len, || Ok(size - start))?));
    let spans = starts.iter().zip(&sizes).zip(b.shape(x)).map(span).collect::<Result<_>>()?;
    b.emit(Op::Slice(spans), &[x])
}

/// Converters write an item of a tensor list as a join of what is before it, the item, and what is after it.
/// As an update, that has a known shape although the position is not known.
pub(super) fn replaced_slice(b: &mut Builder, parts: &[Value], axis: usize) -> Option<Result<Value>> {
    let &[before, item, after] = parts else { return None };
    let (before, after) = (b.producer(before)?, b.producer(after)?);
    let (Op::Slice(head), Op::Slice(tail), &[list]) = (&before.op, &after.op, &before.inputs[..]) else { return None };
    let (shape, end) = (b.shape(list), &tail.get(axis)?.start);
    let start = end - b.shape(item).get(axis)?;
    let only = |span: Span| {
        let mut spans: Vec<Span> = shape.iter().map(Span::whole).collect();
        spans[axis] = span;
        spans
    };
    let is_update = *after.inputs == [list]
        && start.known().is_none()
        && b.ty(item).element() == b.ty(list).element()
        && b.rank(item) == shape.len()
        && b.shape(item).with(axis, &shape[axis]) == *shape
        && *head == only(Span::new(0, or_rest(&start, || Ok(shape[axis].clone())).ok()?))
        && *tail == only(Span::new(end, &shape[axis] - end));
    let starts = (0..shape.len()).map(|other| if other == axis { start.clone() } else { Dim::ZERO }).collect();
    is_update.then(|| b.emit(Op::UpdateSlice { starts }, &[list, item]))
}

pub(super) fn strided_slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let options = node.options::<StridedSliceOptions>();
    let subscript = Subscript {
        begins: b.as_dims(node.input(1)?)?,
        ends: b.as_dims(node.input(2)?)?,
        strides: node.integers(b, 3)?,
        begin_mask: options.begin_mask.into(),
        end_mask: options.end_mask.into(),
        ellipsis_mask: options.ellipsis_mask.into(),
        new_axis_mask: options.new_axis_mask.into(),
        shrink_axis_mask: options.shrink_axis_mask.into(),
        ends_are_offsets: options.offset,
    };
    subscript.apply(b, node.input(0)?)
}

/// A start is moved so that the update fits.
pub(super) fn dynamic_update_slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, update) = (node.on_result_scale(b, node.input(0)?)?, node.on_result_scale(b, node.input(1)?)?);
    let starts = b.as_dims(node.input(2)?)?;
    let room = b.shape(x).iter().zip(b.shape(update)).map(|(size, len)| size - len);
    let starts = starts.iter().zip(room).map(|(start, room)| start.clamp(0, room)).collect();
    b.emit(Op::UpdateSlice { starts }, &[x, update])
}

pub(super) fn reverse(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axes = node.axes(b, 1, b.rank(x))?;
    let span = |(axis, size): (usize, &Dim)| match axes.contains(&axis) {
        true => Span { start: size - 1, len: size.clone(), step: -1 },
        false => Span::whole(size),
    };
    b.emit(Op::Slice(b.shape(x).iter().enumerate().map(span).collect()), &[x])
}
