//! Rotary position embeddings: pairs of a head's first elements turn by angles that depend on the position.

use tenon_ir::op::Span;
use tenon_ir::{Builder, Dim, Result, Value};

use crate::Shorthands;

/// The angles of each pair, as `[batch, length, pairs]`.
#[derive(Debug, Clone, Copy)]
pub struct Rotary {
    pub cosines: Value,
    pub sines: Value,
    /// Whether a pair is two neighbours, rather than one element from each half.
    pub interleaved: bool,
}

impl Rotary {
    /// For angles that are tables `[positions, pairs]`: their rows at `positions`.
    pub fn at(self, b: &mut Builder, positions: Value) -> Result<Self> {
        Ok(Self { cosines: b.gather(self.cosines, positions, 0)?, sines: b.gather(self.sines, positions, 0)?, ..self })
    }

    /// Turns `x`, which is `[batch, length, size]` with one more axis for the heads.
    pub fn apply(&self, b: &mut Builder, x: Value, head_axis: usize) -> Result<Value> {
        let [_, _, pairs] = b.dims_of(self.cosines, "the cosines")?;
        let cosines = b.unsqueeze(self.cosines, &[head_axis])?;
        let sines = b.unsqueeze(self.sines, &[head_axis])?;
        let (second_start, step) = if self.interleaved { (Dim::ONE, 2) } else { (pairs.clone(), 1) };
        let first = b.slice_span(x, 3, Span { start: Dim::ZERO, len: pairs.clone(), step })?;
        let second = b.slice_span(x, 3, Span { start: second_start, len: pairs.clone(), step })?;
        let halves = [b.expr(first * cosines - second * sines)?, b.expr(second * cosines + first * sines)?];
        let turned = match self.interleaved {
            true => b.stack(&halves, 4).and_then(|pairs| b.merge_axes(pairs, 3..5))?,
            false => b.concat(&halves, 3)?,
        };
        let rest = b.slice_axis(x, 3, &pairs * 2, b.dim(x, 3)? - pairs * 2)?;
        b.concat(&[turned, rest], 3)
    }
}
