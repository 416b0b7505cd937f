//! Weights in blocks, decoded by arithmetic, so that the file still holds their levels.

use tenon_ir::{Builder, DType, Element, Op, Quant, Result, Tensor, Type, Value, error};

use crate::target::{Support, Target};

fn stored(b: &Builder, matrix: Value) -> Result<(Tensor, Quant)> {
    let tensor = b.as_constant(matrix).ok_or_else(|| error!("weights in blocks must be constant"))?;
    let quant = tensor.quant().ok_or_else(|| error!("the weights have no scales"))?;
    Ok((tensor.clone(), Quant::clone(quant)))
}

pub(super) fn dequantize(b: &mut Builder, matrix: Value) -> Result<Value> {
    let (tensor, quant) = stored(b, matrix)?;
    let levels = b.constant(tensor.retyped(DType::I8)?);
    let levels = b.cast(levels, DType::F32)?;
    decode(b, levels, &quant, tensor.shape(), |_, parameters| Ok(parameters))
}

/// Looks up the levels and their scales apart.
pub(super) fn lookup(b: &mut Builder, table: Value, indices: Value, result: &Type, to: &dyn Target) -> Result<Value> {
    let (tensor, quant) = stored(b, table)?;
    let levels = match unscaled_table(b, &tensor)? {
        Some(table)
            if to.support(b, &Op::Lookup, &[table, indices], std::slice::from_ref(result)) == Support::Kernel =>
        {
            b.emit(Op::Lookup, &[table, indices])?
        }
        _ => {
            let table = b.constant(tensor.retyped(DType::I8)?);
            let rows = b.gather(table, indices, 0)?;
            b.cast(rows, DType::F32)?
        }
    };
    decode(b, levels, &quant, tensor.shape(), |b, parameters| b.gather(parameters, indices, 0))
}

/// The levels in as few bits as before, with each row one block whose scale is 1.
fn unscaled_table(b: &mut Builder, table: &Tensor) -> Result<Option<Value>> {
    let Some(mut blocks) = table.element().blocks() else { return Ok(None) };
    let rows = table.shape()[0];
    blocks.size = table.shape()[1];
    let element = Element::quantized(DType::I8, Quant::in_blocks(vec![1.0; rows], vec![0; rows], blocks));
    Ok(Some(b.constant(table.retyped(element)?)))
}

/// `levels` are rows of a matrix of `shape`, and `select` takes the same rows of its scales or zero points.
fn decode(
    b: &mut Builder,
    levels: Value,
    quant: &Quant,
    shape: &[usize],
    select: impl Fn(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    let (rows_shape, blocks) = (b.shape(levels).clone(), quant.scales.len() / shape[0]);
    let by_block = |b: &mut Builder, parameters: Tensor| {
        let all = b.constant(parameters.reshaped([shape[0], blocks])?);
        let selected = select(b, all)?;
        let selected = b.cast(selected, DType::F32)?;
        b.reshape(selected, [b.shape(selected).elements(), 1.into()])
    };
    let scales = by_block(b, Tensor::vector(quant.scales.clone()))?;
    let mut steps = b.reshape(levels, [b.dim(scales, 0)?, (shape[1] / blocks).into()])?;
    if !quant.is_symmetric() {
        let zero_points = by_block(b, Tensor::vector(quant.zero_points.iter().map(|&zero| zero as i8).collect()))?;
        steps = b.sub(steps, zero_points)?;
    }
    let reals = b.mul(steps, scales)?;
    b.reshape(reals, rows_shape)
}
