//! A quantized convolution or fully connected layer with constant weights.

use tenon_eval::requantize::{Linear, Rescale};
use tenon_ir::op::WindowAxis;
use tenon_ir::{Affine, DType, Element, Graph, Node, Op, Quant, Result, Tensor};

use super::Kept;
use super::bounds::Interval;

pub(super) struct Layer<'a> {
    op: &'a Op,
    input: Affine,
    output: Affine,
    /// `[filters, taps.., channels]`, where a depthwise layer has one channel.
    weights: &'a Tensor,
    /// One for each filter.
    weight_scales: Vec<Affine>,
    bias: Option<&'a Tensor>,
    /// That of the bias, or of one that rounds as no bias does.
    bias_element: Element,
}

impl<'a> Layer<'a> {
    pub(super) fn new(graph: &'a Graph, node: &'a Node) -> Option<Self> {
        let groups = match node.op {
            Op::Conv { groups, .. } => groups,
            Op::FullyConnected { .. } => 1,
            _ => return None,
        };
        let affine = |value| Affine::of(&graph.ty(value).element()).filter(|affine| affine.has_kernels());
        let (input, output) = (affine(node.inputs[0])?, affine(node.outputs[0])?);
        let weights = graph.as_constant(node.inputs[1]).filter(|weights| !weights.is_empty())?;
        let bias = match node.inputs.get(2) {
            Some(&bias) => Some(graph.as_constant(bias).filter(|bias| bias.dtype().is_integer())?),
            None => None,
        };
        let (filters, channels) = (weights.shape()[0], *weights.shape().last()?);
        let quant = weights.quant()?;
        let has_scales_by_filter = quant.scales.len() == 1 || (quant.axis == Some(0) && quant.scales.len() == filters);
        let weight_scales = Affine::channels(weights.element()).collect::<Vec<_>>().into_iter().cycle().take(filters);
        let has_bytes = matches!(weights.dtype(), DType::I8 | DType::U8);
        (has_bytes && has_scales_by_filter && (groups == 1 || (groups, channels) == (filters, 1))).then(|| Self {
            op: &node.op,
            input,
            output,
            weights,
            weight_scales: weight_scales.collect(),
            bias,
            bias_element: bias.map_or_else(|| input.bias_element(quant), |bias| bias.element().clone()),
        })
    }

    pub(super) fn is_depthwise(&self) -> bool {
        matches!(self.op, Op::Conv { groups: 2.., .. })
    }

    pub(super) fn filters(&self) -> usize {
        self.weights.shape()[0]
    }

    fn channels(&self) -> usize {
        self.weights.shape()[self.weights.shape().len() - 1]
    }

    fn is_padded(&self) -> bool {
        matches!(self.op, Op::Conv { window, .. } if window.iter().any(WindowAxis::is_padded))
    }

    fn biases(&self) -> Vec<i64> {
        self.bias.map_or_else(|| vec![0; self.filters()], Tensor::to_i64s)
    }

    /// Calls `visit` with each weight's filter, its input channel, and its distance from its zero point.
    fn each_weight(&self, mut visit: impl FnMut(usize, usize, i64)) {
        let is_signed = self.weights.dtype() == DType::I8;
        for (filter, weights) in self.weights.bytes().chunks(self.weights.len() / self.filters()).enumerate() {
            let zero = i64::from(self.weight_scales[filter].zero_point);
            let first = if self.is_depthwise() { filter } else { 0 };
            for tap in weights.chunks(self.channels()) {
                for (channel, &byte) in (first..).zip(tap) {
                    visit(filter, channel, if is_signed { i64::from(byte as i8) } else { i64::from(byte) } - zero);
                }
            }
        }
    }

    /// The distances from the input's zero point that a tap can meet. Padding lies at 0.
    fn factors(&self, inputs: &[Interval]) -> Vec<[i64; 2]> {
        let factors = inputs.iter().map(|ends| ends.map(|end| i64::from(end) - i64::from(self.input.zero_point)));
        factors.map(|[low, high]| if self.is_padded() { [low.min(0), high.max(0)] } else { [low, high] }).collect()
    }

    /// The lowest and the highest sum of each filter, with its bias.
    fn sums(&self, inputs: &[Interval]) -> Vec<[i64; 2]> {
        let factors = self.factors(inputs);
        let mut sums: Vec<[i64; 2]> = self.biases().into_iter().map(|bias| [bias; 2]).collect();
        self.each_weight(|filter, channel, weight| {
            let ([first, second], [low, high]) = (factors[channel], sums[filter]);
            let (first, second) = (first.saturating_mul(weight), second.saturating_mul(weight));
            sums[filter] = [low.saturating_add(first.min(second)), high.saturating_add(first.max(second))];
        });
        sums
    }

    pub(super) fn result_intervals(&self, inputs: &[Interval]) -> Vec<Interval> {
        let kind = if matches!(self.op, Op::Conv { .. }) { Linear::Conv } else { Linear::FullyConnected };
        let interval = |(sums, weights): ([i64; 2], &Affine)| {
            let rescale = Rescale::new(kind, self.input, weights.scale, Some(self.bias_element.dtype), self.output);
            match sums.iter().all(|&sum| is_monotonic(rescale, sum)) {
                true => sums.map(|sum| self.output.saturate(rescale.apply(sum))),
                false => self.output.bounds().into(),
            }
        };
        self.sums(inputs).into_iter().zip(&self.weight_scales).map(interval).collect()
    }

    /// Whether each input channel can change a sum. `None` if the bias might not hold what the others add.
    pub(super) fn needed_inputs(&self, inputs: &[Interval]) -> Option<Vec<bool>> {
        let (factors, range) = (self.factors(inputs), self.bias_element.dtype.range()?);
        let mut needed = vec![false; factors.len()];
        let mut room: Vec<i64> = self.biases().iter().map(|bias| range.end() - bias.saturating_abs()).collect();
        self.each_weight(|filter, channel, weight| match factors[channel] {
            [low, high] if low == high => room[filter] = room[filter].saturating_sub(low.saturating_mul(weight).abs()),
            _ => needed[channel] |= weight != 0,
        });
        room.iter().all(|&room| room >= 0).then_some(needed)
    }

    /// The op, the weights and any bias of the layer without some of its input channels and filters.
    pub(super) fn pruned(
        &self,
        channels: Option<&Kept>,
        filters: Option<&Kept>,
        inputs: &[Interval],
    ) -> Result<(Op, Vec<Tensor>)> {
        let all = Kept(vec![true]);
        let channels = channels.filter(|_| !self.is_depthwise()).unwrap_or(&all);
        let filters = filters.unwrap_or(&all);

        let (factors, mut biases) = (self.factors(inputs), self.biases());
        self.each_weight(|filter, channel, weight| {
            if !channels.has(channel) {
                biases[filter] += factors[channel][0] * weight;
            }
        });
        let biases = kept(&biases, filters);

        let mut shape = self.weights.shape().to_vec();
        let last = shape.len() - 1;
        (shape[0], shape[last]) = (biases.len(), channels.count(self.channels()));
        let rows: Vec<&[u8]> = self.weights.bytes().chunks(self.weights.len() / self.filters()).collect();
        let bytes: Vec<u8> = kept(&rows, filters).into_iter().flat_map(|row| kept(row, channels)).collect();
        let mut constants = vec![Tensor::from_bytes(narrowed(self.weights.element(), filters), shape, bytes.into())?];
        if self.bias.is_some() || biases.iter().any(|&bias| bias != 0) {
            let bias = Tensor::from_i64s(self.bias_element.dtype, [biases.len()], biases);
            constants.push(bias.retyped(narrowed(&self.bias_element, filters))?);
        }

        let mut op = self.op.clone();
        if let Op::Conv { groups: groups @ 2.., .. } = &mut op {
            *groups = filters.count(*groups);
        }
        Ok((op, constants))
    }
}

/// Whether results grow with the sum from 0 up to this one, so that nothing wraps on the way.
fn is_monotonic(rescale: Rescale, sum: i64) -> bool {
    let fits = |bits: i32, shift: i32| sum.unsigned_abs() < 1 << (bits - shift).clamp(0, bits);
    match rescale {
        Rescale::Narrow(multiplier) => multiplier.mantissa >= 0 && fits(31, multiplier.shift),
        Rescale::Wide(multiplier) => multiplier.mantissa >= 0 && fits(47, multiplier.shift + 17),
        Rescale::Real(factor) => factor >= 0.0,
    }
}

fn kept<T: Copy>(items: &[T], kept: &Kept) -> Vec<T> {
    items.iter().enumerate().filter(|(position, _)| kept.has(*position)).map(|(_, &item)| item).collect()
}

/// The element of weights or of a bias, with the scales of the filters that stay.
fn narrowed(element: &Element, filters: &Kept) -> Element {
    match element.quant.as_ref().filter(|quant| quant.scales.len() > 1) {
        Some(quant) => {
            let quant = Quant::per_axis(kept(&quant.scales, filters), kept(&quant.zero_points, filters), 0);
            Element::quantized(element.dtype, quant)
        }
        None => element.clone(),
    }
}
