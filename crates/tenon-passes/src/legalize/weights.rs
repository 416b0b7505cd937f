//! Weights that a kernel cannot take as they are.

use tenon_ir::{Builder, DType, Op, Result, Site, Value, bail};

pub(super) fn fold(b: &mut Builder, site: Site) -> Result<Vec<Value>> {
    // The result of an integer op has a scale of its own, which folding does not declare.
    if site.op.requantizes() && site.types[0].is_quantized() {
        return super::types::compute_as(b, site, DType::F32);
    }
    let operands = site.inputs.iter().map(|&operand| decoded(b, operand)).collect::<Result<Vec<_>>>()?;
    b.emit_folded(site.op.clone(), &operands)
}

/// Weights as a constant, through the nodes that decode them.
fn decoded(b: &mut Builder, weights: Value) -> Result<Value> {
    let Some(node) = b.producer(weights).filter(|node| node.inputs.len() == 1).cloned() else { return Ok(weights) };
    let stored = decoded(b, node.inputs[0])?;
    Ok(b.emit_folded(node.op, &[stored])?[0])
}

/// Both ops cut the same axis, so weights that an embedding shares with a last layer stay shared.
pub(super) fn halve(b: &mut Builder, site: Site) -> Result<Value> {
    let mut halves = |x: Value| {
        let last = b.rank(x) - 1;
        let size = b.dim(x, last)?;
        let middle = size.floor_div(2);
        Ok([b.slice_axis(x, last, 0, &middle)?, b.slice_axis(x, last, &middle, size - &middle)?])
    };
    match (site.op, site.inputs) {
        (Op::Gather { .. }, &[table, indices]) => {
            let [left, right] = halves(table)?.map(|half| b.emit(site.op.clone(), &[half, indices]));
            b.concat(&[left?, right?], site.types[0].rank() - 1)
        }
        (Op::FullyConnected { .. }, &[x, weights, ref bias @ ..]) => {
            let (x, weights) = (halves(x)?, halves(weights)?);
            let first = b.emit(site.op.clone(), &[&[x[0], weights[0]], bias].concat())?;
            let second = b.emit(site.op.clone(), &[x[1], weights[1]])?;
            b.add(first, second)
        }
        _ => bail!("the weights of {} cannot be cut in two", site.op.name()),
    }
}
