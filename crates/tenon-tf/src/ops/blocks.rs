//! Ops that move blocks of space to the channels or the batch, and back.

use tenon_ir::{Builder, Op, Result, Value, resolve_axis};
use tenon_ops::{Blocks, Shorthands};

use super::layout::Layout;
use super::{Operator, conv, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("SpaceToDepth", |b, node| in_layout(b, node, Op::SpaceToDepth { block: node.count("block_size")? })),
    one("DepthToSpace", |b, node| in_layout(b, node, Op::DepthToSpace { block: node.count("block_size")? })),
    one("SpaceToBatch SpaceToBatchND", |b, node| blocks_of(b, node)?.space_to_batch(b, node.input(0)?)),
    one("BatchToSpace BatchToSpaceND", batch_to_space),
];

fn in_layout(b: &mut Builder, node: &Node, op: Op) -> Result<Value> {
    Layout::of(node)?.apply(b, node.input(0)?, |b, x| b.emit(op, &[x]))
}

fn blocks_of(b: &mut Builder, node: &Node) -> Result<Blocks> {
    let (sizes, margins) = match node.op().ends_with("ND") {
        true => (b.known_ints(node.input(1)?, "the block's shape")?, node.input(2)?),
        false => (vec![node.int("block_size", 0)?; 2], node.input(1)?),
    };
    Blocks::new(sizes, operands::pairs(b, margins)?, b.rank(node.input(0)?))
}

fn batch_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    let blocks = blocks_of(b, node)?;
    dilated_convolution(b, node, &blocks).map_or_else(|| blocks.batch_to_space(b, node.input(0)?), Ok)
}

/// The dilated convolution that TensorFlow spells `SpaceToBatch -> convolution -> BatchToSpace`, if `end` closes one.
///
/// A 1-D one has `ExpandDims` and `Squeeze` around the convolution, and a `BiasAdd` may follow it.
fn dilated_convolution(b: &mut Builder, end: &Node, crops: &Blocks) -> Option<Value> {
    let mut next = end.producer(0);
    let mut step = |ops: &[&str]| {
        let node = next.take_if(|node| ops.contains(&node.op()))?;
        next = node.producer(0);
        Some(node)
    };
    let (bias, squeeze) = (step(&["BiasAdd"]), step(&["Squeeze"]));
    let convolution = step(&["Conv2D", "Conv3D", "DepthwiseConv2dNative"])?;
    let (expand, start) = (step(&["ExpandDims"]), step(&["SpaceToBatch", "SpaceToBatchND"])?);

    // What is cropped was padded only to fill whole blocks.
    let mut blocks = blocks_of(b, &start).ok().filter(|blocks| blocks.sizes == crops.sizes)?;
    for (width, crop) in blocks.margins.iter_mut().flatten().zip(crops.margins.iter().flatten()) {
        *width = Some(&*width - crop).filter(|width| width.is_at_least(0))?;
    }
    let mut x = blocks.pad(b, start.input(0).ok()?).ok()?;
    let mut dilations = [&[1], blocks.sizes.as_slice(), &vec![1; b.rank(x) - 1 - blocks.sizes.len()]].concat();
    let mut added = Vec::new();
    match (expand, squeeze) {
        (Some(expand), Some(squeeze)) => {
            let rank = b.rank(x) + 1;
            let axis = resolve_axis(b.known_int(expand.input(1).ok()?, "the axis").ok()?, rank)
                .ok()
                .filter(|&axis| axis > 0)?;
            let &[dropped] = squeeze.ints("squeeze_dims").ok()? else { return None };
            (resolve_axis(dropped, rank).ok()? == axis).then_some(())?;
            dilations.insert(axis, 1);
            added.push(axis);
            x = b.unsqueeze(x, &added).ok()?;
        }
        (None, None) => {}
        _ => return None,
    }
    let (dilations, [_, 1]) = Layout::of(&convolution).ok()?.split(&dilations)? else { return None };
    let y = conv::convolve(b, &convolution, [x, convolution.input(1).ok()?], Some(dilations)).ok()?;
    let y = b.squeeze(y, &added).ok()?;
    match bias {
        Some(bias) if Layout::of(&bias).ok()? != Layout::of(&convolution).ok()? => None,
        Some(bias) => conv::bias_add(b, &bias, y).ok(),
        None => Some(y),
    }
}
