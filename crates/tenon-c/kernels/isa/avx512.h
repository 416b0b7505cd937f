#pragma once
/* x86 with AVX-512, and with VNNI if it has that. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#include <immintrin.h>

#define TN_LANES 16
TN_VECTOR_TYPES

#define TN_F32_MR 6
#define TN_F32_NR 4
#define TN_F32_STRIP 8
#define TN_I8_NR 4
#define TN_I8_STRIP 8

#define tn_prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#define tn_fma(a, b, c) (tn_vec) _mm512_fmadd_ps(a, b, c)
#define tn_at_least(x, low) (tn_vec) _mm512_max_ps(low, x)
#define tn_at_most(x, high) (tn_vec) _mm512_min_ps(high, x)
#define tn_floor(x) (tn_vec) _mm512_floor_ps(x)
#define tn_sqrt(x) (tn_vec) _mm512_sqrt_ps(x)
#define tn_ldexp(x, n, low_bits) (tn_vec) _mm512_scalef_ps(x, n)
#define tn_imax(a, b) (tn_ivec) _mm512_max_epi32((__m512i)(a), (__m512i)(b))
#define tn_imin(a, b) (tn_ivec) _mm512_min_epi32((__m512i)(a), (__m512i)(b))

TN_INLINE __mmask16 tn_first(int lanes) { return (__mmask16)((1u << lanes) - 1); }

#define tn_try_load(x, data, lanes) (*(x) = _mm512_maskz_loadu_ps(tn_first(lanes), data), 1)
#define tn_try_store(data, lanes, x) (_mm512_mask_storeu_ps(data, tn_first(lanes), x), 1)

#define tn_try_iload tn_try_iload
TN_INLINE int tn_try_iload(tn_ivec *x, const void *data, tn_type type, int lanes) {
    if (tn_bytes(type) == 1) {
        const __m128i bytes =
            lanes == 16 ? _mm_loadu_si128((const __m128i *)data) : _mm_maskz_loadu_epi8(tn_first(lanes), data);
        *x = (tn_ivec)(type == TN_I8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
    } else if (type == TN_I16) *x = (tn_ivec)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(tn_first(lanes), data));
    else if (type == TN_I32) *x = (tn_ivec)_mm512_maskz_loadu_epi32(tn_first(lanes), data);
    else return 0;
    return 1;
}

#define tn_try_istore tn_try_istore
TN_INLINE int tn_try_istore(void *data, tn_type type, int lanes, tn_ivec x) {
    if (tn_bytes(type) == 1) {
        const __m128i bytes = _mm512_cvtepi32_epi8((__m512i)x);
        if (lanes == 16 || lanes == 8) tn_copy(data, &bytes, (size_t)lanes);
        else _mm_mask_storeu_epi8(data, tn_first(lanes), bytes);
    } else if (tn_bytes(type) == 2) _mm256_mask_storeu_epi16(data, tn_first(lanes), _mm512_cvtepi32_epi16((__m512i)x));
    else return 0;
    return 1;
}

/* The 64-bit products of the even lanes, or of the odd ones. */
TN_INLINE __m512i tn_long_products(tn_ivec a, tn_ivec b, int odd) {
    if (!odd) return _mm512_mul_epi32((__m512i)a, (__m512i)b);
    return _mm512_mul_epi32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32));
}

TN_INLINE tn_ivec tn_high_words(__m512i even, __m512i odd) {
    return (tn_ivec)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

#define tn_high_product tn_high_product
TN_INLINE tn_ivec tn_high_product(tn_ivec a, tn_ivec b) {
    const __m512i even = tn_long_products(a, b, 0) + (1 << 30);
    const __m512i odd = tn_long_products(a, b, 1) + (1 << 30);
    return tn_high_words(_mm512_add_epi64(even, even), _mm512_add_epi64(odd, odd));
}

TN_INLINE __m512i tn_nudged(__m512i products, tn_rounding rounding) {
    const __m512i nudge = _mm512_set1_epi64(rounding == TN_ONCE ? 0 : 1 << 30);
    if (rounding != TN_TWICE) return products + nudge;
    return _mm512_mask_sub_epi64(products + nudge, _mm512_cmplt_epi64_mask(products, _mm512_setzero_si512()), products,
                                 nudge);
}

#define tn_scale_down tn_scale_down
TN_INLINE tn_ivec tn_scale_down(tn_ivec x, tn_ivec mantissa, tn_ivec bits, tn_rounding rounding, int32_t zero) {
    const tn_ivec high = tn_high_words(tn_nudged(tn_long_products(x, mantissa, 0), rounding),
                                       tn_nudged(tn_long_products(x, mantissa, 1), rounding));
    return ((high >> (bits - 2)) + (1 + 2 * zero)) >> 1;
}

#define tn_even_bytes(words) (tn_ivec) _mm512_srai_epi16(_mm512_slli_epi16((__m512i)(words), 8), 8)
#define tn_odd_bytes(words) (tn_ivec) _mm512_srai_epi16((__m512i)(words), 8)

#ifdef __AVX512VNNI__
#define TN_I8_MR 6
#define TN_UNSIGNED_LEFT 1
#define tn_dot_pairs(sum, a, b) (tn_ivec) _mm512_dpwssd_epi32((__m512i)(sum), (__m512i)(a), (__m512i)(b))
#define tn_dot_i8(sum, left, weights) (tn_ivec) _mm512_dpbusd_epi32((__m512i)(sum), (__m512i)(left), (__m512i)(weights))

/* Otherwise GCC flips the word before it spreads it, which takes a slow way through the integer registers. */
#define tn_spread_word tn_spread_word
TN_INLINE tn_ivec tn_spread_word(int32_t word) {
    tn_ivec words = (tn_ivec)_mm512_set1_epi32(word);
    __asm__("" : "+v"(words));
    return words;
}
#else
#define TN_I8_MR 4
#define tn_dot_pairs(sum, a, b) \
    (tn_ivec) _mm512_add_epi32((__m512i)(sum), _mm512_madd_epi16((__m512i)(a), (__m512i)(b)))

/* The empty statements keep GCC from regrouping a tile's sums, which would take more registers than there are. */
#define TN_SHORT_SUMS 1
TN_INLINE tn_ivec tn_dot_short(tn_ivec sums, tn_ivec left, tn_ivec right) {
    sums = (tn_ivec)_mm512_add_epi16((__m512i)sums, _mm512_maddubs_epi16((__m512i)left, (__m512i)right));
    __asm__("" : "+v"(sums));
    return sums;
}
TN_INLINE tn_ivec tn_add_short(tn_ivec sums, tn_ivec short_sums) {
    sums = tn_dot_pairs(sums, short_sums, _mm512_set1_epi16(1));
    __asm__("" : "+v"(sums));
    return sums;
}
#endif
#endif
