//! Weights that are too large for a kernel.

use tenon_ir::{Builder, Op, Result, Site, Value, bail};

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
