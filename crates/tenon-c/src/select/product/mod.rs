//! Ops that sum products: which kernel each gets.

mod convolution;
mod depthwise;
mod gemm;
mod hybrid;
mod packing;
mod reference;
mod requantize;
mod winograd;

use tenon_ir::limits::MAX_GROWN_BYTES;
use tenon_ir::requantize::{Affine, Linear};
use tenon_ir::{DType, Node, Op, Result, Value, bail, ensure};

use super::fusion::Group;
use super::{Selector, window};
use crate::task::{Numbers, Window};
use crate::view::{View, count};

/// A node that sums products, in one form for all four ops.
struct Product<'a> {
    group: &'a Group<'a>,
    kind: Linear,
    x: Value,
    weights: Value,
    bias: Option<Value>,
    result: Value,
    form: Form,
}

enum Form {
    /// The weights are `[filters, taps.., channels / groups]`.
    Sliding { window: Window, groups: usize, transposed: bool },
    /// `[batch.., rows, depth]` by `[batch.., columns, depth]`. Only the left one is broadcast to the result's batch.
    Matrices { left: View, right: View },
}

impl Selector<'_> {
    pub(super) fn product(&mut self, group: &Group, node: &Node) -> Result<()> {
        let product = self.as_product(group, node)?;
        match (self.numbers(&product), &product.form) {
            (None, Form::Matrices { left, right }) if self.is_hybrid_matrix(&product, right) => {
                self.hybrid_matrix(&product, &node.op, left, right)
            }
            (None, _) | (_, Form::Sliding { transposed: true, .. }) => self.reference(&product, &node.op),
            (Some(numbers), Form::Sliding { window, groups, .. }) => {
                self.convolution(&product, numbers, *window, *groups)
            }
            (Some(numbers), Form::Matrices { left, right }) => self.matrices(&product, numbers, left, right),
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
        Ok(Product { group, kind, x, weights, bias: node.inputs.get(2).copied(), result, form })
    }

    /// `None` if no fast kernel computes exactly what the op is defined to.
    fn numbers(&self, product: &Product) -> Option<Numbers> {
        let (x, weights) = (self.graph.ty(product.x), self.graph.ty(product.weights));
        if (x.dtype, weights.dtype) == (DType::F32, DType::F32) {
            return Some(Numbers::F32);
        }
        let (input, zeros) = (Affine::of(&x.element())?, &weights.quant.as_ref()?.zero_points);
        let is_byte = |zero: i32, dtype: DType| {
            dtype.size() == 1 && dtype.range().is_some_and(|range| range.contains(&zero.into()))
        };
        let has_bytes = is_byte(input.zero_point, x.dtype)
            && zeros.iter().all(|&zero| zero == zeros[0] && is_byte(zero, weights.dtype));
        let biases = product
            .bias
            .map_or(Some(Vec::new()), |bias| Some(self.memory.known(self.views[bias.index()].as_ref()?)?.to_i64s()))?;
        let depth = self.view(product.weights).len() / self.filters(product);
        let largest_sum =
            biases.iter().map(|bias| bias.unsigned_abs()).max().unwrap_or(0).saturating_add(255 * 255 * depth as u64);
        // Other ops wrap their sums at 32 bits.
        let sums_fit = product.kind != Linear::FullyConnected || largest_sum < 1 << 31;
        let is_one_matrix =
            !matches!(&product.form, Form::Matrices { right, .. } if count(&right.axes[..right.rank() - 2]) > 1);
        let are_known = self.memory.is_constant(&self.view(product.weights));
        (has_bytes && sums_fit && is_one_matrix && are_known && self.graph.dtype(product.result).size() <= 2)
            .then(|| Numbers::I8 { zero: input.zero_point, weight_zero: zeros[0] })
    }

    /// The number of output channels.
    fn filters(&self, product: &Product) -> usize {
        self.shape(product.result).last().copied().unwrap_or(1)
    }

    /// The byte kernels read whole words, so they may pass the end of a row by three bytes.
    fn with_whole_words(&mut self, view: &View, run: usize) -> View {
        if (run * view.dtype.size()).is_multiple_of(4) {
            return view.clone();
        }
        let view = if self.memory.is_in_arena(view) { view.clone() } else { self.copied(view) };
        self.memory.buffers[view.buffer.0].slack = 3;
        view
    }
}
