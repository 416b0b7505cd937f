//! Ops that sum products: which kernel each gets.

mod convolution;
mod depthwise;
mod gemm;
mod hybrid;
mod numbers;
mod packing;
mod reference;
mod requantize;
mod winograd;

use tenon_eval::requantize::Linear;
use tenon_ir::limits::MAX_GROWN_BYTES;
use tenon_ir::{Node, Op, Result, Value, bail, ensure};

use super::fusion::Group;
use super::{Selector, window};
use crate::task::{Numbers, Window};
use crate::view::View;
use hybrid::Quantized;

/// A node that sums products, in one form for all four ops.
struct Product<'a> {
    group: &'a Group<'a>,
    kind: Linear,
    x: Value,
    weights: Value,
    bias: Option<Value>,
    result: Value,
    form: Form,
    /// Takes the place of `x` in a hybrid layer.
    quantized: Option<Quantized>,
}

enum Form {
    /// The weights are `[filters, taps.., channels / groups]`.
    Sliding { window: Window, groups: usize, transposed: bool },
    /// `[batch.., rows, depth]` by `[batch.., columns, depth]`. Only the left one is broadcast to the result's batch.
    Matrices { left: View, right: View },
}

impl Selector<'_> {
    pub(super) fn product(&mut self, group: &Group, node: &Node) -> Result<()> {
        let mut product = self.as_product(group, node)?;
        let Some(numbers) = self.numbers(&product) else { return self.reference(&product, &node.op) };
        if self.is_hybrid(&product) {
            self.quantize_input(&mut product, &node.op, numbers);
        }
        match &product.form {
            Form::Sliding { window, groups, .. } => self.convolution(&product, numbers, *window, *groups),
            Form::Matrices { left, right } => self.matrices(&product, numbers, left, right),
        }
    }

    fn as_product<'p>(&self, group: &'p Group, node: &Node) -> Result<Product<'p>> {
        let (x, weights, result) = (node.inputs[0], node.inputs[1], node.outputs[0]);
        let shape = self.shape(result);
        let (kind, form, filter_axis) = match &node.op {
            Op::Conv { window: axes, groups } | Op::ConvTranspose { window: axes, groups } => {
                let transposed = matches!(node.op, Op::ConvTranspose { .. });
                let window = window(axes, &self.shape(x), &shape)?;
                (Linear::Conv, Form::Sliding { window, groups: *groups, transposed }, 0)
            }
            Op::FullyConnected { .. } => {
                let (left, right) = (self.view(x), self.view(weights));
                let left = left.broadcast(&[&[1], &left.shape()[..]].concat());
                let right = right.broadcast(&[vec![1; left.rank() - 2], right.shape()].concat());
                (Linear::FullyConnected, Form::Matrices { left, right }, 0)
            }
            Op::MatMul { transpose_a, transpose_b } => {
                let (left, right) = (self.view(x), self.view(weights));
                let left = if *transpose_a { left.transposed() } else { left };
                let left = left.broadcast(&[&shape[..shape.len() - 1], &[left.width()]].concat());
                let right = if *transpose_b { right } else { right.transposed() };
                (Linear::MatMul, Form::Matrices { left, right }, shape.len() - 1 - usize::from(*transpose_b))
            }
            other => bail!("{} sums no products", other.name()),
        };
        // Constant weights are written out, even if they are a broadcast of a few numbers.
        let view = self.view(weights);
        let is_grown = self.memory.is_constant(&view) && view.bytes() > self.memory.buffer(view.buffer).bytes;
        ensure!(
            !is_grown || view.bytes() <= MAX_GROWN_BYTES,
            "its weights are repeated past the limit of {} MiB",
            MAX_GROWN_BYTES >> 20
        );
        let scales_along = self.graph.ty(weights).quantized_axis();
        ensure!(
            scales_along.is_none_or(|axis| axis == filter_axis),
            "the weights' scales are not along the output channels"
        );
        ensure!([x, weights].iter().all(|&operand| !self.shape(operand).contains(&0)), "an operand has no elements");
        Ok(Product { group, kind, x, weights, bias: node.inputs.get(2).copied(), result, form, quantized: None })
    }

    /// The image that a convolution's kernel reads.
    fn image(&self, product: &Product) -> View {
        product.quantized.as_ref().map_or_else(|| self.view(product.x), |quantized| quantized.values.clone())
    }

    fn dense_image(&mut self, product: &Product) -> View {
        if product.quantized.is_some() { self.image(product) } else { self.dense(product.x) }
    }

    /// Whether it is a convolution of images with one filter for each channel.
    fn is_depthwise(&self, product: &Product) -> bool {
        let Form::Sliding { window, groups, .. } = product.form else { return false };
        groups > 1 && groups == window.channels && groups == self.filters(product) && window.is_planar()
    }

    /// The number of output channels.
    fn filters(&self, product: &Product) -> usize {
        self.shape(product.result).last().copied().unwrap_or(1)
    }

    /// The kernels read whole steps, so they may pass the end of a run.
    fn with_whole_steps(&mut self, view: &View, run: usize, numbers: Numbers) -> View {
        if numbers.overrun(run) == 0 {
            return view.clone();
        }
        let view = if self.memory.is_in_arena(view) { view.clone() } else { self.copied(view) };
        self.memory.buffers[view.buffer.0].slack = (numbers.packing().kr - 1) * view.dtype.size();
        view
    }
}
