//! Matrix products, for types that have no kernel.

use tenon_ir::op::Reduce;
use tenon_ir::{Builder, Op, Result, Value};

use crate::rewrite::emit_on_weights;

pub(super) fn fully_connected(b: &mut Builder, operands: &[Value]) -> Result<Value> {
    let (x, weights) = (operands[0], real_weights(b, operands[1])?);
    let (shape, last) = (b.shape(x).clone(), b.rank(x) - 1);
    let rows = b.reshape(x, [shape[..last].iter().product(), shape[last].clone()])?;
    let product = b.emit(Op::MatMul { transpose_a: false, transpose_b: true }, &[rows, weights])?;
    let product = b.reshape(product, shape.with(last, b.dim(weights, 0)?))?;
    with_bias(b, product, operands)
}

pub(super) fn matmul(b: &mut Builder, [x, y]: [Value; 2], [transpose_x, transpose_y]: [bool; 2]) -> Result<Value> {
    let (last, y) = (b.rank(x) - 1, real_weights(b, y)?);
    let rows = if transpose_x { b.move_axis(x, last - 1, last)? } else { x };
    let columns = if transpose_y { y } else { b.move_axis(y, last - 1, last)? };
    let (rows, columns) = (b.unsqueeze(rows, &[last])?, b.unsqueeze(columns, &[last - 1])?);
    let terms = b.mul(rows, columns)?;
    b.reduce(Reduce::Sum, terms, &[last + 1], false)
}

/// Weights in the type of a float input.
pub(super) fn real_weights(b: &mut Builder, weights: Value) -> Result<Value> {
    let stored = b.decoded_from(weights).unwrap_or(weights);
    match b.ty(stored).quantized_axis() {
        // Scales along an axis do not survive rearranging, so these are decoded now.
        Some(_) => emit_on_weights(b, Op::Dequantize, stored),
        None if b.ty(weights).is_quantized() => b.emit(Op::Dequantize, &[weights]),
        None => Ok(weights),
    }
}

/// Adds the third operand, if there is one.
pub(super) fn with_bias(b: &mut Builder, x: Value, operands: &[Value]) -> Result<Value> {
    operands.get(2).map_or(Ok(x), |&bias| b.add(x, bias))
}
