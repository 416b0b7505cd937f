//! The loop of a recurrent layer.

use super::Builder;
use crate::op::Compare;
use crate::{DType, Dim, Op, Result, Value};

impl Builder {
    /// Runs `step` along `axis` of the sequences, from their items there and the states to the next states.
    ///
    /// Gives the first state after each step, stacked along `axis`, and the last states. Neither list may be empty.
    pub fn scan(
        &mut self,
        sequences: &[Value],
        axis: usize,
        states: &[Value],
        step: impl Fn(&mut Self, &[Value], &[Value]) -> Result<Vec<Value>>,
    ) -> Result<(Value, Vec<Value>)> {
        let steps = self.dim(sequences[0], axis)?;
        if steps == 1 {
            let items =
                sequences.iter().map(|&sequence| self.squeeze(sequence, &[axis])).collect::<Result<Vec<_>>>()?;
            let states = step(self, &items, states)?;
            return Ok((self.unsqueeze(states[0], &[axis])?, states));
        }
        let shown = self.unsqueeze(states[0], &[axis])?;
        let blank = self.full(self.dtype(shown), self.shape(shown).with(axis, &steps), 0)?;
        let initial = [&[self.operand(DType::I32, 0), blank], states].concat();
        let condition = |b: &mut Self, carried: &[Value]| {
            let end = b.dim_scalar(DType::I32, &steps)?;
            b.compare(Compare::Less, carried[0], end)
        };
        let last = Self::while_loop(self, &initial, condition, |b, carried| {
            let (position, so_far) = (carried[0], carried[1]);
            let items = sequences.iter().map(|&it| b.gather(it, position, axis)).collect::<Result<Vec<_>>>()?;
            let states = step(b, &items, &carried[2..])?;
            let mut starts = vec![Dim::ZERO; b.rank(so_far)];
            starts[axis] = b.as_sizes(position)?.remove(0);
            let shown = b.unsqueeze(states[0], &[axis])?;
            Ok([vec![b.add(position, 1)?, b.emit(Op::UpdateSlice { starts }, &[so_far, shown])?], states].concat())
        })?;
        Ok((last[1], last[2..].to_vec()))
    }
}
