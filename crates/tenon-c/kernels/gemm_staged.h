#pragma once
/* Integer matrix products on processors with few registers. A few rows at a time are copied to a stage, where a
   micro-kernel that all layers share multiplies them by one panel after another. */

#include "gemm.h"

/* The stage is not shared out among threads. */
#if defined(TN_STAGED_ROWS) && !TN_HAS_THREADS
#define TN_IS_STAGED 1

/* Hands over one vector of columns for each row, so that what belongs to the columns is loaded once. */
TN_INLINE void tn_hand_over_columns(const tn_gemm *g, const int32_t *sums, const int32_t *starts, int rows, tn_size row,
                                    tn_size column, int lanes, tn_iepilogue epilogue, const tn_tensors *tensors) {
    TN_UNROLL
    for (int i = 0; i < TN_STAGED_ROWS; i++) {
        if (i >= g->rows || (i >= 2 && i >= rows)) break;
        const tn_ivec sum = tn_iload(sums + tn_sum_at(i, 0), TN_I32, 1, TN_LANES);
        epilogue(tensors, g->weight_zero ? tn_iadd(sum, tn_isplat(starts[i])) : sum, (size_t)(row + i), column, lanes);
    }
}

TN_INLINE void tn_multiply_panel(const tn_gemm *g, int32_t *sums, const void *left, const int32_t *weights, int width,
                                 int rows) {
    const tn_panel panel = {weights, (int32_t)(g->segments * g->depth), width};
    if (g->rows == 1) tn_multiply_row(sums, left, &panel, g->type);
    else tn_multiply_rows(sums, left, &panel, rows, g->type);
}

/* Copies rows to the stage, and gives what the micro-kernel is to read. */
TN_INLINE const void *tn_staged(const tn_gemm *g, void *stage, const uint8_t *const *rows) {
    if (g->is_read_in_place) return rows[0];
    for (tn_size segment = 0; segment < g->segments; segment++) {
        const tn_size start = g->segment_at((size_t)segment) * tn_bytes(g->type), at = segment * g->depth;
        const uint8_t *runs[TN_STAGED_ROWS];
        TN_UNROLL
        for (int i = 0; i < TN_STAGED_ROWS; i++) runs[i] = rows[i] + start;
        if (g->rows == 1) tn_copy_signed((int32_t *)stage + at * tn_bytes(g->type), runs[0], g->depth, g->type);
        else tn_stage(stage, g->segments * g->depth, at, runs, g->depth, g->type);
    }
    return stage;
}

TN_INLINE tn_size tn_gemm_staged_tasks(const tn_gemm *g) { return g->batches; }

/* One of the batch's products. Its results start at `first_row`. */
TN_INLINE void tn_gemm_staged_task(const tn_gemm *g, tn_size batch, const void *left, const int32_t *weights,
                                   void *stage, tn_size first_row, tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_size last_panel = (g->columns - 1) / TN_PANEL * TN_PANEL, steps = g->segments * g->depth;
    const int last_width = (int)(g->columns - last_panel), column_stride = g->rows == 1 ? 1 : tn_sum_at(0, 1);
    const uint8_t *const a = (const uint8_t *)left + g->batch_at((size_t)batch) * tn_bytes(g->type);
    weights += g->weights_at((size_t)batch);
    first_row += batch * g->batch_rows;
    for (tn_size row = 0, rows; row < g->rows; row += rows) {
        /* A last tile of one row would be the slowest, so the one before it gives up a row. */
        rows = g->rows % TN_STAGED_ROWS == 0 ? TN_STAGED_ROWS : tn_least(g->rows - row, TN_STAGED_ROWS);
        rows -= g->rows % TN_STAGED_ROWS == 1 && g->rows - row == TN_STAGED_ROWS + 1;
        const uint8_t *sources[TN_STAGED_ROWS];
        int32_t starts[TN_STAGED_ROWS], sums[TN_STAGED_ROWS * TN_PANEL] TN_ALIGNED(8);
        TN_UNROLL
        for (int i = 0; i < TN_STAGED_ROWS; i++) {
            const int is_used = i < g->rows && (i < 2 || i < rows);
            sources[i] = is_used ? a + g->row_at((size_t)(row + i)) * tn_bytes(g->type) : sources[0];
            starts[i] = tn_weight_zero_term(g, sources[i]);
        }
        const void *const staged = tn_staged(g, stage, sources);
        for (tn_size panel = 0; panel <= last_panel; panel += TN_PANEL) {
            const int is_narrow = last_width < TN_PANEL && panel == last_panel;
            if (is_narrow) tn_multiply_panel(g, sums, staged, weights + panel * steps, last_width, (int)rows);
            else tn_multiply_panel(g, sums, staged, weights + panel * steps, TN_PANEL, (int)rows);

            const int whole = (is_narrow ? last_width : TN_PANEL) / TN_LANES * TN_LANES;
            const tn_size first_column = batch * g->batch_columns + panel;
            for (int j = 0; j < whole; j += TN_LANES)
                tn_hand_over_columns(g, sums + j * column_stride, starts, (int)rows, first_row + row, first_column + j,
                                     TN_LANES, epilogue, tensors);
            if (is_narrow && last_width % TN_LANES)
                tn_hand_over_columns(g, sums + whole * column_stride, starts, (int)rows, first_row + row,
                                     first_column + whole, last_width % TN_LANES, epilogue, tensors);
        }
    }
}
#else
#define TN_IS_STAGED 0
#endif
