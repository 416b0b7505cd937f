//! Weights in the panels that `kernels/gemm.h` reads.

use tenon_ir::{DType, Tensor};

use crate::select::Selector;
use crate::task::{Kernel, Numbers, Operand, Packing, Task};
use crate::view::{View, count};

/// Matrices of 32-bit words, as panels.
pub(in crate::select) struct Packed {
    /// `[matrices, words]`
    pub(in crate::select) view: View,
    pub(super) packing: Packing,
    /// For bytes, the sum of each column's distances from the zero point, as `[batch.., 1, columns]`.
    pub(super) totals: Option<View>,
}

/// Appends the words `[columns, steps]` as panels.
pub(super) fn push_panels<T: Copy + Default>(matrix: &[T], steps: usize, packing: Packing, out: &mut Vec<T>) {
    for panel in matrix.chunks(packing.nr * steps) {
        let (start, width) = (out.len(), packing.last_panel(panel.len() / steps));
        out.resize(start + steps * width, T::default());
        for (column, weights) in panel.chunks_exact(steps).enumerate() {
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
    pub(in crate::select) fn pack(&mut self, matrices: &View, run: usize, numbers: Numbers) -> Packed {
        let Some(known) = self.memory.known(matrices) else { return self.pack_at_run_time(matrices, run, numbers) };
        let (batches, columns) = (count(&matrices.axes[..matrices.rank() - 2]), matrices.axes[matrices.rank() - 2].len);
        let packing = Packing { is_padded: numbers.packing().is_padded && !self.shared.small, ..numbers.packing() };
        let (tensor, totals) = if numbers == Numbers::F32 {
            (panels(&known.values::<f32>(), batches, columns, packing), None)
        } else {
            let flip = to_signed(known.dtype()) as u8;
            let zero = numbers.weight_zero() as u8;
            let word = |step: &[u8]| i32::from_le_bytes([0, 1, 2, 3].map(|at| step.get(at).unwrap_or(&zero) ^ flip));
            let words: Vec<i32> = known.bytes().chunks(run).flat_map(|run| run.chunks(packing.kr).map(word)).collect();
            let totals = Tensor::new(totals_shape(matrices), totals(&known, matrices.width(), numbers.weight_zero()));
            (panels(&words, batches, columns, packing), Some(self.memory.constant(totals)))
        };
        let words = (tensor.len() - packing.slack(columns)) / batches;
        let view = self.memory.constant(tensor);
        Packed { view: View::dense(view.buffer, view.dtype, &[batches, words]), packing, totals }
    }

    fn pack_at_run_time(&mut self, matrices: &View, run: usize, numbers: Numbers) -> Packed {
        let (batch, [columns, depth]) = matrices.axes.split_last_chunk().expect("a matrix has two axes");
        let packing = numbers.packing();
        let words = packing.words(columns.len, depth.len / run * packing.steps(run));
        let view = self.memory.temporary(numbers.accumulator(), &[count(batch), words]);
        self.memory.buffers[view.buffer.0].slack = view.dtype.size() * packing.slack(columns.len);
        let totals = (numbers != Numbers::F32).then(|| self.memory.temporary(DType::I32, &totals_shape(matrices)));

        let mut operands = vec![Operand::write("panels", &view), Operand::read("b", matrices)];
        operands.extend(totals.iter().map(|totals| Operand::write("totals", totals)));
        self.push(Task::new(Kernel::Pack { run, zero: numbers.weight_zero() + to_signed(matrices.dtype) }, operands));
        Packed { view, packing, totals }
    }
}

/// The sum of the distances from `zero` in each filter of `depth` bytes. It wraps, as the sums of products do.
pub(super) fn totals(weights: &Tensor, depth: usize, zero: i32) -> Vec<i32> {
    let is_signed = weights.dtype() == DType::I8;
    let distance = |&byte: &u8| if is_signed { i32::from(byte as i8) - zero } else { i32::from(byte) - zero };
    weights.bytes().chunks(depth).map(|filter| filter.iter().map(distance).fold(0, i32::wrapping_add)).collect()
}

fn totals_shape(matrices: &View) -> Vec<usize> {
    let mut shape = matrices.shape();
    let columns = shape.split_off(matrices.rank() - 2)[0];
    [shape, vec![1, columns]].concat()
}

fn panels<T: tenon_ir::Scalar>(words: &[T], batches: usize, columns: usize, packing: Packing) -> Tensor {
    let mut out = Vec::with_capacity(words.len());
    for matrix in words.chunks(words.len() / batches) {
        push_panels(matrix, matrix.len() / columns, packing, &mut out);
    }
    out.resize(out.len() + packing.slack(columns), T::default());
    Tensor::vector(out)
}
