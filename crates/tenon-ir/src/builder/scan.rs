//! Loops that count their iterations.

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
        let last = Self::counted_loop(self, &steps, &[&[blank], states].concat(), |b, position, carried| {
            let items = sequences.iter().map(|&it| b.gather(it, position, axis)).collect::<Result<Vec<_>>>()?;
            let states = step(b, &items, &carried[1..])?;
            let shown = b.unsqueeze(states[0], &[axis])?;
            Ok([vec![b.update_at(carried[0], axis, position, shown)?], states].concat())
        })?;
        Ok((last[0], last[1..].to_vec()))
    }

    /// Runs `body` `count` times, on the iteration's number, an `i32` scalar, and the variables. Gives their last values.
    pub fn counted_loop<C: AsMut<Builder>>(
        context: &mut C,
        count: &Dim,
        initial: &[Value],
        mut body: impl FnMut(&mut C, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let (zero, end) = (context.as_mut().operand(DType::I32, 0), context.as_mut().dim_scalar(DType::I32, count)?);
        let goes_on = |context: &mut C, variables: &[Value]| context.as_mut().compare(Compare::Less, variables[0], end);
        let mut last = Self::while_loop(context, &[&[zero], initial].concat(), goes_on, |context, variables| {
            let next = body(context, variables[0], &variables[1..])?;
            Ok([vec![context.as_mut().add(variables[0], 1)?], next].concat())
        })?;
        Ok(last.split_off(1))
    }

    /// `x` with `part` written to it along `axis`, from the position that a tensor of one element holds.
    pub fn update_at(&mut self, x: Value, axis: usize, position: Value, part: Value) -> Result<Value> {
        let mut starts = vec![Dim::ZERO; self.rank(x)];
        starts[axis] = self.as_sizes(position)?.iter().sum();
        self.emit(Op::UpdateSlice { starts }, &[x, part])
    }
}
