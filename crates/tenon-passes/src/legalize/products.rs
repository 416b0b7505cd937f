//! Other ways to write a product.

use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, Dim, Op, Result, Site, Value, bail};

use crate::rewrite::emit_instead;

pub(super) fn as_convolution(b: &mut Builder, site: Site) -> Result<Value> {
    let (x, weights) = (site.inputs[0], site.inputs[1]);
    let (rows, depth) = (b.shape(x)[..b.rank(x) - 1].iter().product::<Dim>(), b.dim(weights, 1)?);
    // A convolution of floats by integer weights quantizes each image by itself, as the layer does each row.
    let [images, width] = if b.ty(x).is_quantized() { [Dim::ONE, rows] } else { [rows, Dim::ONE] };
    let image = b.reshape(x, [images, Dim::ONE, width, depth.clone()])?;
    let filters = b.reshape(weights, [b.dim(weights, 0)?, Dim::ONE, Dim::ONE, depth])?;
    let conv = Op::Conv { window: vec![WindowAxis::new(1, 1, 1); 2], groups: 1 };
    let result = emit_instead(b, site, conv, &[&[image, filters], &site.inputs[2..]].concat())?;
    b.reshape(result, &site.types[0].shape)
}

fn factors(site: Site) -> Result<[(Value, bool); 2]> {
    let (&Op::MatMul { transpose_a, transpose_b }, &[left, right]) = (site.op, site.inputs) else {
        bail!("{} is no product of two matrices", site.op.name())
    };
    Ok([(left, transpose_a), (right, transpose_b)])
}

fn transposed(b: &mut Builder, matrices: Value) -> Result<Value> {
    b.move_axis(matrices, b.rank(matrices) - 2, b.rank(matrices) - 1)
}

pub(super) fn explicit_transposes(b: &mut Builder, site: Site) -> Result<Value> {
    let [left, right] = factors(site)?.map(|(x, is_transposed)| if is_transposed { transposed(b, x) } else { Ok(x) });
    emit_instead(b, site, Op::MATMUL, &[left?, right?])
}

pub(super) fn swap_factors(b: &mut Builder, site: Site) -> Result<Value> {
    let [(left, left_is_transposed), (right, right_is_transposed)] = factors(site)?;
    let swapped = Op::MatMul { transpose_a: !right_is_transposed, transpose_b: !left_is_transposed };
    let product = emit_instead(b, site, swapped, &[right, left])?;
    transposed(b, product)
}
