//! Slices.

use tenon_import::Shorthands;
use tenon_ir::op::{Combine, Span};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value, ensure, error};

use super::{Operator, index, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Slice", slice),
    one("StridedSlice", strided_slice),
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
        let len = &size + operands::is_negative(&size) * (dim - &start + 1);
        Span::new(start, len)
    };
    b.emit(Op::Slice(bounds.zip(b.shape(x)).map(span).collect()), &[x])
}

/// A span for each axis of `x`, and the result's shape, which may gain and lose axes of size 1.
fn strided_spans(b: &mut Builder, node: &Node, x: Value) -> Result<(Vec<Span>, Shape)> {
    let (begin, end) = (b.as_dims(node.input(1)?)?, b.as_dims(node.input(2)?)?);
    let strides = b.known_ints(node.input(3)?, "the list of strides")?;
    let count = strides.len();
    ensure!(begin.len() == count && end.len() == count && count < 64, "begin, end and strides must be equally long");
    let mask = |name| node.int(name, 0).map(|bits| move |entry: usize| bits >> entry & 1 == 1);
    let (open_begin, open_end, shrinks) = (mask("begin_mask")?, mask("end_mask")?, mask("shrink_axis_mask")?);
    let (is_ellipsis, is_new) = (mask("ellipsis_mask")?, mask("new_axis_mask")?);
    ensure!((0..count).filter(|&entry| is_ellipsis(entry)).count() <= 1, "a slice may have only one ellipsis");

    let too_many = || error!("the slice has more entries than {} has axes", b.ty(x));
    let indexed = (0..count).filter(|&entry| !is_ellipsis(entry) && !is_new(entry)).count();
    let skipped = b.rank(x).checked_sub(indexed).ok_or_else(too_many)?;
    let (mut dims, mut spans, mut shape) = (b.shape(x).iter(), Vec::new(), Shape::SCALAR);
    // Without an ellipsis, one is implied at the end.
    for entry in 0..=count {
        if entry == count || is_ellipsis(entry) {
            for dim in dims.by_ref().take(skipped) {
                spans.push(Span::whole(dim));
                shape.push(dim.clone());
            }
        } else if is_new(entry) {
            shape.push(Dim::ONE);
        } else {
            let (dim, start) = (dims.next().ok_or_else(too_many)?, &begin[entry]);
            ensure!(strides[entry] != 0, "a stride is 0");
            if shrinks(entry) {
                spans.push(Span::new(start + operands::is_negative(start) * dim, 1));
            } else {
                let (start, end) =
                    ((!open_begin(entry)).then(|| start.clone()), (!open_end(entry)).then(|| end[entry].clone()));
                let span = Span::python(dim, start, end, strides[entry]);
                shape.push(span.len.clone());
                spans.push(span);
            }
        }
    }
    Ok((spans, shape))
}

fn strided_slice(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (spans, shape) = strided_spans(b, node, x)?;
    let sliced = b.emit(Op::Slice(spans), &[x])?;
    b.reshape(sliced, shape)
}

/// `x` with the node's last operand written to a strided slice of it.
pub(super) fn assign_slice(b: &mut Builder, node: &Node, x: Value) -> Result<Value> {
    let (spans, shape) = strided_spans(b, node, x)?;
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
