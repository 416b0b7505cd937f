#pragma once
/* Exact matrix products of 8-bit values. A word holds four steps of depth, and the weights are signed. */

#include "gemm.h"

#define TN_BIAS(if_signed, if_unsigned) (TN_UNSIGNED_LEFT ? (if_unsigned) : (if_signed))
#define tn_gemm_i8_multiply_add tn_dot_i8
typedef tn_ivec tn_gemm_i8_left, tn_gemm_i8_right;
TN_INLINE tn_ivec tn_gemm_i8_load_left(const tn_gemm *g, const uint8_t *a) {
    return tn_spread_word(tn_word_at(a)) ^ (g->type != TN_BIAS(TN_I8, TN_U8) ? TN_TOP_BITS : 0);
}

TN_INLINE tn_ivec tn_gemm_i8_load_right(const int32_t *b) { return tn_iload(b, TN_I32, 1, TN_LANES); }

/* What the weights' zero point takes from each sum of a row. */
TN_INLINE tn_ivec tn_gemm_i8_first_sum(const tn_gemm *g, const uint8_t *row) {
    uint32_t total = 0;
    if (g->weight_zero == 0) return tn_isplat(0);
    for (tn_size segment = 0; segment < g->segments; segment++) {
        const uint8_t *bytes = row + g->segment_at((size_t)segment);
        for (tn_size k = 0; k < 4 * g->depth; k++) total += (uint32_t)(bytes[k] ^ (g->type == TN_I8 ? 128 : 0));
    }
    total -= (uint32_t)(TN_BIAS(128, 0) * 4 * g->segments * g->depth);
    return tn_isplat((int32_t)(total * (uint32_t)-g->weight_zero));
}

#define TN_SUMS (TN_I8_MR * TN_I8_NR)
#define TN_WIDEST TN_I8_NR
#define TN_NAME(name) tn_gemm_i8_##name
#define TN_SUM tn_ivec
#define TN_LEFT uint8_t
#define TN_WORD int32_t
#define TN_EPILOGUE tn_iepilogue
#include "gemm_tiles.h"
