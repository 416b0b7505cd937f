#pragma once
/* As gemm_i16.h, for up to 2^17 steps whose sum may pass 32 bits. Sums are exact within 2^30 of zero, and stop there.
 */

#include "gemm.h"

/* The sum as it wraps, and in units of 2^12 with each step rounded down, which tells how often it wrapped. */
typedef struct {
    tn_ivec wrapped, coarse;
} tn_long_sum;

typedef const int16_t *tn_gemm_i16_saturating_left;
typedef tn_ivec tn_gemm_i16_saturating_right;

TN_INLINE tn_long_sum tn_gemm_i16_saturating_first_sum(const tn_gemm *g, const int16_t *row) {
    const tn_long_sum zero = {tn_isplat(0), tn_isplat(0)};
    return (void)g, (void)row, zero;
}
#define tn_gemm_i16_saturating_load_left(g, a) (a)
#define tn_gemm_i16_saturating_load_right(b) tn_iload(b, TN_I32, 1, TN_LANES)

TN_INLINE tn_long_sum tn_gemm_i16_saturating_multiply_add(tn_long_sum sum, const int16_t *left, tn_ivec weights) {
    const tn_ivec step = tn_dot_i16(tn_isplat(0), left, weights);
    sum.wrapped = tn_iadd(sum.wrapped, step);
    sum.coarse += step >> 12;
    return sum;
}

TN_INLINE tn_ivec tn_saturated_sum(tn_long_sum sum) {
    const tn_ivec limit = tn_isplat(1 << 30), held = tn_imin(tn_imax(sum.wrapped, -limit), limit);
    return tn_iselect(sum.coarse > 1 << 18, limit, tn_iselect(sum.coarse < -(1 << 18) - (1 << 17), -limit, held));
}

#define TN_RESULT tn_saturated_sum
#define TN_SUMS 4
#define TN_WIDEST 2
#define TN_NAME(name) tn_gemm_i16_saturating_##name
#define TN_SUM tn_long_sum
#define TN_LEFT int16_t
#define TN_STEP 4
#define TN_WORD int32_t
#define TN_EPILOGUE tn_iepilogue
#include "gemm_tiles.h"
