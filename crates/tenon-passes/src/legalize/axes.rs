//! Kernels that want their operands arranged in one way.

use tenon_ir::op::{AxisUse, Binary, Compare};
use tenon_ir::{Builder, DType, Graph, Op, Result, Shape, Site, Value, bail};

use crate::decompose::as_rows;
use crate::rewrite::emit_instead;
use crate::target::Target;

pub(super) fn axis_last(b: &mut Builder, site: Site) -> Result<Value> {
    let x = site.inputs[0];
    let shape = b.shape(x).clone();
    let last = shape.len() - 1;
    let (AxisUse::Along(&[axis]), Some(op)) = (site.op.axis_use(), site.op.along(&[last])) else {
        bail!("this {} does not work along one axis", site.op.name())
    };
    if shape[axis + 1..].iter().all(|dim| *dim == 1) {
        let moved = b.reshape(x, shape.with(axis, 1).with(last, &shape[axis]))?;
        let result = emit_instead(b, site, op, &[moved])?;
        return b.reshape(result, &site.types[0].shape);
    }
    let moved = b.move_axis(x, axis, last)?;
    let result = emit_instead(b, site, op, &[moved])?;
    b.move_axis(result, last, axis)
}

/// Joins as few operands ahead as will bring the rest within the limit, so that few elements are copied twice.
pub(super) fn join_in_groups(b: &mut Builder, site: Site, limit: usize) -> Result<Value> {
    let mut parts = site.inputs.to_vec();
    while parts.len() > limit {
        let (mut joined, mut rest) = (Vec::new(), parts.as_slice());
        while joined.len() + rest.len() > limit && rest.len() > 1 {
            let excess = joined.len() + rest.len() - limit;
            let (group, others) = rest.split_at((excess + 1).min(limit).min(rest.len()));
            joined.push(emit_instead(b, site, site.op.clone(), group)?);
            rest = others;
        }
        parts = [&joined, rest].concat();
    }
    emit_instead(b, site, site.op.clone(), &parts)
}

pub(super) fn flat_indices(b: &mut Builder, site: Site, target: &dyn Target) -> Result<Value> {
    let (x, indices) = (site.inputs[0], site.inputs[1]);
    if let Op::Gather { .. } = site.op {
        let indices = b.cast(indices, DType::I32)?;
        return b.emit(site.op.clone(), &[x, indices]);
    }
    let (matrix, rows) = as_rows(b, x, indices, target)?;
    let Some(&updates) = site.inputs.get(2) else {
        let gathered = b.gather(matrix, rows, 0)?;
        return b.reshape(gathered, &site.types[0].shape);
    };
    let updates = b.reshape(updates, [b.dim(rows, 0)?, b.dim(matrix, 1)?])?;
    let rows = b.unsqueeze(rows, &[1])?;
    let scattered = b.emit(site.op.clone(), &[matrix, rows, updates])?;
    b.reshape(scattered, &site.types[0].shape)
}

/// The indices from which [`Builder::wrap_indices`] made these, and the size that it added to the negative ones.
pub fn unwrapped(graph: &Graph, indices: Value) -> Option<[Value; 2]> {
    let operands = |x, op: Op| graph.producer(x).filter(|node| node.op == op).map(|node| node.inputs.as_slice());
    let &[is_negative, from_end, given] = operands(indices, Op::Select)? else { return None };
    let (sum, test) =
        (operands(from_end, Op::Binary(Binary::Add))?, operands(is_negative, Op::Compare(Compare::Less))?);
    let is_size = |x| {
        graph
            .as_constant(x)
            .is_some_and(|size| size.len() == 1 && i32::try_from(size.to_i64s()[0]).is_ok_and(|size| size > 0))
    };
    let is_zero = graph.as_constant(test[1]).is_some_and(|zero| zero.splat() == Some(0.0));
    (sum[0] == given && test[0] == given && is_zero && is_size(sum[1])).then_some([given, sum[1]])
}

pub(super) fn narrow_indices(b: &mut Builder, site: Site) -> Result<Value> {
    let Some([given, size]) = unwrapped(b, site.inputs[1]) else { bail!("these indices were not wrapped") };
    let (narrow, size) = (b.cast(given, DType::I32)?, b.cast(size, DType::I32)?);
    let (is_negative, from_end) = (b.compare(Compare::Less, given, 0)?, b.add(narrow, size)?);
    let wrapped = b.select(is_negative, from_end, narrow)?;
    // An index that does not fit must stay outside the axis.
    let fits = b.cast(narrow, DType::I64).and_then(|widened| b.compare(Compare::Equal, widened, given))?;
    let indices = b.select(fits, wrapped, i32::MAX)?;
    b.emit(site.op.clone(), &[site.inputs[0], indices])
}

pub(super) fn broadcast_operands(b: &mut Builder, site: Site) -> Result<Value> {
    let result = &site.types[0].shape;
    let shared = if matches!(site.op, Op::MatMul { .. }) { result.len() - 2 } else { result.len() };
    let operands = broadcast_leading_axes(b, site.inputs, result, shared)?;
    emit_instead(b, site, site.op.clone(), &operands)
}

pub(super) fn distinct_operands(b: &mut Builder, site: Site) -> Result<Value> {
    let x = site.inputs[0];
    let copy = match b.dtype(x) {
        _ if b.ty(x).is_quantized() => {
            let real = b.emit(Op::Dequantize, &[x])?;
            b.emit(Op::Quantize(b.ty(x).element()), &[real])?
        }
        DType::Bool => b.not(x).and_then(|opposite| b.not(opposite))?,
        _ => b.mul(x, 1)?,
    };
    emit_instead(b, site, site.op.clone(), &[x, copy])
}

/// Gives the first `count` axes of each operand the sizes that they have in `result`.
pub(super) fn broadcast_leading_axes(
    b: &mut Builder,
    operands: &[Value],
    result: &Shape,
    count: usize,
) -> Result<Vec<Value>> {
    let spread = |&operand: &Value| b.broadcast(operand, [&result[..count], &b.shape(operand)[count..]].concat());
    operands.iter().map(spread).collect()
}
