//! Convolutions with one filter for each channel.

use tenon_ir::Result;

use super::Product;
use crate::select::Selector;
use crate::task::{Depthwise, Kernel, Numbers, Operand, RowUse, Task, Window};

impl Selector<'_> {
    pub(super) fn depthwise(&mut self, product: &Product, numbers: Numbers, window: Window) -> Result<()> {
        let x = self.dense_image(product);
        let weights = self.reshaped(&self.view(product.weights), &[window.channels, window.taps()]);
        let weights = self.densified(&weights.transposed());
        let operands = [Operand::read("x", &x).by_rows(RowUse::Window), Operand::read("weights", &weights)];
        let epilogue = self.product_epilogue(product, numbers, None)?;
        self.push(Task::new(Kernel::Depthwise(Depthwise { window, numbers }), operands).with_epilogue(epilogue));
        Ok(())
    }
}
