//! The sliding windows of convolution and pooling.

use crate::Dim;

/// How a window moves along one spatial axis.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    /// The number of taps.
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before the first element. Symbolic where it follows from a symbolic size, as SAME can.
    pub before: Dim,
    pub after: Dim,
}

impl WindowAxis {
    /// A window without padding.
    pub fn new(size: usize, stride: usize, dilation: usize) -> Self {
        Self { size, stride, dilation, before: Dim::ZERO, after: Dim::ZERO }
    }

    pub fn padded(&self, before: impl Into<Dim>, after: impl Into<Dim>) -> Self {
        Self { before: before.into(), after: after.into(), ..*self }
    }

    /// Padded so that `input` positions give `ceil(input / stride)`. An odd element goes after, as in TensorFlow.
    pub fn same(&self, input: &Dim) -> Self {
        let total = (input.ceil_div(self.stride) - 1) * self.stride + self.span() - input;
        let total = if self.span() >= self.stride { total } else { total.max(0) };
        let before = total.floor_div(2);
        self.padded(&before, total - &before)
    }

    /// As [`WindowAxis::same`], but an odd element goes before.
    pub fn same_lower(&self, input: &Dim) -> Self {
        let upper = self.same(input);
        self.padded(upper.after, upper.before)
    }

    pub fn is_padded(&self) -> bool {
        self.before != 0 || self.after != 0
    }

    /// Whether [`WindowAxis::same`] reads the same elements, though its padding at the end may differ.
    pub fn is_same(&self, input: &Dim) -> bool {
        let same = self.same(input);
        self.before == same.before && self.output(input) == same.output(input)
    }

    /// Whether a window without padding reads the same elements.
    pub fn is_valid(&self, input: &Dim) -> bool {
        self.before == 0 && self.output(input) == self.padded(0, 0).output(input)
    }

    /// The distance from the first tap to just past the last.
    pub fn span(&self) -> usize {
        self.size.saturating_sub(1).saturating_mul(self.dilation).saturating_add(1)
    }

    /// The number of positions over an axis of size `input`.
    pub fn output(&self, input: &Dim) -> Dim {
        let padding = &self.before + &self.after;
        if padding.known().is_none() && padding == self.same(input).padding() {
            return input.ceil_div(self.stride);
        }
        (input + padding - self.span()).floor_div(self.stride) + 1
    }

    /// The size that a transposed convolution gives: padding is cut from its result.
    pub fn transposed_output(&self, input: &Dim) -> Dim {
        (input - 1) * self.stride + self.span() - self.padding()
    }

    fn padding(&self) -> Dim {
        &self.before + &self.after
    }
}
