//! From a kernel's sums to a layer's results: the bias, and for quantized layers the way to the output's scale.

use tenon_ir::op::Binary;
use tenon_ir::requantize::{Affine, Multiplier, Rescale};
use tenon_ir::{DType, Result, Tensor};

use super::Product;
use super::packing::to_signed;
use crate::select::Selector;
use crate::select::epilogue::Draft;
use crate::task::{Bias, Epilogue, Numbers, Register, Requantize, Scaling, VectorOp};
use crate::view::View;

impl Selector<'_> {
    /// `matrices` are the weights as `[.., filters, depth]`, if the kernel multiplies raw quantized values and leaves
    /// the input's zero point to the bias.
    pub(super) fn product_epilogue(
        &mut self,
        product: &Product,
        numbers: Numbers,
        matrices: Option<&View>,
    ) -> Result<Epilogue> {
        let mut draft = self.draft(product.group, numbers.accumulator());
        let sum = draft.argument();
        let result = match (numbers, product.bias) {
            (Numbers::F32, None) => sum,
            (Numbers::F32, Some(bias)) => {
                let bias = self.register(&mut draft, bias);
                draft.push(VectorOp::Binary(Binary::Add, [sum, bias]), DType::F32)
            }
            (Numbers::I8 { weight_zero, .. }, _) => {
                let bias = self.integer_bias(&mut draft, product, weight_zero, matrices)?;
                let scaling = self.scaling(&mut draft, product)?;
                let output = self.affine(product.result)?;
                draft.push(VectorOp::Requantize(Requantize { sum, bias, scaling, output }), output.dtype)
            }
        };
        self.epilogue(product.group, draft, result, self.graph.rank(product.result) - 1)
    }

    fn integer_bias(
        &mut self,
        draft: &mut Draft,
        product: &Product,
        weight_zero: i32,
        matrices: Option<&View>,
    ) -> Result<Bias> {
        let filters = self.filters(product);
        let given = product.bias.and_then(|bias| self.memory.known(&self.view(bias)));
        let biases = given.as_ref().map_or_else(|| vec![0; filters], Tensor::to_i64s);
        let Some(weights) = matrices.and_then(|matrices| self.memory.known(matrices)) else {
            return Ok(Bias::Plain(self.by_channel(draft, biases.iter().map(|&bias| bias as i32).collect())));
        };
        let steps = |filter: &[i64]| filter.iter().map(|weight| weight - i64::from(weight_zero)).sum();
        let totals: Vec<i64> = weights.to_i64s().chunks(weights.len() / filters).map(steps).collect();
        let input = self.affine(product.x)?;
        let signed_zero = i64::from(input.zero_point + to_signed(input.dtype));
        let [if_signed, if_unsigned] = [signed_zero, signed_zero + 128].map(|zero| {
            let corrected = biases.iter().zip(&totals).map(|(bias, total)| bias.wrapping_sub(zero * total) as i32);
            draft.table(&self.memory.table(corrected.collect()))
        });
        Ok(Bias::Corrected { if_signed, if_unsigned })
    }

    /// How each output channel's sum becomes steps of the output's scale.
    pub(super) fn rescales(&self, product: &Product) -> Result<Vec<Rescale>> {
        let input = self.affine(product.x)?;
        let output = self.affine(product.result)?;
        let bias = product.bias.map(|bias| self.graph.dtype(bias));
        let rescale = |channel: Affine| Rescale::new(product.kind, input, channel.scale, bias, output);
        Ok(self.channels(product).into_iter().map(rescale).collect())
    }

    fn scaling(&mut self, draft: &mut Draft, product: &Product) -> Result<Scaling> {
        let mut multipliers = Vec::new();
        let mut factors = Vec::new();
        for rescale in self.rescales(product)? {
            match rescale {
                Rescale::Narrow(multiplier) | Rescale::Wide(multiplier) => multipliers.push(multiplier),
                Rescale::Real(factor) => factors.extend(words(factor)),
            }
        }
        if !factors.is_empty() {
            let per_channel = factors.len() > 2;
            return Ok(Scaling::Real { factors: draft.table(&self.memory.table(factors)), per_channel });
        }
        let mut part = |part: fn(&Multiplier) -> i32| self.by_channel(draft, multipliers.iter().map(part).collect());
        let mantissa = part(|by| by.mantissa);
        Ok(match multipliers.iter().all(|by| by.shift <= -2 || by.mantissa == 0) {
            true => Scaling::Down { mantissa, extra_shift: part(|by| (-2 - by.shift).max(0)) },
            false => Scaling::Any {
                mantissa,
                left_shift: part(|by| by.shift.max(0)),
                right_shift: part(|by| (-by.shift).max(0)),
            },
        })
    }

    /// A number for each channel, which is a literal if all are the same.
    fn by_channel(&mut self, draft: &mut Draft, mut numbers: Vec<i32>) -> Register {
        if numbers.iter().all(|&number| number == numbers[0]) {
            numbers.truncate(1);
        }
        let table = self.memory.table(numbers);
        draft.load(self.memory, &table)
    }
}

/// A double as the two words that the kernels take.
pub(super) fn words(factor: f64) -> [i32; 2] {
    bytemuck::cast(factor)
}
