//! Matrix products, convolutions as such products, and what prepares their operands at run time.

use tenon_ir::DType;

use crate::emit::function::CFunction;
use crate::emit::syntax::{self, code, list, type_tag};
use crate::task::{CACHED_BYTES, Conv, Gemm, Numbers};
use crate::view::{Axis, count, dense_axes, merged};

pub(super) fn gemm(f: &mut CFunction, gemm: &Gemm) {
    let epilogue = f.epilogue();
    describe(f, gemm);
    multiply(f, gemm, "x", "0", &epilogue);
}

pub(super) fn conv(f: &mut CFunction, Conv { window, gemm: product, padded_rows }: &Conv) {
    let Some(rows) = *padded_rows else { return gemm(f, product) };
    f.include("window.h");
    let epilogue = f.epilogue();
    describe(f, product);
    let x = f.view("x");
    let [_, height, width] = window.slides;
    let parts = height.output / rows;
    code!(f, "static const tn_window window = {};", syntax::window(window));
    f.repeat("part", window.batch * parts);
    let image = format!("x + part / {parts} * {}", x.len() / window.batch);
    let top = format!("part % {parts} * {} - {}", rows * height.stride, height.before);
    let sizes = list([height.reach(rows), width.reach(width.output), window.channels * x.dtype.size()]);
    code!(f, "tn_pad_rows(&window, padded, {image}, {top}, {sizes}, {});", product.numbers.zero());
    multiply(f, product, "padded", &format!("part * {}", rows * width.output), &epilogue);
}

/// The part of a kernel's name, and its file.
fn family(numbers: Numbers) -> (&'static str, &'static str) {
    match numbers {
        Numbers::F32 => ("f32", "gemm_f32.h"),
        Numbers::I8 { .. } => ("i8", "gemm_i8.h"),
        Numbers::I16 { saturates: false } => ("i16", "gemm_i16.h"),
        Numbers::I16 { saturates: true } => ("i16_saturating", "gemm_i16_saturating.h"),
    }
}

/// The multiply-adds of whole steps.
pub(super) fn work(gemm: &Gemm) -> usize {
    let (segments, steps) = gemm.depth();
    (count(&gemm.left.batches) * count(&gemm.left.rows)).saturating_mul(gemm.right.columns * segments * steps)
}

/// The loop that computes the product, whose results start at `first_row`.
pub(super) fn multiply(f: &mut CFunction, gemm: &Gemm, left: &str, first_row: &str, epilogue: &str) {
    let (family, _) = family(gemm.numbers);
    let stage = gemm.stage().map_or("NULL", |stage| stage.name);
    f.share("task", format!("tn_gemm_{family}_tasks(&gemm)"), work(gemm));
    code!(f, "tn_gemm_{family}_task(&gemm, task, {left}, weights, {stage}, {first_row}, {epilogue});");
    f.close(1);
}

/// Defines the constant `gemm`.
pub(super) fn describe(f: &mut CFunction, gemm: &Gemm) {
    let Gemm { numbers, left, right } = gemm;
    f.include(family(*numbers).1);
    let weights = f.view("weights");
    let batch_shape: Vec<usize> = left.batches.iter().map(|axis| axis.len).chain([weights.width()]).collect();
    let matrices =
        weights.with_axes(dense_axes(&[&right.batch[..], &[weights.width()]].concat())).broadcast(&batch_shape);
    let (segments, _) = left.runs();
    let (_, steps) = gemm.depth();
    let row_bytes = count(&segments) * steps * right.packing.kr * left.dtype.size();
    let last_panel = right.packing.last_panel(right.columns);
    let rows = count(&left.rows);

    // Weights that stay in the cache anyway meet few rows at a time, so that results are written in order.
    let block_bytes = if 4 * weights.width() <= CACHED_BYTES { 16 << 10 } else { CACHED_BYTES };
    let prefetches = f.memory.is_constant(weights) && weights.bytes() > CACHED_BYTES;
    let block_rows = (block_bytes / row_bytes).max(if prefetches { 64 } else { 24 });
    let (batch_rows, batch_columns) = if left.batches_are_groups { (0, right.columns) } else { (rows, 0) };
    let line = merged(&left.rows).last().map_or(1, |axis| axis.len);
    let indices = [&left.batches[..], &left.rows, &segments, &matrices.axes[..left.batches.len()]];
    let [batch_at, row_at, segment_at, weights_at] = indices.map(|axes| index_function(f, axes));

    code!(f, "static const tn_gemm gemm = {{");
    code!(f, "/* batches, rows, columns */ {}, {rows}, {},", count(&left.batches), right.columns);
    code!(f, "/* segments, depth */ {}, {steps},", count(&segments));
    code!(f, "{batch_at}, {row_at}, {segment_at}, /* line */ {line}, {weights_at},");
    code!(f, "/* last_panel */ {last_panel}, /* batch_rows, batch_columns */ {batch_rows}, {batch_columns},");
    code!(f, "/* block_rows */ {block_rows}, /* prefetches */ {},", u8::from(prefetches));
    code!(f, "{}, /* weight_zero */ {},", type_tag(left.dtype), right.zero);
    code!(f, "/* is_read_in_place */ {},", u8::from(gemm.is_read_in_place()));
    f.push("};");
}

fn index_function(f: &mut CFunction, axes: &[Axis]) -> String {
    let offset = syntax::offset(axes, "item");
    let offset = if offset == "0" { "(void)item, 0".into() } else { offset };
    f.definitions.define("TN_CALLBACK tn_size", "at", &format!("(size_t item) {{ return {offset}; }}\n"))
}

pub(super) fn pack(f: &mut CFunction, run: usize, zero: i32) {
    f.include("pack.h");
    let panels = f.view("panels");
    let (batch, [columns, depth]) = f.view("b").axes.split_last_chunk().expect("a matrix has two axes");
    f.share("batch", count(batch), if count(batch) > 1 { 16 * panels.len() } else { 0 });
    let start = syntax::offset(batch, "(size_t)batch");
    let sizes = format!("{}, {}, {}, {}", depth.len, depth.stride, columns.len, columns.stride);
    let to = format!("panels + batch * {}", panels.width());
    match f.view("b").dtype {
        DType::F32 => code!(f, "tn_pack_f32({to}, b + ({start}), {sizes});"),
        dtype => {
            let totals = format!("totals + batch * {}", columns.len);
            code!(f, "tn_pack_i8({to}, {totals}, b + ({start}), {sizes}, {run}, {}, {zero});", type_tag(dtype));
        }
    }
}

pub(super) fn quantize_parts(f: &mut CFunction, asymmetric: bool) {
    f.include("hybrid.h");
    let parts = f.view("scales").len();
    let each = f.view("x").len() / parts;
    f.repeat("part", parts);
    let pointers =
        format!("x + part * {each}, y + part * {each}, {}, scales + part, zeros + part", type_tag(f.view("y").dtype));
    code!(f, "tn_quantize_part({each}, {}, {pointers});", u8::from(asymmetric));
}
