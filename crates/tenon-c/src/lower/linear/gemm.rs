//! Calls of the matrix product.

use tenon_ir::{DType, Result};

use super::packing::{Packed, to_signed};
use super::{Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::syntax::{self, code, type_tag};
use crate::view::{Axis, View, count, merged};

/// What a kernel keeps in the second-level cache while something else streams by. Processors have 256 KiB to 2 MiB.
pub(super) const CACHED_BYTES: usize = 256 << 10;

/// Where the left operand's elements lie.
pub(super) struct Rows {
    pub(super) batches: Vec<Axis>,
    pub(super) rows: Vec<Axis>,
    /// The last of these has neighbouring elements.
    pub(super) depth: Vec<Axis>,
    /// Whether each batch gives more columns of the result, rather than more rows.
    pub(super) batches_are_groups: bool,
}

impl Rows {
    /// The axes that lead to each run of neighbouring elements in a row, and the length of a run.
    pub(super) fn runs(&self) -> (Vec<Axis>, usize) {
        let mut segments = merged(&self.depth);
        let run = segments.pop_if(|axis| axis.stride == 1).map_or(1, |axis| axis.len);
        (segments, run)
    }
}

/// A layer that has a product's weights, sizes and finishing function, and lacks only its left operand.
pub(super) struct Gemm {
    pub(super) layer: Layer,
    pub(super) numbers: Numbers,
    pub(super) finish: String,
    /// Multiply-adds.
    pub(super) work: usize,
}

impl Gemm {
    /// Adds the loop that computes the product, whose results start at `first_row`.
    pub(super) fn multiply(&mut self, left: &str, first_row: &str) {
        let (name, finish) = (self.numbers.name(), &self.finish);
        self.layer.share("task", format!("tn_gemm_{name}_tasks(&gemm)"), self.work);
        code!(self.layer, "tn_gemm_{name}_task(&gemm, task, {left}, weights, {first_row}, {finish});");
        self.layer.close(1);
    }
}

/// The weights of a product, ready for the kernel.
pub(super) struct Right {
    pub(super) packed: Packed,
    /// The shape of the batch of matrices, which is broadcast to that of the rows.
    pub(super) batch: Vec<usize>,
    pub(super) columns: usize,
    /// In the signed range.
    pub(super) zero: i32,
}

impl Scope<'_> {
    /// `matrices` are the weights as `[batch.., columns, depth]`.
    pub(super) fn gemm(&mut self, product: &Product, numbers: Numbers, rows: &Rows, matrices: &View) -> Result<Gemm> {
        let (mut batch, packed) = (matrices.shape(), self.pack(matrices, rows.runs().1, numbers));
        let columns = batch.split_off(matrices.rank() - 2)[0];
        let right = Right { packed, batch, columns, zero: numbers.zeros().1 + to_signed(matrices.dtype) };
        let kernel = if numbers == Numbers::Real { Kernel::GemmReal } else { Kernel::GemmBytes };
        let mut layer = Layer::new("gemm", &[kernel]);
        let finish = self.epilogue(&mut layer, product, numbers, Some(matrices))?;
        let work = self.describe_gemm(&mut layer, self.graph.dtype(product.x), rows, &right);
        Ok(Gemm { layer, numbers, finish, work })
    }

    /// Gives a layer the parameter `weights` and the constant `gemm`. Returns the number of multiply-adds.
    pub(super) fn describe_gemm(&mut self, layer: &mut Layer, dtype: DType, rows: &Rows, right: &Right) -> usize {
        let (Packed { view: weights, last_panel }, columns) = (&right.packed, right.columns);
        let (batches, row_count, (segments, run)) = (count(&rows.batches), count(&rows.rows), rows.runs());
        let words = (run * dtype.size()).div_ceil(4);
        let matrices = View::dense(weights.buffer, weights.dtype, &[&right.batch[..], &[weights.width()]].concat());
        let batch_shape: Vec<usize> = rows.batches.iter().map(|axis| axis.len).chain([weights.width()]).collect();
        let matrices = &matrices.broadcast(&batch_shape).axes[..rows.batches.len()];

        let (row_bytes, matrix_bytes) = (4 * words * count(&segments), 4 * weights.width());
        // Weights that stay in the cache anyway meet few rows at a time, so that results are written in order.
        let block_rows = if matrix_bytes <= CACHED_BYTES { (16 << 10) / row_bytes } else { CACHED_BYTES / row_bytes };
        let prefetches = self.program.is_constant(weights) && weights.bytes() > CACHED_BYTES;
        let (batch_rows, batch_columns) = if rows.batches_are_groups { (0, columns) } else { (row_count, 0) };

        layer.read("weights", weights);
        let indices = [&rows.batches[..], &rows.rows, &segments, matrices].map(|axes| self.index_function(axes));
        code!(layer, "static const tn_gemm gemm = {{");
        code!(
            layer,
            ".batches = {batches}, .rows = {row_count}, .columns = {columns}, .segments = {}, .depth = {words},",
            count(&segments)
        );
        code!(
            layer,
            ".batch_at = {}, .row_at = {}, .segment_at = {}, .weights_at = {},",
            indices[0],
            indices[1],
            indices[2],
            indices[3]
        );
        let line = merged(&rows.rows).last().map_or(1, |axis| axis.len);
        code!(
            layer,
            ".line = {line}, .last_panel = {last_panel}, .batch_rows = {batch_rows}, .batch_columns = {batch_columns},"
        );
        code!(
            layer,
            ".block_rows = {}, .prefetches = {},",
            block_rows.max(if prefetches { 64 } else { 24 }),
            u8::from(prefetches)
        );
        code!(layer, ".type = {}, .weight_zero = {},", type_tag(dtype), right.zero);
        layer.push("};");
        (batches * row_count).saturating_mul(columns * row_bytes / 4)
    }

    fn index_function(&mut self, axes: &[Axis]) -> String {
        let offset = syntax::offset(axes, "item");
        let offset = if offset == "0" { "(void)item, 0".into() } else { offset };
        self.program.define("TN_CALLBACK tn_size", "at", &format!("(size_t item) {{ return {offset}; }}\n"))
    }
}
