//! Weights in blocks, decoded by plainer ops, so that the file still holds their quantized values.

use tenon_ir::{Builder, DType, Element, Op, Quant, Result, Tensor, Type, Value, error};

use crate::target::{Support, Target};

fn stored(b: &Builder, matrix: Value) -> Result<(Tensor, Quant)> {
    let tensor = b.as_constant(matrix).ok_or_else(|| error!("weights in blocks must be constant"))?;
    let quant = tensor.quant().ok_or_else(|| error!("the weights have no scales"))?;
    Ok((tensor.clone(), Quant::clone(quant)))
}

/// Makes each block a row, with a positive scale.
pub(super) fn dequantize(b: &mut Builder, matrix: Value) -> Result<Value> {
    let (tensor, Quant { mut scales, mut zero_points, .. }) = stored(b, matrix)?;
    let shape = [scales.len(), tensor.len() / scales.len()];
    let mut q_values: Vec<i8> = tensor.iter().collect();
    for ((q_values, scale), zero_point) in q_values.chunks_mut(shape[1]).zip(&mut scales).zip(&mut zero_points) {
        if *scale < 0.0 {
            q_values.iter_mut().for_each(|q| *q = !*q);
            (*scale, *zero_point) = (-*scale, !*zero_point);
        }
    }
    let element = Element::quantized(DType::I8, Quant::per_axis(scales, zero_points, 0));
    let rows = b.constant(Tensor::new(shape, q_values).retyped(element)?);
    let reals = b.emit(Op::Dequantize, &[rows])?;
    b.reshape(reals, tensor.shape())
}

/// Looks up the quantized values and their scales apart.
pub(super) fn lookup(b: &mut Builder, table: Value, indices: Value, result: &Type, to: &dyn Target) -> Result<Value> {
    let (tensor, quant) = stored(b, table)?;
    let q_values = match unscaled_table(b, &tensor)? {
        Some(table)
            if to.support(b, &Op::Lookup, &[table, indices], std::slice::from_ref(result)) == Support::Kernel =>
        {
            b.emit(Op::Lookup, &[table, indices])?
        }
        _ => {
            let table = b.constant(tensor.retyped(Element::quantized(DType::I8, Quant::per_tensor(1.0, 0)))?);
            let rows = b.gather(table, indices, 0)?;
            b.emit(Op::Dequantize, &[rows])?
        }
    };
    let shape = [tensor.shape()[0], quant.scales.len() / tensor.shape()[0]];
    let by_block = |b: &mut Builder, parameters: Vec<f32>| {
        let all = b.constant(Tensor::new(shape, parameters));
        let taken = b.gather(all, indices, 0)?;
        b.reshape(taken, [b.shape(taken).elements(), 1.into()])
    };
    let scales = by_block(b, quant.scales.clone())?;
    let mut steps = b.reshape(q_values, [b.dim(scales, 0)?, (tensor.shape()[1] / shape[1]).into()])?;
    if !quant.is_symmetric() {
        let zero_points = by_block(b, quant.zero_points.iter().map(|&zero| zero as f32).collect())?;
        steps = b.sub(steps, zero_points)?;
    }
    let reals = b.mul(steps, scales)?;
    b.reshape(reals, &result.shape)
}

/// The quantized values in as few bits as before, with each row one block whose scale is 1.
fn unscaled_table(b: &mut Builder, table: &Tensor) -> Result<Option<Value>> {
    let Some(mut blocks) = table.element().blocks() else { return Ok(None) };
    let rows = table.shape()[0];
    blocks.size = table.shape()[1];
    let element = Element::quantized(DType::I8, Quant::in_blocks(vec![1.0; rows], vec![0; rows], blocks));
    Ok(Some(b.constant(table.retyped(element)?)))
}
