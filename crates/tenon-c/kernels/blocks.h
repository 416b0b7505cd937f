#pragma once
/* Weights of 4 or 8 bits that have a scale for each block of a row.

   They lie in panels of TN_BLOCK_PANEL columns, and a panel holds one record for each block. A record has, for each
   column:
   - a scale, as bfloat16 if all scales fit that, and else as a float;
   - with 8 bits, the int16 sum of the quantized values;
   - an int8 zero point, unless all are 0;
   - for each step of depth, a 32-bit word. That is four signed bytes, or eight values plus 8 with the first four in the
     low halves of the bytes. */

#include "reduce.h"

typedef struct {
    tn_size rows, columns, depth;
    int block, bits, scale_bytes, has_zero_points;
    int pairs_fit; /* Whether no two neighbouring quantized values of 8 bits add up to more than 128. */
} tn_blocks;

#define TN_BLOCK_PANEL 16

/* Where the parts of a record start, and where it ends. */
TN_INLINE tn_size tn_sums_at(const tn_blocks *g) { return TN_BLOCK_PANEL * g->scale_bytes; }
TN_INLINE tn_size tn_zero_points_at(const tn_blocks *g) { return tn_sums_at(g) + (g->bits == 8) * TN_BLOCK_PANEL * 2; }
TN_INLINE tn_size tn_words_at(const tn_blocks *g) { return tn_zero_points_at(g) + g->has_zero_points * TN_BLOCK_PANEL; }
TN_INLINE tn_size tn_record_bytes(const tn_blocks *g) {
    return tn_words_at(g) + TN_BLOCK_PANEL * g->block * g->bits / 8;
}
TN_INLINE tn_size tn_block_panel_bytes(const tn_blocks *g) { return g->depth / g->block * tn_record_bytes(g); }

/* The first record of a column's panel. Past the last column it is the last one's, whose results are then dropped. */
TN_INLINE const uint8_t *tn_block_panel_of(const tn_blocks *g, const uint8_t *weights, tn_size column) {
    return weights + tn_least(column, g->columns - 1) / TN_BLOCK_PANEL * tn_block_panel_bytes(g);
}

/* These read neighbouring columns of a record, from the one that is `lane` in its panel. */
TN_INLINE tn_vec tn_block_scales(const tn_blocks *g, const uint8_t *record, int lane, int lanes) {
    if (g->scale_bytes == 4) return tn_of_bits(tn_iload(record + 4 * lane, TN_I32, 1, lanes));
    return tn_of_bits(tn_ishl(tn_iload(record + 2 * lane, TN_I16, 1, lanes), tn_isplat(16)));
}

TN_INLINE tn_ivec tn_block_zero_points(const tn_blocks *g, const uint8_t *record, int lane, int lanes) {
    return g->has_zero_points ? tn_iload(record + tn_zero_points_at(g) + lane, TN_I8, 1, lanes) : tn_isplat(0);
}

/* The record that holds a column's weight at depth `k`. */
TN_INLINE const uint8_t *tn_record_at(const tn_blocks *g, const uint8_t *weights, tn_size column, tn_size k) {
    return tn_block_panel_of(g, weights, column) + (size_t)k / g->block * tn_record_bytes(g);
}

/* The quantized values less their zero points, at `step` past depth `k`, which is a multiple of eight. */
TN_INLINE tn_ivec tn_block_steps(const tn_blocks *g, const uint8_t *record, int lane, int lanes, tn_size k, int step) {
    const uint8_t *words = record + tn_words_at(g) + (size_t)k % g->block * TN_BLOCK_PANEL * g->bits / 8 + 4 * lane;
    const tn_ivec word = tn_iload(words + step * g->bits / 32 * TN_BLOCK_PANEL * 4, TN_I32, 1, lanes);
    const tn_ivec q = g->bits == 4 ? word >> (step % 4 * 8 + step / 4 * 4) & 15 : tn_byte_of(word, step % 4);
    return q - (tn_block_zero_points(g, record, lane, lanes) + (g->bits == 4 ? 8 : 0));
}

/* Decodes the weights of some columns at the eight steps of depth from `k` on, to vectors that lie `stride` apart. */
TN_INLINE void tn_decode_eight(const tn_blocks *g, const uint8_t *weights, tn_size column, int lanes, tn_size k,
                               tn_vec *decoded, int stride) {
    const int lane = (int)((size_t)column % TN_BLOCK_PANEL);
    const uint8_t *record = tn_record_at(g, weights, column, k);
    const tn_vec scales = tn_block_scales(g, record, lane, lanes);
    tn_ivec steps[8];
    TN_UNROLL
    for (int step = 0; step < 8; step++) steps[step] = tn_block_steps(g, record, lane, lanes, k, step);
    TN_UNROLL
    for (int step = 0; step < 8; step++) decoded[step * stride] = tn_real(steps[step]) * scales;
}

/* The largest magnitude in a block of the input. The bits of magnitudes are in their order, with NaN on top, which then
   spoils the block's scale as it should. */
TN_INLINE tn_vec tn_block_peak(const tn_blocks *g, const float *x) {
    tn_ivec peaks = tn_isplat(0);
    TN_UNROLL
    for (int i = 0; i < g->block; i += TN_LANES) peaks = tn_imax(peaks, tn_bits(tn_abs(tn_load(x + i, 1, TN_LANES))));
    TN_UNROLL
    for (int distance = TN_LANES / 2; distance > 0; distance /= 2)
        peaks = tn_imax(peaks, tn_bits(tn_shuffle(tn_of_bits(peaks), tn_lane_numbers() ^ distance)));
    return tn_of_bits(peaks);
}

TN_INLINE void tn_hand_over(const tn_blocks *g, tn_vec totals, tn_size row, tn_size column, tn_epilogue epilogue,
                            const tn_tensors *tensors) {
    if (column + TN_LANES <= g->columns) epilogue(tensors, totals, (size_t)row, column, TN_LANES);
    else if (g->columns % TN_LANES && column < g->columns)
        epilogue(tensors, totals, (size_t)row, column, (int)(g->columns % TN_LANES));
}

/* Decodes the weights of some columns, so that a table which is also a layer's weights is stored once. */
TN_INLINE int tn_lookup_blocks(const tn_blocks *g, const uint8_t *weights, const void *indices, tn_type type,
                               float *y) {
    for (tn_size row = 0; row < g->rows; row++) {
        const int64_t column = tn_get(indices, type, row);
        if (column < 0 || column >= g->columns) return 1;
        for (tn_size k = 0; k < g->depth; k += 8) {
            tn_vec decoded[8];
            tn_decode_eight(g, weights, (tn_size)column, 1, k, decoded, 1);
            for (int step = 0; step < 8; step++) *y++ = TN_LANE(decoded[step], 0);
        }
    }
    return 0;
}
