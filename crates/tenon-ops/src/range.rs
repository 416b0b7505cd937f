//! Evenly spaced numbers.

use tenon_ir::op::Unary;
use tenon_ir::{Builder, DType, Dim, Result, Value, ensure};

use crate::Shorthands;

/// From `start` by `step`, up to and without `limit`. Each of them has one element.
pub fn range(b: &mut Builder, [start, limit, step]: [Value; 3]) -> Result<Value> {
    let [start, limit, step] = [b.scalar(start)?, b.scalar(limit)?, b.scalar(step)?];
    ensure!(b.known_splat(step) != Some(0.0), "the step of a range is 0");
    let len = if b.dtype(start).is_integer() {
        -(b.as_dim(start)? - b.as_dim(limit)?).floor_div(b.as_dim(step)?)
    } else {
        let steps = b.sub(limit, start).and_then(|distance| b.div(distance, step))?;
        let count = b.unary(Unary::Ceil, steps).and_then(|whole| b.cast(whole, DType::I32))?;
        b.as_dim(count)?
    };
    progression(b, start, step, len.max(0))
}

/// `len` numbers, from the scalar `start` and the scalar `step` apart.
pub fn progression(b: &mut Builder, start: Value, step: Value, len: Dim) -> Result<Value> {
    let mut values = b.iota(b.dtype(start), len)?;
    if b.known_splat(step) != Some(1.0) {
        values = b.mul(values, step)?;
    }
    if b.known_splat(start) == Some(0.0) { Ok(values) } else { b.add(values, start) }
}
