//! Layers whose weights are a matrix or a table.

use tenon_ir::{Builder, DType, Op, Result, Value};

use super::movement::flatten_from;
use crate::layer::{Layer, NO_FILLER};
use crate::net::dims;

pub(super) fn product(b: &mut Builder, x: Value, weights: Value, bias: Option<Value>) -> Result<Value> {
    let operands: Vec<Value> = [x, weights].into_iter().chain(bias).collect();
    b.emit(Op::FullyConnected { asymmetric: false }, &operands)
}

pub(super) fn inner_product(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let (axis, outputs) = (layer.axis(b, (5, "axis"), 1)?, layer.count((1, "num_output"))?);
    let x = flatten_from(b, x, axis)?;
    let (inputs, filler) = (b.dim(x, axis)?, (3, "weight_filler"));
    let weights = if layer.params.or((6, "transpose"), false)? {
        let stored = layer.weights(b, "matrix", filler, [inputs, outputs.into()])?;
        b.transpose(stored, &[1, 0])?
    } else {
        layer.weights(b, "matrix", filler, [outputs.into(), inputs])?
    };
    let bias = layer.bias(b, 2, 4, outputs)?;
    product(b, x, weights, bias)
}

pub(super) fn embed(b: &mut Builder, layer: &mut Layer, x: Value) -> Result<Value> {
    let shape = [layer.count((2, "input_dim"))?, layer.count((1, "num_output"))?];
    let (table, ids) = (layer.weights(b, "table", (4, "weight_filler"), shape)?, b.cast(x, DType::I32)?);
    let rows = b.gather(table, ids, 0)?;
    layer.bias(b, 3, 5, shape[1])?.map_or(Ok(rows), |bias| b.add(rows, bias))
}

pub(super) fn parameter(b: &mut Builder, layer: &mut Layer) -> Result<Value> {
    layer.bottoms::<0>()?;
    layer.weights(b, "values", NO_FILLER, dims(&layer.params.nested((1, "shape"))?)?)
}
