#pragma once
/* Exact matrix products of 8-bit numbers. A word holds four steps of depth, and the weights are signed. */

#include "gemm_staged.h"

#if TN_IS_STAGED
#define tn_gemm_i8_tasks tn_gemm_staged_tasks
#define tn_gemm_i8_task tn_gemm_staged_task
#else
typedef tn_ivec tn_gemm_i8_left, tn_gemm_i8_right;

/* What brings the left operand's bytes into the range that the processor takes. */
TN_INLINE int32_t tn_left_flip(const tn_gemm *g) { return g->type != TN_BIAS(TN_I8, TN_U8) ? TN_TOP_BITS : 0; }

TN_INLINE tn_ivec tn_gemm_i8_first_sum(const tn_gemm *g, const uint8_t *row) {
    return tn_isplat(tn_weight_zero_term(g, row));
}
TN_INLINE tn_ivec tn_gemm_i8_load_left(const tn_gemm *g, const uint8_t *a) {
    return tn_spread_word(tn_word_at(a)) ^ tn_left_flip(g);
}
TN_INLINE tn_ivec tn_gemm_i8_load_right(const int32_t *b) { return tn_iload(b, TN_I32, 1, TN_LANES); }
#define tn_gemm_i8_multiply_add tn_dot_i8

#ifdef tn_multiply_tile
#define TN_OWN_TILE(g, tile, sums) tn_multiply_tile(tile, tn_left_flip(g), sums)
#endif
#define TN_SUMS (TN_I8_MR * TN_I8_NR)
#define TN_WIDEST TN_I8_NR
#define TN_NAME(name) tn_gemm_i8_##name
#define TN_SUM tn_ivec
#define TN_LEFT uint8_t
#define TN_STEP 4
#define TN_WORD int32_t
#define TN_EPILOGUE tn_iepilogue
#include "gemm_tiles.h"
#endif
