#pragma once
/* Matrix products, which are also convolutions: a row is one output pixel, read in segments from a padded image.
   The weights lie in panels, as isa/interface.h describes. */

#include "epilogue.h"

typedef struct {
    tn_size batches, rows, columns;
    tn_size segments, depth;               /* A row is so many runs of so many steps. */
    tn_index batch_at, row_at, segment_at; /* In elements of the left operand. */
    tn_size line;                          /* How many rows in a run lie evenly apart. */
    tn_index weights_at;                   /* Of each batch, in words. */
    tn_size last_panel;                    /* How many columns the last panel stores. */
    tn_size batch_rows, batch_columns;     /* How far each batch moves in the results. */
    tn_size block_rows;                    /* The rows that stay in the cache while all weights pass. */
    int prefetches;                        /* Whether the weights are too large to stay in the cache. */
    tn_type type;                          /* Of the left operand. */
    int32_t weight_zero;
    int is_read_in_place; /* Whether the left operand is one row that a micro-kernel can read without a stage. */
} tn_gemm;

/* Picks the bias that suits the way in which the processor takes the left operand's bytes. */
#define TN_BIAS(if_signed, if_unsigned) (TN_UNSIGNED_LEFT ? (if_unsigned) : (if_signed))

/* What the weights' zero point adds to each sum of a row of bytes. */
TN_INLINE int32_t tn_weight_zero_term(const tn_gemm *g, const uint8_t *row) {
    uint32_t total = 0;
    if (g->weight_zero == 0) return 0;
    for (tn_size segment = 0; segment < g->segments; segment++) {
        const uint8_t *bytes = row + g->segment_at((size_t)segment);
        for (tn_size k = 0; k < 4 * g->depth; k++) total += (uint32_t)(bytes[k] ^ (g->type == TN_I8 ? 128 : 0));
    }
    total -= (uint32_t)(TN_BIAS(128, 0) * 4 * g->segments * g->depth);
    return (int32_t)(total * (uint32_t)-g->weight_zero);
}

/* How a product is cut into tiles that fit the registers. Sizes are balanced, so that no tile is a sliver. */
typedef struct {
    int vectors, last_vectors, rows;
    tn_size column_blocks, row_tiles, tall_tiles, block_tiles, row_blocks;
} tn_tiling;

TN_INLINE tn_tiling tn_tile(const tn_gemm *g, int sums, int widest) {
    const tn_size vectors = tn_parts(g->columns, TN_LANES), wide = 4 * g->rows <= sums ? 4 : widest;
    tn_tiling t;
    t.column_blocks = tn_parts(vectors, wide);
    t.vectors = (int)(TN_LANES == TN_PANEL ? tn_parts(vectors, t.column_blocks) : tn_least(vectors, wide));
    t.last_vectors = (int)(vectors - (t.column_blocks - 1) * t.vectors);
    t.row_tiles = tn_parts(g->rows, tn_least(8, sums / t.vectors));
    t.rows = (int)tn_parts(g->rows, t.row_tiles);
    t.tall_tiles = g->rows - t.row_tiles * (t.rows - 1);
    t.row_blocks = tn_parts(t.row_tiles, tn_parts(g->block_rows, t.rows));
    t.block_tiles = tn_parts(t.row_tiles, t.row_blocks);
    return t;
}

/* Compilers keep a tile in registers only if it is straight-line code on named variables. */
#define TN_EACH_ROW(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define TN_EACH_COLUMN(step, i) step(i, 0) step(i, 1) step(i, 2) step(i, 3)
