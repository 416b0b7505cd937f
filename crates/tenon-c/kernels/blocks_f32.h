#pragma once
/* Products of floats with weights in blocks. A task decodes its columns a slab of depth at a time, which then stays in
   the cache while the rows pass. */

#include "blocks.h"

#define TN_SLAB_DEPTH 128
#define TN_SLAB_ROWS (24 * TN_F32_MR)

/* A single row reads each weight once, so its slabs are small enough for the registers. */
TN_INLINE int tn_slab_vectors(const tn_blocks *g) { return g->rows == 1 ? 4 : TN_F32_NR; }
TN_INLINE tn_size tn_slab_depth(const tn_blocks *g) { return g->rows == 1 ? 8 : TN_SLAB_DEPTH; }

TN_INLINE void tn_add_slab_tile(const tn_blocks *g, int rows, tn_size depth, const float *x, const tn_vec *slab,
                                tn_vec *totals) {
    const int vectors = tn_slab_vectors(g);
    tn_vec sums[TN_F32_MR * 4];
    TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < vectors; v++) sums[row * vectors + v] = totals[row * vectors + v];
    for (tn_size first = 0; first < depth; first += 8) TN_UNROLL
    for (int step = 0; step < 8; step++) TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < vectors; v++) {
        const tn_size k = first + step;
        sums[row * vectors + v] = tn_fma_by(x[row * g->depth + k], slab[k * vectors + v], sums[row * vectors + v]);
    }
    TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < vectors; v++) totals[row * vectors + v] = sums[row * vectors + v];
}

TN_INLINE tn_size tn_blocks_f32_tasks(const tn_blocks *g) {
    return tn_parts(g->columns, tn_slab_vectors(g) * TN_LANES);
}

TN_INLINE void tn_blocks_f32_task(const tn_blocks *g, tn_size task, const float *x, const uint8_t *weights,
                                  tn_epilogue epilogue, const tn_tensors *tensors) {
    const int vectors = tn_slab_vectors(g), rest = (int)(g->rows % TN_F32_MR);
    const tn_size column = task * vectors * TN_LANES;
    tn_vec slab[TN_SLAB_DEPTH * TN_F32_NR], totals[TN_SLAB_ROWS * TN_F32_NR];
    for (tn_size first_row = 0; first_row < g->rows; first_row += TN_SLAB_ROWS) {
        const tn_size rows = tn_least(TN_SLAB_ROWS, g->rows - first_row);
        for (tn_size at = 0; at < rows * vectors; at++) totals[at] = tn_splat(0);
        for (tn_size start = 0; start < g->depth; start += tn_slab_depth(g)) {
            const tn_size depth =
                g->depth % tn_slab_depth(g) ? tn_least(tn_slab_depth(g), g->depth - start) : tn_slab_depth(g);
            const float *const first = x + first_row * g->depth + start;
            tn_size row = 0;
            for (tn_size k = 0; k < depth; k += 8) TN_UNROLL
            for (int v = 0; v < vectors; v++)
                tn_decode_eight(g, weights, column + v * TN_LANES, TN_LANES, start + k, slab + k * vectors + v,
                                vectors);
            for (; row + TN_F32_MR <= rows; row += TN_F32_MR)
                tn_add_slab_tile(g, TN_F32_MR, depth, first + row * g->depth, slab, totals + row * vectors);
            if (row < rows) tn_add_slab_tile(g, rest, depth, first + row * g->depth, slab, totals + row * vectors);
        }
        for (tn_size row = 0; row < rows; row++)
            for (int v = 0; v < vectors; v++)
                tn_hand_over(g, totals[row * vectors + v], first_row + row, column + v * TN_LANES, epilogue, tensors);
    }
}
