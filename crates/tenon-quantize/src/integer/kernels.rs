//! Asks the target which nodes it could compute on integers.

use tenon_ir::requantize::Affine;
use tenon_ir::{DType, Element, Graph, Node, Result, Tensor, Value};
use tenon_passes::integer::{Scaling, has_kernel, quantize_bias, scaling};
use tenon_passes::target::Target;

use crate::weights::Granularity;

/// For each node, and for `i8` and `i16`, the finest weights that a kernel takes. `None` if there is no kernel.
pub(super) struct Kernels(Vec<[Option<Granularity>; 2]>);

impl Kernels {
    pub(super) fn of(target: &dyn Target, graph: &Graph) -> Result<Self> {
        let finest = |node, dtype| {
            for granularity in Granularity::BEST_FIRST {
                if accepts(target, graph, node, dtype, granularity)? {
                    return Ok(Some(granularity));
                }
            }
            Ok(None)
        };
        let both = |node| Ok([finest(node, DType::I8)?, finest(node, DType::I16)?]);
        graph.nodes().iter().map(both).collect::<Result<_>>().map(Self)
    }

    pub(super) fn get(&self, position: usize, dtype: DType) -> Option<Granularity> {
        self.0[position][usize::from(dtype == DType::I16)]
    }
}

/// Builds the node with stand-in scales, and shows it to the target.
fn accepts(target: &dyn Target, graph: &Graph, node: &Node, dtype: DType, granularity: Granularity) -> Result<bool> {
    const SCALE: f32 = 1.0 / 64.0;
    let Some(scaling) = scaling(&node.op, dtype) else { return Ok(false) };
    let affine = Affine { dtype, scale: SCALE, zero_point: 0 };
    let mut b = tenon_eval::builder();
    let mut stand_in = |x: Value, element: Element| match graph.as_constant(x) {
        Some(tensor) if tensor.dtype() != DType::F32 => Ok(b.constant(tensor.clone())),
        Some(tensor) => Tensor::zeros(element, tensor.shape()).map(|zeros| b.constant(zeros)),
        None if graph.dtype(x) == DType::F32 => b.input(graph.ty(x).with_element(element)),
        None => b.input(graph.ty(x).clone()),
    };
    let operands = if scaling == Scaling::Weighted {
        let is_plain =
            |&x: &Value| graph.as_constant(x).is_some_and(|tensor| tensor.dtype() == DType::F32 && !tensor.is_empty());
        let Some(channels) = graph.shape(node.inputs[1])[0].size().filter(|_| node.inputs[1..].iter().all(is_plain))
        else {
            return Ok(false);
        };
        let weights = granularity.element(vec![SCALE; channels]);
        let bias = weights.quant.as_ref().and_then(|quant| quantize_bias(&vec![0.0; channels], affine, quant));
        let operands = [stand_in(node.inputs[0], affine.into())?, stand_in(node.inputs[1], weights)?];
        operands.into_iter().chain(bias.map(|bias| b.constant(bias))).collect()
    } else {
        node.inputs.iter().map(|&x| stand_in(x, affine.into())).collect::<Result<Vec<_>>>()?
    };
    let result = if let Scaling::Fixed(fixed) = scaling { fixed } else { affine };
    Ok(has_kernel(target, &b, &node.op, &operands, Some(&result.into())))
}
