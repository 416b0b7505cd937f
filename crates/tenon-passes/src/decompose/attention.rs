//! Causal attention as two products and a softmax over the whole cache.

use tenon_ir::op::Compare;
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};

pub(super) fn attention(
    b: &mut Builder,
    [queries, keys, values]: [Value; 3],
    start: &Dim,
    window: usize,
    scale: f32,
) -> Result<Value> {
    let shape = b.shape(queries).clone();
    let [batch, count, heads, width] = [0, 1, 2, 3].map(|axis| shape[axis].clone());
    let (cached_heads, capacity) = (b.dim(keys, 1)?, b.dim(keys, 2)?);

    // The heads that share a cache are only more rows of its products.
    let scaled = b.mul(queries, scale)?;
    let by_head = b.transpose(scaled, &[0, 2, 1, 3])?;
    let rows = heads.floor_div(&cached_heads) * &count;
    let grouped = b.reshape(by_head, [&batch, &cached_heads, &rows, &width])?;
    let scores = b.emit(Op::MatMul { transpose_a: false, transpose_b: true }, &[grouped, keys])?;
    let grouped_shape = b.shape(scores).clone();

    let scores = b.reshape(scores, [&batch, &heads, &count, &capacity])?;
    let seen = seen_keys(b, start, &count, &capacity, window)?;
    let masked = b.select(seen, scores, f32::MIN)?;
    let weights = b.emit(Op::Softmax { axis: 3, beta: 1.0 }, &[masked])?;
    let weights = b.reshape(weights, grouped_shape)?;

    let mixed = b.emit(Op::MATMUL, &[weights, values])?;
    let by_head = b.reshape(mixed, [&batch, &heads, &count, &width])?;
    b.transpose(by_head, &[0, 2, 1, 3])
}

/// `[count, capacity]`: whether each query sees each key.
fn seen_keys(b: &mut Builder, start: &Dim, count: &Dim, capacity: &Dim, window: usize) -> Result<Value> {
    let steps = b.iota(DType::I32, count)?;
    let start = b.dim_scalar(DType::I32, start)?;
    let positions = b.add(steps, start)?;
    let column = b.unsqueeze(positions, &[1])?;
    let keys = b.iota(DType::I32, capacity)?;
    let ages = b.sub(column, keys)?;
    let is_past = b.compare(Compare::GreaterEqual, ages, 0)?;
    if capacity.is_at_most(window) {
        return Ok(is_past);
    }
    let is_recent = b.compare(Compare::Less, ages, window as i64)?;
    b.and(is_past, is_recent)
}
