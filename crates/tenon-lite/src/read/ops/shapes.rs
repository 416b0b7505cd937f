//! Operators that read shapes or give new ones.

use tenon_ir::{Builder, DType, Dim, Result, Shape, Symbol, Value, ensure, error, resolve_axis};

use crate::read::node::Node;
use crate::schema::{ReshapeOptions, SqueezeOptions};

/// Reads a size for which -1 stands for `rest`.
///
/// Arithmetic on shapes is taken not to give -1 by accident. What comes from the model's data can be either.
pub(super) fn or_rest(size: &Dim, rest: impl FnOnce() -> Result<Dim>) -> Result<Dim> {
    if *size == -1 {
        rest()
    } else if size.symbols().iter().any(|symbol| matches!(symbol, Symbol::Integer(_))) && !size.is_at_least(0) {
        Ok(size + size.one_if_negative() * (rest()? + 1))
    } else {
        Ok(size.clone())
    }
}

pub(super) fn reshape(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let dims = match node.optional(1)?.filter(|&shape| b.rank(shape) == 1) {
        Some(shape) => b.as_dims(shape)?,
        None => match &node.options::<ReshapeOptions>().shape[..] {
            // How the first converters spelled a scalar.
            [0] => Vec::new(),
            dims => dims.iter().map(|&dim| dim.into()).collect(),
        },
    };
    let open = dims.iter().filter(|dim| **dim == -1).count();
    ensure!(open <= 1, "the new shape has more than one -1");
    let size = |(axis, dim): (usize, &Dim)| match open == 1 && *dim != -1 {
        true => Ok(dim.clone()),
        false => or_rest(dim, || {
            let others = [&dims[..axis], &dims[axis + 1..]].concat();
            // A dim that may or may not be -1 must not divide by zero when it is not.
            if open == 1 {
                b.shape(x).remaining(&others)
            } else {
                Ok(b.shape(x).elements().floor_div(others.iter().product::<Dim>().max(1)))
            }
        }),
    };
    let shape: Shape = dims.iter().enumerate().map(size).collect::<Result<_>>()?;
    b.reshape(x, shape)
}

pub(super) fn squeeze(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, SqueezeOptions { axes }) = (node.input(0)?, node.options());
    let shape = b.shape(x);
    if axes.is_empty() && !shape.is_static() {
        let error = error!("the rank of the result depends on the dynamic shape {shape}");
        return Err(error.with_help("fix shapes with --input-shape"));
    }
    let axes: Vec<usize> = match axes.is_empty() {
        true => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
        false => axes.iter().map(|&axis| resolve_axis(axis.into(), shape.len())).collect::<Result<_>>()?,
    };
    b.squeeze(x, &axes)
}

pub(super) fn expand_dims(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let axis = node.axis(b, 1, b.rank(x) + 1)?;
    b.unsqueeze(x, &[axis])
}

pub(super) fn shape(b: &mut Builder, node: &Node) -> Result<Value> {
    let shape = b.shape(node.input(0)?).clone();
    b.dims(node.result_dtype(0)?, &shape)
}

pub(super) fn rank(b: &mut Builder, node: &Node) -> Result<Value> {
    b.dim_scalar(DType::I32, b.rank(node.input(0)?))
}

pub(super) fn broadcast_args(b: &mut Builder, node: &Node) -> Result<Value> {
    let (left, right) = (Shape::from(b.as_sizes(node.input(0)?)?), Shape::from(b.as_sizes(node.input(1)?)?));
    b.dims(node.result_dtype(0)?, &left.broadcast(&right)?)
}

pub(super) fn broadcast_to(b: &mut Builder, node: &Node) -> Result<Value> {
    let shape = b.as_sizes(node.input(1)?)?;
    b.broadcast(node.input(0)?, shape)
}
