//! Asks the target which nodes it could compute on integers, and how well.

use tenon_ir::{Affine, Builder, DType, Element, Graph, Node, Op, Result, Tensor, Value};
use tenon_passes::integer::{Scaling, has_kernel, is_slow, quantize_bias, scaling};
use tenon_passes::target::Target;

use super::lstm;
use crate::weights::{Granularity, MIN_HYBRID_WEIGHTS, Rounded, are_float_constants, float_constant};

const SCALE: f32 = 1.0 / 64.0;
/// The power of the weights' errors over their own: 20 dB.
const MAX_SHARED_SCALE_NOISE: f64 = 0.01;
pub(super) const HYBRID: Op = Op::FullyConnected { asymmetric: true };

pub(super) struct Kernels {
    /// For each node.
    nodes: Vec<Offer>,
    /// Whether the target has layers that quantize a float input as they run. Such a target is at ease with floats.
    pub has_hybrid_layers: bool,
}

#[derive(Default)]
struct Offer {
    /// For `i8` and for `i16`, the finest weights that a kernel takes. `None` if there is no kernel.
    finest: [Option<Granularity>; 2],
    /// Whether the kernel for `i8` is slower than the float one with its conversions.
    is_slow: bool,
    /// Whether the float op, between conversions from and to `i8`, becomes a table lookup.
    is_lookup: bool,
    can_be_hybrid: bool,
}

impl Kernels {
    pub(super) fn of(target: &dyn Target, graph: &Graph) -> Result<Self> {
        let has_hybrid_layers = has_hybrid_layers(target)?;
        let offer = |node: &Node| {
            let mut offer = Offer { is_lookup: target.makes_lookup_table(&node.op), ..Offer::default() };
            if lstm::is_lstm(node) {
                offer.finest[0] = lstm::is_offered(target, graph, node)?.then_some(Granularity::Tensor);
                return Ok(offer);
            }
            let shares_scale = target.prefers_one_weight_scale(&node.op) && has_even_filters(graph, node);
            for (finest, dtype) in offer.finest.iter_mut().zip([DType::I8, DType::I16]) {
                // A layer that needs 16 bits needs its weights' precision too.
                let skipped = usize::from(shares_scale && dtype == DType::I8);
                for granularity in Granularity::BEST_FIRST.into_iter().skip(skipped) {
                    let Some(StandIn { b, operands, result }) = StandIn::new(graph, node, dtype, granularity)? else {
                        break;
                    };
                    if has_kernel(target, &b, &node.op, &operands, Some(&result)) {
                        *finest = Some(granularity);
                        offer.is_slow |= dtype == DType::I8 && is_slow(target, &b, &node.op, &operands);
                        break;
                    }
                }
            }
            offer.can_be_hybrid =
                has_hybrid_layers && offer.finest[0] == Some(Granularity::Channel) && is_matrix(graph, node);
            Ok(offer)
        };
        Ok(Self { nodes: graph.nodes().iter().map(offer).collect::<Result<_>>()?, has_hybrid_layers })
    }

    pub(super) fn get(&self, position: usize, dtype: DType) -> Option<Granularity> {
        self.nodes[position].finest[usize::from(dtype == DType::I16)]
    }

    /// Whether the layer's weights have one scale for the sake of speed, and not for lack of a kernel.
    pub(super) fn trades_precision(&self, position: usize) -> bool {
        self.nodes[position].finest == [Some(Granularity::Tensor), Some(Granularity::Channel)]
    }

    pub(super) fn is_slow(&self, position: usize) -> bool {
        self.nodes[position].is_slow
    }

    pub(super) fn is_lookup(&self, position: usize) -> bool {
        self.nodes[position].is_lookup
    }

    pub(super) fn can_be_hybrid(&self, position: usize) -> bool {
        self.nodes[position].can_be_hybrid
    }
}

fn has_hybrid_layers(target: &dyn Target) -> Result<bool> {
    let mut b = tenon_eval::builder();
    let x = b.input(tenon_ir::Type::new(DType::F32, [2usize, 2].as_slice()))?;
    let weights = b.constant(Tensor::zeros(Granularity::Channel.element(vec![SCALE; 2]), [2, 2])?);
    Ok(has_kernel(target, &b, &HYBRID, &[x, weights], None))
}

/// Whether one scale for all of a layer's filters leaves the weights enough bits.
fn has_even_filters(graph: &Graph, layer: &Node) -> bool {
    let weights = float_constant(graph, layer.inputs[1]);
    weights.is_some_and(|weights| Rounded::new(weights, Granularity::Tensor, &[], None).noise <= MAX_SHARED_SCALE_NOISE)
}

/// Whether the node multiplies each row of its input by one matrix that is worth quantizing.
fn is_matrix(graph: &Graph, node: &Node) -> bool {
    let is_pointwise = match &node.op {
        Op::Conv { window, groups: 1 } => {
            window.iter().all(|axis| axis.size == 1 && axis.stride == 1 && !axis.is_padded())
        }
        op => matches!(op, Op::FullyConnected { .. }),
    };
    is_pointwise && graph.as_constant(node.inputs[1]).is_some_and(|weights| weights.len() >= MIN_HYBRID_WEIGHTS)
}

/// A node's operands and result with made-up scales, to show to the target.
struct StandIn {
    b: Builder,
    operands: Vec<Value>,
    result: Element,
}

impl StandIn {
    fn new(graph: &Graph, node: &Node, dtype: DType, granularity: Granularity) -> Result<Option<Self>> {
        let Some(scaling) = scaling(&node.op, dtype) else { return Ok(None) };
        let affine = Affine { dtype, scale: SCALE, zero_point: (dtype == DType::I8).into() };
        let mut b = tenon_eval::builder();
        let mut stand_in = |x: Value, element: Element| match graph.as_constant(x) {
            Some(tensor) if tensor.dtype() != DType::F32 => Ok(b.constant(tensor.clone())),
            Some(tensor) => Tensor::zeros(element, tensor.shape()).map(|zeros| b.constant(zeros)),
            None if graph.dtype(x) == DType::F32 => b.input(graph.ty(x).with_element(element)),
            None => b.input(graph.ty(x).clone()),
        };
        let operands = if scaling == Scaling::Weighted {
            let is_plain = are_float_constants(graph, &node.inputs[1..]);
            let Some(channels) = graph.shape(node.inputs[1])[0].size().filter(|_| is_plain) else { return Ok(None) };
            let weights = granularity.element(vec![SCALE; channels]);
            let bias = weights.quant.as_ref().and_then(|quant| quantize_bias(&vec![0.0; channels], affine, quant));
            let operands = [stand_in(node.inputs[0], affine.into())?, stand_in(node.inputs[1], weights)?];
            operands.into_iter().chain(bias.map(|bias| b.constant(bias))).collect()
        } else {
            node.inputs.iter().map(|&x| stand_in(x, affine.into())).collect::<Result<Vec<_>>>()?
        };
        let result = match scaling {
            Scaling::Fixed(fixed) => fixed,
            // A sum has a scale of its own, and some kernels need that.
            Scaling::Free if matches!(node.op, Op::Reduce { .. }) => Affine { scale: 2.0 * SCALE, ..affine },
            _ => affine,
        };
        Ok(Some(Self { b, operands, result: result.into() }))
    }
}
