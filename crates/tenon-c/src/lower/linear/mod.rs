//! Ops that sum products: which kernel each gets.

mod block;
mod convolution;
mod depthwise;
mod epilogue;
mod gemm;
mod hybrid;
mod packing;
mod wide;
mod winograd;

use tenon_ir::limits::MAX_GROWN_BYTES;
use tenon_ir::requantize::{Affine, Linear};
use tenon_ir::{DType, Node, Op, Result, Value, bail, ensure};

use super::Scope;
use super::fusion::Group;
use super::window::Window;
use crate::view::{Axis, View, count};
use gemm::Rows;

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

/// The arithmetic of the fast kernels.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Real,
    Bytes { zero: i32, weight_zero: i32 },
}

impl Numbers {
    /// The part of a kernel's name.
    fn name(self) -> &'static str {
        if self == Self::Real { "real" } else { "bytes" }
    }

    /// The zero points of the input and of the weights.
    fn zeros(self) -> (i32, i32) {
        match self {
            Self::Real => (0, 0),
            Self::Bytes { zero, weight_zero } => (zero, weight_zero),
        }
    }
}

impl Scope<'_> {
    pub(super) fn linear(&mut self, group: &Group, node: &Node) -> Result<()> {
        let product = self.product(group, node)?;
        match (self.numbers(&product), &product.form) {
            (None, Form::Matrices { left, right }) if self.is_hybrid_matrix(&product, right) => {
                self.hybrid_matrix(&product, &node.op, left, right)
            }
            (None, _) | (_, Form::Sliding { transposed: true, .. }) => self.wide(&product, &node.op),
            (Some(numbers), Form::Sliding { window, groups, .. }) => {
                self.convolution(&product, numbers, *window, *groups)
            }
            (Some(numbers), Form::Matrices { left, right }) => self.matrices(&product, numbers, left, right),
        }
    }

    fn product<'p>(&self, group: &'p Group, node: &Node) -> Result<Product<'p>> {
        let (x, weights, result) = (node.inputs[0], node.inputs[1], node.outputs[0]);
        let shape = self.shape(result);
        let (kind, form, filter_axis) = match &node.op {
            Op::Conv { window, groups } | Op::ConvTranspose { window, groups } => {
                let transposed = matches!(node.op, Op::ConvTranspose { .. });
                let window = Window::new(window, &self.shape(x), &shape)?;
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
        let is_grown = self.program.is_constant(&view) && view.bytes() > self.program.buffer(view.buffer).bytes;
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
            return Some(Numbers::Real);
        }
        let (input, zeros) = (Affine::of(&x.element())?, &weights.quant.as_ref()?.zero_points);
        let is_level = |zero: i32, dtype: DType| {
            dtype.size() == 1 && dtype.range().is_some_and(|range| range.contains(&zero.into()))
        };
        let has_bytes = is_level(input.zero_point, x.dtype)
            && zeros.iter().all(|&zero| zero == zeros[0] && is_level(zero, weights.dtype));
        let biases = product
            .bias
            .map_or(Some(Vec::new()), |bias| Some(self.program.known(self.views[bias.index()].as_ref()?)?.to_i64s()))?;
        let depth = self.view(product.weights).len() / self.filters(product);
        let largest_sum =
            biases.iter().map(|bias| bias.unsigned_abs()).max().unwrap_or(0).saturating_add(255 * 255 * depth as u64);
        // Other ops wrap their sums at 32 bits.
        let sums_fit = product.kind != Linear::FullyConnected || largest_sum < 1 << 31;
        let is_one_matrix =
            !matches!(&product.form, Form::Matrices { right, .. } if count(&right.axes[..right.rank() - 2]) > 1);
        let are_known = self.program.is_constant(&self.view(product.weights));
        (has_bytes && sums_fit && is_one_matrix && are_known && self.graph.dtype(product.result).size() <= 2)
            .then(|| Numbers::Bytes { zero: input.zero_point, weight_zero: zeros[0] })
    }

    /// The number of output channels.
    fn filters(&self, product: &Product) -> usize {
        self.shape(product.result).last().copied().unwrap_or(1)
    }

    fn matrices(&mut self, product: &Product, numbers: Numbers, left: &View, right: &View) -> Result<()> {
        let left = self.with_dense_rows(left);
        let left = self.with_whole_words(&left, left.width());
        let (depth, batch) = (left.rank() - 1, left.rank() - 2);
        // The batch axes that share one right operand are only more rows.
        let batch = right.axes[..batch].iter().rposition(|axis| axis.len > 1).map_or(0, |axis| axis + 1);
        let rows = Rows {
            batches: left.axes[..batch].to_vec(),
            rows: left.axes[batch..depth].to_vec(),
            depth: vec![Axis { len: left.width(), stride: 1 }],
            batches_are_groups: false,
        };
        let matrices = right.with_axes([&right.axes[..batch], &right.axes[depth - 1..]].concat());
        let mut gemm = self.gemm(product, numbers, &rows, &matrices)?;
        gemm.layer.read("x", &left);
        gemm.multiply("x", "0");
        self.call(gemm.layer);
        Ok(())
    }

    /// The byte kernels read whole words, so they may pass the end of a row by three bytes.
    fn with_whole_words(&mut self, view: &View, run: usize) -> View {
        if (run * view.dtype.size()).is_multiple_of(4) {
            return view.clone();
        }
        let view = if self.program.is_in_arena(view) { view.clone() } else { self.copied(view) };
        self.program.buffers[view.buffer.0].slack = 3;
        view
    }
}
