//! Copies between views.

use std::collections::HashSet;

use super::Selector;
use crate::memory::BufferId;
use crate::task::Task;
use crate::view::View;

impl Selector<'_> {
    /// The shapes are equal, unless both views are dense.
    pub(super) fn copy(&mut self, from: &View, to: &View) {
        if to.len() > 0 && !from.coincides_with(to) {
            self.push(Task::copy(from, to));
        }
    }

    /// A copy in a buffer of its own.
    pub(super) fn copied(&mut self, view: &View) -> View {
        let copy = self.memory.temporary(view.dtype, &view.shape());
        self.copy(view, &copy);
        copy
    }

    /// The view itself if it is dense, and else a dense copy.
    pub(super) fn densified(&mut self, view: &View) -> View {
        if view.is_dense() {
            return view.clone();
        }
        let repeats = view.axes.iter().any(|axis| axis.stride == 0 && axis.len > 1);
        match (!repeats).then(|| self.memory.known(view)).flatten() {
            Some(tensor) => self.memory.constant(tensor),
            None => self.copied(view),
        }
    }

    pub(super) fn with_dense_rows(&mut self, view: &View) -> View {
        if view.has_dense_rows() { view.clone() } else { self.densified(view) }
    }

    pub(super) fn reshaped(&mut self, view: &View, shape: &[usize]) -> View {
        view.reshaped(shape).unwrap_or_else(|| {
            let dense = self.densified(view);
            View { offset: dense.offset, ..View::dense(dense.buffer, dense.dtype, shape) }
        })
    }

    /// Copies each source to its target as if all at once: a source may lie in any of the targets.
    pub(super) fn assign(&mut self, sources: &[View], targets: &[View]) {
        let moves = sources.iter().zip(targets).filter(|(from, to)| !from.coincides_with(to));
        let changed: HashSet<BufferId> = moves.map(|(_, to)| to.buffer).collect();
        let saved = sources
            .iter()
            .map(|source| if changed.contains(&source.buffer) { self.copied(source) } else { source.clone() });
        for (source, target) in saved.collect::<Vec<_>>().iter().zip(targets) {
            self.copy(source, target);
        }
    }
}
