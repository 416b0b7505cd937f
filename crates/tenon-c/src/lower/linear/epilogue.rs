//! From a kernel's sums to a layer's results: the bias, and for quantized layers the way to the output's scale.

use tenon_ir::requantize::{Affine, Multiplier, Rescale};
use tenon_ir::{DType, Result, Tensor};

use super::{Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::formula::Formula;
use crate::lower::levels::level;
use crate::view::View;

impl Scope<'_> {
    /// Gives the kernel's last two arguments. `matrices` are the weights as `[.., filters, depth]`, if the kernel
    /// multiplies raw levels and leaves the input's zero point to the bias.
    pub(super) fn epilogue(
        &mut self,
        layer: &mut Layer,
        product: &Product,
        numbers: Numbers,
        matrices: Option<&View>,
    ) -> Result<String> {
        let mut formula = self.formula(product.group, if numbers == Numbers::Real { DType::F32 } else { DType::I32 });
        let result = match (numbers, product.bias) {
            (Numbers::Real, None) => "x".into(),
            (Numbers::Real, Some(bias)) => {
                let bias = self.operand(&mut formula, bias);
                formula.bind(DType::F32, &format!("x + {bias}"))
            }
            (Numbers::Bytes { weight_zero, .. }, _) => {
                layer.uses(Kernel::Requantize);
                let bias = self.integer_bias(&mut formula, product, weight_zero, matrices)?;
                let sum = formula.bind(DType::I32, &format!("tn_iadd(x, {bias})"));
                let steps = self.rescaled(&mut formula, product, &sum)?;
                formula.bind(DType::I32, &level(&steps, self.affine(product.result)?))
            }
        };
        Ok(self.finish(layer, product.group, formula, result, self.graph.rank(product.result) - 1)?.0)
    }

    fn integer_bias(
        &mut self,
        formula: &mut Formula,
        product: &Product,
        weight_zero: i32,
        matrices: Option<&View>,
    ) -> Result<String> {
        let filters = self.filters(product);
        let given = product.bias.and_then(|bias| self.program.known(&self.view(bias)));
        let biases = given.as_ref().map_or_else(|| vec![0; filters], Tensor::to_i64s);
        let Some(weights) = matrices.and_then(|matrices| self.program.known(matrices)) else {
            return Ok(self.by_channel(formula, biases.iter().map(|&bias| bias as i32).collect()));
        };
        let steps = |filter: &[i64]| filter.iter().map(|level| level - i64::from(weight_zero)).sum();
        let totals: Vec<i64> = weights.to_i64s().chunks(weights.len() / filters).map(steps).collect();
        let input = self.affine(product.x)?;
        let signed_zero = i64::from(input.zero_point + super::packing::to_signed(input.dtype));
        let [if_signed, if_unsigned] = [signed_zero, signed_zero + 128].map(|zero| {
            let corrected = biases.iter().zip(&totals).map(|(bias, total)| bias.wrapping_sub(zero * total) as i32);
            self.program.constant(Tensor::vector(corrected.collect()))
        });
        Ok(formula.load_either(&if_signed, &if_unsigned))
    }

    /// How each output channel's sum becomes steps of the output's scale.
    pub(super) fn rescales(&self, product: &Product) -> Result<Vec<Rescale>> {
        let (input, output) = (self.affine(product.x)?, self.affine(product.result)?);
        let bias = product.bias.map(|bias| self.graph.dtype(bias));
        let rescale = |channel: Affine| Rescale::new(product.kind, input, channel.scale, bias, output);
        Ok(self.channels(product).into_iter().map(rescale).collect())
    }

    fn rescaled(&mut self, formula: &mut Formula, product: &Product, sum: &str) -> Result<String> {
        let (mut multipliers, mut factors) = (Vec::new(), Vec::new());
        for rescale in self.rescales(product)? {
            match rescale {
                Rescale::Narrow(multiplier) | Rescale::Wide(multiplier) => multipliers.push(multiplier),
                Rescale::Real(factor) => factors.extend(words(factor)),
            }
        }
        if !factors.is_empty() {
            let (stride, factors) = (if factors.len() > 2 { 2 } else { 0 }, formula.address(&self.table(factors)));
            return Ok(format!("tn_multiply_real({sum}, {factors} + column * {stride}, {stride}, lanes)"));
        }
        if multipliers.iter().all(|by| by.shift <= -2 || by.mantissa == 0) {
            let mantissa = self.by_channel(formula, multipliers.iter().map(|by| by.mantissa).collect());
            let extra = self.by_channel(formula, multipliers.iter().map(|by| (-2 - by.shift).max(0)).collect());
            let output = self.affine(product.result)?;
            return Ok(format!(
                "tn_multiply_down({sum}, {mantissa}, {extra}, {})",
                u8::from(output.zero_point > output.levels().0)
            ));
        }
        let parts: [fn(&Multiplier) -> i32; 3] = [|by| by.mantissa, |by| by.shift.max(0), |by| (-by.shift).max(0)];
        let [mantissa, left, right] =
            parts.map(|part| self.by_channel(formula, multipliers.iter().map(part).collect()));
        Ok(format!("tn_multiply({sum}, {mantissa}, {left}, {right})"))
    }

    /// A number for each channel, which is a literal if all are the same.
    fn by_channel(&mut self, formula: &mut Formula, mut numbers: Vec<i32>) -> String {
        if numbers.iter().all(|&number| number == numbers[0]) {
            numbers.truncate(1);
        }
        let table = self.table(numbers);
        formula.load(self.program, &table)
    }
}

/// A double as the two words that the kernels take.
pub(super) fn words(factor: f64) -> [i32; 2] {
    bytemuck::cast(factor)
}
