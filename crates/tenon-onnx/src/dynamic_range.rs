//! Finds the layers that ONNX Runtime's `quantize_dynamic` writes out, and gives each its float input back.
//!
//! That tool writes `Mul(Cast(MatMulInteger(q_values, weights)), Mul(input scale, weight scale))`, with the quantized
//! values and their scale from a `DynamicQuantizeLinear`. No target has such integer products, but they do have layers
//! that quantize a float input by themselves. The nodes that are passed over stay, for whoever names their results.

use std::collections::HashMap;

use crate::proto::{GraphProto, ModelProto, NodeProto, OpsetProto, TensorProto};

/// Smaller products take no time to speak of, even written out.
pub(crate) const MIN_WEIGHTS: usize = 1024;

const DOMAIN: &str = "com.microsoft";

pub(crate) fn fuse(model: &mut ModelProto) {
    if model.graph.as_mut().is_some_and(|graph| fuse_within(graph, &HashMap::new())) {
        model.opset_import.push(OpsetProto { domain: DOMAIN.into(), version: 1 });
    }
}

/// Whether the graph quantizes anything as it runs. `outer` has the shapes of the initializers of the graphs round it.
fn fuse_within(graph: &mut GraphProto, outer: &HashMap<String, Vec<i64>>) -> bool {
    let is_dynamic = |node: &NodeProto| node.op_type == "DynamicQuantizeLinear";
    let has_graphs = |node: &NodeProto| node.attribute.iter().any(|attribute| attribute.g.is_some());
    if !graph.node.iter().any(|node| is_dynamic(node) || has_graphs(node)) {
        return false;
    }
    let mut stored = outer.clone();
    stored.extend(graph.initializer.iter().map(|TensorProto { name, dims, .. }| (name.clone(), dims.clone())));
    let producers = graph.node.iter().flat_map(|node| node.output.iter().map(move |output| (output.as_str(), node)));
    let finder = Finder { producers: producers.collect(), stored: &stored };
    graph.node = graph.node.iter().flat_map(|node| finder.fused(node).unwrap_or_else(|| vec![node.clone()])).collect();
    let mut quantizes = graph.node.iter().any(is_dynamic);
    for nested in
        graph.node.iter_mut().flat_map(|node| &mut node.attribute).filter_map(|attribute| attribute.g.as_mut())
    {
        quantizes |= fuse_within(nested, &stored);
    }
    quantizes
}

struct Finder<'a> {
    producers: HashMap<&'a str, &'a NodeProto>,
    stored: &'a HashMap<String, Vec<i64>>,
}

/// An input's name, which is empty if it is left out.
fn input(node: &NodeProto, position: usize) -> &str {
    node.input.get(position).map_or("", String::as_str)
}

fn is_standard(node: &NodeProto, op: &str) -> bool {
    node.op_type == op && ["", "ai.onnx"].contains(&node.domain.as_str())
}

fn with_inputs(node: &NodeProto, domain: &str, op: &str, inputs: &[&str]) -> NodeProto {
    let input = inputs.iter().map(|&name| name.to_owned()).collect();
    NodeProto { domain: domain.into(), op_type: op.into(), input, ..node.clone() }
}

impl<'a> Finder<'a> {
    fn producer(&self, name: &str, op: &str) -> Option<&'a NodeProto> {
        self.producers.get(name).copied().filter(|node| is_standard(node, op))
    }

    /// The float that one `DynamicQuantizeLinear` turns into these three, if it meets weights that are large enough.
    fn float_input(&self, values_scale_zero: [&str; 3], weights: &str) -> Option<&'a str> {
        let count = self.stored.get(weights)?.iter().fold(1i64, |count, &size| count.saturating_mul(size));
        let quantize = self.producer(values_scale_zero[0], "DynamicQuantizeLinear")?;
        (quantize.output == values_scale_zero && count >= MIN_WEIGHTS as i64).then(|| input(quantize, 0))
    }

    fn fused(&self, node: &NodeProto) -> Option<Vec<NodeProto>> {
        let at = |position| input(node, position);
        match (node.domain.as_str(), node.op_type.as_str()) {
            (DOMAIN, "MatMulIntegerToFloat") if node.input.len() <= 7 => {
                let x = self.float_input([at(0), at(2), at(4)], at(1))?;
                Some(vec![with_inputs(node, DOMAIN, "DynamicQuantizeMatMul", &[x, at(1), at(3), at(5), at(6)])])
            }
            (DOMAIN, "QAttention") => {
                let mut fused = node.clone();
                fused.input[0] = self.float_input([at(0), at(3), at(6)], at(1))?.into();
                [3, 6].into_iter().for_each(|position| fused.input[position].clear());
                Some(vec![fused])
            }
            _ if is_standard(node, "Mul") && node.input.len() == 2 && node.attribute.is_empty() => {
                self.scaled_product(node, at(0), at(1)).or_else(|| self.scaled_product(node, at(1), at(0)))
            }
            _ => None,
        }
    }

    fn scaled_product(&self, mul: &NodeProto, sums: &str, scale: &str) -> Option<Vec<NodeProto>> {
        let (cast, scales) = (self.producer(sums, "Cast")?, self.producer(scale, "Mul")?);
        let product = *self.producers.get(input(cast, 0)).filter(|product| product.input.len() <= 4)?;
        let [q_values, weights, zero_point, weight_zero] = [0, 1, 2, 3].map(|position| input(product, position));
        let (x, weight_scale) = [[0, 1], [1, 0]].into_iter().find_map(|[own, other]| {
            Some((self.float_input([q_values, input(scales, own), zero_point], weights)?, input(scales, other)))
        })?;
        let scale_shape = self.stored.get(weight_scale)?;
        let layer = NodeProto { output: mul.output.clone(), ..product.clone() };
        if is_standard(product, "MatMulInteger") && scale_shape.len() <= 1 {
            return Some(vec![with_inputs(
                &layer,
                DOMAIN,
                "DynamicQuantizeMatMul",
                &[x, weights, weight_scale, weight_zero],
            )]);
        }
        // A convolution runs in float, from weights that stay bytes in the file.
        let is_uniform = |name: &str| {
            name.is_empty() || self.stored.get(name).is_some_and(|shape| shape.iter().all(|&size| size == 1))
        };
        (is_standard(product, "ConvInteger") && is_uniform(weight_scale) && is_uniform(weight_zero)).then_some(())?;
        let reals = format!("{}:weights", mul.output.first()?);
        let decoder = NodeProto { output: vec![reals.clone()], attribute: Vec::new(), ..layer.clone() };
        Some(vec![
            with_inputs(&decoder, "", "DequantizeLinear", &[weights, weight_scale, weight_zero]),
            with_inputs(&layer, "", "Conv", &[x, &reals]),
        ])
    }
}
