//! Ops that only move elements.

use super::{along, per_tensor, unify};
use crate::op::{PadMode, Span};
use crate::{DType, Dim, Quant, Result, Shape, Type, bail, ensure, error, permutation};

/// `x` under another shape, in which `locate` finds the axis that has the scales.
fn moved(x: &Type, shape: Shape, locate: impl FnOnce(usize, &Shape) -> Option<usize>) -> Result<Type> {
    let (Some(quant), Some(axis)) = (&x.quant, x.quantized_axis()) else { return Ok(x.with_shape(shape)) };
    let axis = locate(axis, &shape).ok_or_else(|| error!("the axis that has the scales would be lost"))?;
    let quant = Quant::per_axis(quant.scales.clone(), quant.zero_points.clone(), axis);
    Ok(Type { dtype: x.dtype, shape, quant: Some(quant) })
}

fn one_for_each_axis<T>(x: &Type, items: &[T]) -> Result<()> {
    ensure!(items.len() == x.rank(), "the attributes describe {} axes", items.len());
    Ok(())
}

pub(super) fn reshape(x: &Type, shape: &Shape) -> Result<Type> {
    x.with_element(x.dtype).with_shape(shape).check()?;
    ensure!(x.shape.elements().may_equal(shape.elements()), "the shape {shape} holds another number of elements");
    moved(x, shape.clone(), |axis, shape| {
        let outer = |shape: &Shape, axis| shape.iter().take(axis).product::<Dim>();
        (0..shape.len()).find(|&new| shape[new] == x.shape[axis] && outer(shape, new) == outer(&x.shape, axis))
    })
}

pub(super) fn transpose(x: &Type, perm: &[usize]) -> Result<Type> {
    ensure!(perm.len() == x.rank() && permutation::is_valid(perm), "{perm:?} is not an order of the axes");
    moved(x, permutation::apply(&x.shape, perm).into(), |axis, _| perm.iter().position(|&other| other == axis))
}

pub(super) fn broadcast(x: &Type, shape: &Shape) -> Result<Type> {
    one_for_each_axis(x, shape)?;
    let fits = x.shape.iter().zip(shape).all(|(from, to)| from.may_equal(1) || from.may_equal(to));
    ensure!(fits, "it does not broadcast to {shape}");
    Ok(per_tensor(x)?.with_shape(shape))
}

pub(super) fn slice(x: &Type, spans: &[Span]) -> Result<Type> {
    one_for_each_axis(x, spans)?;
    for (Span { start, len, step }, size) in spans.iter().zip(&x.shape) {
        let outside = |position: &Dim| position.is_below(0) || size.is_at_most(position);
        let leaves = len.is_at_least(1) && (outside(start) || outside(&(start + (len - 1) * *step)));
        ensure!(*step != 0 && !leaves, "{len} positions from {start} in steps of {step} leave an axis of {size}");
    }
    let shape = spans.iter().map(|span| &span.len).collect();
    moved(x, shape, |axis, _| spans[axis].is_whole(&x.shape[axis]).then_some(axis))
}

pub(super) fn concat(operands: &[&Type], axis: usize) -> Result<Type> {
    let Some((first, others)) = operands.split_first() else { bail!("there is nothing to join") };
    let mut ty = along(first, &[axis])?;
    for other in others {
        let alike = per_tensor(other)?.dtype == ty.dtype && other.is_quantized() == ty.is_quantized();
        ensure!(alike && other.rank() == ty.rank(), "the operands have different types or ranks");
        for (position, (dim, next)) in ty.shape.iter_mut().zip(&other.shape).enumerate() {
            let joined = if position == axis { Some(&*dim + next) } else { unify(dim, next) };
            *dim = joined.ok_or_else(|| error!("the operands differ on axis {position}, and are joined on {axis}"))?;
        }
    }
    Ok(ty)
}

pub(super) fn split(x: &Type, axis: usize, sizes: &[Dim]) -> Result<Vec<Type>> {
    let total = &along(x, &[axis])?.shape[axis];
    let fits = !sizes.is_empty() && total.may_equal(sizes.iter().sum::<Dim>());
    ensure!(fits, "the sizes {} do not add up to {total}", Shape::from(sizes.to_vec()));
    Ok(sizes.iter().map(|size| x.with_shape(x.shape.with(axis, size))).collect())
}

pub(super) fn pad(operands: &[&Type], mode: PadMode, widths: &[[Dim; 2]]) -> Result<Type> {
    let x = match (operands, mode) {
        ([x], _) => x,
        ([x, fill], PadMode::Constant) if fill.dtype == x.dtype && fill.rank() == 0 => x,
        _ => bail!("expected a tensor and, for a constant, at most a scalar of its type"),
    };
    one_for_each_axis(x, widths)?;
    for (pair, size) in widths.iter().zip(&x.shape) {
        let too_wide = |width: &Dim| match mode {
            PadMode::Constant => false,
            PadMode::Reflect => width.is_at_least(1) && size.is_at_most(width),
            PadMode::Symmetric => size.is_below(width),
        };
        let fits = pair.iter().all(|width| !width.is_below(0) && !too_wide(width));
        ensure!(fits, "an axis of {size} cannot have {mode} padding of {pair:?}");
    }
    let shape = widths.iter().zip(&x.shape).map(|([before, after], size)| before + size + after).collect();
    moved(x, shape, |axis, _| widths[axis].iter().all(|width| *width == 0).then_some(axis))
}

pub(super) fn tile(x: &Type, counts: &[Dim]) -> Result<Type> {
    one_for_each_axis(x, counts)?;
    ensure!(!counts.iter().any(|count| count.is_below(0)), "a count is negative");
    Ok(per_tensor(x)?.with_shape(x.shape.iter().zip(counts).map(|(size, count)| size * count).collect::<Shape>()))
}

fn divided(size: &Dim, parts: Dim) -> Result<Dim> {
    ensure!(parts != 0 && size.floor_mod(&parts).may_equal(0), "an axis of {size} is no multiple of {parts}");
    Ok(size.floor_div(parts))
}

pub(super) fn space_to_depth(x: &Type, block: usize) -> Result<Type> {
    let [n, h, w, c] = per_tensor(x)?.shape.as_slice() else { bail!("expected rank 4") };
    Ok(x.with_shape([n.clone(), divided(h, block.into())?, divided(w, block.into())?, c * block * block]))
}

pub(super) fn depth_to_space(x: &Type, block: usize) -> Result<Type> {
    let [n, h, w, c] = per_tensor(x)?.shape.as_slice() else { bail!("expected rank 4") };
    Ok(x.with_shape([n.clone(), h * block, w * block, divided(c, Dim::from(block) * block)?]))
}

fn index_shape(indices: &Type) -> Result<&Shape> {
    ensure!(matches!(indices.dtype, DType::I32 | DType::I64), "indices must be i32 or i64");
    Ok(&indices.shape)
}

pub(super) fn gather([x, indices]: [&Type; 2], axis: usize, batch_dims: usize) -> Result<Type> {
    let (shape, indices) = (along(x, &[axis])?.shape, index_shape(indices)?);
    let batched =
        batch_dims <= axis.min(indices.len()) && Shape::from(&shape[..batch_dims]).may_equal(&indices[..batch_dims]);
    ensure!(batched, "the operands do not share {batch_dims} batch axes");
    Ok(x.with_shape([&shape[..axis], &indices[batch_dims..], &shape[axis + 1..]].concat()))
}

pub(super) fn gather_nd([x, indices]: [&Type; 2]) -> Result<Type> {
    let Some((depth, outer)) = index_shape(indices)?.split_last() else { bail!("the indices are a scalar") };
    let inner = depth.size().and_then(|depth| x.shape.get(depth..));
    let inner = inner.ok_or_else(|| error!("each index has {depth} coordinates"))?;
    Ok(per_tensor(x)?.with_shape([outer, inner].concat()))
}

pub(super) fn scatter_nd([x, indices, updates]: [&Type; 3]) -> Result<Type> {
    let expected = gather_nd([x, indices])?;
    ensure!(
        updates.element() == x.element() && updates.shape.may_equal(&expected.shape),
        "expected updates {expected}"
    );
    Ok(x.clone())
}

pub(super) fn update_slice([x, update]: [&Type; 2], starts: &[Dim]) -> Result<Type> {
    one_for_each_axis(x, starts)?;
    ensure!(update.element() == x.element() && update.rank() == x.rank(), "the update has another type or rank");
    let spans: Vec<Span> = starts.iter().zip(&update.shape).map(|(start, len)| Span::new(start, len)).collect();
    slice(x, &spans).map(|_| x.clone())
}
