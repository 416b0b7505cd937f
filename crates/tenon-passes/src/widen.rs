//! Computes in `f32` what the source computes in `f16`. Large weights, the interface and explicit casts stay `f16`.

use std::collections::HashMap;

use tenon_ir::{Builder, DType, Graph, Op, Result, Value};

/// Constants up to this many elements become `f32`, so that rules can see and fold them.
const SMALL_ELEMENTS: usize = 1024;

pub(crate) fn widen(graph: Graph) -> Result<Graph> {
    if !graph.values().any(|value| graph.dtype(value) == DType::F16) {
        return Ok(graph);
    }
    // For each narrowing that this pass made, the value before it. Most end up unused.
    let mut unrounded = HashMap::new();
    tenon_eval::builder().rewrite(graph, &mut |b, site| {
        let needs_bits = matches!(site.op, Op::Retype(_) | Op::Dequantize | Op::Densify(_) | Op::Opaque(_));
        if needs_bits || !site.op.graphs().is_empty() || !site.inputs.iter().any(|&x| b.dtype(x) == DType::F16) {
            return Ok(None);
        }
        let operands = site.inputs.iter().map(|&x| unrounded.get(&x).map_or_else(|| widened(b, x), |&wide| Ok(wide)));
        let operands: Vec<Value> = operands.collect::<Result<_>>()?;
        let mut results = b.emit_all(site.op.clone(), &operands)?;
        for (result, ty) in results.iter_mut().zip(site.types) {
            if ty.dtype == DType::F16 && b.dtype(*result) == DType::F32 {
                let wide = *result;
                *result = b.cast(wide, DType::F16)?;
                b.keep(wide);
                unrounded.insert(*result, wide);
            }
        }
        Ok(Some(results))
    })
}

fn widened(b: &mut Builder, x: Value) -> Result<Value> {
    match b.as_constant(x) {
        _ if b.dtype(x) != DType::F16 => Ok(x),
        Some(tensor) if tensor.len() > SMALL_ELEMENTS => b.emit(Op::Dequantize, &[x]),
        _ => b.cast(x, DType::F32),
    }
}
