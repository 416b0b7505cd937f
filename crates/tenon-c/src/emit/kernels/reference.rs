//! The products that no fast kernel takes, one result at a time.

use tenon_eval::requantize::Rescale;

use super::elementwise::store;
use crate::emit::function::CFunction;
use crate::emit::syntax::{self, code, integer, type_tag};
use crate::task::{Reference, ReferenceResult};
use crate::view::count;

pub(super) fn reference(f: &mut CFunction, product: &Reference) {
    f.include("reference.h");
    let filters = f.view("y").width();
    let rows = f.view("y").len() / filters;
    let sum = sum(f, product, filters);
    f.share("row", rows, (rows * f.view("weights").len()).saturating_mul(4));
    f.repeat("filter", filters);

    let part = f.task.find("input_scales").map_or_else(String::new, |scales| format!("row / {}", rows / scales.len()));
    let zero = product.zero.map_or_else(|| format!("input_zeros[{part}]"), integer);
    let weight_zero = product.weight_zero.map_or("zeros[filter]".into(), integer);
    for (side, name, zero) in [("left", "x", zero), ("right", "weights", weight_zero)] {
        let view = f.view(name);
        let stride = if product.window.is_some() { 1 } else { view.axes[view.rank() - 1].stride };
        code!(f, "const tn_steps {side} = {{{name}, {}, {stride}, {zero}}};", type_tag(view.dtype));
    }
    code!(f, "const int64_t sum = {sum};");

    let bias = if f.task.find("bias").is_some() { "bias[filter]" } else { "0" };
    let value = match product.result {
        ReferenceResult::Integer => format!("tn_int_add(sum, {bias})"),
        ReferenceResult::Float => {
            format!("(float)sum * (input_scales[{part}] * scales[filter % {}]) + {bias}", f.view("scales").len())
        }
        ReferenceResult::Quantized { first, output } => {
            let kind = match first {
                Rescale::Narrow(_) => "narrow",
                Rescale::Wide(_) => "wide",
                Rescale::Real(_) => "real",
            };
            let rescales = format!("rescales + filter % {} * 2", f.view("rescales").len() / 2);
            let steps = format!("tn_rescale_{kind}(tn_int_add(sum, {bias}), {rescales})");
            let (lowest, highest) = output.bounds();
            format!("tn_bounded({steps} + {}, {}, {highest})", integer(output.zero_point), integer(lowest))
        }
    };
    store(f, &format!("row * {filters} + filter"), &value);
}

/// The sum for one `row` and one `filter`, over the steps `left` and `right`.
fn sum(f: &mut CFunction, product: &Reference, filters: usize) -> String {
    if let Some(window) = &product.window {
        code!(f, "static const tn_window window = {};", syntax::window(window));
        let depth = window.channels / product.groups;
        let transposed = u8::from(product.transposed);
        let first = format!("filter / {} * {depth}", filters / product.groups);
        return format!("tn_window_sum(&window, {transposed}, left, right, row, filter, {first}, {depth})");
    }
    let x = f.view("x");
    let weights = f.view("weights");
    let rows = &x.axes[..x.rank() - 1];
    let last = x.rank() - 2;
    let matrices = weights.with_axes(weights.axes[..last].to_vec()).broadcast(&x.shape()[..last]);
    let matrix = syntax::offset(&matrices.axes, &format!("(size_t)row / {}", count(&rows[last..])));
    let row = syntax::offset(rows, "(size_t)row");
    format!("tn_dot(left, {row}, right, {matrix} + filter * {}, {})", weights.axes[last].stride, x.width())
}
