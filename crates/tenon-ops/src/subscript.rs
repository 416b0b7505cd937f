//! NumPy's subscripts, as TensorFlow and TFLite store them.

use tenon_ir::op::Span;
use tenon_ir::{Builder, Dim, Op, Result, Shape, Value, ensure, error};

/// A list of entries. Each mask has a bit for each entry.
pub struct Subscript {
    pub begins: Vec<Dim>,
    pub ends: Vec<Dim>,
    pub strides: Vec<i64>,
    pub begin_mask: i64,
    pub end_mask: i64,
    pub ellipsis_mask: i64,
    pub new_axis_mask: i64,
    pub shrink_axis_mask: i64,
    /// Whether the ends count from the begins.
    pub ends_are_offsets: bool,
}

impl Subscript {
    pub fn apply(&self, b: &mut Builder, x: Value) -> Result<Value> {
        let (spans, shape) = self.spans(b.shape(x))?;
        let sliced = b.emit(Op::Slice(spans), &[x])?;
        b.reshape(sliced, shape)
    }

    /// A span for each axis of `source`, and the result's shape, which may gain and lose axes of size 1.
    pub fn spans(&self, source: &Shape) -> Result<(Vec<Span>, Shape)> {
        let count = self.strides.len();
        let is_even = self.begins.len() == count && self.ends.len() == count && count < 64;
        ensure!(is_even, "the begins, the ends and the strides must be equally many");
        let has = |mask: i64, entry: usize| mask >> entry & 1 == 1;
        let ellipses = (0..count).filter(|&entry| has(self.ellipsis_mask, entry)).count();
        ensure!(ellipses <= 1, "a slice may have only one ellipsis");

        let too_many = || error!("the slice has more entries than {source} has axes");
        let indexed = (0..count).filter(|&entry| !has(self.ellipsis_mask | self.new_axis_mask, entry)).count();
        let skipped = source.len().checked_sub(indexed).ok_or_else(too_many)?;
        let (mut dims, mut spans, mut shape) = (source.iter(), Vec::new(), Shape::SCALAR);
        // Without an ellipsis, one is implied at the end.
        for entry in 0..=count {
            if entry == count || has(self.ellipsis_mask, entry) {
                for dim in dims.by_ref().take(skipped) {
                    spans.push(Span::whole(dim));
                    shape.push(dim.clone());
                }
                continue;
            }
            if has(self.new_axis_mask, entry) {
                shape.push(Dim::ONE);
                continue;
            }
            ensure!(self.strides[entry] != 0, "a stride is 0");
            let dim = dims.next().ok_or_else(too_many)?;
            let begin = (!has(self.begin_mask, entry)).then(|| self.begins[entry].clone());
            let start = begin.clone().unwrap_or(Dim::ZERO);
            if has(self.shrink_axis_mask, entry) {
                spans.push(Span::new(&start + start.one_if_negative() * dim, 1));
                continue;
            }
            let end = &self.ends[entry] + if self.ends_are_offsets { start } else { Dim::ZERO };
            let span = Span::python(dim, begin, (!has(self.end_mask, entry)).then_some(end), self.strides[entry]);
            shape.push(span.len.clone());
            spans.push(span);
        }
        Ok((spans, shape))
    }
}
