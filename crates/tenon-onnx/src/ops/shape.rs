//! Operators that read a shape, or give the same elements another one.

use tenon_ir::op::Span;
use tenon_ir::resolve_axis;

use super::prelude::*;
use crate::squeezed::{self, OpenSqueeze};

pub(super) const OPERATORS: Table = &[
    ("Concat", One(concat)),
    ("DepthToSpace", One(depth_to_space)),
    ("Expand", One(expand)),
    ("Flatten", One(flatten)),
    ("Identity", General(|_, node| Ok(vec![node.entry(0).clone()]))),
    ("Reshape", One(reshape)),
    ("Shape", One(shape)),
    ("Size", One(|b, node| b.dim_scalar(DType::I64, b.shape(node.input(0)?).elements()))),
    ("SpaceToDepth", One(space_to_depth)),
    ("Squeeze", General(|importer, node| Ok(vec![Entry::Tensor(squeeze(importer, node)?)]))),
    ("Tile", One(|b, node| b.as_sizes(node.input(1)?).and_then(|counts| b.emit(Op::Tile(counts), &[node.input(0)?])))),
    ("Transpose", One(transpose)),
    ("Unsqueeze", One(unsqueeze)),
];

fn shape(b: &mut Builder, node: &Node) -> Result<Value> {
    let dims = b.shape(node.input(0)?).clone();
    let bound = |name| Ok(node.get::<i64>(name)?.map(Dim::from));
    let span = Span::python(&dims.len().into(), bound("start")?, bound("end")?, 1);
    let all = b.dims(DType::I64, &dims)?;
    b.slice_span(all, 0, span)
}

/// In the new shape, 0 copies the input's dim unless `allowzero`, and -1 takes what is left.
fn reshape(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut x = node.input(0)?;
    let old = b.shape(x).clone();
    let mut new = match node.opset {
        ..5 => node.required::<&[i64]>("shape")?.iter().map(|&size| size.into()).collect(),
        _ => b.as_dims(node.input(1)?)?,
    };
    if new.iter().all(|dim: &Dim| dim.known().is_some_and(|size| size != 0)) {
        x = squeezed::of_any_rank(b, x);
    }
    if !node.flag("allowzero", false)? {
        for (axis, dim) in new.iter_mut().enumerate() {
            match old.get(axis) {
                None => ensure!(*dim != 0, "the 0 at position {axis} has no dim to copy in the shape {old}"),
                // A dim that follows from a shape is 0 only where a tensor is empty, and is then meant as such.
                Some(_) if dim.known().is_none() && dim.is_at_least(0) => {}
                Some(copied) => *dim = &*dim + copied * (Dim::ONE - dim.max(-&*dim).min(1)),
            }
        }
    }
    let others = |axis: usize, dims: &[Dim]| [&dims[..axis], &dims[axis + 1..]].concat();
    if let Some(axis) = new.iter().position(|dim| *dim == -1) {
        ensure!(!others(axis, &new).contains(&Dim::from(-1)), "the new shape has more than one -1");
        new[axis] = old.remaining(&others(axis, &new))?;
        return b.reshape(x, new);
    }
    let open: Vec<usize> =
        (0..new.len()).filter(|&axis| new[axis].known().is_none() && !new[axis].is_at_least(0)).collect();
    match open.as_slice() {
        [] => {}
        &[axis] if !others(axis, &new).contains(&Dim::ZERO) => new[axis] = old.remaining(&others(axis, &new))?,
        _ => resolve_at_run_time(b, &old, &mut new, &open)?,
    }
    b.reshape(x, new)
}

/// Gives a size to each of the `open` dims, any one of which may turn out to be -1.
fn resolve_at_run_time(b: &mut Builder, old: &Shape, new: &mut [Dim], open: &[usize]) -> Result<()> {
    let (given, total) = (b.dims(DType::I64, new)?, b.dim_scalar(DType::I64, old.elements())?);
    let factors = b.max(given, 1)?;
    let product = b.reduce(Reduce::Prod, factors, &[0], false)?;
    let remaining = b.div(total, product)?;
    let resolved = b.choose((given, Compare::Less, 0), remaining, given)?;
    let sizes = b.as_sizes(resolved)?;
    open.iter().for_each(|&axis| new[axis] = sizes[axis].clone());
    Ok(())
}

fn flatten(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let (shape, axis) = (b.shape(x).clone(), node.int("axis", 1)?);
    let (outer, inner) =
        shape.split_at(if axis == shape.len() as i64 { shape.len() } else { resolve_axis(axis, shape.len())? });
    b.reshape(x, [outer, inner].map(|dims| dims.iter().product::<Dim>()))
}

/// The list that is an attribute before opset 13, and the second input from then on.
fn axes(b: &mut Builder, node: &Node) -> Result<Option<Vec<i64>>> {
    match node.optional(1)? {
        Some(axes) => b.known_ints(axes, "the list of axes").map(Some),
        None => Ok(node.get::<&[i64]>("axes")?.map(<[i64]>::to_vec)),
    }
}

fn squeeze(importer: &mut Importer, node: &Node) -> Result<Value> {
    let (b, x) = (&mut importer.b, node.input(0)?);
    let shape = b.shape(x).clone();
    if let Some(axes) = axes(b, node)?.filter(|axes| !axes.is_empty()) {
        return b.squeeze(x, &resolve_axes(&axes, shape.len())?);
    }
    let open: Vec<Dim> = shape.iter().filter(|dim| dim.known().is_none() && dim.may_equal(1)).cloned().collect();
    let kept = b.reshape(x, shape.into_iter().filter(|dim| *dim != 1).collect::<Shape>())?;
    if open.is_empty() {
        return Ok(kept);
    }
    let checked = squeezed::unless_one(b, kept, &open)?;
    let (name, result) = (b.origin().name().unwrap_or_default().to_owned(), node.output_name(0).to_owned());
    importer.open_squeezes.push(OpenSqueeze { node: name, result, rank: b.rank(kept), open });
    Ok(checked)
}

fn unsqueeze(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, axes) = (node.input(0)?, axes(b, node)?.ok_or_else(|| error!("the list of axes is missing"))?);
    ensure!(axes.len() <= tenon_ir::limits::MAX_RANK, "{} new axes are above the limit on ranks", axes.len());
    b.unsqueeze(x, &resolve_axes(&axes, b.rank(x) + axes.len())?)
}

fn transpose(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let perm =
        node.get("perm")?.map_or_else(|| Ok((0..b.rank(x)).rev().collect()), |perm| resolve_axes(perm, b.rank(x)))?;
    b.transpose(x, &perm)
}

fn concat(b: &mut Builder, node: &Node) -> Result<Value> {
    let mut parts = node.all_inputs()?;
    let rank = parts.iter().map(|&part| b.rank(part)).max().unwrap_or_default();
    // PyTorch lets an empty vector join tensors of any rank.
    parts.retain(|&part| b.rank(part) == rank || b.shape(part)[..] != [Dim::ZERO]);
    b.concat(&parts, resolve_axis(node.required("axis")?, rank)?)
}

/// Both ways: a 1 in the given shape keeps the input's dim.
fn expand(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, sizes] = node.inputs()?;
    let sizes = b.as_sizes(sizes)?.into();
    b.broadcast(x, b.shape(x).broadcast(&sizes)?)
}

/// Whether the position in a block varies fastest among the channels. In the IR the original channel does.
fn blocks_vary_fastest(node: &Node) -> Result<bool> {
    node.choice("mode", &[("DCR", false), ("CRD", true)])
}

/// Reads the channels of a channels-last image as a matrix with this many rows, and transposes that.
fn shuffle_channels(b: &mut Builder, x: Value, rows: Dim) -> Result<Value> {
    let matrix = b.split_axis(x, 3, rows)?;
    let swapped = b.move_axis(matrix, 3, 4)?;
    b.merge_axes(swapped, 3..5)
}

fn depth_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    let (mut x, block) = (b.channels_last(node.input(0)?)?, node.count("blocksize", None)?);
    if blocks_vary_fastest(node)? {
        x = shuffle_channels(b, x, b.dim(x, 3)?.floor_div(block * block))?;
    }
    let spread = b.emit(Op::DepthToSpace { block }, &[x])?;
    b.channels_first(spread)
}

fn space_to_depth(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, block) = (b.channels_last(node.input(0)?)?, node.count("blocksize", None)?);
    let mut stacked = b.emit(Op::SpaceToDepth { block }, &[x])?;
    if blocks_vary_fastest(node)? {
        stacked = shuffle_channels(b, stacked, (block * block).into())?;
    }
    b.channels_first(stacked)
}
