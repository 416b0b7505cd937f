#pragma once
/* Products with weights in blocks, in integers. The input is rounded to 8 bits in the same blocks, so that an outlier
   costs only its neighbours their precision. */

#include "blocks.h"

/* What a block of the input has beside its quantized values. */
typedef struct {
    float scale;
    int32_t first_sum; /* Their sum times -8, which takes back the 8 in each weight of 4 bits. */
} tn_block_terms;

/* One core reads memory twice as fast from several places at once, if it also asks ahead. */
#define TN_STREAMS 4
#define TN_STREAM_AHEAD 2048
/* A tile holds a sum and a total for each of its rows and vectors. */
#define TN_BLOCKS_MR 4
#define TN_BLOCKS_NR 2
#define TN_PANEL_VECTORS (TN_LANES >= 4 ? TN_BLOCK_PANEL / TN_LANES : 4)
#define TN_MAX_BLOCK_VECTORS (TN_STREAMS * TN_PANEL_VECTORS)
#define TN_MAX_TILE (TN_BLOCKS_MR * TN_BLOCKS_NR)

/* Whether the input's quantized values have 128 added, for a dot product that takes one unsigned operand. */
TN_INLINE int tn_has_unsigned_input(const tn_blocks *g) {
    return g->bits == 8 && ((TN_UNSIGNED_LEFT && TN_LANES > 1) || (TN_SHORT_SUMS && g->pairs_fit));
}

TN_INLINE void tn_quantize_blocks(const tn_blocks *g, tn_size row, const float *x, int8_t *q_values,
                                  tn_block_terms *terms) {
    for (tn_size at = row * g->depth; at < (row + 1) * g->depth; at += g->block) {
        const tn_vec peak = tn_block_peak(g, x + at);
        tn_vec sums = tn_splat(0);
        const tn_vec inverse = 127.0f / tn_at_least(peak, tn_splat(1e-36f));
        TN_UNROLL
        for (int i = 0; i < g->block; i += TN_LANES) {
            const tn_vec rounded = tn_fma(tn_load(x + at + i, 1, TN_LANES), inverse, tn_splat(TN_ROUNDER));
            tn_istore(q_values + at + i, TN_I8, 1, TN_LANES, tn_bits(rounded) ^ (tn_has_unsigned_input(g) ? 128 : 0));
            sums += tn_unrounded(rounded);
        }
        const tn_vec total = tn_splat(tn_join_lanes(TN_SUM_OF, sums)) + TN_ROUNDER;
        const tn_ivec sum = tn_isub(tn_bits(total), tn_bits(tn_splat(TN_ROUNDER)));
        terms[at / g->block].scale = TN_LANE(peak, 0) * (1.0f / 127);
        terms[at / g->block].first_sum = g->bits == 4 || g->has_zero_points ? -8 * (TN_LANE(sum, 0) % (1 << 22)) : 0;
    }
}

typedef struct {
    const uint8_t *weights;
    const int8_t *q_values;
    const tn_block_terms *terms;
} tn_block_operands;

/* Sums 32 steps of depth for `rows` rows by `count` vectors of weights, whose words start at `words`. */
TN_INLINE void tn_add_run(const tn_blocks *g, int rows, int count, const uint8_t *const *words, tn_size skipped,
                          const int8_t *q_values, tn_ivec *sums) {
    tn_ivec short_sums[TN_MAX_TILE];
    TN_UNROLL
    for (int at = 0; at < rows * count; at++) short_sums[at] = TN_SHORT_SUMS ? tn_isplat(0) : sums[at];
    TN_UNROLL
    for (int k = 0; k < 32; k += 4) TN_UNROLL
    for (int row = 0; row < rows; row++) TN_UNROLL
    for (int v = 0; v < count; v++) {
        const tn_size step = (skipped + k) / (32 / g->bits);
        const tn_ivec x = tn_isplat(tn_word_at(q_values + row * g->depth + skipped + k));
        const tn_ivec w = tn_iload(words[v] + TN_BLOCK_PANEL * 4 * step, TN_I32, 1, TN_LANES);
        const int at = row * count + v;
        if (g->bits == 4) short_sums[at] = tn_dot_short(short_sums[at], (k % 8 ? w >> 4 : w) & 0x0F0F0F0F, x);
        else if (TN_SHORT_SUMS && g->pairs_fit) sums[at] = tn_add_short(sums[at], tn_dot_short(tn_isplat(0), x, w));
        else sums[at] = tn_dot_i8(sums[at], x, w);
    }
    TN_UNROLL
    for (int at = 0; at < rows * count; at++)
        if (g->bits == 4) sums[at] = TN_SHORT_SUMS ? tn_add_short(sums[at], short_sums[at]) : short_sums[at];
}

/* Takes back what the offsets of the weights and of the input add to a block's sums. */
TN_INLINE tn_ivec tn_first_sums(const tn_blocks *g, const uint8_t *record, int lane, tn_block_terms terms) {
    const tn_ivec of_zero_points = tn_block_zero_points(g, record, lane, TN_LANES) * (terms.first_sum / 8);
    if (g->bits == 4) return of_zero_points + terms.first_sum;
    if (!tn_has_unsigned_input(g)) return of_zero_points;
    return of_zero_points - 128 * tn_iload(record + tn_sums_at(g) + 2 * lane, TN_I16, 1, TN_LANES);
}

/* Adds one block's products to `totals`. Each vector of weights is given by its record, and its first column in it. */
TN_INLINE void tn_add_block(const tn_blocks *g, int rows, int count, const uint8_t *const *records, const int *columns,
                            const int8_t *q_values, const tn_block_terms *terms, tn_vec *totals) {
    const tn_size blocks = g->depth / g->block;
    const uint8_t *words[TN_MAX_TILE];
    tn_ivec sums[TN_MAX_TILE];
    TN_UNROLL
    for (int v = 0; v < count; v++) {
        words[v] = records[v] + tn_words_at(g) + 4 * columns[v];
        TN_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row * count + v] = tn_first_sums(g, records[v], columns[v], terms[row * blocks]);
    }
    for (tn_size skipped = 0; skipped < g->block; skipped += 32)
        tn_add_run(g, rows, count, words, skipped, q_values, sums);
    TN_UNROLL
    for (int v = 0; v < count; v++) {
        const tn_vec scales = tn_block_scales(g, records[v], columns[v], TN_LANES);
        TN_UNROLL
        for (int row = 0; row < rows; row++) {
            const int at = row * count + v;
            totals[at] = tn_fma(tn_real(sums[at]), scales * terms[row * blocks].scale, totals[at]);
        }
    }
}

/* A single row waits for memory. Its columns are cut into streams, and a task takes the next few of each. */
TN_INLINE tn_size tn_stream_columns(const tn_blocks *g) {
    return tn_parts(g->columns, TN_STREAMS * TN_BLOCK_PANEL) * TN_BLOCK_PANEL;
}

TN_INLINE void tn_multiply_streams(const tn_blocks *g, tn_size task, tn_block_operands in, tn_epilogue epilogue,
                                   const tn_tensors *tensors) {
    const tn_size first = task * TN_PANEL_VECTORS * TN_LANES;
    tn_vec totals[TN_MAX_BLOCK_VECTORS], results[TN_MAX_BLOCK_VECTORS];
    const uint8_t *panels[TN_STREAMS];
    TN_UNROLL
    for (int v = 0; v < TN_MAX_BLOCK_VECTORS; v++) totals[v] = tn_splat(0);
    TN_UNROLL
    for (int s = 0; s < TN_STREAMS; s++) panels[s] = tn_block_panel_of(g, in.weights, first + s * tn_stream_columns(g));
    for (tn_size block = 0; block < g->depth / g->block; block++) TN_UNROLL
    for (int s = 0; s < TN_STREAMS; s++) {
        const uint8_t *record = panels[s] + block * tn_record_bytes(g), *records[TN_PANEL_VECTORS];
        int lanes[TN_PANEL_VECTORS];
        TN_UNROLL
        for (int v = 0; v < TN_PANEL_VECTORS; v++)
            records[v] = record, lanes[v] = (int)(first % TN_BLOCK_PANEL) + v * TN_LANES;
        TN_UNROLL
        for (tn_size line = 0; line < tn_record_bytes(g); line += 64)
            tn_prefetch((uintptr_t)record + (uintptr_t)(TN_STREAM_AHEAD + line));
        tn_add_block(g, 1, TN_PANEL_VECTORS, records, lanes, in.q_values + block * g->block, in.terms + block,
                     totals + s * TN_PANEL_VECTORS);
    }
    TN_UNROLL
    for (int v = 0; v < TN_MAX_BLOCK_VECTORS; v++) results[v] = totals[v];
    for (int v = 0; v < TN_MAX_BLOCK_VECTORS; v++) {
        const tn_size column = first + v / TN_PANEL_VECTORS * tn_stream_columns(g) + v % TN_PANEL_VECTORS * TN_LANES;
        tn_hand_over(g, results[v], 0, column, epilogue, tensors);
    }
}

/* Many rows wait for arithmetic. While their tiles pass over some columns, each asks for its share of the next. */
TN_INLINE void tn_multiply_block_tile(const tn_blocks *g, tn_size first_row, int rows, tn_size column,
                                      tn_block_operands in, tn_epilogue epilogue, const tn_tensors *tensors) {
    const tn_size blocks = g->depth / g->block, panels = tn_parts(TN_BLOCKS_NR * TN_LANES, TN_BLOCK_PANEL);
    const tn_size share = tn_parts(panels * tn_record_bytes(g), tn_parts(g->rows, TN_BLOCKS_MR));
    const uintptr_t next = (uintptr_t)tn_block_panel_of(g, in.weights, column) +
                           (uintptr_t)(panels * tn_block_panel_bytes(g) + first_row / TN_BLOCKS_MR * blocks * share);
    tn_vec totals[TN_BLOCKS_MR * TN_BLOCKS_NR], results[TN_BLOCKS_MR * TN_BLOCKS_NR];
    TN_UNROLL
    for (int at = 0; at < rows * TN_BLOCKS_NR; at++) totals[at] = tn_splat(0);
    for (tn_size block = 0; block < blocks; block++) {
        const uint8_t *records[TN_BLOCKS_NR];
        int lanes[TN_BLOCKS_NR];
        TN_UNROLL
        for (int v = 0; v < TN_BLOCKS_NR; v++) {
            records[v] = tn_block_panel_of(g, in.weights, column + v * TN_LANES) + block * tn_record_bytes(g);
            lanes[v] = (int)((size_t)(column + v * TN_LANES) % TN_BLOCK_PANEL);
        }
        TN_UNROLL
        for (tn_size line = 0; line < share; line += 64) tn_prefetch(next + (uintptr_t)(block * share + line));
        tn_add_block(g, rows, TN_BLOCKS_NR, records, lanes, in.q_values + first_row * g->depth + block * g->block,
                     in.terms + first_row * blocks + block, totals);
    }
    TN_UNROLL
    for (int at = 0; at < rows * TN_BLOCKS_NR; at++) results[at] = totals[at];
    for (int at = 0; at < rows * TN_BLOCKS_NR; at++)
        tn_hand_over(g, results[at], first_row + at / TN_BLOCKS_NR, column + at % TN_BLOCKS_NR * TN_LANES, epilogue,
                     tensors);
}

TN_INLINE tn_size tn_blocks_i8_tasks(const tn_blocks *g) {
    if (g->rows == 1) return tn_stream_columns(g) / (TN_PANEL_VECTORS * TN_LANES);
    return tn_parts(g->columns, TN_BLOCKS_NR * TN_LANES);
}

TN_INLINE void tn_blocks_i8_task(const tn_blocks *g, tn_size task, tn_block_operands in, tn_epilogue epilogue,
                                 const tn_tensors *tensors) {
    const tn_size column = task * TN_BLOCKS_NR * TN_LANES, rest = g->rows % TN_BLOCKS_MR;
    if (g->rows == 1) {
        tn_multiply_streams(g, task, in, epilogue, tensors);
        return;
    }
    for (tn_size row = 0; row < g->rows - rest; row += TN_BLOCKS_MR)
        tn_multiply_block_tile(g, row, TN_BLOCKS_MR, column, in, epilogue, tensors);
    if (rest) tn_multiply_block_tile(g, g->rows - rest, (int)rest, column, in, epilogue, tensors);
}
