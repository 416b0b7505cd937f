//! What onert 0.1.0 cannot run of a valid Circle file. `tools/check_kernels.py` holds this against the runtime.

use std::collections::BTreeSet;

use crate::schema::TensorType::{self, Bool, Float16, Float32, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32};
use crate::schema::{Builtin, Model, Operator, SubGraph, Tensor};

/// Its shapes have room for no more.
const MAX_RANK: usize = 6;

/// Each thing that the file needs and onert lacks, in a few words.
pub(super) fn lacks(file: &Model) -> Vec<String> {
    let mut lacking = BTreeSet::new();
    for graph in &file.subgraphs {
        lacking.extend(graph.operators.iter().filter_map(|operator| operator_lacking(file, graph, operator)));
        lacking.extend(graph.tensors.iter().filter_map(tensor_lacking));
    }
    if let Some(main) = file.subgraphs.first() {
        let tensors = |ports: &[i32]| Vec::from_iter(ports.iter().filter_map(|&port| main.tensor(port).ok()));
        let (inputs, outputs) = (tensors(&main.inputs), tensors(&main.outputs));
        let untyped = inputs.iter().chain(&outputs).filter(|port| matches!(port.dtype, Int16 | UInt32 | Float16));
        lacking.extend(untyped.map(|port| format!("inputs and outputs of {}", name(port))));
        for input in inputs {
            lacking.extend(input.shape.is_empty().then(|| "scalar inputs in its Python package".into()));
            lacking.extend((input.dtype == UInt8).then(|| "inputs of uint8 in its Python package".into()));
        }
        lacking.extend(has_late_output(file, main).then(|| "outputs of a computed shape in its Python package".into()));
    }
    lacking.into_iter().collect()
}

/// Whether an output has a dynamic dim that onert does not know before it runs. It infers no shape past an operator
/// that is given sizes which are not constant.
fn has_late_output(file: &Model, graph: &SubGraph) -> bool {
    use Builtin::*;
    let is_computed = |&operand: &i32| graph.tensor(operand).is_ok_and(|tensor| tensor.buffer == 0);
    let mut late = BTreeSet::new();
    for operator in &graph.operators {
        let sizes = match file.builtin(operator) {
            Some(BROADCAST_TO | PAD | PADV2 | RESHAPE | RESIZE_BILINEAR | TILE) => operator.inputs.get(1..2),
            Some(SLICE | STRIDED_SLICE) => operator.inputs.get(1..),
            Some(FILL) => operator.inputs.get(..1),
            Some(RANGE) => operator.inputs.get(..),
            _ => None,
        };
        if sizes.unwrap_or_default().iter().any(is_computed) || operator.inputs.iter().any(|input| late.contains(input))
        {
            late.extend(operator.outputs.iter().copied());
        }
    }
    let is_dynamic = |output: i32| graph.tensor(output).is_ok_and(|tensor| tensor.shape_signature.is_some());
    graph.outputs.iter().any(|output| late.contains(output) && is_dynamic(*output))
}

fn tensor_lacking(tensor: &Tensor) -> Option<String> {
    match tensor {
        _ if tensor.dtype == UInt16 => Some("tensors of uint16".into()),
        _ if tensor.shape.len() > MAX_RANK => Some(format!("tensors of more than {MAX_RANK} axes")),
        _ if tensor.shape.contains(&0) && tensor.shape.len() > 1 => Some("empty tensors".into()),
        _ => None,
    }
}

fn operator_lacking(file: &Model, graph: &SubGraph, operator: &Operator) -> Option<String> {
    let builtin = file.builtin(operator)?;
    if builtin == Builtin::CUSTOM {
        let name = file.code(operator).ok()?.custom_name.as_deref()?;
        let classes =
            || flexbuffers::Reader::get_root(&operator.custom_options[..]).ok()?.as_map().index("num_classes").ok();
        return match name {
            "TFLite_Detection_PostProcess" => (classes()?.as_i64() != 1).then(|| format!("{name} for several classes")),
            _ => Some(format!("the custom op {name:?}")),
        };
    }
    let Some(types) = kernel_types(builtin) else { return Some(builtin.name().into()) };
    let operand = |position: usize| graph.tensor(*operator.inputs.get(position)?).ok();
    let is_data_second = matches!(builtin, Builtin::SELECT | Builtin::SELECT_V2 | Builtin::SPLIT | Builtin::FILL);
    let (data, result) = (operand(usize::from(is_data_second))?, graph.tensor(*operator.outputs.first()?).ok()?);
    let results = || operator.outputs.iter().filter_map(|&output| graph.tensor(output).ok());
    let has_one_scale = |weights: &Tensor| weights.quantization.as_ref().is_some_and(|it| it.scales.len() == 1);
    let is_hybrid_by_tensor = data.dtype == Float32 && operand(1).is_some_and(has_one_scale);
    match builtin {
        _ if results().any(|result| result.shape.contains(&0)) => Some("empty tensors".into()),
        Builtin::RESHAPE if operand(1).is_none() => Some("RESHAPE of a dynamic shape to a scalar".into()),
        _ if !types.contains(&data.dtype) => Some(format!("{} of {}", builtin.name(), name(data))),
        Builtin::CAST if !types.contains(&result.dtype) => Some(format!("CAST to {}", name(result))),
        Builtin::QUANTIZE if data.dtype == result.dtype || !types.contains(&result.dtype) => {
            Some(format!("QUANTIZE from {} to {}", name(data), name(result)))
        }
        Builtin::CONV_2D if is_hybrid_by_tensor => Some("CONV_2D of floats by int8 weights with one scale".into()),
        _ => None,
    }
}

/// The types of data that the CPU back end has kernels for, if it has the operator.
fn kernel_types(builtin: Builtin) -> Option<&'static [TensorType]> {
    use Builtin::*;
    Some(match builtin {
        ABS | BATCH_MATMUL | COS | DIV | ELU | EXP | FLOOR | GELU | LEAKY_RELU | LOG | MAXIMUM | MINIMUM | POW => {
            &[Float32]
        }
        RELU | RELU6 | RMS_NORM | ROUND | RSQRT | SELECT | SELECT_V2 | SIN | SQRT | SQUARE => &[Float32],
        SQUARED_DIFFERENCE | TILE => &[Float32],
        FULLY_CONNECTED | L2_NORMALIZATION | LOG_SOFTMAX | LOGISTIC | MAX_POOL_2D | MEAN | SLICE | SPACE_TO_DEPTH
        | TANH => &[Float32, UInt8],
        AVERAGE_POOL_2D | CONV_2D | DEPTHWISE_CONV_2D | PAD | PADV2 | QUANTIZE => &[Float32, UInt8, Int8],
        RESIZE_BILINEAR | SOFTMAX => &[Float32, UInt8, Int8],
        ADD | ARG_MAX | ARG_MIN | MUL | SUB => &[Float32, Int32, UInt8, Int8],
        BROADCAST_TO | FLOOR_DIV | RANGE | REDUCE_MAX | REDUCE_PROD => &[Float32, Int32],
        GATHER | SUM | TRANSPOSE => &[Float32, Int32, UInt8],
        FILL | NEG | STRIDED_SLICE => &[Float32, Int32, Int64],
        FLOOR_MOD => &[Float32, Int64],
        CONCATENATION | DEPTH_TO_SPACE | SPLIT => &[Float32, Int32, Int64, UInt8, Int8],
        CAST => &[Float32, Int32, Int64, UInt8, UInt32, Bool],
        EQUAL | GREATER | GREATER_EQUAL | LESS | LESS_EQUAL | NOT_EQUAL => &[Float32, Int32, Int64, UInt8, Bool],
        DEQUANTIZE => &[UInt8, Int8],
        LOGICAL_AND | LOGICAL_OR | REDUCE_ALL | REDUCE_ANY => &[Bool],
        IF | RESHAPE | SHAPE | SQUEEZE | WHILE => &[Float32, Float16, Int64, Int32, UInt32, Int16, Int8, UInt8, Bool],
        _ => return None,
    })
}

fn name(tensor: &Tensor) -> String {
    format!("{:?}", tensor.dtype).to_lowercase()
}
