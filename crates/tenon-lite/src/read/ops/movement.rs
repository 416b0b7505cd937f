//! Operators that join, part, reorder and pad.

use tenon_ir::op::PadMode;
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure, resolve_axis};

use super::slicing::replaced_slice;
use crate::read::node::{Node, activate};
use crate::schema::{ConcatenationOptions, MirrorMode, MirrorPadOptions, PackOptions, UnpackOptions};

pub(super) fn transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let order = node.axes(b, 1, b.rank(x))?;
    b.transpose(x, &order)
}

fn on_result_scale(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.inputs()?.into_iter().map(|part| node.on_result_scale(b, part)).collect()
}

pub(super) fn concatenation(b: &mut Builder, node: &Node) -> Result<Value> {
    let ConcatenationOptions { axis, activation } = node.options();
    // Only the kernel for uint8 rescales.
    let rescales = node.element()?.quant.is_some() && node.result_dtype(0)? == DType::U8;
    let parts = if rescales { node.inputs()? } else { on_result_scale(b, node)? };
    let joined = match b.rank(node.input(0)?) {
        0 => b.stack(&parts, 0)?,
        rank => {
            let axis = resolve_axis(axis.into(), rank)?;
            replaced_slice(b, &parts, axis).unwrap_or_else(|| node.emit(b, Op::Concat { axis }, &parts))?
        }
    };
    activate(b, joined, activation)
}

pub(super) fn pack(b: &mut Builder, node: &Node) -> Result<Value> {
    let axis = resolve_axis(node.options::<PackOptions>().axis.into(), b.rank(node.input(0)?) + 1)?;
    let parts = on_result_scale(b, node)?;
    b.stack(&parts, axis)
}

pub(super) fn unpack(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let x = node.input(0)?;
    let axis = resolve_axis(node.options::<UnpackOptions>().axis.into(), b.rank(x))?;
    let parts = b.split(x, axis, &vec![Dim::ONE; node.results.len()])?;
    parts.into_iter().map(|part| b.squeeze(part, &[axis])).collect()
}

pub(super) fn split(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let (x, parts) = (node.input(1)?, node.results.len());
    let axis = node.axis(b, 0, b.rank(x))?;
    b.split(x, axis, &vec![b.dim(x, axis)?.floor_div(parts); parts])
}

pub(super) fn split_v(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let x = node.input(0)?;
    let (axis, sizes) = (node.axis(b, 2, b.rank(x))?, b.as_dims(node.input(1)?)?);
    let (total, given) = (b.dim(x, axis)?, sizes.iter().sum::<Dim>());
    let size = |size| super::shapes::or_rest(size, || Ok(&total - &given + size));
    b.split(x, axis, &sizes.iter().map(size).collect::<Result<Vec<_>>>()?)
}

pub(super) fn tile(b: &mut Builder, node: &Node) -> Result<Value> {
    let counts = b.as_sizes(node.input(1)?)?;
    b.emit(Op::Tile(counts), &[node.input(0)?])
}

/// A tensor `[axes, 2]` of amounts before and after each axis.
pub(super) fn widths(b: &mut Builder, amounts: Value) -> Result<Vec<[Dim; 2]>> {
    let is_pairs = b.rank(amounts) == 2 && b.shape(amounts)[1] == 2;
    ensure!(is_pairs, "the amounts of padding have the shape {}, not [axes,2]", b.shape(amounts));
    Ok(b.as_sizes(amounts)?.as_chunks().0.to_vec())
}

pub(super) fn pad(b: &mut Builder, node: &Node) -> Result<Value> {
    let op = Op::Pad { mode: PadMode::Constant, widths: widths(b, node.input(1)?)? };
    let mut operands = vec![node.on_result_scale(b, node.input(0)?)?];
    if let Some(fill) = node.optional(2)? {
        let fill = node.on_result_scale(b, fill)?;
        operands.push(b.reshape(fill, [0; 0])?);
    }
    b.emit(op, &operands)
}

pub(super) fn mirror_pad(b: &mut Builder, node: &Node) -> Result<Value> {
    let mode = match node.options::<MirrorPadOptions>().mode {
        MirrorMode::Reflect => PadMode::Reflect,
        MirrorMode::Symmetric => PadMode::Symmetric,
    };
    let widths = widths(b, node.input(1)?)?;
    b.emit(Op::Pad { mode, widths }, &[node.input(0)?])
}
