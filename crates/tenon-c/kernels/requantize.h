#pragma once
/* Quantized arithmetic on vectors, bit for bit that of LiteRT's reference kernels. */

#include "vector.h"

/* a * b / 2^31, with ties upward. */
TN_INLINE tn_ivec tn_high_product(tn_ivec a, tn_ivec b) {
#if TN_LANES >= 8
    const tn_x86 half = (tn_x86){0} + (1 << 30);
    const tn_x86 even = TN_X86(mul_epi32)((tn_x86)a, (tn_x86)b) + half;
    const tn_x86 odd = TN_X86(mul_epi32)(TN_X86(srli_epi64)((tn_x86)a, 32), TN_X86(srli_epi64)((tn_x86)b, 32)) + half;
#if TN_LANES == 16
    return (tn_ivec)_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
#else
    return (tn_ivec)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA);
#endif
#elif defined(TN_NEON)
    return vqrdmulhq_s32(a, b);
#else
    TN_EACH_LANE(lane) TN_LANE(a, lane) = (int32_t)(((int64_t)TN_LANE(a, lane) * TN_LANE(b, lane) + (1L << 30)) >> 31);
    return a;
#endif
}

/* x / 2^bits, with ties away from zero. */
TN_INLINE tn_ivec tn_rounding_shift(tn_ivec x, tn_ivec bits) {
    const tn_ivec half = (tn_ivec)((tn_uvec)tn_ishl(tn_isplat(1), bits) >> 1), sign = x >> 31;
    const tn_uvec magnitude = ((tn_uvec)tn_isub(x ^ sign, sign) + (tn_uvec)half) >> (tn_uvec)bits;
    return tn_isub((tn_ivec)magnitude ^ sign, sign);
}

/* x * mantissa * 2^(left - right - 31), rounded twice. */
TN_INLINE tn_ivec tn_multiply(tn_ivec x, tn_ivec mantissa, tn_ivec left, tn_ivec right) {
    return tn_rounding_shift(tn_high_product(tn_ishl(x, left), mantissa), right);
}

/* The same in fewer steps, for no left shift and a right one of `extra` + 2 bits: both roundings then become nudges of
   the 64-bit product. Unless `keeps_negatives`, a result below zero may be one too high. */
TN_INLINE tn_ivec tn_multiply_down(tn_ivec x, tn_ivec mantissa, tn_ivec extra, int keeps_negatives) {
#if TN_LANES == 16
    const __m512i nudge = _mm512_set1_epi64(1 << 30), zero = _mm512_setzero_si512();
    const __m512i even = _mm512_mul_epi32((__m512i)x, (__m512i)mantissa);
    const __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64((__m512i)x, 32), _mm512_srli_epi64((__m512i)mantissa, 32));
    __m512i low = even + nudge, high = odd + nudge;
    if (keeps_negatives) {
        low = _mm512_mask_sub_epi64(low, _mm512_cmplt_epi64_mask(even, zero), even, nudge);
        high = _mm512_mask_sub_epi64(high, _mm512_cmplt_epi64_mask(odd, zero), odd, nudge);
    }
    const tn_ivec half = (tn_ivec)_mm512_mask_shuffle_epi32(high, 0x5555, low, _MM_PERM_DDBB);
#elif TN_LANES == 1
    const int32_t nudge = keeps_negatives && (x ^ mantissa) < 0 ? -0x40000000 : 0x40000000;
    const int32_t half = (int32_t)(((int64_t)x * mantissa + nudge) >> 32);
#else
    const tn_ivec whole = tn_high_product(x, mantissa), half = (keeps_negatives ? whole + (whole >> 31) : whole) >> 1;
#endif
    return ((half >> extra) + 1) >> 1;
}

/* By a constant, so that only one of these ways remains. */
TN_INLINE tn_ivec tn_rescale(tn_ivec x, int32_t mantissa, int shift) {
    if (shift <= -2) return tn_multiply_down(x, tn_isplat(mantissa), tn_isplat(-2 - shift), 1);
    x = tn_ishl(x, tn_isplat(shift > 0 ? shift : 0));
    x = mantissa == 0x40000000 ? x - (x >> 1) : tn_high_product(x, tn_isplat(mantissa));
    return shift < 0 ? (x + (x >> 31) + 1) >> 1 : x;
}

TN_INLINE tn_ivec tn_iclamp(tn_ivec x, int32_t low, int32_t high) {
    return tn_imin(tn_imax(x, tn_isplat(low)), tn_isplat(high));
}

/* round(x * factor) in double precision, held within 2^20 of zero. Each factor is two 32-bit words. */
TN_INLINE tn_ivec tn_multiply_real(tn_ivec x, const int32_t *factors, tn_size stride, int lanes) {
#if TN_LANES == 16
    __m256i halves[2];
    memcpy(halves, &x, sizeof x);
    TN_UNROLL
    for (int half = 0; half < 2; half++) {
        double first;
        memcpy(&first, factors, sizeof first);
        const __m512d factor =
            !stride || 8 * half >= lanes
                ? _mm512_set1_pd(first)
                : _mm512_maskz_loadu_pd((__mmask8)(((1u << lanes) - 1) >> 8 * half), factors + 16 * half);
        const __m512d product = _mm512_mul_pd(_mm512_cvtepi32_pd(halves[half]), factor);
        const __m512d held = _mm512_min_pd(_mm512_max_pd(product, _mm512_set1_pd(-0x1p20)), _mm512_set1_pd(0x1p20));
        const __m512i nudge = ((__m512i)held & INT64_MIN) | (__m512i)_mm512_set1_pd(0x1.fffffffffffffp-2);
        halves[half] = _mm512_cvttpd_epi32(_mm512_add_pd(held, (__m512d)nudge));
    }
    memcpy(&x, halves, sizeof x);
#else
    for (int lane = 0; lane < lanes; lane++) {
        double product;
        memcpy(&product, factors + lane * stride, sizeof product);
        product *= TN_LANE(x, lane);
        product = product < -0x1p20 ? -0x1p20 : product > 0x1p20 ? 0x1p20 : product;
        TN_LANE(x, lane) = (int32_t)(product + copysign(0x1.fffffffffffffp-2, product));
    }
#endif
    return x;
}

/* The nearest whole number within 2^20 of zero, with ties away from zero. NaN gives 0. */
TN_INLINE tn_ivec tn_nearest(tn_vec x) {
    const tn_vec held =
        tn_select(x == x, tn_at_most(tn_at_least(x, tn_splat(-0x1p20f)), tn_splat(0x1p20f)), tn_splat(0));
    return tn_whole(held + tn_of_bits(tn_bits(tn_splat(0x1.fffffep-2f)) | (tn_bits(held) & INT32_MIN)));
}

/* A product that is not fused with the sum that follows. */
TN_INLINE tn_vec tn_rounded_product(tn_vec x, float factor) {
    volatile tn_vec stored = x * factor;
    return stored;
}
