//! The fused LSTM on integers: 8 bits for its input, its hidden state and its weights, and 16 for its cell.

use tenon_ir::{Affine, DType, Graph, Node, Op, Result, Tensor, Value, error};
use tenon_passes::integer::{has_kernel, quantize_bias};
use tenon_passes::target::Target;

use crate::calibrate::Calibration;
use crate::weights::{Rounded, are_float_constants};

/// The position of the cell among the operands and among the results.
pub(super) const CELL: usize = 2;
/// Calibration sees the cell only after a sequence's last step.
const CELL_HEADROOM: f32 = 2.0;

pub(super) fn is_lstm(node: &Node) -> bool {
    matches!(node.op, Op::Lstm(_))
}

/// The kernel needs a power of two from 2^-15 to 2^-9. Even the coarsest is finer than the hidden state's scale.
pub(super) fn cell_scale(node: &Node, calibration: &Calibration) -> Affine {
    let reach = CELL_HEADROOM * calibration.of(node.outputs[CELL]).extremes.magnitude();
    let bits = reach.log2().ceil().clamp(4.0, 6.0);
    Affine { dtype: DType::I16, scale: (bits - 15.0).exp2(), zero_point: 0 }
}

pub(super) fn is_offered(target: &dyn Target, graph: &Graph, node: &Node) -> Result<bool> {
    let is_state = |&x: &Value| graph.producer(x).is_none();
    if !are_float_constants(graph, &node.inputs[3..]) || !node.inputs[1..3].iter().all(is_state) {
        return Ok(false);
    }
    let mut b = tenon_eval::builder();
    let narrow = Affine { dtype: DType::I8, scale: 1.0 / 128.0, zero_point: 0 };
    let cell = Affine { dtype: DType::I16, scale: 1.0 / 2048.0, zero_point: 0 };
    let mut operands = Vec::new();
    for (&x, affine) in node.inputs.iter().zip([narrow, narrow, cell]) {
        operands.push(b.input(graph.ty(x).with_element(affine))?);
    }
    let Ok(constants) = constants(graph, node, narrow) else { return Ok(false) };
    operands.extend(constants.map(|tensor| b.constant(tensor)));
    Ok(has_kernel(target, &b, &node.op, &operands, None))
}

/// The weights of the input and of the hidden state, and the bias.
pub(super) fn constants(graph: &Graph, node: &Node, input: Affine) -> Result<[Tensor; 3]> {
    let unfit = || error!("the weights and the bias are too far apart in size for an integer LSTM");
    let constant = |at: usize| graph.as_constant(node.inputs[at]).ok_or_else(unfit);
    let by_gate = |at: usize| Rounded::by_gate(constant(at)?).tensor();
    let weights = by_gate(3)?;
    let bias: Vec<f64> = constant(5)?.iter().map(|bias: f32| bias.into()).collect();
    let bias = weights.quant().and_then(|quant| quantize_bias(&bias, input, quant)).ok_or_else(unfit)?;
    Ok([weights, by_gate(4)?, bias])
}
