//! From a kernel's sums to a layer's results: the bias, and for quantized layers the way to the output's scale.

use tenon_eval::requantize::{Multiplier, Rescale};
use tenon_ir::op::Binary;
use tenon_ir::{Affine, DType, Result, Tensor, error};

use super::packing::{self, to_signed};
use super::{Form, Product};
use crate::select::epilogue::Draft;
use crate::select::{Selector, cheaper};
use crate::task::{Bias, ByChannel, Epilogue, Numbers, Register, Requantize, Rounding, Scaling, VectorOp};
use crate::view::View;

impl Selector<'_> {
    /// `totals` are those of packed weights, if the kernel is the matrix product of 8-bit numbers.
    pub(super) fn product_epilogue(
        &mut self,
        product: &Product,
        numbers: Numbers,
        totals: Option<View>,
    ) -> Result<Epilogue> {
        let mut draft = self.draft(product.group, numbers.accumulator());
        let totals = totals.map(|totals| self.along_results(product, &totals));
        let result = match (numbers, &product.quantized, product.bias) {
            (Numbers::F32, _, None) => draft.argument(),
            (Numbers::F32, _, Some(bias)) => {
                let operands = [draft.argument(), self.register(&mut draft, bias)];
                draft.push(VectorOp::Binary(Binary::Add, operands), DType::F32)
            }
            (_, Some(quantized), _) => self.dequantize_sums(&mut draft, product, quantized, totals.as_ref()),
            (_, None, _) => {
                let (sum, bias) = self.integer_bias(&mut draft, product, numbers, totals.as_ref())?;
                let output = self.affine(product.result)?;
                let scaling = self.scaling(&mut draft, &self.rescales(product)?, output);
                draft.push(VectorOp::Requantize(Requantize { sum, bias, scaling, output }), output.dtype)
            }
        };
        self.epilogue(product.group, draft, result, self.graph.rank(product.result) - 1)
    }

    /// The totals of packed weights, in a shape that broadcasts to the results.
    fn along_results(&mut self, product: &Product, totals: &View) -> View {
        let shape = match &product.form {
            Form::Matrices { right, .. } if totals.len() > self.filters(product) => {
                [&right.shape()[..right.rank() - 2], &[1, totals.width()]].concat()
            }
            _ => vec![totals.len()],
        };
        self.reshaped(totals, &shape)
    }

    /// The kernels multiply raw quantized values, so each sum holds the input's zero point times the total of its
    /// filter. The bias takes that out, where the totals are known now. Gives the sum too.
    fn integer_bias(
        &mut self,
        draft: &mut Draft,
        product: &Product,
        numbers: Numbers,
        totals: Option<&View>,
    ) -> Result<(Register, Bias)> {
        let mut sum = draft.argument();
        let biases = self.biases(product).ok_or_else(|| error!("the bias is not a constant"))?;
        let corrected = |totals: &[i32], zero: i32| -> Vec<i32> {
            let totals = totals.iter().chain(std::iter::repeat(&0));
            biases
                .iter()
                .zip(totals)
                .map(|(&bias, total)| (bias as i32).wrapping_sub(total.wrapping_mul(zero)))
                .collect()
        };
        let Some(totals) = totals else {
            let weights = self.memory.known(&self.view(product.weights)).filter(|_| numbers.zero() != 0);
            let totals =
                |weights: Tensor| packing::totals(&weights, weights.len() / biases.len(), numbers.weight_zero());
            let biases = corrected(&weights.map(totals).unwrap_or_default(), numbers.zero());
            return Ok((sum, Bias::Plain(self.by_channel(draft, biases))));
        };
        let signed_zero = numbers.zero() + to_signed(self.graph.dtype(product.x));
        if let Some(totals) = self.memory.known(totals).filter(|totals| totals.len() == biases.len()) {
            let tables = [signed_zero, signed_zero + 128].map(|zero| corrected(&totals.values(), zero));
            let [if_signed, if_unsigned] = tables.map(|table| draft.table(&self.memory.table(table)));
            return Ok((sum, Bias::Corrected { if_signed, if_unsigned }));
        }
        let zero = draft.push(VectorOp::Integer(signed_zero), DType::I32);
        let total = draft.load(self.memory, totals);
        sum = draft.push(VectorOp::CancelZero { sum, zero, total }, DType::I32);
        Ok((sum, Bias::Plain(self.by_channel(draft, corrected(&[], 0)))))
    }

    /// How each output channel's sum becomes steps of the output's scale.
    pub(super) fn rescales(&self, product: &Product) -> Result<Vec<Rescale>> {
        let input = self.affine(product.x)?;
        let output = self.affine(product.result)?;
        let bias = product.bias.map(|bias| self.graph.dtype(bias));
        let rescale = |channel: Affine| Rescale::new(product.kind, input, channel.scale, bias, output);
        Ok(self.channels(product).into_iter().map(rescale).collect())
    }

    /// The cheapest form that gives each channel its bits. The sums fit 32 bits.
    fn scaling(&mut self, draft: &mut Draft, rescales: &[Rescale], output: Affine) -> Scaling {
        let multiplier = |rescale: &Rescale| match *rescale {
            Rescale::Narrow(by) => Some(by),
            Rescale::Wide(by) => Some(Multiplier { mantissa: by.short_mantissa() << 16, ..by }),
            Rescale::Real(factor) => cheaper::multiplier_for(factor, output),
        };
        let Some(multipliers) = rescales.iter().map(multiplier).collect::<Option<Vec<Multiplier>>>() else {
            return self.scaling_as_doubles(draft, rescales);
        };
        let mut part = |part: fn(&Multiplier) -> i32| self.by_channel(draft, multipliers.iter().map(part).collect());
        if multipliers.iter().any(|by| by.shift > -2 && by.mantissa != 0) {
            return Scaling::Any {
                mantissa: part(|by| by.mantissa),
                left_shift: part(|by| by.shift.max(0)),
                right_shift: part(|by| (-by.shift).max(0)),
            };
        }
        // In place of a multiplier of zero stands one that rounds every sum to zero.
        Scaling::Down {
            mantissa: part(|by| by.mantissa.max(1 << 30)),
            bits: part(|by| if by.mantissa == 0 { 32 } else { -by.shift }),
            rounding: if matches!(rescales[0], Rescale::Narrow(_)) { Rounding::Twice } else { Rounding::Once },
        }
    }

    fn scaling_as_doubles(&mut self, draft: &mut Draft, rescales: &[Rescale]) -> Scaling {
        let factors =
            rescales.iter().filter_map(|by| if let Rescale::Real(factor) = *by { Some(factor) } else { None });
        let below = factors.clone().map(cheaper::multiplier_below).collect::<Option<Vec<Multiplier>>>().map(|below| {
            let parts: [fn(&Multiplier) -> i32; 2] = [|by| by.mantissa, |by| -by.shift];
            parts.map(|part| self.by_channel(draft, below.iter().map(part).collect()))
        });
        let factors = draft.table(&self.memory.table(factors.flat_map(words).collect()));
        Scaling::Double { factors, per_channel: rescales.len() > 1, below }
    }

    /// A table is of bytes if those will do.
    fn by_channel(&mut self, draft: &mut Draft, numbers: Vec<i32>) -> ByChannel {
        if numbers.iter().all(|&number| number == numbers[0]) {
            return ByChannel::Same(numbers[0]);
        }
        let table = match numbers.iter().map(|&number| i8::try_from(number).ok()).collect::<Option<Vec<i8>>>() {
            Some(bytes) => self.memory.table(bytes),
            None => self.memory.table(numbers),
        };
        ByChannel::Table(draft.table(&table))
    }
}

/// A double as the two words that the kernels take.
pub(super) fn words(factor: f64) -> [i32; 2] {
    bytemuck::cast(factor)
}
