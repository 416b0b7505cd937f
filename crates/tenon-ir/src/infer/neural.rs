//! Convolutions, products and the other layers.

use super::{is_real, per_tensor};
use crate::limits::MAX_DIM;
use crate::op::WindowAxis;
use crate::{DType, Dim, Result, Shape, Type, bail, ensure, limit};

/// The input and the weights, once their types and the bias are found to fit.
fn weighted<'a>(operands: &[&'a Type]) -> Result<[&'a Type; 2]> {
    let (&[x, weights] | &[x, weights, _]) = operands else { bail!("expected an input, weights and perhaps a bias") };
    ensure!(per_tensor(x)?.rank() > 0 && weights.rank() > 1, "the ranks are too low");
    let alike = if weights.is_quantized() { is_real(x) } else { weights.element() == x.element() };
    ensure!(alike, "the input and the weights have different types");
    if let Some(bias) = operands.get(2) {
        ensure!(bias.shape.may_equal(&weights.shape[..1]), "expected a bias of shape [{}]", weights.shape[0]);
        ensure!(x.is_quantized() || bias.dtype == x.dtype, "the input and the bias have different types");
    }
    Ok([x, weights])
}

/// The shape after a window has moved over the spatial axes.
fn slid(x: &Type, window: &[WindowAxis], output: fn(&WindowAxis, &Dim) -> Dim) -> Result<Shape> {
    ensure!(
        x.rank() == window.len() + 2,
        "a window of {} axes needs an input of rank {}",
        window.len(),
        window.len() + 2
    );
    let mut shape = x.shape.clone();
    for (axis, size) in window.iter().zip(&mut shape[1..]) {
        let in_range = |number: usize| (1..=MAX_DIM as usize).contains(&number);
        let valid = [axis.size, axis.stride, axis.dilation, axis.span()].into_iter().all(in_range);
        limit!(valid, "a window's size, stride and dilation must be from 1 to {MAX_DIM}");
        let huge = |width: &Dim| width.known().is_some_and(|width| width.unsigned_abs() > MAX_DIM as u64);
        limit!(!huge(&axis.before) && !huge(&axis.after), "the padding is above the limit of {MAX_DIM}");
        let positions = output(axis, size);
        ensure!(!positions.is_below(0), "a window of {} does not fit an axis of {size}", axis.span());
        *size = positions;
    }
    Ok(shape)
}

fn no_negative_padding(window: &[WindowAxis]) -> Result<()> {
    ensure!(!window.iter().any(|axis| axis.before.is_below(0) || axis.after.is_below(0)), "the padding is negative");
    Ok(())
}

fn convolved(
    operands: &[&Type],
    window: &[WindowAxis],
    groups: usize,
    output: fn(&WindowAxis, &Dim) -> Dim,
) -> Result<Type> {
    let [x, weights] = weighted(operands)?;
    let (shape, last) = (slid(x, window, output)?, x.rank() - 1);
    let taps: Shape = window.iter().map(|axis| axis.size).collect();
    let fits = weights.rank() == x.rank() && taps.may_equal(&weights.shape[1..last]);
    ensure!(fits, "the weights do not have the window's size, {taps}");
    let (outputs, inputs) = (&weights.shape[0], &weights.shape[last] * groups);
    ensure!(groups > 0 && outputs.floor_mod(groups).may_equal(0), "{outputs} filters do not form {groups} groups");
    ensure!(inputs.may_equal(&x.shape[last]), "the weights expect {inputs} channels, not {}", x.shape[last]);
    Ok(x.with_shape(shape.with(last, outputs)))
}

pub(super) fn conv(operands: &[&Type], window: &[WindowAxis], groups: usize) -> Result<Type> {
    no_negative_padding(window)?;
    convolved(operands, window, groups, WindowAxis::output)
}

pub(super) fn conv_transpose(operands: &[&Type], window: &[WindowAxis], groups: usize) -> Result<Type> {
    convolved(operands, window, groups, WindowAxis::transposed_output)
}

pub(super) fn pool(x: &Type, window: &[WindowAxis]) -> Result<Type> {
    no_negative_padding(window)?;
    Ok(per_tensor(x)?.with_shape(slid(x, window, WindowAxis::output)?))
}

pub(super) fn fully_connected(operands: &[&Type]) -> Result<Type> {
    let [x, weights] = weighted(operands)?;
    let last = x.rank() - 1;
    ensure!(weights.rank() == 2 && weights.shape[1].may_equal(&x.shape[last]), "the weights do not fit the input");
    Ok(x.with_shape(x.shape.with(last, &weights.shape[0])))
}

pub(super) fn matmul([a, b]: [&Type; 2], transposed: [bool; 2]) -> Result<Type> {
    ensure!(a.rank() == b.rank() && a.rank() >= 2, "expected equal ranks of at least 2");
    ensure!(a.element() == b.element() || (b.is_quantized() && is_real(a)), "the operands have different types");
    let batch = a.rank() - 2;
    let matrix = |x: &Type, swap: bool| [swap, !swap].map(|second| x.shape[batch + usize::from(second)].clone());
    let ([rows, a_depth], [b_depth, columns]) = (matrix(a, transposed[0]), matrix(b, transposed[1]));
    ensure!(a_depth.may_equal(&b_depth), "the inner sizes {a_depth} and {b_depth} differ");
    let mut shape = Shape::from(&a.shape[..batch]).broadcast(&b.shape[..batch].into())?;
    shape.extend([rows, columns]);
    Ok(per_tensor(a)?.with_shape(shape))
}

pub(super) fn lookup([table, indices]: [&Type; 2]) -> Result<Type> {
    let has_scales = table.blocks().is_some() || table.quantized_axis() == Some(0);
    ensure!(table.dtype == DType::I8 && table.rank() == 2 && has_scales, "expected a matrix with scales for each row");
    ensure!(matches!(indices.dtype, DType::I32 | DType::I64) && !indices.is_quantized(), "expected integer indices");
    Ok(Type::new(DType::F32, indices.shape.iter().chain(&table.shape[1..]).collect::<Shape>()))
}

pub(super) fn attention([queries, keys, values]: [&Type; 3], window: usize) -> Result<Type> {
    ensure!([queries, keys, values].iter().all(|x| x.dtype == DType::F32 && x.rank() == 4), "expected f32 of rank 4");
    let is_shared = |axis: usize| queries.shape[axis].may_equal(&keys.shape[axis]);
    ensure!(keys.shape.may_equal(&values.shape) && is_shared(0) && is_shared(3), "the cache does not fit the queries");
    let heads = queries.shape[2].size().zip(keys.shape[1].size());
    ensure!(heads.is_some_and(|(all, cached)| all.is_multiple_of(cached)), "the heads do not form equal groups");
    ensure!(window > 0, "the window is empty");
    Ok(queries.clone())
}

pub(super) fn resize(x: &Type, [height, width]: &[Dim; 2]) -> Result<Type> {
    let [n, h, w, c] = per_tensor(x)?.shape.as_slice() else { bail!("expected rank 4") };
    ensure!(*h != 0 && *w != 0, "the image is empty");
    Ok(x.with_shape([n, height, width, c]))
}

pub(super) fn non_max_suppression(operands: [&Type; 4], max: &Dim) -> Result<Vec<Type>> {
    let [boxes, scores, iou_threshold, score_threshold] = operands;
    let fits = operands.iter().all(|ty| ty.dtype.is_float())
        && scores.rank() == 1
        && boxes.shape.may_equal(&[scores.shape[0].clone(), 4.into()])
        && iou_threshold.rank() + score_threshold.rank() == 0;
    ensure!(fits, "expected float boxes [n,4], scores [n] and two scalars");
    Ok(vec![Type::new(DType::I32, [max]), Type::new(DType::I32, Shape::SCALAR)])
}
