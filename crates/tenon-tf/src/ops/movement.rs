//! Ops that join, split, pad and reorder.

use tenon_ir::op::PadMode;
use tenon_ir::{Builder, Dim, Op, Result, Value, bail, ensure, resolve_axis};

use super::{Operator, many, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("Concat ConcatV2", concat),
    one("Pack", pack),
    many("Unpack", unpack),
    many("Split", split),
    many("SplitV", split_by_sizes),
    one("Pad PadV2", |b, node| pad(b, node, PadMode::Constant)),
    one("MirrorPad", |b, node| pad(b, node, mirror_mode(node)?)),
    one("Tile", tile),
    one("Transpose ConjugateTranspose", transpose),
    one("ReverseV2", reverse),
    one("ReverseSequence", reverse_sequence),
    one("Roll", roll),
];

/// Each part is a value of its own, whatever the size of the file.
const MAX_PARTS: usize = 1 << 16;

fn concat(b: &mut Builder, node: &Node) -> Result<Value> {
    let inputs = node.inputs()?;
    let Some((&axis, parts)) = (if node.op() == "Concat" { inputs.split_first() } else { inputs.split_last() }) else {
        bail!("there is nothing to join")
    };
    let Some(&first) = parts.first() else { bail!("there is nothing to join") };
    operands::axis(b, axis, first).and_then(|axis| b.concat(parts, axis))
}

fn pack(b: &mut Builder, node: &Node) -> Result<Value> {
    let axis = resolve_axis(node.int("axis", 0)?, b.rank(node.input(0)?) + 1)?;
    b.stack(&node.inputs()?, axis)
}

pub(super) fn part_count(node: &Node, name: &str) -> Result<usize> {
    let count = node.count(name)?;
    ensure!(count <= MAX_PARTS, "{count} parts are more than the limit of {MAX_PARTS}");
    Ok(count)
}

fn unpack(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let [x] = node.operands()?;
    let axis = resolve_axis(node.int("axis", 0)?, b.rank(x))?;
    let parts = b.split(x, axis, &vec![Dim::ONE; part_count(node, "num")?])?;
    parts.into_iter().map(|part| b.squeeze(part, &[axis])).collect()
}

fn split(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    let ([axis, x], count) = (node.operands()?, part_count(node, "num_split")?);
    let axis = operands::axis(b, axis, x)?;
    b.split(x, axis, &vec![b.dim(x, axis)?.floor_div(count); count])
}

/// One size may be -1, for the rest.
fn split_by_sizes(b: &mut Builder, node: &Node) -> Result<Vec<Value>> {
    node.without_effect(&["num_split"]);
    let [x, sizes, axis] = node.operands()?;
    let (axis, sizes) = (operands::axis(b, axis, x)?, b.as_dims(sizes)?);
    let rest = b.dim(x, axis)? - sizes.iter().sum::<Dim>();
    let sizes: Vec<Dim> = sizes.iter().map(|size| size + size.one_if_negative() * &rest).collect();
    b.split(x, axis, &sizes)
}

fn pad(b: &mut Builder, node: &Node, mode: PadMode) -> Result<Value> {
    let op = Op::Pad { mode, widths: operands::pairs(b, node.input(1)?)? };
    let mut inputs = node.inputs()?;
    inputs.remove(1);
    b.emit(op, &inputs)
}

pub(super) fn mirror_mode(node: &Node) -> Result<PadMode> {
    match node.text("mode", "")? {
        "REFLECT" => Ok(PadMode::Reflect),
        "SYMMETRIC" => Ok(PadMode::Symmetric),
        other => bail!("the mode {other:?} is not valid"),
    }
}

fn tile(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, counts] = node.operands()?;
    let counts = b.as_sizes(counts)?;
    b.emit(Op::Tile(counts), &[x])
}

fn transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, order] = node.operands()?;
    operands::axes(b, order, x).and_then(|order| b.transpose(x, &order))
}

fn reverse(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, axes] = node.operands()?;
    operands::axes(b, axes, x)?.into_iter().try_fold(x, |x, axis| b.reverse(x, axis))
}

/// Reverses the first `lengths[i]` steps of each sequence `i`.
fn reverse_sequence(b: &mut Builder, node: &Node) -> Result<Value> {
    let ([x, lengths], rank) = (node.operands()?, b.rank(node.input(0)?));
    let batch = resolve_axis(node.int("batch_dim", 0)?, rank)?;
    let time = resolve_axis(node.required("seq_dim", |attribute| attribute.i)?, rank)?;
    tenon_ops::reverse_sequence(b, x, lengths, [batch, time])
}

fn roll(b: &mut Builder, node: &Node) -> Result<Value> {
    let [mut x, shifts, axes] = node.operands()?;
    let (shifts, axes) = (b.as_dims(shifts)?, operands::axes(b, axes, x)?);
    ensure!(shifts.len() == axes.len(), "there are {} shifts for the axes {axes:?}", shifts.len());
    let shape = b.shape(x).clone();
    for (shift, axis) in shifts.iter().zip(axes) {
        let wrapped = shift.floor_mod(shape[axis].max(1));
        let kept = &shape[axis] - &wrapped;
        let parts = [b.slice_axis(x, axis, &kept, wrapped)?, b.slice_axis(x, axis, 0, kept)?];
        x = b.concat(&parts, axis)?;
    }
    Ok(x)
}
