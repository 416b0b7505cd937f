//! Matrix products.

use tenon_ir::Result;

use super::Product;
use super::packing::{Packed, to_signed};
use crate::select::Selector;
use crate::task::{Gemm, Kernel, Left, Numbers, Operand, Right, RowUse, Task};
use crate::view::View;

impl Selector<'_> {
    pub(super) fn matrices(&mut self, product: &Product, numbers: Numbers, left: &View, right: &View) -> Result<()> {
        let x = self.with_dense_rows(left);
        let x = self.with_whole_steps(&x, x.width(), numbers);
        let depth = x.rank() - 1;
        // The batch axes that share one right operand are only more rows.
        let batch = right.axes[..depth - 1].iter().rposition(|axis| axis.len > 1).map_or(0, |axis| axis + 1);
        let matrices = right.with_axes([&right.axes[..batch], &right.axes[depth - 1..]].concat());

        // A fully connected layer has been given one more axis than its result has.
        let x = x.with_axes(x.axes[x.rank() - self.graph.rank(product.result)..].to_vec());
        let left = Left::matrices(x.dtype, &x.axes[..batch], &x.axes[batch..x.rank() - 1], x.width());
        let (gemm, weights, totals) = self.gemm(numbers, left, &matrices);
        let x = Operand::read("x", &x).by_rows(if batch == 0 { RowUse::Same } else { RowUse::Whole });
        let epilogue = self.product_epilogue(product, numbers, totals)?;
        self.push(Task::new(Kernel::Gemm(gemm), [x, weights]).with_epilogue(epilogue));
        Ok(())
    }

    /// Packs `matrices`, which are `[batch.., columns, depth]`, and gives them as the operand `weights`, with the totals of
    /// their columns if the kernel is one for 8-bit numbers.
    pub(super) fn gemm(&mut self, numbers: Numbers, left: Left, matrices: &View) -> (Gemm, Operand, Option<View>) {
        let Packed { view, packing, totals } = self.pack(matrices, left.runs().1, numbers);
        let mut batch = matrices.shape();
        let columns = batch.split_off(matrices.rank() - 2)[0];
        let right = Right { batch, columns, packing, zero: numbers.weight_zero() + to_signed(matrices.dtype) };
        (
            Gemm { numbers, left, right },
            Operand::read("weights", &view),
            matches!(numbers, Numbers::I8 { .. }).then_some(totals).flatten(),
        )
    }
}
