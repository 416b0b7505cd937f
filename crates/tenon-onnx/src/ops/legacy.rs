//! Operators that were experimental and left the standard, and that published models still use.

use tenon_ops::softplus;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("Affine", One(|b, node| b.mul_add(node.input(0)?, node.float("alpha", 1.0)?, node.float("beta", 0.0)?))),
    ("Crop", One(crop)),
    ("ImageScaler", One(image_scaler)),
    ("ParametricSoftplus", One(|b, node| scaled(b, node, softplus))),
    ("ScaledTanh", One(|b, node| scaled(b, node, Builder::tanh))),
];

/// `alpha * function(beta * x)`
fn scaled(b: &mut Builder, node: &Node, function: fn(&mut Builder, Value) -> Result<Value>) -> Result<Value> {
    let inner = b.scale(node.input(0)?, node.required("beta")?)?;
    let result = function(b, inner)?;
    b.scale(result, node.required("alpha")?)
}

/// `scale * x + bias`, with a bias for each channel.
fn image_scaler(b: &mut Builder, node: &Node) -> Result<Value> {
    let (x, bias) = (node.input(0)?, node.get::<&[f32]>("bias")?.unwrap_or(&[0.0]));
    let bias = b.constant(Tensor::vector(bias.to_vec()));
    let bias = b.along(bias, 1, b.rank(x))?;
    b.mul_add(x, node.float("scale", 1.0)?, bias)
}

/// Cuts a border off an image. With `scale`, that is the size to keep, from the top left border on.
fn crop(b: &mut Builder, node: &Node) -> Result<Value> {
    let x = node.input(0)?;
    let [_, _, height, width] = b.dims_of(x, "the input")?;
    let &[left, top, right, bottom] = node.required::<Vec<usize>>("border")?.as_slice() else {
        bail!("the border must have four entries")
    };
    let (height, width) = match node.get::<Vec<usize>>("scale")?.as_deref() {
        Some(&[height, width]) => (height.into(), width.into()),
        None | Some([]) => (height - top - bottom, width - left - right),
        Some(_) => bail!("the scale must have two entries"),
    };
    let rows = b.slice_axis(x, 2, top, height)?;
    b.slice_axis(rows, 3, left, width)
}
