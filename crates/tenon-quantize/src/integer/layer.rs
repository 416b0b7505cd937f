//! The weights and the bias of an integer layer.

use std::collections::HashMap;

use tenon_ir::requantize::Affine;
use tenon_ir::{Builder, DType, Graph, Node, Result, Tensor, Value, error};
use tenon_passes::integer::{Scaling, quantize_bias, scaling};

use super::Integers;
use super::kernels::{HYBRID, Kernels};
use super::plan::{Precision, PrecisionPlan};
use crate::calibrate::Calibration;
use crate::weights::{Granularity, Rounded};

/// Kernels multiply a sum by at least 2^-32 on the way to the result's levels.
const MIN_GAIN: f32 = 1.0 / (1u64 << 30) as f32;

/// The weights of each layer that the plan has on integers, by its position.
pub(super) fn round_all(
    graph: &Graph,
    calibration: &Calibration,
    kernels: &Kernels,
    plan: &PrecisionPlan,
) -> HashMap<usize, Rounded> {
    let mut by_weights = HashMap::new();
    let round = |position: usize| {
        let node = &graph.nodes()[position];
        let dtype = if *plan.precision(position) == Precision::Hybrid { DType::I8 } else { plan.dtype(position)? };
        let weights = *node.inputs.get(1).filter(|_| scaling(&node.op, dtype) == Some(Scaling::Weighted))?;
        let (reals, granularity) = (graph.as_constant(weights)?, kernels.get(position, dtype)?);
        let rounded = by_weights.entry((weights, granularity));
        let rounded =
            rounded.or_insert_with(|| Rounded::new(reals, granularity, &[], calibration.moments.get(&weights)));
        Some((position, rounded.clone()))
    };
    (0..graph.nodes().len()).filter_map(round).collect()
}

/// The bias, with the drift of the weights' rounding taken out.
fn corrected_bias(graph: &Graph, layer: &Node, rounded: &Rounded) -> Vec<f64> {
    let bias = layer.inputs.get(2).and_then(|&bias| graph.as_constant(bias));
    let bias = bias.map_or_else(|| vec![0.0; rounded.scales.len()], Tensor::to_f32s);
    bias.iter().zip(&rounded.drift).map(|(&bias, drift)| f64::from(bias) - drift).collect()
}

pub(super) fn float_bias(graph: &Graph, layer: &Node, rounded: &Rounded) -> Tensor {
    Tensor::from_f64s(DType::F32, [rounded.scales.len()], corrected_bias(graph, layer, rounded))
}

/// A fully connected or pointwise layer of `graph`, on a float `x`.
pub(super) fn hybrid(b: &mut Builder, graph: &Graph, layer: &Node, rounded: &Rounded, x: Value) -> Result<Value> {
    let filters = rounded.scales.len();
    let matrix = rounded.tensor()?.reshaped([filters, rounded.levels.len() / filters])?;
    let [weights, bias] = [matrix, float_bias(graph, layer, rounded)].map(|tensor| b.constant(tensor));
    b.emit(HYBRID, &[x, weights, bias])
}

/// The weights, and the bias with their rounding's drift taken out, between an input and a result on these levels.
pub(super) fn constants(model: &Integers, position: usize, input: Affine, result: Affine) -> Result<[Tensor; 2]> {
    let graph = model.flow.graph;
    let node = &graph.nodes()[position];
    let unfit = || {
        error!("the weights and the bias are too far apart in size for an integer layer")
            .with_help("name it with --keep-float")
    };
    let (reals, rounded) = graph.as_constant(node.inputs[1]).zip(model.weights.get(&position)).ok_or_else(unfit)?;
    let bias = corrected_bias(graph, node, rounded);

    // A channel with next to no weights still has a bias, which must fit the accumulator and reach the result.
    let bias_levels = 2f32.powi(if input.dtype == DType::I16 { 44 } else { 29 });
    let floors: Vec<f32> =
        bias.iter().map(|bias| (bias.abs() as f32 / bias_levels).max(result.scale * MIN_GAIN) / input.scale).collect();
    let granularity = model.kernels.get(position, input.dtype).unwrap_or(Granularity::Tensor);
    let fits =
        granularity == rounded.granularity && rounded.scales.iter().zip(&floors).all(|(scale, floor)| scale >= floor);
    let coarser =
        (!fits).then(|| Rounded::new(reals, granularity, &floors, model.calibration.moments.get(&node.inputs[1])));
    let rounded = coarser.as_ref().unwrap_or(rounded);

    let weights = rounded.tensor()?;
    let corrected = corrected_bias(graph, node, rounded);
    let bias = weights.quant().and_then(|quant| quantize_bias(&corrected, input, quant)).ok_or_else(unfit)?;
    Ok([weights, bias])
}
