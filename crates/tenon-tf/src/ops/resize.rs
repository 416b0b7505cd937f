//! Resizing images.

use tenon_ir::op::{Coordinates, Interpolation};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, error};

use super::{Operator, one};
use crate::translate::Node;

pub(super) const OPERATORS: &[Operator] = &[
    one("ResizeBilinear", |b, node| {
        b.cast(node.input(0)?, DType::F32).and_then(|x| resize(b, node, x, Interpolation::Linear))
    }),
    one("ResizeNearestNeighbor", |b, node| resize(b, node, node.input(0)?, Interpolation::Nearest)),
];

pub(super) fn coordinates(node: &Node) -> Result<Coordinates> {
    tenon_ops::coordinates(node.flag("align_corners", false)?, node.flag("half_pixel_centers", false)?)
}

pub(super) fn new_size(b: &mut Builder, size: Value) -> Result<[Dim; 2]> {
    b.as_sizes(size)?.try_into().map_err(|_| error!("the size must be a height and a width"))
}

fn resize(b: &mut Builder, node: &Node, x: Value, interpolation: Interpolation) -> Result<Value> {
    let size = new_size(b, node.input(1)?)?;
    b.emit(Op::Resize { interpolation, coordinates: coordinates(node)?, size }, &[x])
}
