//! Layers with float inputs and quantized weights.

use tenon_ir::requantize::Affine;
use tenon_ir::{DType, Op, Result};

use super::{Form, Product};
use crate::select::Selector;
use crate::task::{Kernel, Left, Numbers, Operand, Task, VectorOp};
use crate::view::{Axis, View, count};

/// The longest sum of 8-bit products that fits 32 bits.
const MAX_DEPTH: usize = i32::MAX as usize / (255 * 128);

/// An input that was quantized in parts.
pub(super) struct Quantized {
    pub(super) values: View,
    /// One for each part.
    pub(super) scales: View,
    pub(super) zeros: View,
}

impl Selector<'_> {
    /// Whether a product by `right` is a hybrid one that the 8-bit kernel computes.
    pub(super) fn is_hybrid_matrix(&self, product: &Product, right: &View) -> bool {
        let is_symmetric = self.channels(product).iter().all(|channel| channel.zero_point == 0);
        let is_one_matrix = count(&right.axes[..right.rank() - 2]) == 1 && self.memory.is_constant(right);
        let has_types = (self.graph.dtype(product.x), right.dtype) == (DType::F32, DType::I8);
        has_types && is_symmetric && is_one_matrix && right.width() <= MAX_DEPTH
    }

    pub(super) fn hybrid_matrix(&mut self, product: &Product, op: &Op, left: &View, right: &View) -> Result<()> {
        let Quantized { values, scales, zeros } = self.quantize_at_run_time(product, op, left);
        let depth = right.width();
        let x = self.with_whole_words(&values, depth);
        let weights = self.memory.known(right).map(|known| known.to_i64s()).unwrap_or_default();
        let totals = self.memory.table(weights.chunks(depth).map(|filter| filter.iter().sum::<i64>() as i32).collect());
        let weight_scales = self.weight_scales(product);

        let mut shape = self.shape(product.result);
        let last = shape.len() - 1;
        shape[last] = 1;
        let mut draft = self.draft(product.group, DType::I32);
        let [scale, zero] = [scales, zeros].map(|of_rows| self.reshaped(&of_rows, &shape));
        let [scale, zero, total, weight_scale] =
            [scale, zero, totals, weight_scales].map(|view| draft.load(self.memory, &view));
        let bias = match product.bias {
            Some(bias) => self.register(&mut draft, bias),
            None => draft.push(VectorOp::Float(0.0), DType::F32),
        };
        let sum = draft.argument();
        let op = VectorOp::DequantizeSum { sum, zero, total, scales: [scale, weight_scale], bias };
        let result = draft.push(op, DType::F32);
        let epilogue = self.epilogue(product.group, draft, result, last)?;

        let left = Left::matrices(DType::I8, &[], &[Axis { len: x.len() / depth, stride: depth as isize }], depth);
        let matrix = right.with_axes(right.axes[right.rank() - 2..].to_vec());
        let (gemm, weights) = self.gemm(Numbers::I8 { zero: 0, weight_zero: 0 }, left, &matrix);
        self.push(Task::new(Kernel::Gemm(gemm), [Operand::read("x", &x), weights]).with_epilogue(epilogue));
        Ok(())
    }

    /// A part is an image of a convolution, or a row of a matrix.
    pub(super) fn quantize_at_run_time(&mut self, product: &Product, op: &Op, x: &View) -> Quantized {
        let x = self.densified(x);
        let channels = self.channels(product);
        let (parts, asymmetric) = match &product.form {
            Form::Sliding { window, groups, transposed } => {
                let has_many_scales = channels.iter().any(|channel| channel.scale != channels[0].scale);
                (window.batch, *transposed || *groups > 1 || has_many_scales)
            }
            Form::Matrices { .. } => (x.len() / x.width(), *op == Op::FullyConnected { asymmetric: true }),
        };
        let values = self.memory.temporary(DType::I8, &x.shape());
        let [scales, zeros] = [DType::F32, DType::I32].map(|dtype| self.memory.temporary(dtype, &[parts]));
        let operands = [
            Operand::write("y", &values),
            Operand::write("scales", &scales),
            Operand::write("zeros", &zeros),
            Operand::read("x", &x),
        ];
        self.push(Task::new(Kernel::QuantizeParts { asymmetric }, operands));
        Quantized { values, scales, zeros }
    }

    /// One for all filters, or one for each. None if the weights are not quantized.
    pub(super) fn channels(&self, product: &Product) -> Vec<Affine> {
        Affine::channels(&self.graph.ty(product.weights).element()).collect()
    }

    pub(super) fn weight_scales(&mut self, product: &Product) -> View {
        self.memory.table(self.channels(product).iter().map(|channel| channel.scale).collect())
    }
}
