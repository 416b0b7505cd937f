#pragma once
/* Matrix products, which are also convolutions: a row is one output pixel, read in segments from a padded image.
   The weights lie in panels of 16 columns. A panel holds one 32-bit word for each column and each step of depth. */

#include "epilogue.h"

typedef struct {
    tn_size batches, rows, columns;
    tn_size segments, depth;               /* A row is so many runs of so many words. */
    tn_index batch_at, row_at, segment_at; /* In elements of the left operand. */
    tn_size line;                          /* How many rows in a run lie evenly apart. */
    tn_index weights_at;                   /* Of each batch, in words. */
    tn_size last_panel;                    /* How many columns the last panel stores. */
    tn_size batch_rows, batch_columns;     /* How far each batch moves in the results. */
    tn_size block_rows;                    /* The rows that stay in the cache while all weights pass. */
    int prefetches;                        /* Whether the weights are too large to stay in the cache. */
    tn_type type;                          /* Of the left operand. */
    int32_t weight_zero;
} tn_gemm;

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
