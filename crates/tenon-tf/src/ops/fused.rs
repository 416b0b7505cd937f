//! What TensorFlow's own graph optimisers make of several ops.

use tenon_ir::op::{Coordinates, Interpolation, Unary};
use tenon_ir::{Builder, Op, Result, Value, bail, error};
use tenon_ops::product;

use super::layout::Layout;
use super::{Operator, conv, movement, normalize, one, operands, resize};
use crate::translate::{Node, unsupported};

pub(super) const OPERATORS: &[Operator] = &[
    one("FusedPadConv2D", |b, node| padded_convolution(b, node, node.operands()?)),
    one("FusedResizeAndPadConv2D", resized_convolution),
    one("_FusedConv2D _FusedDepthwiseConv2dNative", fused_convolution),
    one("_FusedMatMul", fused_matmul),
];

fn padded_convolution(b: &mut Builder, node: &Node, [x, widths, filter]: [Value; 3]) -> Result<Value> {
    let pad = Op::Pad { mode: movement::mirror_mode(node)?, widths: operands::pairs(b, widths)? };
    let padded = b.emit(pad, &[x])?;
    conv::convolve(b, node, [padded, filter], None)
}

fn resized_convolution(b: &mut Builder, node: &Node) -> Result<Value> {
    let [x, size, widths, filter] = node.operands()?;
    let coordinates =
        if node.flag("resize_align_corners", false)? { Coordinates::AlignCorners } else { Coordinates::Asymmetric };
    let resize = Op::Resize { interpolation: Interpolation::Linear, coordinates, size: resize::new_size(b, size)? };
    let resized = b.emit(resize, &[x])?;
    padded_convolution(b, node, [resized, widths, filter])
}

fn fused_convolution(b: &mut Builder, node: &Node) -> Result<Value> {
    if node.text("filter_format", "HWIO")? != "HWIO" {
        bail!("only the filter_format HWIO is supported");
    }
    let sums = conv::convolve(b, node, [node.input(0)?, node.input(1)?], None)?;
    followed(b, node, sums)
}

fn fused_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let transposes = [node.flag("transpose_a", false)?, node.flag("transpose_b", false)?];
    let sums = product(b, [node.input(0)?, node.input(1)?], transposes)?;
    followed(b, node, sums)
}

/// Applies the ops that `fused_ops` lists, which take the operands from the third on.
fn followed(b: &mut Builder, node: &Node, mut x: Value) -> Result<Value> {
    node.without_effect(&["num_args", "num_host_args", "TArgs"]);
    let (layout, epsilon, alpha) =
        (Layout::of(node)?, node.float("epsilon", 1e-4)?, node.float("leakyrelu_alpha", 0.2)?);
    let mut arguments = node.inputs()?.into_iter().skip(2);
    let mut next = || arguments.next().ok_or_else(|| error!("its fused ops need more inputs"));
    for op in node.required("fused_ops", |attribute| Some(&attribute.list.as_ref()?.s))? {
        x = match &op[..] {
            b"BiasAdd" => layout.per_channel(b, next()?, b.rank(x)).and_then(|bias| b.add(x, bias))?,
            b"FusedBatchNorm" => normalize::normalized(b, layout, x, [next()?, next()?, next()?, next()?], epsilon)?,
            b"Add" => b.add(x, next()?)?,
            b"Relu" => b.relu(x)?,
            b"Relu6" => b.clamp(x, 0.0, 6.0)?,
            b"LeakyRelu" => b.emit(Op::LeakyRelu { alpha }, &[x])?,
            b"Elu" => b.unary(Unary::Elu, x)?,
            b"Tanh" => b.tanh(x)?,
            b"Sigmoid" => b.sigmoid(x)?,
            b"GeluExact" => b.unary(Unary::Gelu, x)?,
            b"GeluApproximate" => b.unary(Unary::GeluTanh, x)?,
            _ => return Err(unsupported(format_args!("the fused op {:?}", String::from_utf8_lossy(op)))),
        };
    }
    Ok(x)
}
