//! The weights and the bias of an integer layer.

use std::collections::HashMap;

use tenon_ir::{Affine, Builder, DType, Graph, Node, Result, Tensor, Value, error};
use tenon_passes::integer::{Scaling, quantize_bias, scaling};

use super::Integers;
use super::kernels::{HYBRID, Kernels};
use super::plan::{Precision, PrecisionPlan};
use crate::calibrate::Calibration;
use crate::weights::{Granularity, Rounded};

/// Kernels multiply a sum by at least 2^-32 on the way to the result.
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
    let mut all = (0..graph.nodes().len()).filter_map(round).collect();
    drop_spare_bits(graph, calibration, kernels, &mut all);
    all
}

/// Where a layer's time is that of fetching compressed weights, one that is far more precise than the worst such layer
/// gives up a bit. That makes its noise four times as large, which the worst layer's still hides.
fn drop_spare_bits(graph: &Graph, calibration: &Calibration, kernels: &Kernels, all: &mut HashMap<usize, Rounded>) {
    let is_traded = |position: usize, rounded: &Rounded| {
        kernels.trades_precision(position) && rounded.granularity == Granularity::Tensor
    };
    let worst = all.iter().filter(|(at, it)| is_traded(**at, it)).map(|(_, it)| it.noise).fold(0.0, f64::max);
    for (&position, rounded) in all.iter_mut().filter(|(at, it)| is_traded(**at, it) && 8.0 * it.noise < worst) {
        let weights = graph.nodes()[position].inputs[1];
        let floors: Vec<f32> = rounded.scales.iter().map(|scale| 2.0 * scale).collect();
        if let Some(reals) = graph.as_constant(weights) {
            *rounded = Rounded::new(reals, Granularity::Tensor, &floors, calibration.moments.get(&weights));
        }
    }
}

/// The bias, less these errors. Each is empty or has a number for each channel.
fn corrected_bias<const N: usize>(graph: &Graph, layer: &Node, errors: [&[f64]; N]) -> Vec<f64> {
    let given = layer.inputs.get(2).and_then(|&bias| graph.as_constant(bias)).map(Tensor::to_f32s).unwrap_or_default();
    let corrected = |channel: usize| {
        given.get(channel).map_or(0.0, |&bias| f64::from(bias))
            - errors.iter().filter_map(|error| error.get(channel)).sum::<f64>()
    };
    (0..graph.shape(layer.inputs[1])[0].size().unwrap_or(0)).map(corrected).collect()
}

pub(super) fn float_bias<const N: usize>(graph: &Graph, layer: &Node, errors: [&[f64]; N]) -> Tensor {
    Tensor::vector(corrected_bias(graph, layer, errors).into_iter().map(|bias| bias as f32).collect())
}

/// A fully connected or pointwise layer on a float `x`.
pub(super) fn hybrid(b: &mut Builder, rounded: &Rounded, bias: Tensor, x: Value) -> Result<Value> {
    let filters = rounded.scales.len();
    let matrix = rounded.tensor()?.reshaped([filters, rounded.q_values.len() / filters])?;
    let [weights, bias] = [matrix, bias].map(|tensor| b.constant(tensor));
    b.emit(HYBRID, &[x, weights, bias])
}

/// The weights, and the bias less their drift and the `error` of the input, for an input and a result of these scales.
pub(super) fn constants(
    model: &Integers,
    position: usize,
    [input, result]: [Affine; 2],
    error: &[f64],
) -> Result<[Tensor; 2]> {
    let graph = model.flow.graph;
    let node = &graph.nodes()[position];
    let unfit = || error!("the weights and the bias are too far apart in size for an integer layer");
    let (reals, rounded) = graph.as_constant(node.inputs[1]).zip(model.weights.get(&position)).ok_or_else(unfit)?;
    let bias = corrected_bias(graph, node, [&rounded.drift, error]);

    // A channel with next to no weights still has a bias, which must fit the accumulator and reach the result.
    let largest_bias = 2f32.powi(if input.dtype == DType::I16 { 44 } else { 29 });
    let floors: Vec<f32> =
        bias.iter().map(|bias| (bias.abs() as f32 / largest_bias).max(result.scale * MIN_GAIN) / input.scale).collect();
    let granularity = model.kernels.get(position, input.dtype).unwrap_or(Granularity::Tensor);
    let fits =
        granularity == rounded.granularity && rounded.scales.iter().zip(&floors).all(|(scale, floor)| scale >= floor);
    let coarser =
        (!fits).then(|| Rounded::new(reals, granularity, &floors, model.calibration.moments.get(&node.inputs[1])));
    let rounded = coarser.as_ref().unwrap_or(rounded);

    let weights = rounded.tensor()?;
    let corrected = corrected_bias(graph, node, [&rounded.drift, error]);
    let bias = weights.quant().and_then(|quant| quantize_bias(&corrected, input, quant)).ok_or_else(unfit)?;
    Ok([weights, bias])
}
