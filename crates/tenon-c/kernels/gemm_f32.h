#pragma once
/* Matrix products of floats. */

#include "gemm.h"

typedef tn_vec tn_gemm_f32_left, tn_gemm_f32_right;

TN_INLINE tn_vec tn_gemm_f32_first_sum(const tn_gemm *g, const float *row) { return (void)g, (void)row, tn_splat(0); }
TN_INLINE tn_vec tn_gemm_f32_load_left(const tn_gemm *g, const float *a) { return (void)g, tn_splat(*a); }
TN_INLINE tn_vec tn_gemm_f32_load_right(const float *b) { return tn_load(b, 1, TN_LANES); }
TN_INLINE tn_vec tn_gemm_f32_multiply_add(tn_vec sum, tn_vec a, tn_vec b) { return tn_fma(a, b, sum); }

#define TN_SUMS (TN_F32_MR * TN_F32_NR)
#define TN_WIDEST TN_F32_NR
#define TN_NAME(name) tn_gemm_f32_##name
#define TN_SUM tn_vec
#define TN_LEFT float
#define TN_WORD float
#define TN_EPILOGUE tn_epilogue
#include "gemm_tiles.h"

/* Lays out one panel of a right operand that is known only at run time. */
TN_INLINE void tn_pack_panel(float *panel, const float *b, tn_size depth, tn_size depth_stride, int columns,
                             tn_size column_stride) {
    for (tn_size k = 0; k < depth; k++) TN_UNROLL
    for (int column = 0; column < TN_PANEL; column += TN_LANES) {
        const int lanes = (int)tn_least(columns - column, TN_LANES);
        const tn_vec x =
            lanes > 0 ? tn_load(b + k * depth_stride + column * column_stride, column_stride, lanes) : tn_splat(0);
        tn_store(panel + k * TN_PANEL + column, 1, TN_LANES, x);
    }
}

TN_INLINE void tn_pack(float *panels, const float *b, tn_size depth, tn_size depth_stride, tn_size columns,
                       tn_size column_stride) {
    const tn_size whole = columns / TN_PANEL * TN_PANEL;
    for (tn_size column = 0; column < whole; column += TN_PANEL)
        tn_pack_panel(panels + column * depth, b + column * column_stride, depth, depth_stride, TN_PANEL,
                      column_stride);
    if (whole < columns)
        tn_pack_panel(panels + whole * depth, b + whole * column_stride, depth, depth_stride, (int)(columns - whole),
                      column_stride);
}
