//! Tensors as strided views of buffers, so that most moves cost nothing.

use std::ops::Range;

use tenon_ir::{DType, permutation};

use crate::memory::BufferId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    /// In elements.
    pub(crate) stride: isize,
}

#[derive(Debug, Clone)]
pub(crate) struct View {
    pub(crate) buffer: BufferId,
    pub(crate) dtype: DType,
    /// Of the first element, in elements.
    pub(crate) offset: isize,
    pub(crate) axes: Vec<Axis>,
}

impl View {
    pub(crate) fn dense(buffer: BufferId, dtype: DType, shape: &[usize]) -> Self {
        Self { buffer, dtype, offset: 0, axes: dense_axes(shape) }
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub(crate) fn rank(&self) -> usize {
        self.axes.len()
    }

    pub(crate) fn len(&self) -> usize {
        count(&self.axes)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.dtype.size()
    }

    /// The length of the last axis.
    pub(crate) fn width(&self) -> usize {
        self.axes.last().map_or(1, |axis| axis.len)
    }

    pub(crate) fn is_dense(&self) -> bool {
        self.len() == 0 || matches!(merged(&self.axes)[..], [] | [Axis { stride: 1, .. }])
    }

    /// Whether the elements along the last axis are neighbours.
    pub(crate) fn has_dense_rows(&self) -> bool {
        self.axes.last().is_none_or(|axis| axis.len == 1 || axis.stride == 1)
    }

    /// Whether both are the same memory, element for element.
    pub(crate) fn coincides_with(&self, other: &View) -> bool {
        (self.buffer, self.offset) == (other.buffer, other.offset) && merged(&self.axes) == merged(&other.axes)
    }

    pub(crate) fn with_axes(&self, axes: Vec<Axis>) -> Self {
        Self { axes, ..*self }
    }

    pub(crate) fn permuted(&self, order: &[usize]) -> Self {
        self.with_axes(permutation::apply(&self.axes, order))
    }

    /// With the last two axes swapped.
    pub(crate) fn transposed(&self) -> Self {
        self.permuted(&permutation::moving(self.rank(), self.rank() - 1, self.rank() - 2))
    }

    /// `len` positions of one axis, from `start` on and `step` apart.
    pub(crate) fn stepped(&self, axis: usize, start: usize, len: usize, step: isize) -> Self {
        let (mut view, stride) = (self.clone(), self.axes[axis].stride);
        view.offset += start as isize * stride;
        view.axes[axis] = Axis { len, stride: if len > 1 { stride * step } else { stride } };
        view
    }

    pub(crate) fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.stepped(axis, range.start, range.len(), 1)
    }

    /// Repeats axes of length 1, and adds any that are missing in front.
    pub(crate) fn broadcast(&self, shape: &[usize]) -> Self {
        let own = std::iter::repeat_n(None, shape.len() - self.rank()).chain(self.axes.iter().map(Some));
        let axis = |(own, &len): (Option<&Axis>, &usize)| match own {
            Some(axis) if axis.len == len => *axis,
            _ => Axis { len, stride: 0 },
        };
        self.with_axes(own.zip(shape).map(axis).collect())
    }

    /// The same elements in the same order under another shape, if strides can describe that.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        if self.len() == 0 {
            return Some(Self::dense(self.buffer, self.dtype, shape));
        }
        let mut runs = merged(&self.axes);
        let mut axes = Vec::with_capacity(shape.len());
        for &len in shape.iter().rev() {
            let Some(run) = runs.last_mut().filter(|_| len != 1) else {
                axes.push(Axis { len, stride: 1 });
                continue;
            };
            if run.len % len != 0 {
                return None;
            }
            axes.push(Axis { len, stride: run.stride });
            *run = Axis { len: run.len / len, stride: run.stride * len as isize };
            runs.pop_if(|run| run.len == 1);
        }
        axes.reverse();
        Some(self.with_axes(axes))
    }

    /// A dense view as `[before, along, after]` some neighbouring axes.
    pub(crate) fn around(&self, axes: Range<usize>) -> Self {
        let parts = [0..axes.start, axes.clone(), axes.end..self.rank()];
        self.with_axes(dense_axes(&parts.map(|part| count(&self.axes[part]))))
    }

    /// The stride of an axis, if each position along it has its elements in that same part of the buffer when the
    /// buffer is cut into parts of one stride. The axes before it have length 1.
    pub(crate) fn pitch(&self, axis: usize) -> Option<usize> {
        let extents = self.axes[axis + 1..].iter().map(|inner| (inner.len as isize - 1) * inner.stride);
        let first = self.offset + extents.clone().map(|extent| extent.min(0)).sum::<isize>();
        let last = self.offset + extents.map(|extent| extent.max(0)).sum::<isize>();
        (first >= 0 && last < self.axes[axis].stride).then(|| self.axes[axis].stride as usize)
    }

    /// The stride of the axes from `first` on as one axis, if they can be that.
    pub(crate) fn stride_from(&self, first: usize) -> Option<isize> {
        match merged(&self.axes[first..])[..] {
            [] => Some(0),
            [axis] => Some(axis.stride),
            _ => None,
        }
    }

    /// The viewed elements of the buffer's `data`, in order.
    pub(crate) fn gather<T: Copy>(&self, data: &[T]) -> Vec<T> {
        let mut axes = merged(&self.axes);
        let inner = axes.pop().unwrap_or(Axis { len: 1, stride: 0 });
        let mut elements = Vec::with_capacity(self.len());
        for row in 0..count(&axes) {
            let start = self.offset + offset_of(&axes, row);
            elements.extend((0..inner.len as isize).map(|at| data[(start + at * inner.stride) as usize]));
        }
        elements
    }
}

/// The axes of a row-major tensor.
pub(crate) fn dense_axes(shape: &[usize]) -> Vec<Axis> {
    let axis = |at: usize| Axis { len: shape[at], stride: shape[at + 1..].iter().product::<usize>() as isize };
    (0..shape.len()).map(axis).collect()
}

/// The number of elements that the axes span.
pub(crate) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

fn offset_of(axes: &[Axis], mut number: usize) -> isize {
    let along = |axis: &Axis| {
        let position = number % axis.len;
        number /= axis.len;
        position as isize * axis.stride
    };
    axes.iter().rev().map(along).sum()
}

/// The fewest axes that visit the same elements in the same order.
pub(crate) fn merged(axes: &[Axis]) -> Vec<Axis> {
    merged_together(&[axes]).remove(0)
}

/// Merges only the axes that can be merged in all lists, whose lengths agree.
pub(crate) fn merged_together(lists: &[&[Axis]]) -> Vec<Vec<Axis>> {
    let mut merged = vec![Vec::<Axis>::new(); lists.len()];
    for at in (0..lists[0].len()).filter(|&at| lists[0][at].len != 1) {
        let continues = |(list, merged): (&&[Axis], &Vec<Axis>)| {
            merged.last().is_some_and(|outer| outer.stride == list[at].stride * list[at].len as isize)
        };
        let joins = lists.iter().zip(&merged).all(continues);
        for (list, merged) in lists.iter().zip(&mut merged) {
            let outer = merged.pop_if(|_| joins).map_or(1, |outer| outer.len);
            merged.push(Axis { len: outer * list[at].len, stride: list[at].stride });
        }
    }
    merged
}
