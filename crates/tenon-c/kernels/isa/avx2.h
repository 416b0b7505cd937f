#pragma once
/* x86 with AVX2 and FMA, and with VNNI if it has that. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>

#define TN_LANES 8
TN_VECTOR_TYPES

#define TN_F32_MR 6
#define TN_F32_NR 2
#define TN_I8_NR 2
#define TN_I8_STRIP 7

#define tn_prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#define tn_fma(a, b, c) (tn_vec) _mm256_fmadd_ps(a, b, c)
#define tn_at_least(x, low) (tn_vec) _mm256_max_ps(low, x)
#define tn_at_most(x, high) (tn_vec) _mm256_min_ps(high, x)
#define tn_floor(x) (tn_vec) _mm256_floor_ps(x)
#define tn_sqrt(x) (tn_vec) _mm256_sqrt_ps(x)
#define tn_imax(a, b) (tn_ivec) _mm256_max_epi32((__m256i)(a), (__m256i)(b))
#define tn_imin(a, b) (tn_ivec) _mm256_min_epi32((__m256i)(a), (__m256i)(b))

#define tn_try_load tn_try_load
TN_INLINE int tn_try_load(tn_vec *x, const float *data, int lanes) {
    const tn_ivec numbers = {0, 1, 2, 3, 4, 5, 6, 7};
    *x = _mm256_maskload_ps(data, (__m256i)(numbers < lanes));
    return 1;
}

#define tn_try_iload tn_try_iload
TN_INLINE int tn_try_iload(tn_ivec *x, const void *data, tn_type type, int lanes) {
    if (lanes == 8 && tn_bytes(type) == 1) {
        const __m128i bytes = _mm_loadl_epi64((const __m128i *)data);
        *x = (tn_ivec)(type == TN_I8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
    } else if (lanes == 8 && type == TN_I16)
        *x = (tn_ivec)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)data));
    else return 0;
    return 1;
}

#define tn_try_istore tn_try_istore
TN_INLINE int tn_try_istore(void *data, tn_type type, int lanes, tn_ivec x) {
    if (lanes != 8 || tn_bytes(type) > 2) return 0;
    const __m256i kept = tn_bytes(type) == 1 ? _mm256_set1_epi32(0x0C080400) : _mm256_set1_epi64x(0x0D0C090805040100);
    const __m256i halves = _mm256_shuffle_epi8((__m256i)x, kept);
    const __m128i low = _mm256_castsi256_si128(halves);
    const __m128i high = _mm256_extracti128_si256(halves, 1);
    const __m128i joined = tn_bytes(type) == 1 ? _mm_unpacklo_epi32(low, high) : _mm_unpacklo_epi64(low, high);
    tn_copy(data, &joined, (size_t)(8 * tn_bytes(type)));
    return 1;
}

/* Bits `shift` and up of each a * b + nudge. */
TN_INLINE tn_ivec tn_product_bits(tn_ivec a, tn_ivec b, int32_t nudge, int shift) {
    const __m256i even = _mm256_mul_epi32((__m256i)a, (__m256i)b) + nudge;
    const __m256i odd = _mm256_mul_epi32(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32)) + nudge;
    return (tn_ivec)_mm256_blend_epi32(_mm256_srli_epi64(even, shift), _mm256_slli_epi64(odd, 32 - shift), 0xAA);
}

#define tn_high_product(a, b) tn_product_bits(a, b, 1 << 30, 31)

#define tn_scale_down tn_scale_down
TN_INLINE tn_ivec tn_scale_down(tn_ivec x, tn_ivec mantissa, tn_ivec bits, tn_rounding rounding, int32_t zero) {
    const tn_ivec high = rounding == TN_TWICE ? (tn_high_product(x, mantissa) + (x >> 31)) >> 1
                                              : tn_product_bits(x, mantissa, rounding == TN_ONCE ? 0 : 1 << 30, 32);
    return ((high >> (bits - 2)) + (1 + 2 * zero)) >> 1;
}

#define tn_even_bytes(words) (tn_ivec) _mm256_srai_epi16(_mm256_slli_epi16((__m256i)(words), 8), 8)
#define tn_odd_bytes(words) (tn_ivec) _mm256_srai_epi16((__m256i)(words), 8)
#define tn_dot_pairs(sum, a, b) \
    (tn_ivec) _mm256_add_epi32((__m256i)(sum), _mm256_madd_epi16((__m256i)(a), (__m256i)(b)))

#ifdef __AVXVNNI__
#define TN_I8_MR 6
#define TN_UNSIGNED_LEFT 1
#define tn_dot_i8(sum, left, weights) \
    (tn_ivec) _mm256_dpbusd_avx_epi32((__m256i)(sum), (__m256i)(left), (__m256i)(weights))

/* Otherwise GCC flips the word before it spreads it, which takes a slow way through the integer registers. */
#define tn_spread_word tn_spread_word
TN_INLINE tn_ivec tn_spread_word(int32_t word) {
    tn_ivec words = (tn_ivec)_mm256_set1_epi32(word);
    __asm__("" : "+x"(words));
    return words;
}
#else
#define TN_I8_MR 5
#define tn_keep_order(sum) __asm__("" : "+x"(sum))

#define TN_SHORT_SUMS 1
TN_INLINE tn_ivec tn_dot_short(tn_ivec sums, tn_ivec left, tn_ivec right) {
    sums = (tn_ivec)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16((__m256i)left, (__m256i)right));
    tn_keep_order(sums);
    return sums;
}
TN_INLINE tn_ivec tn_add_short(tn_ivec sums, tn_ivec short_sums) {
    sums = tn_dot_pairs(sums, short_sums, _mm256_set1_epi16(1));
    tn_keep_order(sums);
    return sums;
}
#endif
#endif
