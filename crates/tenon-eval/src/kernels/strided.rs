//! Copies through a strided view. Transposing, slicing, reversing, tiling and broadcasting are all this one kernel.

use super::parallel;

/// The element at `index` is element `offset + sum(index * strides)` of a buffer.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub(crate) offset: isize,
    /// The length and the stride of each axis, outermost first.
    pub(crate) axes: Vec<(usize, isize)>,
}

/// A transposition walks tiles of this many rows and columns, so that both sides use whole cache lines.
const TILE_ROWS: usize = 64;
const TILE_COLUMNS: usize = 16;

impl View {
    /// A whole row-major buffer.
    pub(crate) fn dense(dims: &[usize]) -> Self {
        let mut axes = vec![(0, 0); dims.len()];
        let mut stride = 1isize;
        for (axis, &length) in axes.iter_mut().zip(dims).rev() {
            *axis = (length, stride);
            // Only an empty buffer can overflow here, and its strides are never used.
            stride = stride.wrapping_mul(length as isize);
        }
        Self { offset: 0, axes }
    }

    /// A row-major buffer whose axes of length 1 repeat to fill `to`.
    pub(crate) fn broadcast(dims: &[usize], to: &[usize]) -> Self {
        let axes = Self::dense(dims).axes.into_iter().zip(to);
        Self { offset: 0, axes: axes.map(|((own, stride), &to)| (to, if own == 1 { 0 } else { stride })).collect() }
    }

    pub(crate) fn permuted(self, order: &[usize]) -> Self {
        Self { offset: self.offset, axes: order.iter().map(|&axis| self.axes[axis]).collect() }
    }

    /// Keeps `length` elements of `axis`, `step` apart, from `start` on.
    pub(crate) fn narrowed(mut self, axis: usize, start: usize, length: usize, step: isize) -> Self {
        let stride = self.axes[axis].1;
        self.offset = self.offset.wrapping_add(stride.wrapping_mul(start as isize));
        self.axes[axis] = (length, stride.wrapping_mul(step));
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.0))
    }

    /// The same elements through as few axes as possible, and at least one.
    fn merged(&self) -> Self {
        let mut axes: Vec<(usize, isize)> = Vec::with_capacity(self.axes.len());
        for &(length, stride) in self.axes.iter().filter(|axis| axis.0 != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride.wrapping_mul(length as isize) => *outer = (outer.0 * length, stride),
                _ => axes.push((length, stride)),
            }
        }
        if axes.is_empty() {
            axes.push((1, 1));
        }
        Self { offset: self.offset, axes }
    }

    /// Where the elements lie, if they are one ascending run that needs no copy.
    pub(crate) fn run(&self) -> Option<std::ops::Range<usize>> {
        if self.len() == 0 {
            return Some(0..0);
        }
        match self.merged().axes[..] {
            [(length, 1)] => Some(self.offset as usize..self.offset as usize + length),
            _ => None,
        }
    }

    /// The viewed elements of `source`, each `size` bytes and maybe unaligned, in row-major order.
    pub(crate) fn gather(&self, source: &[u8], size: usize) -> Vec<u8> {
        let mut out = vec![0; self.len() * size];
        match size {
            _ if out.is_empty() => {}
            1 => self.merged().gather_into(source, &mut out),
            2 => self.merged().gather_into(source.as_chunks::<2>().0, out.as_chunks_mut().0),
            4 => self.merged().gather_into(source.as_chunks::<4>().0, out.as_chunks_mut().0),
            _ => self.in_bytes(size).merged().gather_into(source, &mut out),
        }
        out
    }

    /// Writes the row-major `source` to the viewed elements of `target`.
    pub(crate) fn scatter(&self, source: &[u8], size: usize, target: &mut [u8]) {
        if source.is_empty() {
            return;
        }
        let mut view = self.in_bytes(size).merged();
        let length = view.axes.pop_if(|axis| axis.1 == 1).map_or(1, |axis| axis.0);
        for (run, at) in source.chunks_exact(length).zip(offsets(&view.axes, 0)) {
            target[(view.offset + at) as usize..][..length].copy_from_slice(run);
        }
    }

    fn in_bytes(&self, size: usize) -> Self {
        let axes = self.axes.iter().map(|&(length, stride)| (length, stride.wrapping_mul(size as isize)));
        Self { offset: self.offset * size as isize, axes: axes.chain([(size, 1)]).collect() }
    }

    fn gather_into<T: Copy + Send + Sync>(&self, source: &[T], out: &mut [T]) {
        let Some((&(columns, step), outer)) = self.axes.split_last() else { return };
        if step == 1 || step == 0 {
            return parallel::rows(out, columns, columns, &|first, out| {
                for (row, at) in out.chunks_exact_mut(columns).zip(offsets(outer, first)) {
                    let at = (self.offset + at) as usize;
                    if step == 1 { row.copy_from_slice(&source[at..][..columns]) } else { row.fill(source[at]) }
                }
            });
        }
        // Rows count along the axis that is densest in the source, so that neighbouring rows share its cache lines.
        let densest = (0..outer.len()).rev().min_by_key(|&axis| outer[axis].1.unsigned_abs());
        let (outer, middle) = outer.split_at(densest.map_or(0, |axis| axis + 1));
        let width = columns * middle.iter().map(|axis| axis.0).product::<usize>();
        parallel::rows(out, TILE_ROWS * width, TILE_ROWS * width, &|first, out| {
            let mut starts = offsets(outer, first * TILE_ROWS);
            for band in out.chunks_mut(TILE_ROWS * width) {
                let starts: Vec<isize> = starts.by_ref().take(band.len() / width).collect();
                for (index, inner) in offsets(middle, 0).take(width / columns).enumerate() {
                    for left in (0..columns).step_by(TILE_COLUMNS) {
                        let (from, to) = (self.offset + inner + left as isize * step, index * columns + left);
                        for (row, start) in band.chunks_exact_mut(width).zip(&starts) {
                            for (column, out) in row[to..][..TILE_COLUMNS.min(columns - left)].iter_mut().enumerate() {
                                *out = source[(from + start + column as isize * step) as usize];
                            }
                        }
                    }
                }
            }
        });
    }
}

/// The offset of each index into the non-empty `axes`, in row-major order from the `first` on, round and round.
pub(crate) fn offsets(axes: &[(usize, isize)], mut first: usize) -> impl Iterator<Item = isize> {
    let mut index = vec![0; axes.len()];
    let mut next = 0;
    for (position, &(length, stride)) in index.iter_mut().zip(axes).rev() {
        (*position, first) = (first % length, first / length);
        next += *position as isize * stride;
    }
    std::iter::repeat_with(move || {
        let current = next;
        for (position, &(length, stride)) in index.iter_mut().zip(axes).rev() {
            if *position + 1 < length {
                *position += 1;
                next += stride;
                break;
            }
            next -= *position as isize * stride;
            *position = 0;
        }
        current
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition of a view, one index at a time.
    fn positions(view: &View) -> Vec<usize> {
        let position = |mut index: usize| {
            view.axes.iter().rev().fold(view.offset, |at, &(length, stride)| {
                let along = index % length;
                index /= length;
                at + along as isize * stride
            })
        };
        (0..view.len()).map(|index| position(index) as usize).collect()
    }

    #[test]
    fn random_views_copy_what_their_definition_says() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let rank = random.usize(0..5);
            let longest = if round % 10 == 0 && rank < 3 { 600 } else { 9 };
            let dims: Vec<usize> = (0..rank).map(|_| random.usize(1..longest)).collect();
            let mut view = View::dense(&dims);
            for (axis, &dim) in dims.iter().enumerate() {
                view = match random.usize(0..5) {
                    0 => view.narrowed(axis, dim - 1, dim.div_ceil(2), -2),
                    1 => view.narrowed(axis, dim / 2, 3, 0),
                    _ => view,
                };
            }
            let mut order: Vec<usize> = (0..rank).collect();
            random.shuffle(&mut order);
            let (view, size) = (view.permuted(&order), 1 << random.usize(0..4));
            let source: Vec<u8> = (0..dims.iter().product::<usize>() * size).map(|_| random.u8(..)).collect();
            let expected: Vec<u8> =
                positions(&view).iter().flat_map(|at| &source[at * size..][..size]).copied().collect();
            assert_eq!(view.gather(&source, size), expected, "{view:?}");

            let mut target = vec![0; source.len()];
            view.scatter(&expected, size, &mut target);
            assert_eq!(view.gather(&target, size), expected, "{view:?}");
        }
    }
}
