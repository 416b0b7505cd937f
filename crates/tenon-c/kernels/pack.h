#pragma once
/* Lays out the panels of a right operand that is known only at run time. */

#include "gemm.h"

TN_INLINE void tn_pack_panel(float *panel, const float *b, tn_size depth, tn_size depth_stride, int columns,
                             tn_size column_stride) {
    for (tn_size k = 0; k < depth; k++) {
        TN_UNROLL
        for (int column = 0; column < TN_PANEL; column += TN_LANES) {
            const int lanes = (int)tn_least(columns - column, TN_LANES);
            const tn_vec x =
                lanes > 0 ? tn_load(b + k * depth_stride + column * column_stride, column_stride, lanes) : tn_splat(0);
            tn_store(panel + k * TN_PANEL + column, 1, TN_LANES, x);
        }
    }
}

/* The last panel is filled up with zeros. */
TN_INLINE void tn_pack_f32(float *panels, const float *b, tn_size depth, tn_size depth_stride, tn_size columns,
                           tn_size column_stride) {
    const tn_size whole = columns / TN_PANEL * TN_PANEL;
    for (tn_size column = 0; column < whole; column += TN_PANEL)
        tn_pack_panel(panels + column * depth, b + column * column_stride, depth, depth_stride, TN_PANEL,
                      column_stride);
    if (whole < columns)
        tn_pack_panel(panels + whole * depth, b + whole * column_stride, depth, depth_stride, (int)(columns - whole),
                      column_stride);
}

/* Each run of `run` bytes is filled up to whole words with the zero point, which is in the signed range. `totals` gets
   the sum of each column's distances from it. */
TN_INLINE void tn_pack_i8(int32_t *panels, int32_t *totals, const void *b, tn_size depth, tn_size depth_stride,
                          tn_size columns, tn_size column_stride, tn_size run, tn_type type, int32_t zero) {
    const tn_size steps = depth / run * tn_parts(run, 4);
    for (tn_size column = 0; column < columns; column++) {
        const tn_size panel = column / TN_PANEL * TN_PANEL, width = tn_least(columns - panel, TN_PANEL);
        tn_size word = panel * steps + column - panel;
        uint32_t total = 0;
        for (tn_size start = 0; start < depth; start += run)
            for (tn_size k = 0; k < run; k += 4, word += width) {
                uint32_t bytes = 0;
                TN_UNROLL
                for (int byte = 0; byte < 4; byte++) {
                    const tn_size at = column * column_stride + (start + k + byte) * depth_stride;
                    const int32_t weight = byte < (run - 1) % 4 + 1 || k + 4 <= run ? tn_signed_at(b, type, at) : zero;
                    bytes |= (uint32_t)(weight & 0xFF) << 8 * byte;
                    total += (uint32_t)(weight - zero);
                }
                panels[word] = (int32_t)bytes;
            }
        totals[column] = (int32_t)total;
    }
}
