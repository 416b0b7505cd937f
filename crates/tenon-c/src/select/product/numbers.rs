//! Which fast kernel computes exactly what a product is defined to.

use tenon_eval::requantize::{Linear, Rescale};
use tenon_ir::{Affine, DType, Tensor};

use super::{Form, Product};
use crate::select::Selector;
use crate::task::Numbers;

/// The longest sum of products of bytes, less their zero points, that always fits 32 bits.
const MAX_HYBRID_DEPTH: usize = i32::MAX as usize / (255 * 128);
/// See `kernels/gemm_i16_saturating.h`.
const MAX_SATURATING_DEPTH: usize = 1 << 17;
const SATURATED_SUM: i64 = 1 << 30;

impl Selector<'_> {
    /// `None` if only the reference kernel does.
    pub(super) fn numbers(&self, product: &Product) -> Option<Numbers> {
        let types = (self.graph.dtype(product.x), self.graph.dtype(product.weights));
        match types {
            _ if matches!(product.form, Form::Sliding { transposed: true, .. }) => None,
            (DType::F32, DType::F32) => Some(Numbers::F32),
            (DType::F32, DType::I8) => self.hybrid_numbers(product),
            _ if self.graph.dtype(product.result).size() > 2 => None,
            (DType::I8 | DType::U8, DType::I8 | DType::U8) => self.byte_numbers(product),
            (DType::I16, DType::I8) => self.short_numbers(product),
            _ => None,
        }
    }

    /// One for each filter. `None` if they are not known now.
    pub(super) fn biases(&self, product: &Product) -> Option<Vec<i64>> {
        match product.bias {
            Some(bias) => self.memory.known(self.views[bias.index()].as_ref()?).as_ref().map(Tensor::to_i64s),
            None => Some(vec![0; self.filters(product)]),
        }
    }

    /// The products in each sum.
    fn depth(&self, product: &Product) -> usize {
        match &product.form {
            Form::Sliding { .. } => self.view(product.weights).len() / self.filters(product),
            Form::Matrices { right, .. } => right.width(),
        }
    }

    /// The weights' zero point, if they have just one, which their type holds.
    fn weight_zero(&self, product: &Product) -> Option<i32> {
        let channels = self.channels(product);
        let zero = byte_zero(*channels.first()?)?;
        channels.iter().all(|channel| channel.zero_point == zero).then_some(zero)
    }

    fn has_constant_weights(&self, product: &Product) -> bool {
        self.memory.is_constant(&self.view(product.weights))
    }

    fn byte_numbers(&self, product: &Product) -> Option<Numbers> {
        let largest_bias = self.biases(product)?.iter().map(|bias| bias.unsigned_abs()).max().unwrap_or(0);
        // Other ops wrap their sums at 32 bits.
        let sums_fit = product.kind != Linear::FullyConnected
            || largest_bias.saturating_add(255 * 255 * self.depth(product) as u64) < 1 << 31;
        // A depthwise layer's weights are not packed, so only now can they be summed for its bias.
        let has_totals = self.has_constant_weights(product) || !self.is_depthwise(product);
        let zero = byte_zero(self.affine(product.x).ok()?)?;
        (sums_fit && has_totals).then_some(Numbers::I8 { zero, weight_zero: self.weight_zero(product)? })
    }

    /// A convolution takes its input less the zero point, as 16-bit numbers, so that its padding is known ahead.
    fn hybrid_numbers(&self, product: &Product) -> Option<Numbers> {
        let numbers = match product.form {
            Form::Sliding { .. } if self.is_asymmetric_convolution(product) => Numbers::I16 { saturates: false },
            _ => Numbers::I8 { zero: 0, weight_zero: 0 },
        };
        (self.weight_zero(product)? == 0 && self.depth(product) <= MAX_HYBRID_DEPTH).then_some(numbers)
    }

    /// Sums of 16-bit products are defined in 64 bits. The weights tell how far they can really get.
    fn short_numbers(&self, product: &Product) -> Option<Numbers> {
        if self.affine(product.x).ok()?.zero_point != 0 || self.weight_zero(product)? != 0 {
            return None;
        }
        let (biases, rescales) = (self.biases(product)?, self.rescales(product).ok()?);
        match rescales[0] {
            Rescale::Narrow(_) => return Some(Numbers::I16 { saturates: false }),
            _ if rescales.iter().any(|by| matches!(by, Rescale::Wide(by) if by.mantissa != 0 && by.shift > -2)) => {
                return None;
            }
            _ => {}
        }
        let reaches = self.largest_sums(product);
        let filters = || reaches.iter().zip(biases.iter().cycle()).zip(rescales.iter().cycle());
        let fits = |reach: i64, bias: i64| reach.saturating_add(bias.saturating_abs()) <= i32::MAX.into();
        if filters().all(|((&reach, &bias), _)| fits(reach, bias)) {
            return Some(Numbers::I16 { saturates: false });
        }
        // A sum may stop short where its result has left the range anyway.
        let may_saturate = filters().all(|((&reach, &bias), rescale)| {
            let is_past_range = || rescale.apply(SATURATED_SUM - bias.abs()) > 1 << 17;
            fits(SATURATED_SUM, bias) && (reach <= SATURATED_SUM || is_past_range())
        });
        let has_kernel = !self.is_depthwise(product) && self.depth(product) <= MAX_SATURATING_DEPTH;
        (may_saturate && has_kernel).then_some(Numbers::I16 { saturates: true })
    }

    /// How far from zero 16-bit inputs can take the sum of each filter, of one matrix after another.
    fn largest_sums(&self, product: &Product) -> Vec<i64> {
        let (weights, depth) = match &product.form {
            Form::Sliding { .. } => (self.view(product.weights), self.depth(product)),
            Form::Matrices { right, .. } => (right.clone(), right.width()),
        };
        let Some(known) = self.memory.known(&weights) else { return vec![(depth as i64) << 22; self.filters(product)] };
        let reach = |filter: &[i8]| filter.iter().map(|&weight| i64::from(weight).abs() << 15).sum();
        known.values::<i8>().chunks(depth).map(reach).collect()
    }
}

fn byte_zero(of: Affine) -> Option<i32> {
    let (lowest, highest) = of.bounds();
    (lowest..=highest).contains(&of.zero_point).then_some(of.zero_point)
}
