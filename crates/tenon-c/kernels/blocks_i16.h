#pragma once
/* Products of many rows of floats with weights in blocks, on a processor that multiplies 16-bit numbers twice as fast
   as floats. Each block of the input is rounded to 2^-16 of its largest magnitude. Other processors multiply the
   floats. */

#include "blocks_f32.h"

#ifdef tn_dot_pairs
#define TN_MAX_PAIRS 64
#define TN_PAIRED_ROWS (28 * TN_I8_MR)

/* The rounded values and their scales lie block by block, each for all rows. */
TN_INLINE void tn_round_blocks(const tn_blocks *g, tn_size row, const float *x, int16_t *rounded, float *scales) {
    for (tn_size block = 0; block < g->depth / g->block; block++) {
        const float *const first = x + row * g->depth + block * g->block;
        const tn_vec peak = tn_at_least(tn_block_peak(g, first), tn_splat(1e-33f));
        TN_UNROLL
        for (int i = 0; i < g->block; i += TN_LANES)
            tn_istore(rounded + (block * g->rows + row) * g->block + i, TN_I16, 1, TN_LANES,
                      tn_bits(tn_fma(tn_load(first + i, 1, TN_LANES), 32767.0f / peak, tn_splat(TN_ROUNDER))));
        scales[block * g->rows + row] = TN_LANE(peak, 0) * (1.0f / 32767);
    }
}

/* One block of some columns, as pairs of neighbouring steps. */
typedef struct {
    tn_ivec pairs[TN_MAX_PAIRS][TN_I8_NR];
    tn_vec scales[TN_I8_NR];
} tn_paired_block;

TN_INLINE void tn_pair_block(const tn_blocks *g, const uint8_t *weights, tn_size column, tn_size start,
                             tn_paired_block *block) {
    for (int v = 0; v < TN_I8_NR; v++, column += TN_LANES) {
        const int lane = (int)((size_t)column % TN_BLOCK_PANEL);
        const uint8_t *record = tn_record_at(g, weights, column, start);
        block->scales[v] = tn_block_scales(g, record, lane, TN_LANES);
        for (int k = 0; k < g->block; k += 8) TN_UNROLL
        for (int step = 0; step < 8; step += 2)
            block->pairs[(k + step) / 2][v] =
                (tn_block_steps(g, record, lane, TN_LANES, k, step) & 0xFFFF) |
                tn_ishl(tn_block_steps(g, record, lane, TN_LANES, k, step + 1), tn_isplat(16));
    }
}

TN_INLINE void tn_add_paired_tile(const tn_blocks *g, int rows, const int16_t *rounded, const float *scales,
                                  const tn_paired_block *block, tn_vec *totals) {
    tn_ivec sums[TN_I8_MR * TN_I8_NR];
    TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < TN_I8_NR; v++) sums[row * TN_I8_NR + v] = tn_isplat(0);
    for (int first = 0; first < g->block; first += 16) TN_UNROLL
    for (int k = first; k < first + 16; k += 2) TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < TN_I8_NR; v++) {
        tn_ivec *const sum = &sums[row * TN_I8_NR + v];
        *sum = tn_dot_pairs(*sum, tn_isplat(tn_word_at(rounded + row * g->block + k)), block->pairs[k / 2][v]);
        tn_keep_order(*sum);
    }
    TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < TN_I8_NR; v++) {
        const int at = row * TN_I8_NR + v;
        totals[at] = tn_fma(tn_real(sums[at]), block->scales[v] * scales[row], totals[at]);
    }
}

TN_INLINE tn_size tn_blocks_i16_tasks(const tn_blocks *g) { return tn_parts(g->columns, TN_I8_NR * TN_LANES); }

TN_INLINE void tn_blocks_i16_task(const tn_blocks *g, tn_size task, const float *x TN_UNUSED, const int16_t *rounded,
                                  const float *scales, const uint8_t *weights, tn_epilogue epilogue,
                                  const tn_tensors *tensors) {
    const tn_size column = task * TN_I8_NR * TN_LANES;
    tn_vec totals[TN_PAIRED_ROWS * TN_I8_NR];
    tn_paired_block block;
    for (tn_size first_row = 0; first_row < g->rows; first_row += TN_PAIRED_ROWS) {
        const tn_size rows = tn_least(TN_PAIRED_ROWS, g->rows - first_row);
        for (tn_size at = 0; at < rows * TN_I8_NR; at++) totals[at] = tn_splat(0);
        for (tn_size start = 0, first = first_row; start < g->depth; start += g->block, first += g->rows) {
            tn_size row = 0;
            tn_pair_block(g, weights, column, start, &block);
            for (; row + TN_I8_MR <= rows; row += TN_I8_MR)
                tn_add_paired_tile(g, TN_I8_MR, rounded + (first + row) * g->block, scales + first + row, &block,
                                   totals + row * TN_I8_NR);
            if (row < rows)
                tn_add_paired_tile(g, (int)(g->rows % TN_I8_MR), rounded + (first + row) * g->block,
                                   scales + first + row, &block, totals + row * TN_I8_NR);
        }
        for (tn_size at = 0; at < rows * TN_I8_NR; at++)
            tn_hand_over(g, totals[at], first_row + at / TN_I8_NR, column + at % TN_I8_NR * TN_LANES, epilogue,
                         tensors);
    }
}
#else
#define tn_round_blocks(g, row, x, rounded, scales) ((void)(rounded), (void)(scales))
#define tn_blocks_i16_tasks tn_blocks_f32_tasks
#define tn_blocks_i16_task(g, task, x, rounded, scales, ...) tn_blocks_f32_task(g, task, x, __VA_ARGS__)
#endif
