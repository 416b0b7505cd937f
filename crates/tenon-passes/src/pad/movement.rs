//! The ops that move the elements of padded tensors.

use tenon_ir::expr::{max, min};
use tenon_ir::op::{Binary, Compare, Span};
use tenon_ir::{Builder, DType, Dim, Op, Result, Shape, Value};
use tenon_ops::Shorthands;

use super::{Padded, Padder};

impl Padder {
    /// A span of one axis. What lies outside the axis counts as padding.
    pub(super) fn span(&mut self, x: Value, axis: usize, span: &Span) -> Result<Value> {
        let size = self.b.dim(x, axis)?;
        if span.step == 1 && span.start.known().is_some() {
            let start = span.start.clamp(0, &size);
            let rest = self.b.slice_axis(x, axis, &start, size - &start)?;
            let moved = self.b.pad_axis(rest, axis, [(-&span.start).max(0), Dim::ZERO])?;
            return self.fit_axis(moved, axis, &span.len);
        }
        let b = &mut self.b;
        let steps = b.iota(DType::I32, self.bounds.of(&span.len)?)?;
        let start = b.dim_scalar(DType::I32, &span.start)?;
        let last = b.dim_scalar(DType::I32, size - 1)?;
        let positions = b.expr(min(max(steps * span.step + start, 0), last))?;
        b.gather(x, positions, axis)
    }

    /// A slice, which fails at run time if a length that was only bounded by its axis is larger.
    pub(super) fn slice(&mut self, x: &Padded, spans: &[Span]) -> Result<Value> {
        let mut sliced = x.value;
        for (axis, span) in spans.iter().enumerate() {
            sliced = self.span(sliced, axis, span)?;
            if span.len.as_symbol().is_some() && !span.len.is_at_most(&x.real[axis]) {
                let spare = self.b.dim_scalar(DType::I32, &x.real[axis] - &span.len)?;
                let fits = self.b.compare(Compare::GreaterEqual, spare, 0)?;
                sliced =
                    self.b.emit(Op::Require { message: "a slice is longer than its axis".into() }, &[fits, sliced])?;
            }
        }
        Ok(sliced)
    }

    /// `background`, which broadcasts to the shape `real`, with `part` written at `starts`.
    pub(super) fn overlay(&mut self, background: Value, real: &Shape, part: &Padded, starts: &[Dim]) -> Result<Value> {
        let mut placed = part.value;
        for (axis, start) in starts.iter().enumerate() {
            placed = self.span(placed, axis, &Span::new(-start, &real[axis]))?;
        }
        let mut conditions = vec![self.b.operand(DType::Bool, 1)];
        for (axis, start) in starts.iter().enumerate().filter(|&(axis, _)| part.real[axis] != real[axis]) {
            conditions.push(self.positions_are(placed, axis, Compare::GreaterEqual, start)?);
            conditions.push(self.positions_are(placed, axis, Compare::Less, &(start + &part.real[axis]))?);
        }
        let is_inside = self.b.combine(&conditions, Builder::and)?;
        self.b.select(is_inside, placed, background)
    }

    pub(super) fn concat(&mut self, parts: &[Padded], axis: usize, real: &Shape) -> Result<Value> {
        if parts.iter().rev().skip(1).all(|part| part.real[axis].known().is_some()) {
            let parts = parts.iter().map(|part| self.fit(part.value, &real.with(axis, &part.real[axis])));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return self.b.concat(&parts, axis);
        }
        let mut starts = vec![Dim::ZERO; real.len()];
        let mut joined = self.fit(parts[0].value, real)?;
        for (before, part) in parts.iter().zip(&parts[1..]) {
            starts[axis] = &starts[axis] + &before.real[axis];
            joined = self.overlay(joined, real, part, &starts)?;
        }
        Ok(joined)
    }

    /// `x` as an operand that broadcasts to `real`. A size that differs from the result's may be 1 at run time.
    pub(super) fn aligned(&mut self, x: &Padded, real: &Shape) -> Result<Value> {
        let mut aligned = x.value;
        for (axis, (own, wanted)) in x.real.iter().zip(real).enumerate() {
            if own != wanted && own.known().is_none() {
                // The axis has one real element or as many as are wanted.
                let (all, own) =
                    (self.b.iota(DType::I32, self.bounds.of(wanted)?)?, self.b.dim_scalar(DType::I32, own)?);
                let positions = self.b.choose((all, Compare::Less, own), all, 0)?;
                aligned = self.b.gather(aligned, positions, axis)?;
            }
        }
        Ok(aligned)
    }

    /// The `own` real elements of an axis, over and over up to `wanted`.
    pub(super) fn repeated(&mut self, x: Value, axis: usize, own: &Dim, wanted: &Dim) -> Result<Value> {
        let positions = self.b.iota(DType::I32, self.bounds.of(wanted)?)?;
        let period = self.b.dim_scalar(DType::I32, own.max(1))?;
        let positions = self.b.binary(Binary::FloorMod, positions, period)?;
        self.b.gather(x, positions, axis)
    }

    pub(super) fn reshape(&mut self, x: &Padded, real: &Shape) -> Result<Value> {
        let (from, to) = (self.b.shape(x.value).clone(), self.bounds.of_shape(real)?);
        if from.elements() == to.elements() && gaps(&x.real, &from) == gaps(real, &to) {
            return self.b.reshape(x.value, to);
        }
        // Each element of the result has a number among the real ones, which tells where it lies in the operand.
        let b = &mut self.b;
        let mut number = b.full(DType::I32, &to, 0)?;
        for axis in 0..to.len() {
            let coordinate = b.positions(DType::I32, &to[axis], axis, to.len())?;
            let size = b.dim_scalar(DType::I32, &real[axis])?;
            number = b.expr(number * size + coordinate)?;
        }
        let mut position = b.full(DType::I32, &to, 0)?;
        for axis in (0..from.len()).rev() {
            let size = b.dim_scalar(DType::I32, x.real[axis].max(1))?;
            let stride = b.dim_scalar(DType::I32, from[axis + 1..].iter().product::<Dim>())?;
            let coordinate = b.binary(Binary::FloorMod, number, size)?;
            position = b.expr(position + coordinate * stride)?;
            number = b.div(number, size)?;
        }
        let elements = b.flatten(x.value)?;
        b.gather(elements, position, 0)
    }
}

/// Where a tensor's padding lies in memory: for each dynamic axis, the real and the padded size of all from it on.
fn gaps(real: &Shape, padded: &Shape) -> Vec<[Dim; 2]> {
    let dynamic = (0..real.len()).filter(|&axis| real[axis].known().is_none());
    dynamic.map(|axis| [real, padded].map(|shape| shape[axis..].iter().product())).collect()
}
