//! Rewrites that spare the back end a kernel.

use std::collections::HashSet;

use tenon_ir::{Builder, DType, Graph, Op, Result, Site, Value};
use tenon_passes::in_phases;

use crate::task::BlockProduct;

pub(crate) fn prepare(graph: Graph) -> Result<Graph> {
    graph.map_all(&mut |graph| {
        let kept = decoded_by_products(&graph);
        tenon_eval::builder().folding_weights().rewrite(graph, &mut |b, site| match site.old_outputs {
            [result] if kept.contains(result) => Ok(None),
            _ => rule(b, site),
        })
    })
}

/// The values that are decoded from blocks only to be the weights of products, which can decode them as they run.
fn decoded_by_products(graph: &Graph) -> HashSet<Value> {
    let layers = graph.nodes().iter().filter(|node| matches!(node.op, Op::FullyConnected { .. }));
    let weights: Vec<Value> = layers.map(|node| node.inputs[1]).collect();
    let mut other_uses = graph.use_counts();
    weights.iter().for_each(|weights| other_uses[weights.index()] -= 1);
    let blocks = |weights| graph.as_constant(graph.decoded_from(weights)?)?.element().blocks();
    let is_kept =
        |&weights: &Value| other_uses[weights.index()] == 0 && blocks(weights).is_some_and(BlockProduct::can_decode);
    weights.into_iter().filter(is_kept).collect()
}

fn rule(b: &mut Builder, site: Site) -> Result<Option<Vec<Value>>> {
    let is_constant = |&value: &Value| b.as_constant(value).is_some();
    Ok(match site.op {
        // Kernels pack their weights ahead, so these cannot stay in the encoding that they were stored in.
        Op::Dequantize | Op::Densify(_) | Op::Quantize(_) | Op::Cast(_) | Op::Retype(_)
            if site.inputs.iter().all(is_constant) =>
        {
            Some(b.emit_folded(site.op.clone(), site.inputs)?)
        }
        Op::ConvTranspose { window, groups } if can_split_into_phases(b, site.inputs) => {
            Some(vec![in_phases(b, site.inputs, window, *groups, &site.types[0])?])
        }
        _ => None,
    })
}

fn can_split_into_phases(b: &Builder, operands: &[Value]) -> bool {
    let (x, weights) = (b.ty(operands[0]), b.ty(operands[1]));
    match &weights.quant {
        None => x.dtype == DType::F32,
        Some(quant) => {
            let one_zero = quant.zero_points.iter().all(|&zero| zero == quant.zero_points[0]);
            x.is_quantized() && one_zero && quant.axis.is_none_or(|axis| axis == 0)
        }
    }
}
