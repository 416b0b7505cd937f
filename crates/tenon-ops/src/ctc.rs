//! Greedy decoding for connectionist temporal classification.

use tenon_ir::op::{Compare, Extreme, Reduce};
use tenon_ir::{Builder, DType, Dim, Op, Result, Value};

use crate::Shorthands;

#[derive(Debug, Clone)]
pub struct GreedyDecoder {
    pub blank: Dim,
    /// Whether a class that is the best in several steps in a row gives one label.
    pub merges_repeats: bool,
}

/// The labels of all sequences, as a sparse matrix with a row for each.
#[derive(Debug, Clone, Copy)]
pub struct Decoded {
    /// `i64[labels, 2]`
    pub indices: Value,
    pub labels: Value,
    /// The number of sequences, and the most labels of any.
    pub shape: Value,
    /// `[batch, 1]`: the sum of the best scores, negated.
    pub cost: Value,
}

impl GreedyDecoder {
    /// From `[time, batch, classes]`, of which each sequence has its first `lengths` steps.
    pub fn decode(&self, b: &mut Builder, scores: Value, lengths: Value) -> Result<Decoded> {
        let [time, batch, _] = b.dims_of(scores, "the scores")?;
        let scores = b.move_axis(scores, 1, 0)?;
        let best = b.emit(Op::ArgReduce { kind: Extreme::Max, axis: 2, dtype: DType::I32 }, &[scores])?;
        let best = b.squeeze(best, &[2])?;
        let lengths = b.along(lengths, 0, 2)?;
        let steps = b.iota(b.dtype(lengths), &time)?;
        let is_real = b.compare(Compare::Less, steps, lengths)?;

        let blank = b.dim_scalar(DType::I32, &self.blank)?;
        let mut conditions = vec![is_real, b.compare(Compare::NotEqual, best, blank)?];
        if self.merges_repeats {
            let delayed = b.pad_axis_with(best, 1, [Dim::ONE, Dim::ZERO], -1)?;
            let previous = b.slice_axis(delayed, 1, 0, time)?;
            conditions.push(b.compare(Compare::NotEqual, best, previous)?);
        }
        let emits = b.combine(&conditions, Builder::and).and_then(|emits| b.cast(emits, DType::I32))?;
        let columns = b.emit(Op::CumSum { axis: 1, exclusive: true, reverse: false }, &[emits])?;
        let emitting = b.emit(Op::NonZero, &[emits])?;
        let mut at_each = |table| b.emit(Op::GatherNd, &[table, emitting]).and_then(|it| b.cast(it, DType::I64));
        let (columns, labels) = (at_each(columns)?, at_each(best)?);
        let rows = b.pick(emitting, 1, 0)?;

        let counts = b.reduce(Reduce::Sum, emits, &[1], false)?;
        let sizes = [b.dim_scalar(DType::I32, batch)?, b.reduce(Reduce::Max, counts, &[0], false)?];
        let shape = b.stack(&sizes, 0).and_then(|sizes| b.cast(sizes, DType::I64))?;
        let costs = b.reduce(Reduce::Max, scores, &[2], false).and_then(|largest| b.neg(largest))?;
        let cost = b.select(is_real, costs, 0.0).and_then(|real| b.reduce(Reduce::Sum, real, &[1], true))?;
        Ok(Decoded { indices: b.stack(&[rows, columns], 1)?, labels, shape, cost })
    }
}
