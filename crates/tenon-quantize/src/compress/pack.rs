//! Rounds a graph's constants to `f16` or to `i8`.

use std::collections::HashMap;

use tenon_ir::{DType, Graph, Node, Op, Tensor, Value, f16};

use crate::Mode;
use crate::report::relative;
use crate::weights::{Granularity, MIN_HYBRID_WEIGHTS, Rounded};

const MIN_HALF_ELEMENTS: usize = 16;
/// Rounding to `f16` leaves less than half of this. More means that the numbers are too large or too small for it.
const MAX_HALF_NOISE: f64 = 1e-7;

#[derive(Clone)]
pub(super) struct Packed {
    pub tensor: Tensor,
    /// The power of the rounding's errors, as a share of the weights' own.
    pub noise: f64,
}

/// The operands that the mode stores in fewer bits, if they are constants.
pub(super) fn packable(node: &Node, mode: Mode) -> &[Value] {
    match node.op {
        _ if mode == Mode::Float16 => &node.inputs,
        _ if node.op.is_product() => &node.inputs[1..2],
        Op::Gather { axis: 0, batch_dims: 0 } => &node.inputs[..1],
        Op::Lstm(_) => &node.inputs[3..5],
        _ => &[],
    }
}

/// The constants that are worth storing in the mode's fewer bits.
pub(super) fn pack_all(graph: &Graph, mode: Mode) -> HashMap<Value, Packed> {
    let mut packed = HashMap::new();
    for (node, &operand) in
        graph.nodes().iter().flat_map(|node| packable(node, mode).iter().map(move |operand| (node, operand)))
    {
        if let Some(tensor) = graph.as_constant(operand).filter(|tensor| tensor.dtype() == DType::F32) {
            packed.entry(operand).or_insert_with(|| match node.op {
                _ if mode == Mode::Float16 => as_halves(tensor),
                Op::Lstm(_) => as_quantized(tensor, Rounded::by_gate),
                _ => as_rows(tensor),
            });
        }
    }
    packed.into_iter().filter_map(|(operand, packed)| Some((operand, packed?))).collect()
}

fn as_halves(tensor: &Tensor) -> Option<Packed> {
    let halves: Vec<f16> = tensor.iter().map(f16::from_f32).collect();
    let errors = tensor.iter::<f32>().zip(&halves).map(|(real, half)| f64::from(real - half.to_f32()).powi(2));
    let noise = relative(errors.sum(), tensor.iter::<f32>().map(|real| f64::from(real).powi(2)).sum());
    // A vector is a bias or a mean: small to store, and often far larger than what varies about it.
    let is_vector = tensor.shape().contains(&tensor.len());
    let is_worthwhile = !is_vector && tensor.len() >= MIN_HALF_ELEMENTS && noise <= MAX_HALF_NOISE;
    is_worthwhile.then(|| Packed { tensor: Tensor::new(tensor.shape(), halves), noise })
}

fn as_rows(tensor: &Tensor) -> Option<Packed> {
    let is_worthwhile = tensor.len() >= MIN_HYBRID_WEIGHTS && tensor.len() / tensor.shape()[0] > size_of::<f32>();
    is_worthwhile.then(|| as_quantized(tensor, |rows| Rounded::new(rows, Granularity::Channel, &[], None)))?
}

fn as_quantized(tensor: &Tensor, round: fn(&Tensor) -> Rounded) -> Option<Packed> {
    let rounded = (!tensor.is_empty() && tensor.iter().all(f32::is_finite)).then(|| round(tensor))?;
    Some(Packed { tensor: rounded.tensor().ok()?, noise: rounded.noise })
}
