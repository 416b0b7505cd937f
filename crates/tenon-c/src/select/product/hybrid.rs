//! Layers with float inputs and quantized weights.

use tenon_ir::{Affine, DType, Op};

use super::{Form, Product};
use crate::select::Selector;
use crate::select::epilogue::Draft;
use crate::task::{Kernel, Numbers, Operand, Register, Task, VectorOp};
use crate::view::View;

/// An input that was quantized in parts.
pub(super) struct Quantized {
    pub(super) values: View,
    /// One for each part.
    pub(super) scales: View,
    pub(super) zeros: View,
}

impl Selector<'_> {
    pub(super) fn is_hybrid(&self, product: &Product) -> bool {
        self.graph.dtype(product.x) == DType::F32 && self.graph.dtype(product.weights) != DType::F32
    }

    /// Whether LiteRT gives the input of a hybrid convolution a zero point.
    pub(super) fn is_asymmetric_convolution(&self, product: &Product) -> bool {
        let Form::Sliding { groups, transposed, .. } = product.form else { return false };
        let channels = self.channels(product);
        transposed || groups > 1 || channels.iter().any(|channel| channel.scale != channels[0].scale)
    }

    /// Makes a product read its input as the kernel for these numbers takes it.
    pub(super) fn quantize_input(&mut self, product: &mut Product, op: &Op, numbers: Numbers) {
        let x = match &product.form {
            Form::Sliding { .. } => self.view(product.x),
            Form::Matrices { left, .. } => left.clone(),
        };
        let dtype = if matches!(numbers, Numbers::I16 { .. }) { DType::I16 } else { DType::I8 };
        let quantized = self.quantize_at_run_time(product, op, &x, dtype);
        if let Form::Matrices { left, .. } = &mut product.form {
            *left = quantized.values.clone();
        }
        product.quantized = Some(quantized);
    }

    /// From the sums of a hybrid layer to floats. Only 8-bit products have `totals`.
    pub(super) fn dequantize_sums(
        &mut self,
        draft: &mut Draft,
        product: &Product,
        quantized: &Quantized,
        totals: Option<&View>,
    ) -> Register {
        let mut shape = self.shape(product.result);
        let first_within_part = if matches!(product.form, Form::Sliding { .. }) { 1 } else { shape.len() - 1 };
        shape[first_within_part..].fill(1);
        let mut sum = draft.argument();
        if let Some(totals) = totals {
            let zeros = self.reshaped(&quantized.zeros, &shape);
            let [zero, total] = [&zeros, totals].map(|view| draft.load(self.memory, view));
            sum = draft.push(VectorOp::CancelZero { sum, zero, total }, DType::I32);
        }
        let scales = [self.reshaped(&quantized.scales, &shape), self.weight_scales(product)];
        let scales = scales.map(|view| draft.load(self.memory, &view));
        let bias = match product.bias {
            Some(bias) => self.register(draft, bias),
            None => draft.push(VectorOp::Float(0.0), DType::F32),
        };
        draft.push(VectorOp::DequantizeSum { sum, scales, bias }, DType::F32)
    }

    /// A part is an image of a convolution, or a row of a matrix.
    pub(super) fn quantize_at_run_time(&mut self, product: &Product, op: &Op, x: &View, dtype: DType) -> Quantized {
        let x = self.densified(x);
        let (parts, asymmetric) = match &product.form {
            Form::Sliding { window, .. } => (window.batch, self.is_asymmetric_convolution(product)),
            Form::Matrices { .. } => (x.len() / x.width(), *op == Op::FullyConnected { asymmetric: true }),
        };
        let values = self.memory.temporary(dtype, &x.shape());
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
