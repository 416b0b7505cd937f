//! Matrix products, and what all layers with weights share.

use tenon_ir::{Builder, DType, Element, Op, Quant, Result, Value, ensure};

use crate::read::node::{Node, activate};
use crate::schema::{BatchMatMulOptions, FullyConnectedOptions, WeightsFormat};

/// Moves the elements of weights now, and beneath a dequantization, so that they keep their stored form.
pub(super) fn rearranged(b: &mut Builder, op: Op, weights: &[Value]) -> Result<Value> {
    let stored: Option<Vec<Value>> = weights.iter().map(|&value| b.decoded_from(value)).collect();
    match stored.filter(|stored| stored.len() == 1 || stored.iter().all(|&part| b.dtype(part) == DType::F16)) {
        Some(stored) => {
            let moved = b.emit_folded(op, &stored)?[0];
            b.emit(Op::Dequantize, &[moved])
        }
        None => Ok(b.emit_folded(op, weights)?[0]),
    }
}

/// Kernels with float inputs read quantized weights as signed and symmetric, whatever the file declares.
pub(super) fn weights_for(b: &mut Builder, x: Value, weights: Value) -> Result<Value> {
    if b.dtype(x).is_float() { symmetric(b, weights) } else { Ok(weights) }
}

pub(super) fn symmetric(b: &mut Builder, weights: Value) -> Result<Value> {
    let Some(quant) = b.ty(weights).quant.as_ref().filter(|quant| quant.blocks.is_none()) else { return Ok(weights) };
    let symmetric = Quant { zero_points: vec![0; quant.scales.len()], ..(**quant).clone() };
    b.emit(Op::Retype(Element::quantized(DType::I8, symmetric.into())), &[weights])
}

pub(super) fn layer(
    b: &mut Builder,
    node: &Node,
    op: Op,
    x: Value,
    weights: Value,
    bias: Option<Value>,
) -> Result<Value> {
    let mut operands = vec![x, weights_for(b, x, weights)?];
    if let Some(bias) = bias {
        operands.push(b.reshape(bias, [b.shape(bias).elements()])?);
    }
    node.emit(b, op, &operands)
}

pub(super) fn fully_connected(b: &mut Builder, node: &Node) -> Result<Value> {
    let FullyConnectedOptions { activation, weights_format, keep_dims, asymmetric, .. } = node.options();
    ensure!(weights_format == WeightsFormat::Plain, "shuffled weights are not supported");
    let (mut x, weights) = (node.input(0)?, node.input(1)?);
    if !keep_dims {
        let depth = b.dim(weights, 1)?;
        x = b.reshape(x, [b.shape(x).remaining(std::slice::from_ref(&depth))?, depth])?;
    }
    // Only XNNPACK computes with blocks at any speed, and it always gives the input a zero point.
    let asymmetric = asymmetric || b.ty(weights).blocks().is_some();
    let y = layer(b, node, Op::FullyConnected { asymmetric }, x, weights, node.optional(2)?)?;
    activate(b, y, activation)
}

pub(super) fn batch_matmul(b: &mut Builder, node: &Node) -> Result<Value> {
    let BatchMatMulOptions { transpose_a, transpose_b, asymmetric } = node.options();
    let operands = b.align_ranks(&[node.input(0)?, node.input(1)?])?;
    let (x, weights, rank) = (operands[0], operands[1], b.rank(operands[0]));
    let is_hybrid = b.dtype(x).is_float() && b.ty(weights).is_quantized();
    if !(is_hybrid && (asymmetric || transpose_a)) || rank < 2 {
        return layer(b, node, Op::MatMul { transpose_a, transpose_b }, x, weights, None);
    }

    // Only a fully connected layer can give its float input a zero point.
    let stack = b.shape(weights)[..rank - 2].to_vec();
    ensure!(stack.iter().all(|dim| *dim == 1), "a float input cannot be multiplied by a stack of quantized matrices");
    let matrix = b.reshape(weights, b.shape(weights)[rank - 2..].to_vec())?;
    let matrix = if transpose_b { matrix } else { rearranged(b, Op::Transpose(vec![1, 0]), &[matrix])? };
    let x = if transpose_a { b.move_axis(x, rank - 1, rank - 2)? } else { x };
    layer(b, node, Op::FullyConnected { asymmetric }, x, matrix, None)
}
