/* The loops of a matrix product, for the arithmetic that the including file has defined.

   TN_LEFT, TN_WORD, TN_SUM   the types of the left operand, of the weights and of a vector of sums
   TN_STEP                    the elements of the left operand in a step of depth
   TN_SUMS, TN_WIDEST         how many vectors of sums fit the registers, and how many of them lie side by side
   TN_RESULT(sum)             optional: what the epilogue gets
   TN_OWN_TILE(g, tile, sums) optional: an instruction set's own loops over a tile, which may decline */

#ifndef TN_RESULT
#define TN_RESULT(sum) (sum)
#endif

#define TN_START_SUM(i, j) TN_SUM sum##i##j = TN_NAME(first_sum)(g, i < rows ? row##i : a);
#define TN_START_ROW(i)                                                            \
    const TN_LEFT *const row##i = i >= rows    ? a                                 \
                                  : is_in_line ? first + i * g->row_at(1)          \
                                               : a + g->row_at((size_t)(row + i)); \
    TN_EACH_COLUMN(TN_START_SUM, i)
#define TN_START_RUN(i) const TN_LEFT *const run##i = row##i + start;
#define TN_START_COLUMN(unused, j)                                                                           \
    const tn_size step##j = may_be_narrow && column + j * TN_LANES >= last_panel ? g->last_panel : TN_PANEL; \
    const TN_WORD *column##j = j < vectors ? b + j * TN_LANES / TN_PANEL * panel + j * TN_LANES % TN_PANEL : b;
#define TN_LOAD_COLUMN(unused, j)                                                     \
    const TN_NAME(right) right##j = TN_NAME(load_right)(j < vectors ? column##j : b); \
    if (j < vectors) column##j += step##j;
#define TN_ADD_PRODUCT(i, j) \
    if (j < vectors) sum##i##j = TN_NAME(multiply_add)(sum##i##j, left, right##j);
#define TN_ADD_ROW(i)                                                  \
    if (i < rows) {                                                    \
        const TN_NAME(left) left = TN_NAME(load_left)(g, run##i + at); \
        TN_EACH_COLUMN(TN_ADD_PRODUCT, i)                              \
    }
#define TN_KEEP_SUM(i, j) \
    if (i < rows && j < vectors) sums[i][j] = sum##i##j;
#define TN_KEEP_ROW(i) TN_EACH_COLUMN(TN_KEEP_SUM, i)
#define TN_LEND_SUM(i, j) own[i][j] = sum##i##j;
#define TN_LEND_ROW(i) TN_EACH_COLUMN(TN_LEND_SUM, i)
#define TN_TAKE_SUM(i, j) \
    if (i < rows && j < vectors) sums[i][j] = own[i][j];
#define TN_TAKE_ROW(i) TN_EACH_COLUMN(TN_TAKE_SUM, i)

/* One tile's sums. Meanwhile it asks the memory for `ahead_step` bytes at `ahead` for each step of depth. */
TN_INLINE void TN_NAME(tile)(const tn_gemm *g, int rows, int vectors, int may_be_narrow, const TN_LEFT *a,
                             const TN_WORD *weights, tn_size row, tn_size column, uintptr_t ahead, tn_size ahead_step,
                             TN_SUM sums[8][4]) {
    const tn_size panel = g->segments * g->depth * TN_PANEL, last_panel = (g->columns - 1) / TN_PANEL * TN_PANEL;
    const TN_WORD *const b = weights + (size_t)column / TN_PANEL * panel + (size_t)column % TN_PANEL;
    const int is_in_line = g->line == g->rows || g->line % tn_tile(g, TN_SUMS, TN_WIDEST).rows == 0;
    const TN_LEFT *const first = a + g->row_at((size_t)row);
    TN_EACH_ROW(TN_START_ROW)
    TN_EACH_COLUMN(TN_START_COLUMN, 0)
#ifdef TN_OWN_TILE
    const tn_tile_operands tile = {rows,
                                   vectors,
                                   g->segments,
                                   g->depth,
                                   g->segment_at,
                                   {row0, row1, row2, row3, row4, row5, row6, row7},
                                   {column0, column1, column2, column3},
                                   {step0, step1, step2, step3}};
    TN_SUM own[8][4];
    TN_EACH_ROW(TN_LEND_ROW)
    if (TN_OWN_TILE(g, &tile, own)) {
        TN_EACH_ROW(TN_TAKE_ROW)
        return;
    }
#endif
    for (tn_size segment = 0; segment < g->segments; segment++) {
        const tn_size start = g->segment_at((size_t)segment);
        TN_EACH_ROW(TN_START_RUN)
        for (tn_size at = 0; at != g->depth * TN_STEP; at += TN_STEP) {
            TN_EACH_COLUMN(TN_LOAD_COLUMN, 0)
            TN_EACH_ROW(TN_ADD_ROW)
            if (ahead_step > 0) tn_prefetch(ahead);
            if (ahead_step > 64) tn_prefetch(ahead + 64);
            ahead += (uintptr_t)ahead_step;
        }
    }
    TN_EACH_ROW(TN_KEEP_ROW)
}

/* The tiles of one block of rows and one of columns. */
TN_INLINE void TN_NAME(block)(const tn_gemm *g, int is_last, tn_size batch, tn_size row_block, tn_size column,
                              const TN_LEFT *a, const TN_WORD *weights, tn_size first_row, TN_EPILOGUE epilogue,
                              const tn_tensors *tensors) {
    const tn_tiling t = tn_tile(g, TN_SUMS, TN_WIDEST);
    const int vectors = is_last ? t.last_vectors : t.vectors;
    const int may_be_narrow = is_last || t.vectors * TN_LANES % TN_PANEL != 0;
    const int last_lanes = is_last ? (int)((g->columns - 1) % TN_LANES + 1) : TN_LANES;
    const tn_size depth = g->segments * g->depth, first = row_block * t.block_tiles;
    /* Each tile fetches an equal share of the next block's weights. */
    const tn_size ahead_step =
        g->prefetches && t.block_tiles > 1 ? tn_parts(4 * t.vectors * TN_LANES, t.block_tiles) : 0;
    uintptr_t ahead = (uintptr_t)weights + (uintptr_t)(4 * (column + vectors * TN_LANES) * depth);
    for (tn_size tile = first; tile < tn_least(first + t.block_tiles, t.row_tiles); tile++) {
        const int is_tall = t.tall_tiles == t.row_tiles || tile < t.tall_tiles;
        const tn_size row = is_tall ? tile * t.rows : tile * (t.rows - 1) + t.tall_tiles;
        TN_SUM sums[8][4];
        if (is_tall) TN_NAME(tile)(g, t.rows, vectors, may_be_narrow, a, weights, row, column, ahead, ahead_step, sums);
        else TN_NAME(tile)(g, t.rows - 1, vectors, may_be_narrow, a, weights, row, column, ahead, ahead_step, sums);
        ahead += (uintptr_t)(ahead_step * depth);
        for (int i = 0; i < t.rows - !is_tall; i++) {
            const size_t result_row = (size_t)(first_row + batch * g->batch_rows + row + i);
            TN_UNROLL
            for (int j = 0; j < 4; j++)
                if (j < vectors)
                    epilogue(tensors, TN_RESULT(sums[i][j]), result_row,
                             batch * g->batch_columns + column + j * TN_LANES,
                             j == vectors - 1 ? last_lanes : TN_LANES);
        }
    }
}

TN_INLINE tn_size TN_NAME(tasks)(const tn_gemm *g) {
    const tn_tiling t = tn_tile(g, TN_SUMS, TN_WIDEST);
    return g->batches * t.row_blocks * t.column_blocks;
}

/* One of the product's tasks, which are independent. Its results start at `first_row`. Tiles need no stage. */
TN_INLINE void TN_NAME(task)(const tn_gemm *g, tn_size task, const void *left, const TN_WORD *weights,
                             void *stage TN_UNUSED, tn_size first_row, TN_EPILOGUE epilogue,
                             const tn_tensors *tensors) {
    const tn_tiling t = tn_tile(g, TN_SUMS, TN_WIDEST);
    const tn_size column_block = task % t.column_blocks, row_block = task / t.column_blocks % t.row_blocks;
    const tn_size batch = g->batches > 1 ? task / t.column_blocks / t.row_blocks : 0, width = t.vectors * TN_LANES;
    const TN_LEFT *const a = (const TN_LEFT *)left + g->batch_at((size_t)batch);
    const TN_WORD *const b = weights + g->weights_at((size_t)batch);
    if (g->columns % width != 0 && column_block == t.column_blocks - 1)
        TN_NAME(block)(g, 1, batch, row_block, (t.column_blocks - 1) * width, a, b, first_row, epilogue, tensors);
    else if (g->columns >= width)
        TN_NAME(block)(g, 0, batch, row_block, column_block * width, a, b, first_row, epilogue, tensors);
}

#undef TN_NAME
#undef TN_SUM
#undef TN_LEFT
#undef TN_WORD
#undef TN_EPILOGUE
#undef TN_SUMS
#undef TN_WIDEST
#undef TN_STEP
#undef TN_RESULT
#undef TN_OWN_TILE
