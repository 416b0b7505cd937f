//! Convolutions and matrix products: the sums, and then the float, integer, quantized or hybrid arithmetic round them.

use std::num::Wrapping;

use tenon_ir::op::WindowAxis;
use tenon_ir::{Affine, DType, Result, Tensor, ensure};

use super::blocks;
use super::spatial::windows;
use crate::kernels::conv::Convolution;
use crate::kernels::gemm::{self, Matrix, Scalar};
use crate::kernels::parallel;
use crate::kernels::strided::{View, offsets};
use crate::requantize::{Linear, Rescale, quantize_at_run_time};
use crate::values::{Output, affine, q_values, reals};

/// Which elements of two operands are multiplied and summed.
enum Sums {
    Conv(Convolution),
    ConvTranspose(Convolution),
    /// A stack of products of `[rows, depth]` by `[depth, columns]`, each stored plain or transposed.
    Products {
        stacks: [View; 2],
        transposed: [bool; 2],
        rows: usize,
        depth: usize,
        columns: usize,
    },
}

impl Sums {
    fn compute<T: Scalar>(&self, a: &[T], b: &[T]) -> Vec<T> {
        let (stacks, transposed, rows, depth, columns) = match self {
            Self::Conv(conv) => return conv.forward(a, b),
            Self::ConvTranspose(conv) => return conv.transposed(a, b),
            Self::Products { stacks, transposed, rows, depth, columns } => {
                (stacks, *transposed, *rows, *depth, *columns)
            }
        };
        let matrix = |data, transposed, rows, columns| match transposed {
            false => Matrix::new(data, rows, columns, columns),
            true => Matrix::new(data, columns, rows, rows).transposed(),
        };
        let mut out = vec![T::default(); stacks[0].len() * rows * columns];
        parallel::rows(&mut out, rows * columns, (rows * columns).saturating_mul(depth) / 8, &|first, out| {
            let pairs = offsets(&stacks[0].axes, first).zip(offsets(&stacks[1].axes, first));
            for (out, (left, right)) in out.chunks_exact_mut(rows * columns).zip(pairs) {
                let left = matrix(&a[left as usize * rows * depth..], transposed[0], rows, depth);
                let right = matrix(&b[right as usize * depth * columns..], transposed[1], depth, columns);
                gemm::add_product(left, right, out);
            }
        });
        out
    }
}

/// One op that sums products. Its operands are the input, the weights and maybe a bias along the last axis.
struct Layer<'a> {
    kind: Linear,
    sums: Sums,
    operands: &'a [&'a Tensor],
    out: &'a Output,
    /// The weights' axis that becomes the output's last.
    channel_axis: usize,
    /// With float input and quantized weights: into how many parts with a scale of their own the input is cut.
    parts: usize,
    /// Whether those parts also get a zero point.
    asymmetric: bool,
}

pub(super) fn conv(window: &[WindowAxis], groups: usize, operands: &[&Tensor], out: &Output) -> Result<Tensor> {
    let (x, last) = (operands[0].shape(), window.len() + 1);
    let windows = windows(window, x, &out.shape)?;
    let sums = Sums::Conv(Convolution { windows, inputs: x[last], outputs: out.shape[last], groups });
    let scales = operands[1].quant().map_or(&[][..], |quant| &quant.scales);
    let asymmetric = groups > 1 || scales.iter().any(|scale| *scale != scales[0]);
    Layer { kind: Linear::Conv, sums, operands, out, channel_axis: 0, parts: x[0], asymmetric }.run()
}

pub(super) fn conv_transpose(
    window: &[WindowAxis],
    groups: usize,
    operands: &[&Tensor],
    out: &Output,
) -> Result<Tensor> {
    let (x, last) = (operands[0].shape(), window.len() + 1);
    let windows = windows(window, &out.shape, x)?;
    let sums = Sums::ConvTranspose(Convolution { windows, inputs: x[last], outputs: out.shape[last], groups });
    Layer { kind: Linear::Conv, sums, operands, out, channel_axis: 0, parts: x[0], asymmetric: true }.run()
}

pub(super) fn fully_connected(asymmetric: bool, operands: &[&Tensor], out: &Output) -> Result<Tensor> {
    let (columns, depth) = (operands[1].shape()[0], operands[1].shape()[1]);
    let (rows, stacks) = (out.len() / columns, [View::dense(&[]), View::dense(&[])]);
    let sums = Sums::Products { stacks, transposed: [false, true], rows, depth, columns };
    let layer = Layer { kind: Linear::FullyConnected, sums, operands, out, channel_axis: 0, parts: rows, asymmetric };
    let (x, weights) = (operands[0], operands[1]);
    let is_hybrid = (x.dtype(), weights.dtype()) == (DType::F32, DType::I8) && depth > 0;
    layer.finish_reals(match weights.quant().filter(|_| is_hybrid).map(|quant| (quant.blocks, quant)) {
        Some((Some(own), _)) => blocks::product(x, weights, if asymmetric { depth } else { own.size }, asymmetric),
        Some((None, quant)) if quant.axis == Some(0) && quant.is_symmetric() => {
            blocks::exact_product(x, weights, &quant.scales, asymmetric)
        }
        _ => return layer.run(),
    })
}

pub(super) fn matmul(transposed: [bool; 2], operands: &[&Tensor], out: &Output) -> Result<Tensor> {
    let batch = out.shape.len() - 2;
    let (rows, columns) = (out.shape[batch], out.shape[batch + 1]);
    let depth = operands[0].shape()[batch + usize::from(!transposed[0])];
    let stacks = [0, 1].map(|at| View::broadcast(&operands[at].shape()[..batch], &out.shape[..batch]));
    let parts = stacks[0].len() * rows;
    let is_hybrid = operands[0].dtype().is_float() && operands[1].quant().is_some();
    ensure!(
        !is_hybrid || (!transposed[0] && parts * depth == operands[0].len()),
        "a float operand of a product with quantized weights can be neither transposed nor broadcast"
    );
    let (sums, channel_axis) =
        (Sums::Products { stacks, transposed, rows, depth, columns }, batch + usize::from(!transposed[1]));
    Layer { kind: Linear::MatMul, sums, operands, out, channel_axis, parts, asymmetric: false }.run()
}

impl Layer<'_> {
    fn run(&self) -> Result<Tensor> {
        let (x, weights) = (self.operands[0], self.operands[1]);
        match (x.dtype().is_float(), weights.quant().is_some()) {
            (true, false) => self.finish_reals(self.sums.compute(&reals(x), &reals(weights))),
            (true, true) => self.hybrid(),
            (false, true) => self.quantized(),
            (false, false) => {
                let [x, weights] =
                    [x, weights].map(|tensor| tensor.to_i64s().into_iter().map(Wrapping).collect::<Vec<_>>());
                let sums = self.sums.compute(&x, &weights).into_iter().zip(self.integer_bias().into_iter().cycle());
                self.out.of_integers(sums.map(|(sum, bias)| sum.0.wrapping_add(bias)).collect())
            }
        }
    }

    fn channels(&self) -> usize {
        self.out.shape.last().copied().unwrap_or(1)
    }

    fn integer_bias(&self) -> Vec<i64> {
        self.operands.get(2).map_or_else(|| vec![0; self.channels()], |bias| bias.to_i64s())
    }

    fn finish_reals(&self, mut sums: Vec<f32>) -> Result<Tensor> {
        if let Some(bias) = self.operands.get(2).map(|bias| reals(bias)) {
            for row in sums.chunks_exact_mut(bias.len()) {
                row.iter_mut().zip(&*bias).for_each(|(sum, bias)| *sum += bias);
            }
        }
        self.out.of_reals(sums)
    }

    /// The weights' steps above their zero points, and the scale of each output channel.
    fn quantized_weights(&self) -> Result<(Vec<f64>, Vec<f32>)> {
        let weights = self.operands[1];
        let axis = weights.ty().quantized_axis();
        ensure!(
            axis.is_none_or(|axis| axis == self.channel_axis),
            "the weights' scales are not along the output channels"
        );
        let channels: Vec<Affine> = Affine::channels(weights.element()).collect();
        let run = axis.map_or(weights.len(), |axis| weights.shape()[axis + 1..].iter().product());
        let mut steps = Vec::with_capacity(weights.len());
        for (q_values, channel) in q_values(weights).chunks(run.max(1)).zip(channels.iter().cycle()) {
            steps.extend(q_values.iter().map(|&q| f64::from(q) - f64::from(channel.zero_point)));
        }
        Ok((steps, channels.iter().map(|channel| channel.scale).cycle().take(self.channels()).collect()))
    }

    fn quantized(&self) -> Result<Tensor> {
        let (input, output) = (affine(self.operands[0].element())?, self.out.affine()?);
        let (weights, scales) = self.quantized_weights()?;
        let steps = parallel::map(&q_values(self.operands[0]), |q| f64::from(q) - f64::from(input.zero_point));
        let sums = self.sums.compute(&steps, &weights);

        let (bias, bias_type) = (self.integer_bias(), self.operands.get(2).map(|bias| bias.dtype()));
        ensure!(!bias_type.is_some_and(DType::is_float), "a quantized layer has a float bias");
        let rescales: Vec<_> =
            scales.iter().map(|&scale| Rescale::new(self.kind, input, scale, bias_type, output)).collect();
        let (mut out, width) = (vec![0; sums.len()], self.channels());
        parallel::rows(&mut out, width, 4 * width, &|first, out| {
            for (out, sums) in out.chunks_exact_mut(width).zip(sums[first * width..].chunks_exact(width)) {
                for ((out, &sum), (rescale, &bias)) in out.iter_mut().zip(sums).zip(rescales.iter().zip(&bias)) {
                    *out = output.saturate(rescale.apply((sum as i64).wrapping_add(bias)));
                }
            }
        });
        self.out.of_quantized(out)
    }

    fn hybrid(&self) -> Result<Tensor> {
        let (weights, scales) = self.quantized_weights()?;
        let x = reals(self.operands[0]);
        let (mut steps, mut part_scales) = (Vec::with_capacity(x.len()), Vec::new());
        for part in x.chunks((x.len() / self.parts).max(1)) {
            let (scale, part) = quantize_at_run_time(part, self.asymmetric);
            steps.extend(part.map(f64::from));
            part_scales.push(scale);
        }
        let sums = self.sums.compute(&steps, &weights);
        let mut out = vec![0.0; sums.len()];
        let length = sums.len() / self.parts;
        for ((out, sums), part_scale) in out.chunks_mut(length).zip(sums.chunks(length)).zip(part_scales) {
            for ((out, &sum), scale) in out.iter_mut().zip(sums).zip(scales.iter().cycle()) {
                *out = sum as f32 * (part_scale * scale);
            }
        }
        self.finish_reals(out)
    }
}
