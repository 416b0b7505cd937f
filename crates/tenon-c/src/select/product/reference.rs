//! The products that no fast kernel takes: plain integer ones, among others.

use tenon_eval::requantize::Rescale;
use tenon_ir::{DType, Op, Result, bail, ensure};

use super::hybrid::Quantized;
use super::requantize::words;
use super::{Form, Product};
use crate::select::Selector;
use crate::task::{Kernel, Operand, Reference, ReferenceResult, Task};

impl Selector<'_> {
    pub(super) fn reference(&mut self, product: &Product, op: &Op) -> Result<()> {
        let mut reference = Reference {
            window: None,
            groups: 1,
            transposed: false,
            zero: Some(self.affine(product.x).map_or(0, |input| input.zero_point)),
            weight_zero: None,
            result: ReferenceResult::Integer,
        };
        let (mut x, weights) = match product.form {
            Form::Sliding { window, groups, transposed } => {
                reference = Reference { window: Some(window), groups, transposed, ..reference };
                (self.dense(product.x), self.dense(product.weights))
            }
            Form::Matrices { ref left, ref right } => (left.clone(), right.clone()),
        };
        ensure!(weights.dtype != DType::F32, "C has no kernel for this {}", op.name());

        let mut operands = Vec::new();
        if x.dtype == DType::F32 {
            let Quantized { values, scales, zeros } = self.quantize_at_run_time(product, op, &x, DType::I8);
            operands.extend([Operand::read("input_scales", &scales), Operand::read("input_zeros", &zeros)]);
            operands.push(Operand::read("scales", &self.weight_scales(product)));
            reference = Reference { zero: None, result: ReferenceResult::Float, ..reference };
            x = values;
        } else if let Ok(output) = self.affine(product.result) {
            let rescales = self.rescales(product)?;
            let Some(&first) = rescales.first() else { bail!("the weights have no scale") };
            let table = self.memory.table(rescales.into_iter().flat_map(rescale_words).collect());
            operands.push(Operand::read("rescales", &table));
            reference.result = ReferenceResult::Quantized { first, output };
        }
        let zeros: Vec<i32> = self.channels(product).iter().map(|channel| channel.zero_point).collect();
        match zeros.iter().all(|&zero| zero == zeros[0]) {
            true => reference.weight_zero = Some(zeros.first().copied().unwrap_or(0)),
            false => operands.push(Operand::read("zeros", &self.memory.table(zeros))),
        }
        operands.extend([Operand::read("x", &x), Operand::read("weights", &weights)]);
        operands.extend(product.bias.map(|bias| Operand::read("bias", &self.dense(bias))));

        // The chain that follows is a task of its own.
        let is_last = product.group.chain.is_empty();
        operands.push(Operand::write("y", &self.result(product.result, |view| is_last && view.is_dense())));
        self.push(Task::new(Kernel::Reference(reference), operands));
        if is_last { Ok(()) } else { self.map(product.group) }
    }
}

fn rescale_words(rescale: Rescale) -> [i32; 2] {
    match rescale {
        Rescale::Narrow(multiplier) => [multiplier.mantissa, multiplier.shift],
        Rescale::Wide(multiplier) => [multiplier.short_mantissa(), multiplier.shift],
        Rescale::Real(factor) => words(factor),
    }
}
