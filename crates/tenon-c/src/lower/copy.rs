//! Copies between views.

use super::Scope;
use crate::layer::Layer;
use crate::syntax::code;
use crate::view::{Axis, View, merged_together};

/// A transposing copy reads this many rows side by side, so that it uses the whole of each cache line.
const BLOCK: usize = 16;

impl Scope<'_> {
    /// The shapes are equal, unless both views are dense.
    pub(super) fn copy(&mut self, from: &View, to: &View) {
        if to.len() == 0 || from.coincides_with(to) {
            return;
        }
        let mut layer = Layer::new("copy", &[]);
        layer.write("y", to);
        layer.read("x", from);
        if from.is_dense() && to.is_dense() {
            layer.may_overwrite(to, from);
            code!(layer, "if ((const void *)y != x) memcpy(y, x, {});", to.bytes());
        } else {
            copy_elements(&mut layer, from, to);
        }
        self.call(layer);
    }

    /// A copy in a buffer of its own.
    pub(super) fn copied(&mut self, view: &View) -> View {
        let copy = self.program.scratch(view.dtype, &view.shape());
        self.copy(view, &copy);
        copy
    }

    /// The view itself if it is dense, and else a dense copy.
    pub(super) fn densified(&mut self, view: &View) -> View {
        if view.is_dense() {
            return view.clone();
        }
        let repeats = view.axes.iter().any(|axis| axis.stride == 0 && axis.len > 1);
        match (!repeats).then(|| self.program.known(view)).flatten() {
            Some(tensor) => self.program.constant(tensor),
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
        let is_changed = |source: &View| {
            sources.iter().zip(targets).any(|(from, to)| to.buffer == source.buffer && !from.coincides_with(to))
        };
        let saved = sources.iter().map(|source| if is_changed(source) { self.copied(source) } else { source.clone() });
        for (source, target) in saved.collect::<Vec<_>>().iter().zip(targets) {
            self.copy(source, target);
        }
    }
}

/// Loops that copy from the pointer `x` to the pointer `y`.
pub(super) fn copy_elements(layer: &mut Layer, from: &View, to: &View) {
    let [mut source, mut target]: [Vec<Axis>; 2] =
        merged_together(&[&from.axes, &to.axes]).try_into().unwrap_or_default();
    let (Some(&read), Some(&written)) = (source.last(), target.last()) else { return layer.push("*y = *x;") };
    let neighbours = source.iter().position(|axis| axis.stride == 1);
    if (read.stride, written.stride) == (1, 1) {
        let outer = source.len() - 1;
        let (at, loops) = layer.each_element(&[&source[..outer], &target[..outer]]);
        code!(layer, "memcpy(y + {}, x + {}, {});", at[1], at[0], read.len * to.dtype.size());
        layer.close(loops);
    } else if let Some(across) =
        neighbours.filter(|&axis| read.len > BLOCK && source[axis].len > 4 && axis + 1 < source.len())
    {
        source.pop();
        target.pop();
        let (next_read, next_written) = (source.remove(across).stride, target.remove(across));
        let (at, loops) = layer.each_element(&[&source, &target]);
        code!(layer, "for (tn_size block = 0; block < {}; block += {BLOCK}) {{", read.len);
        layer.repeat("row", next_written.len);
        code!(layer, "for (tn_size i = block; i < tn_least(block + {BLOCK}, {}); i++) {{", read.len);
        let to = format!("{} + row * {} + i * {}", at[1], next_written.stride, written.stride);
        code!(layer, "y[{to}] = x[{} + row * {next_read} + i * {}];", at[0], read.stride);
        layer.close(loops + 3);
    } else {
        let (at, loops) = layer.each_element(&[&source, &target]);
        code!(layer, "y[{}] = x[{}];", at[1], at[0]);
        layer.close(loops);
    }
}
