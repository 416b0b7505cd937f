//! Ops that move blocks of space to the channels or the batch, and back.

use tenon_import::Shorthands;
use tenon_ir::{Builder, Dim, Op, Result, Value, ensure, permutation, resolve_axis};

use super::layout::Layout;
use super::{Operator, conv, one, operands};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("SpaceToDepth", |b, node| in_layout(b, node, Op::SpaceToDepth { block: node.count("block_size")? })),
    one("DepthToSpace", |b, node| in_layout(b, node, Op::DepthToSpace { block: node.count("block_size")? })),
    one("SpaceToBatch SpaceToBatchND", space_to_batch),
    one("BatchToSpace BatchToSpaceND", batch_to_space),
];

fn in_layout(b: &mut Builder, node: &Node, op: Op) -> Result<Value> {
    Layout::of(node)?.apply(b, node.input(0)?, |b, x| b.emit(op, &[x]))
}

/// How the axes after the batch are cut into blocks.
struct Blocks {
    sizes: Vec<usize>,
    /// The padding or the cropping, before and after each of those axes.
    margins: Vec<[Dim; 2]>,
}

impl Blocks {
    fn of(b: &mut Builder, node: &Node) -> Result<Self> {
        let (sizes, margins) = match node.op().ends_with("ND") {
            true => (b.known_ints(node.input(1)?, "the block's shape")?, node.input(2)?),
            false => (vec![node.int("block_size", 0)?; 2], node.input(1)?),
        };
        let (margins, rank) = (operands::pairs(b, margins)?, b.rank(node.input(0)?));
        let fits = sizes.len() == margins.len() && sizes.len() < rank && sizes.iter().all(|&size| size > 0);
        ensure!(fits, "blocks of {sizes:?} with {} margins do not fit an input of rank {rank}", margins.len());
        Ok(Self { sizes: sizes.into_iter().map(|size| size as usize).collect(), margins })
    }

    fn pad(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let mut widths = vec![[Dim::ZERO, Dim::ZERO]; b.rank(x)];
        widths[1..=self.margins.len()].clone_from_slice(&self.margins);
        b.pad(x, widths)
    }

    /// From `[batch, count, block, count, block, .., rest]` to `[block.., batch, count.., rest]`.
    fn order(&self, rank: usize) -> Vec<usize> {
        let axes = self.sizes.len();
        let (counts, blocks) = ((0..axes).map(|axis| 2 * axis + 1), (0..axes).map(|axis| 2 * axis + 2));
        blocks.chain([0]).chain(counts).chain(2 * axes + 1..rank + axes).collect()
    }

    fn dims(&self) -> Vec<Dim> {
        self.sizes.iter().map(|&size| size.into()).collect()
    }
}

fn space_to_batch(b: &mut Builder, node: &Node) -> Result<Value> {
    let blocks = Blocks::of(b, node)?;
    let x = blocks.pad(b, node.input(0)?)?;
    let (shape, sizes) = (b.shape(x).clone(), blocks.dims());
    let rest = &shape[sizes.len() + 1..];
    let counts: Vec<Dim> = shape[1..].iter().zip(&sizes).map(|(dim, size)| dim.floor_div(size)).collect();
    let tiled: Vec<Dim> = counts.iter().zip(&sizes).flat_map(|(count, size)| [count.clone(), size.clone()]).collect();
    let x = b.reshape(x, [&shape[..1], &tiled, rest].concat())?;
    let x = b.transpose(x, &blocks.order(shape.len()))?;
    b.reshape(x, [&[sizes.iter().product::<Dim>() * &shape[0]], counts.as_slice(), rest].concat())
}

fn batch_to_space(b: &mut Builder, node: &Node) -> Result<Value> {
    let (blocks, x) = (Blocks::of(b, node)?, node.input(0)?);
    if let Some(result) = dilated_convolution(b, node, &blocks) {
        return Ok(result);
    }
    let (shape, sizes) = (b.shape(x).clone(), blocks.dims());
    let batch = [shape[0].floor_div(sizes.iter().product::<Dim>())];
    let x = b.reshape(x, [&sizes[..], &batch, &shape[1..]].concat())?;
    let x = b.transpose(x, &permutation::inverse(&blocks.order(shape.len())))?;
    let spatial: Vec<Dim> = shape[1..].iter().zip(&sizes).map(|(count, size)| count * size).collect();
    let x = b.reshape(x, [&batch, spatial.as_slice(), &shape[sizes.len() + 1..]].concat())?;
    let mut crops = (1..).zip(spatial.iter().zip(&blocks.margins));
    crops.try_fold(x, |x, (axis, (size, [before, after]))| b.slice_axis(x, axis, before, size - before - after))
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
    let mut blocks = Blocks::of(b, &start).ok().filter(|blocks| blocks.sizes == crops.sizes)?;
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
