//! Weights in blocks, decoded by plainer ops, so that the file still holds their quantized values.

use tenon_ir::{Blocks, Builder, DType, Element, Op, Quant, Result, Tensor, Type, Value, error};

use crate::target::{Support, Target};

pub(super) fn dequantize(b: &mut Builder, matrix: Value, target: &dyn Target) -> Result<Value> {
    let (stored, quant) = stored(b, matrix)?;
    let shape = [quant.scales.len(), stored.len() / quant.scales.len()];
    let by_block = Tensor::from_bytes(DType::I8, shape, stored.bytes().clone())?;
    let result = Type::new(DType::F32, shape.as_slice());
    let steps = match still_narrow(b, &by_block, quant.blocks)? {
        Some(narrow) if has_kernel(b, target, &Op::Dequantize, &[narrow], result) => narrow,
        _ => in_bytes(b, &by_block)?,
    };
    let steps = b.emit(Op::Dequantize, &[steps])?;
    let reals = scaled(b, steps, &quant, shape[0], |_, all| Ok(all))?;
    b.reshape(reals, stored.shape())
}

/// Looks up the quantized values and their scales apart.
pub(super) fn lookup(b: &mut Builder, table: Value, indices: Value, result: &Type, to: &dyn Target) -> Result<Value> {
    let (stored, quant) = stored(b, table)?;
    let steps = match still_narrow(b, &stored, quant.blocks)? {
        Some(narrow) if has_kernel(b, to, &Op::Lookup, &[narrow, indices], result.clone()) => {
            b.emit(Op::Lookup, &[narrow, indices])?
        }
        _ => {
            let table = in_bytes(b, &stored)?;
            let rows = b.gather(table, indices, 0)?;
            b.emit(Op::Dequantize, &[rows])?
        }
    };
    let size = stored.len() / quant.scales.len();
    let steps = b.reshape(steps, [b.shape(indices).elements() * (stored.shape()[1] / size), size.into()])?;
    let reals = scaled(b, steps, &quant, stored.shape()[0], |b, all| b.gather(all, indices, 0))?;
    b.reshape(reals, &result.shape)
}

/// Applies the zero points and the scales to `steps [blocks, size]`. `choose` takes them from a table of so many
/// `rows`.
fn scaled(
    b: &mut Builder,
    mut steps: Value,
    quant: &Quant,
    rows: usize,
    choose: impl Fn(&mut Builder, Value) -> Result<Value>,
) -> Result<Value> {
    let (shape, blocks) = ([rows, quant.scales.len() / rows], b.dim(steps, 0)?);
    let column = |b: &mut Builder, all| choose(b, all).and_then(|own| b.reshape(own, [blocks.clone(), 1.into()]));
    if !quant.is_symmetric() {
        let all = in_bytes(b, &Tensor::new(shape, quant.zero_points.iter().map(|&zero| zero as i8).collect()))?;
        let zero_points = column(b, all)?;
        let zero_points = b.emit(Op::Dequantize, &[zero_points])?;
        steps = b.sub(steps, zero_points)?;
    }
    let all = b.constant(Tensor::new(shape, quant.scales.clone()));
    let scales = column(b, all)?;
    b.mul(steps, scales)
}

fn stored(b: &Builder, matrix: Value) -> Result<(Tensor, Quant)> {
    let tensor = b.as_constant(matrix).ok_or_else(|| error!("weights in blocks must be constant"))?;
    let quant = tensor.quant().ok_or_else(|| error!("the weights have no scales"))?;
    Ok((tensor.clone(), Quant::clone(quant)))
}

/// The quantized values with the scale 1.
fn in_bytes(b: &mut Builder, q_values: &Tensor) -> Result<Value> {
    Ok(b.constant(q_values.retyped(Element::quantized(DType::I8, Quant::per_tensor(1.0, 0)))?))
}

/// The same in as few bits as before: each row is one block.
fn still_narrow(b: &mut Builder, q_values: &Tensor, blocks: Option<Blocks>) -> Result<Option<Value>> {
    let (Some(blocks), &[rows, size]) = (blocks, q_values.shape()) else { return Ok(None) };
    let quant = Quant::in_blocks(vec![1.0; rows], vec![0; rows], Blocks { size, ..blocks });
    Ok(Some(b.constant(q_values.retyped(Element::quantized(DType::I8, quant))?)))
}

fn has_kernel(b: &Builder, target: &dyn Target, op: &Op, operands: &[Value], result: Type) -> bool {
    target.support(b, op, operands, &[result]) == Support::Kernel
}
