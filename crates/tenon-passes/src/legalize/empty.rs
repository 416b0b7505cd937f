//! Nodes whose operands or results have no elements, which few kernels expect.

use tenon_ir::op::Reduce;
use tenon_ir::{Builder, Graph, Op, Result, Site, Tensor, Type, Value};

use crate::rewrite::nearest_scalar;

fn is_empty(ty: &Type) -> bool {
    ty.shape.elements() == 0
}

pub(super) fn applies(graph: &Graph, site: Site) -> bool {
    let Site { op, inputs, types, .. } = site;
    let has_empty_operand = || inputs.iter().any(|&input| is_empty(graph.ty(input)));
    match op {
        Op::Constant(_) | Op::If { .. } | Op::While { .. } | Op::Opaque(_) | Op::Bind(_) => false,
        _ if types.iter().all(|ty| is_empty(ty) && ty.shape.is_static()) => true,
        Op::Reduce { .. } | Op::Pad { .. } | Op::ScatterNd(_) | Op::UpdateSlice { .. } => has_empty_operand(),
        Op::MatMul { .. } | Op::FullyConnected { .. } | Op::Conv { .. } => has_empty_operand(),
        _ => false,
    }
}

pub(super) fn results(b: &mut Builder, site: Site) -> Result<Vec<Value>> {
    site.types.iter().map(|ty| result(b, site, ty)).collect()
}

fn result(b: &mut Builder, site: Site, ty: &Type) -> Result<Value> {
    if let Some(sizes) = ty.shape.sizes().filter(|_| is_empty(ty)) {
        return Ok(b.constant(Tensor::zeros(ty.element(), sizes)?));
    }
    let fill = match (site.op, site.inputs) {
        (Op::ScatterNd(_) | Op::UpdateSlice { .. }, &[x, ..]) => return Ok(x),
        (Op::Pad { .. }, &[_, fill]) => fill,
        (Op::FullyConnected { .. } | Op::Conv { .. }, &[_, _, bias]) if !ty.is_quantized() => bias,
        (Op::Reduce { kind, .. }, _) => {
            let identity = match kind {
                Reduce::Sum | Reduce::Any => 0.0,
                Reduce::Prod | Reduce::All => 1.0,
                Reduce::Mean => f32::NAN,
                Reduce::Min => f32::INFINITY,
                Reduce::Max => f32::NEG_INFINITY,
            };
            nearest_scalar(b, &ty.element(), identity)?
        }
        _ => nearest_scalar(b, &ty.element(), 0.0)?,
    };
    b.broadcast(fill, &ty.shape)
}
