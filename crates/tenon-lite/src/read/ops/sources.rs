//! Operators that make a tensor from a shape or from bounds.

use tenon_ir::op::Distribution;
use tenon_ir::{Builder, Op, Result, Value};

use crate::read::node::Node;
use crate::schema::RandomOptions;

pub(super) fn fill(b: &mut Builder, node: &Node) -> Result<Value> {
    let shape = b.as_sizes(node.input(0)?)?;
    b.broadcast(node.input(1)?, shape)
}

pub(super) fn zeros_like(b: &mut Builder, node: &Node) -> Result<Value> {
    let ty = b.ty(node.input(0)?).clone();
    b.full(ty.dtype, ty.shape, 0)
}

pub(super) fn range(b: &mut Builder, node: &Node) -> Result<Value> {
    tenon_ops::range(b, [node.input(0)?, node.input(1)?, node.input(2)?])
}

pub(super) fn random(b: &mut Builder, node: &Node, distribution: Distribution) -> Result<Value> {
    let RandomOptions { seed, seed2 } = node.options();
    let shape = b.as_sizes(node.input(0)?)?.into();
    b.emit(Op::Random { distribution, shape, seed: (seed ^ seed2.rotate_left(32)) as u64 }, &[])
}
