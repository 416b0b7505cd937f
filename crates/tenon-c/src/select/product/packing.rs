//! Weights in the panels that `kernels/gemm.h` reads.

use tenon_ir::{DType, Tensor};

use crate::select::Selector;
use crate::task::{Kernel, Numbers, Operand, PANEL, Task};
use crate::view::{View, count};

/// Matrices of 32-bit words, as panels.
pub(super) struct Packed {
    /// `[matrices, words]`
    pub(super) view: View,
    /// The columns that the last panel stores.
    pub(super) last_panel: usize,
}

/// Appends `[columns, depth]` as panels, of which the last stores `last_panel` columns.
pub(super) fn push_panels<T: Copy + Default>(matrix: &[T], depth: usize, last_panel: usize, out: &mut Vec<T>) {
    let mut panels = matrix.chunks(PANEL * depth).peekable();
    while let Some(panel) = panels.next() {
        let (start, width) = (out.len(), if panels.peek().is_some() { PANEL } else { last_panel });
        out.resize(start + depth * width, T::default());
        for (column, weights) in panel.chunks_exact(depth).enumerate() {
            out[start + column..].iter_mut().step_by(width).zip(weights).for_each(|(word, &weight)| *word = weight);
        }
    }
}

/// What brings 8-bit weights of this type into the signed range.
pub(super) fn to_signed(dtype: DType) -> i32 {
    if dtype == DType::U8 { -128 } else { 0 }
}

impl Selector<'_> {
    /// Packs `[batch.., columns, depth]`, whose depth is made of runs of `run` elements.
    pub(super) fn pack(&mut self, matrices: &View, run: usize, numbers: Numbers) -> Packed {
        let Some(known) = self.memory.known(matrices) else { return self.pack_at_run_time(matrices) };
        let (batches, columns) = (count(&matrices.axes[..matrices.rank() - 2]), matrices.axes[matrices.rank() - 2].len);
        let last_panel = if self.shared.small { (columns - 1) % PANEL + 1 } else { PANEL };
        let (tensor, words) = match numbers {
            Numbers::F32 => panels(&known.values::<f32>(), batches, columns, last_panel),
            Numbers::I8 { weight_zero, .. } => {
                let signed = |value: i64| (value as i32 + to_signed(known.dtype())) as u8;
                let word = |four: &[i64]| {
                    i32::from_le_bytes([0, 1, 2, 3].map(|at| signed(*four.get(at).unwrap_or(&weight_zero.into()))))
                };
                let words: Vec<i32> = known.to_i64s().chunks(run).flat_map(|run| run.chunks(4).map(word)).collect();
                panels(&words, batches, columns, last_panel)
            }
        };
        let view = self.memory.constant(tensor);
        Packed { view: View::dense(view.buffer, view.dtype, &[batches, words]), last_panel }
    }

    fn pack_at_run_time(&mut self, matrices: &View) -> Packed {
        let (batch, [columns, depth]) = matrices.axes.split_last_chunk().expect("a matrix has two axes");
        let words = columns.len.next_multiple_of(PANEL) * depth.len;
        let view = self.memory.temporary(DType::F32, &[count(batch), words]);
        self.push(Task::new(Kernel::Pack, [Operand::write("panels", &view), Operand::read("b", matrices)]));
        Packed { view, last_panel: PANEL }
    }
}

/// The packed matrices, and the words in each.
fn panels<T: tenon_ir::Scalar>(words: &[T], batches: usize, columns: usize, last_panel: usize) -> (Tensor, usize) {
    let mut out = Vec::with_capacity(words.len());
    words
        .chunks(words.len() / batches)
        .for_each(|matrix| push_panels(matrix, matrix.len() / columns, last_panel, &mut out));
    let each = out.len() / batches;
    // A whole vector is loaded from a narrow panel too.
    out.resize(out.len() + PANEL - last_panel, T::default());
    (Tensor::vector(out), each)
}
