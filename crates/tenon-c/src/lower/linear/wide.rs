//! The layers that no fast kernel takes, one result at a time: 16-bit and plain integer ones, among others.

use tenon_ir::requantize::Rescale;
use tenon_ir::{DType, Op, Result, ensure};

use super::epilogue::words;
use super::hybrid::Quantized;
use super::{Form, Product};
use crate::layer::Layer;
use crate::library::Kernel;
use crate::lower::Scope;
use crate::lower::scalar::store;
use crate::syntax::{self, code, integer, type_tag};
use crate::view::{View, count};

impl Scope<'_> {
    pub(super) fn wide(&mut self, product: &Product, op: &Op) -> Result<()> {
        let mut layer = Layer::new("sums", &[Kernel::WideSums]);
        let (filters, rows) =
            (self.filters(product), self.shape(product.result).iter().product::<usize>() / self.filters(product));
        let (mut x, weights) = match &product.form {
            Form::Sliding { .. } => (self.dense(product.x), self.dense(product.weights)),
            Form::Matrices { left, right } => (left.clone(), right.clone()),
        };
        ensure!(weights.dtype != DType::F32, "C has no kernel for this {}", op.name());
        let (channels, mut scale) = (self.channels(product), None);
        let mut zero = integer(self.affine(product.x).map_or(0, |input| input.zero_point));
        if x.dtype == DType::F32 {
            let Quantized { levels, scales, zeros } = self.quantize_at_run_time(product, op, &x);
            layer.read("input_scales", &scales);
            layer.read("input_zeros", &zeros);
            layer.read("scales", &self.weight_scales(product));
            let part = format!("row / {}", rows / scales.len());
            scale = Some(format!("input_scales[{part}] * scales[filter % {}]", channels.len()));
            (x, zero) = (levels, format!("input_zeros[{part}]"));
        }
        let weight_zero = match &channels[..] {
            [] => "0".into(),
            [first, others @ ..] if others.iter().all(|other| other.zero_point == first.zero_point) => {
                integer(first.zero_point)
            }
            _ => {
                layer.read("zeros", &self.table(channels.iter().map(|channel| channel.zero_point).collect()));
                "zeros[filter]".into()
            }
        };
        layer.read("x", &x);
        layer.read("weights", &weights);

        let sum = sum(&mut layer, &product.form, &x, &weights, filters);
        layer.share("row", rows, (rows * weights.len()).saturating_mul(4));
        layer.repeat("filter", filters);
        let stride = |view: &View| {
            if matches!(product.form, Form::Sliding { .. }) { 1 } else { view.axes[view.rank() - 1].stride }
        };

        code!(layer, "const tn_steps left = {{x, {}, {}, {zero}}};", type_tag(x.dtype), stride(&x));
        code!(
            layer,
            "const tn_steps right = {{weights, {}, {}, {weight_zero}}};",
            type_tag(weights.dtype),
            stride(&weights)
        );
        code!(layer, "const int64_t sum = {sum};");
        let value = self.wide_result(&mut layer, product, scale)?;

        // The chain that follows is a pass of its own.
        let is_last = product.group.chain.is_empty();
        let y = self.result(product.result, |home| is_last && home.is_dense());
        layer.write("y", &y);
        store(&mut layer, y.dtype, &format!("row * {filters} + filter"), &value);
        self.call(layer);
        if is_last { Ok(()) } else { self.map(product.group) }
    }

    /// The result, from the variable `sum`. `scale` is what a hybrid layer multiplies that by.
    fn wide_result(&mut self, layer: &mut Layer, product: &Product, scale: Option<String>) -> Result<String> {
        product.bias.iter().for_each(|&bias| layer.read("bias", &self.dense(bias)));
        let bias = if product.bias.is_some() { "bias[filter]" } else { "0" };
        if let Some(scale) = scale {
            return Ok(format!("(float)sum * ({scale}) + {bias}"));
        }
        let sum = format!("tn_int_add(sum, {bias})");
        let Ok(output) = self.affine(product.result) else { return Ok(sum) };
        let (names, table): (Vec<&str>, Vec<[i32; 2]>) = self.rescales(product)?.into_iter().map(rescale_words).unzip();
        layer.read("rescales", &self.table(table.into_flattened()));
        let steps = format!("tn_rescale_{}({sum}, rescales + filter % {} * 2)", names[0], names.len());
        let (lowest, highest) = output.levels();
        Ok(format!("tn_bounded({steps} + {}, {}, {highest})", integer(output.zero_point), integer(lowest)))
    }
}

/// The sum for one `row` and one `filter`, over the steps `left` and `right`.
fn sum(layer: &mut Layer, form: &Form, x: &View, weights: &View, filters: usize) -> String {
    if let Form::Sliding { window, groups, transposed } = form {
        code!(layer, "static const tn_window window = {window};");
        let (depth, transposed) = (window.channels / groups, u8::from(*transposed));
        return format!(
            "tn_window_sum(&window, {transposed}, left, right, row, filter, filter / {} * {depth}, {depth})",
            filters / groups
        );
    }
    let (rows, last) = (&x.axes[..x.rank() - 1], x.rank() - 2);
    let matrices = weights.with_axes(weights.axes[..last].to_vec()).broadcast(&x.shape()[..last]);
    let matrix = syntax::offset(&matrices.axes, &format!("(size_t)row / {}", count(&rows[last..])));
    let (row, stride) = (syntax::offset(rows, "(size_t)row"), weights.axes[last].stride);
    format!("tn_dot(left, {row}, right, {matrix} + filter * {stride}, {})", x.width())
}

fn rescale_words(rescale: Rescale) -> (&'static str, [i32; 2]) {
    match rescale {
        Rescale::Narrow(multiplier) => ("narrow", [multiplier.mantissa, multiplier.shift]),
        Rescale::Wide(multiplier) => ("wide", [multiplier.short_mantissa(), multiplier.shift]),
        Rescale::Real(factor) => ("real", words(factor)),
    }
}
