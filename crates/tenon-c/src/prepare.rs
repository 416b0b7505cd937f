//! Rewrites that spare the back end a kernel.

use tenon_ir::{Builder, DType, Graph, Op, Result, Site, Value};
use tenon_passes::in_phases;

pub(crate) fn prepare(graph: Graph) -> Result<Graph> {
    graph.map_all(&mut |graph| tenon_eval::builder().folding_weights().rewrite(graph, &mut rule))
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
