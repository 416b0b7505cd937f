//! Operators that make a tensor from a shape or from bounds.

use tenon_ir::op::{Distribution, Unary};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value, ensure};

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

/// The value of an integer tensor with one element.
pub(super) fn single_dim(b: &mut Builder, x: Value, read: fn(&mut Builder, Value) -> Result<Vec<Dim>>) -> Result<Dim> {
    let mut dims = read(b, x)?;
    ensure!(dims.len() == 1, "expected one number, and got {}", b.ty(x));
    Ok(dims.remove(0))
}

pub(super) fn range(b: &mut Builder, node: &Node) -> Result<Value> {
    let (start, limit, step) = (node.input(0)?, node.input(1)?, node.input(2)?);
    let dtype = b.dtype(start);
    let distance = b.sub(limit, start)?;
    let len = if dtype.is_float() {
        let steps = b.div(distance, step)?;
        let steps = b.unary(Unary::Ceil, steps)?;
        let steps = b.cast(steps, DType::I32)?;
        single_dim(b, steps, Builder::as_sizes)?
    } else {
        let (distance, step) = (single_dim(b, distance, Builder::as_dims)?, single_dim(b, step, Builder::as_dims)?);
        ensure!(step != 0, "the step is 0");
        -(-distance).floor_div(step)
    };
    let positions = b.iota(DType::I32, len)?;
    let mut positions = b.cast(positions, dtype)?;
    if b.as_constant(step).and_then(|step| step.splat()) != Some(1.0) {
        positions = b.mul(positions, step)?;
    }
    if b.as_bool(start) == Some(false) { Ok(positions) } else { b.add(positions, start) }
}

pub(super) fn random(b: &mut Builder, node: &Node, distribution: Distribution) -> Result<Value> {
    let RandomOptions { seed, seed2 } = node.options();
    let shape = b.as_sizes(node.input(0)?)?.into();
    b.emit(Op::Random { distribution, shape, seed: (seed ^ seed2.rotate_left(32)) as u64 }, &[])
}
