//! Shorthands for the ops that move elements.

use super::{Builder, Operand};
use crate::op::{Compare, PadMode, Span};
use crate::{DType, Dim, Op, Result, Shape, Value, ensure, error, permutation};

impl Builder {
    /// The size of one axis.
    pub fn dim(&self, x: Value, axis: usize) -> Result<Dim> {
        let shape = self.shape(x);
        shape.get(axis).cloned().ok_or_else(|| error!("a tensor of shape {shape} has no axis {axis}"))
    }

    pub fn reshape(&mut self, x: Value, shape: impl Into<Shape>) -> Result<Value> {
        self.emit(Op::Reshape(shape.into()), &[x])
    }

    /// Puts axes of size 1 in front, up to `rank`.
    pub fn expand_rank(&mut self, x: Value, rank: usize) -> Result<Value> {
        self.reshape(x, self.shape(x).expanded_to(rank))
    }

    /// Drops axes of size 1.
    pub fn squeeze(&mut self, x: Value, axes: &[usize]) -> Result<Value> {
        for &axis in axes {
            ensure!(self.dim(x, axis)?.may_equal(1), "axis {axis} of the shape {} is not of size 1", self.shape(x));
        }
        let kept = self.shape(x).iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        self.reshape(x, kept.map(|(_, dim)| dim).collect::<Shape>())
    }

    /// Adds axes of size 1, at these positions of the result.
    pub fn unsqueeze(&mut self, x: Value, axes: &[usize]) -> Result<Value> {
        let mut dims = self.shape(x).iter().cloned();
        let positions = 0..self.rank(x) + axes.len();
        let shape = positions.map(|axis| if axes.contains(&axis) { Some(Dim::ONE) } else { dims.next() });
        let shape = shape.collect::<Option<Shape>>();
        self.reshape(x, shape.ok_or_else(|| error!("the new axes {axes:?} are out of range or repeated"))?)
    }

    pub fn transpose(&mut self, x: Value, perm: &[usize]) -> Result<Value> {
        self.emit(Op::Transpose(perm.to_vec()), &[x])
    }

    /// Takes axis `from` to position `to`, and keeps the order of the others.
    pub fn move_axis(&mut self, x: Value, from: usize, to: usize) -> Result<Value> {
        self.dim(x, from.max(to))?;
        self.transpose(x, &permutation::moving(self.rank(x), from, to))
    }

    /// `[n, c, spatial..]` to `[n, spatial.., c]`. Also turns `[out, in, taps..]` weights into the IR's.
    pub fn channels_last(&mut self, x: Value) -> Result<Value> {
        self.move_axis(x, 1, self.rank(x).saturating_sub(1))
    }

    /// `[n, spatial.., c]` to `[n, c, spatial..]`.
    pub fn channels_first(&mut self, x: Value) -> Result<Value> {
        self.move_axis(x, self.rank(x).saturating_sub(1), 1)
    }

    /// Repeats `x` up to exactly `shape`, which may have more axes in front.
    pub fn broadcast(&mut self, x: Value, shape: impl Into<Shape>) -> Result<Value> {
        let shape = shape.into();
        let x = self.expand_rank(x, shape.len())?;
        self.emit(Op::Broadcast(shape), &[x])
    }

    /// A tensor whose elements are all one number.
    pub fn full(&mut self, dtype: DType, shape: impl Into<Shape>, number: impl Into<Operand>) -> Result<Value> {
        let scalar = self.operand(dtype, number);
        self.broadcast(scalar, shape)
    }

    pub fn iota(&mut self, dtype: DType, len: impl Into<Dim>) -> Result<Value> {
        self.emit(Op::Iota { dtype, len: len.into() }, &[])
    }

    /// Takes a span of one axis, and all of the others.
    pub fn slice_span(&mut self, x: Value, axis: usize, span: Span) -> Result<Value> {
        self.dim(x, axis)?;
        let mut spans: Vec<Span> = self.shape(x).iter().map(Span::whole).collect();
        spans[axis] = span;
        self.emit(Op::Slice(spans), &[x])
    }

    /// Takes `len` positions of one axis.
    pub fn slice_axis(&mut self, x: Value, axis: usize, start: impl Into<Dim>, len: impl Into<Dim>) -> Result<Value> {
        self.slice_span(x, axis, Span::new(start, len))
    }

    pub fn reverse(&mut self, x: Value, axis: usize) -> Result<Value> {
        let len = self.dim(x, axis)?;
        self.slice_span(x, axis, Span { start: &len - 1, len, step: -1 })
    }

    pub fn concat(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.emit(Op::Concat { axis }, parts)
    }

    /// Joins along a new axis.
    pub fn stack(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        let parts: Vec<Value> = parts.iter().map(|&part| self.unsqueeze(part, &[axis])).collect::<Result<_>>()?;
        self.concat(&parts, axis)
    }

    pub fn split(&mut self, x: Value, axis: usize, sizes: &[Dim]) -> Result<Vec<Value>> {
        self.emit_all(Op::Split { axis, sizes: sizes.to_vec() }, &[x])
    }

    /// Pads with zeros, by the widths before and after each axis.
    pub fn pad(&mut self, x: Value, widths: Vec<[Dim; 2]>) -> Result<Value> {
        self.emit(Op::Pad { mode: PadMode::Constant, widths }, &[x])
    }

    /// The indices must not be negative: see [`Builder::wrap_indices`].
    pub fn gather(&mut self, x: Value, indices: Value, axis: usize) -> Result<Value> {
        self.emit(Op::Gather { axis, batch_dims: 0 }, &[x, indices])
    }

    /// Makes negative indices count from the end of an axis of `size`.
    pub fn wrap_indices(&mut self, indices: Value, size: &Dim) -> Result<Value> {
        let (dtype, dims) = (self.dtype(indices), self.known_dims(indices));
        if let (Some(dims), Some(shape)) = (dims, self.shape(indices).sizes()) {
            let values = dims.iter().map(|index| index + index.one_if_negative() * size).collect();
            return self.emit(Op::Dims { dtype, shape, values }, &[]);
        }
        if self.as_constant(indices).is_some_and(|tensor| tensor.to_i64s().iter().all(|&index| index >= 0)) {
            return Ok(indices);
        }
        let size = self.dim_scalar(dtype, size)?;
        let (negative, from_end) = (self.compare(Compare::Less, indices, 0)?, self.add(indices, size)?);
        self.select(negative, from_end, indices)
    }
}
