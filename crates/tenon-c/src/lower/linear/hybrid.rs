//! Layers with float inputs and quantized weights.

use tenon_ir::requantize::Affine;
use tenon_ir::{DType, Op, Result};

use super::gemm::{Gemm, Right, Rows};
use super::{Form, Numbers, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::syntax::code;
use crate::view::{Axis, View, count};

/// The longest sum of 8-bit products that fits 32 bits.
const MAX_DEPTH: usize = i32::MAX as usize / (255 * 128);

/// An input that was quantized in parts.
pub(super) struct Quantized {
    pub(super) levels: View,
    /// One for each part.
    pub(super) scales: View,
    pub(super) zeros: View,
}

impl Scope<'_> {
    /// Whether a product by `right` is a hybrid one that the 8-bit kernel computes.
    pub(super) fn is_hybrid_matrix(&self, product: &Product, right: &View) -> bool {
        let is_symmetric = self.channels(product).iter().all(|channel| channel.zero_point == 0);
        let is_one_matrix = count(&right.axes[..right.rank() - 2]) == 1 && self.program.is_constant(right);
        let has_types = (self.graph.dtype(product.x), right.dtype) == (DType::F32, DType::I8);
        has_types && is_symmetric && is_one_matrix && right.width() <= MAX_DEPTH
    }

    pub(super) fn hybrid_matrix(&mut self, product: &Product, op: &Op, left: &View, right: &View) -> Result<()> {
        let Quantized { levels, scales, zeros } = self.quantize_at_run_time(product, op, left);
        let (depth, columns, numbers) =
            (right.width(), self.filters(product), Numbers::Bytes { zero: 0, weight_zero: 0 });
        let levels = self.with_whole_words(&levels, depth);
        let weights = self.program.known(right).map(|known| known.to_i64s()).unwrap_or_default();
        let totals = self.table(weights.chunks(depth).map(|filter| filter.iter().sum::<i64>() as i32).collect());
        let weight_scales = self.weight_scales(product);

        let mut shape = self.shape(product.result);
        let last = shape.len() - 1;
        shape[last] = 1;
        let mut formula = self.formula(product.group, DType::I32);
        let [scale, zero] = [scales, zeros].map(|of_rows| self.reshaped(&of_rows, &shape));
        let [scale, zero, total, weight_scale] =
            [scale, zero, totals, weight_scales].map(|view| formula.load(self.program, &view));
        let bias = product.bias.map_or("0.0f".into(), |bias| self.operand(&mut formula, bias));
        let sum = formula.bind(DType::I32, &format!("tn_isub(x, tn_imul({zero} + TN_BIAS(0, 128), {total}))"));
        let result = formula.bind(DType::F32, &format!("tn_real({sum}) * ({scale} * {weight_scale}) + {bias}"));
        let mut layer = Layer::new("gemm", &[Kernel::GemmBytes]);
        let (finish, _) = self.finish(&mut layer, product.group, formula, result, last)?;

        let rows = vec![Axis { len: levels.len() / depth, stride: depth as isize }];
        let rows =
            Rows { batches: Vec::new(), rows, depth: vec![Axis { len: depth, stride: 1 }], batches_are_groups: false };
        let right = Right { packed: self.pack(right, depth, numbers), batch: Vec::new(), columns, zero: 0 };
        let work = self.describe_gemm(&mut layer, DType::I8, &rows, &right);
        layer.read("x", &levels);
        let mut gemm = Gemm { layer, numbers, finish, work };
        gemm.multiply("x", "0");
        self.call(gemm.layer);
        Ok(())
    }

    /// A part is an image of a convolution, or a row of a matrix.
    pub(super) fn quantize_at_run_time(&mut self, product: &Product, op: &Op, x: &View) -> Quantized {
        let (x, channels) = (self.densified(x), self.channels(product));
        let (parts, asymmetric) = match &product.form {
            Form::Sliding { window, groups, transposed } => {
                let has_many_scales = channels.iter().any(|channel| channel.scale != channels[0].scale);
                (window.batch, *transposed || *groups > 1 || has_many_scales)
            }
            Form::Matrices { .. } => (x.len() / x.width(), *op == Op::FullyConnected { asymmetric: true }),
        };
        let levels = self.program.scratch(DType::I8, &x.shape());
        let [scales, zeros] = [DType::F32, DType::I32].map(|dtype| self.program.scratch(dtype, &[parts]));
        let mut layer = Layer::new("quantize", &[Kernel::Hybrid]);
        [("levels", &levels), ("scales", &scales), ("zeros", &zeros)]
            .iter()
            .for_each(|(name, view)| layer.write(name, view));
        layer.read("x", &x);
        layer.repeat("part", parts);
        let (each, asymmetric) = (x.len() / parts, u8::from(asymmetric));
        let pointers = format!("x + part * {each}, levels + part * {each}, scales + part, zeros + part");
        code!(layer, "tn_quantize_part({each}, {asymmetric}, {pointers});");
        self.call(layer);
        Quantized { levels, scales, zeros }
    }

    /// One for all filters, or one for each. None if the weights are not quantized.
    pub(super) fn channels(&self, product: &Product) -> Vec<Affine> {
        Affine::channels(&self.graph.ty(product.weights).element()).collect()
    }

    pub(super) fn weight_scales(&mut self, product: &Product) -> View {
        self.table(self.channels(product).iter().map(|channel| channel.scale).collect())
    }
}
