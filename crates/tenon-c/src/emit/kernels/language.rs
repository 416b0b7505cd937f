//! Products and lookups with weights in blocks, and attention over a cache.

use super::sizes::size;
use crate::emit::function::CFunction;
use crate::emit::syntax::{code, float, list, type_tag};
use crate::task::{Attention, BlockProduct, PANEL};

/// A weight that is read for one row costs as much as this many multiply-adds.
const WORK_OF_A_READ: usize = 4;

fn describe(f: &mut CFunction, header: &'static str, product: BlockProduct) {
    let BlockProduct { rows, columns, depth, blocks, has_zero_points, pairs_fit, .. } = product;
    let format = [blocks.size, blocks.bits, product.scale_bytes(), has_zero_points.into(), pairs_fit.into()];
    f.include(header);
    code!(f, "static const tn_blocks g = {{{}, {}}};", list([rows, columns, depth]), list(format));
}

fn work(product: BlockProduct) -> usize {
    product.rows.max(WORK_OF_A_READ) * product.columns * product.depth
}

pub(super) fn block_product(f: &mut CFunction, product: BlockProduct) {
    describe(f, "blocks_i8.h", product);
    let epilogue = f.epilogue();
    f.push("const tn_block_operands in = {(const uint8_t *)weights, q_values, (const tn_block_terms *)terms};");
    f.share("row", product.rows, 8 * product.rows * product.depth);
    f.push("tn_quantize_blocks(&g, row, x, q_values, (tn_block_terms *)terms);");
    f.close(1);
    f.share("task", "tn_blocks_i8_tasks(&g)", work(product));
    code!(f, "tn_blocks_i8_task(&g, task, in, {epilogue});");
}

pub(super) fn block_product_i16(f: &mut CFunction, product: BlockProduct) {
    describe(f, "blocks_i16.h", product);
    let epilogue = f.epilogue();
    f.share("row", product.rows, 8 * product.rows * product.depth);
    f.push("tn_round_blocks(&g, row, x, rounded, scales);");
    f.close(1);
    f.share("task", "tn_blocks_i16_tasks(&g)", work(product));
    code!(f, "tn_blocks_i16_task(&g, task, x, rounded, scales, (const uint8_t *)weights, {epilogue});");
}

pub(super) fn block_product_f32(f: &mut CFunction, product: BlockProduct) {
    describe(f, "blocks_f32.h", product);
    let epilogue = f.epilogue();
    f.share("task", "tn_blocks_f32_tasks(&g)", work(product));
    code!(f, "tn_blocks_f32_task(&g, task, x, (const uint8_t *)weights, {epilogue});");
}

pub(super) fn lookup(f: &mut CFunction, table: BlockProduct) {
    describe(f, "blocks.h", table);
    let call =
        format!("tn_lookup_blocks(&g, (const uint8_t *)weights, indices, {}, y)", type_tag(f.view("indices").dtype));
    f.fail_if(&call, "TN_BAD_INDEX");
}

pub(super) fn lookup_f32(f: &mut CFunction, columns: usize) {
    let (indices, depth) = (f.view("indices"), f.view("y").width());
    f.repeat("row", indices.len());
    f.push("const int64_t column = indices[row];");
    f.fail_if(&format!("column < 0 || column >= {columns}"), "TN_BAD_INDEX");
    f.repeat("k", depth);
    code!(f, "y[row * {depth} + k] = panels[(column / {PANEL} * {depth} + k) * {PANEL} + column % {PANEL}];");
}

pub(super) fn attention(f: &mut CFunction, Attention { start, window, scale }: &Attention) {
    f.include("attention.h");
    let (queries, cache) = (f.view("queries").shape(), f.view("keys").shape());
    code!(
        f,
        "static const tn_attention g = {{{}, {}, {window}, {}}};",
        list(&queries),
        list(&cache[1..3]),
        float(*scale)
    );
    let start = size(f, start);
    code!(f, "const int64_t start = {start};");
    f.fail_if("start < 0 || start > g.capacity - g.count", "TN_BAD_INDEX");
    f.share("task", queries[0] * queries[2], f.view("queries").len() * window);
    f.push("tn_attention_task(&g, task, (tn_size)start, queries, keys, values, y);");
}
