#pragma once
/* Exact matrix products of 8-bit levels. A word holds four steps of depth, and the weights are signed. */

#include "gemm.h"

#if TN_LANES == 16 && defined(__AVX512VNNI__)
#define TN_VNNI _mm512_dpbusd_epi32
#elif TN_LANES == 8 && defined(__AVXVNNI__)
#define TN_VNNI _mm256_dpbusd_avx_epi32
#elif TN_LANES == 1 && defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
#define TN_SMLAD
#endif

/* VNNI takes the left operand unsigned and the others take it signed. The layer has a bias for each. */
#ifdef TN_VNNI
#define TN_BIAS(if_signed, if_unsigned) (0 ? (if_signed) : (if_unsigned))
#else
#define TN_BIAS(if_signed, if_unsigned) (1 ? (if_signed) : (if_unsigned))
#endif

/* Four bytes in each lane, in the form that the multiplier takes. */
#if defined(TN_VNNI) || defined(TN_NEON)
typedef tn_ivec tn_quads;
TN_INLINE tn_quads tn_to_quads(tn_ivec words) { return words; }
#elif defined(TN_X86)
typedef struct {
    tn_x86 even, odd;
} tn_quads;
TN_INLINE tn_quads tn_to_quads(tn_ivec words) {
    return (tn_quads){TN_X86(srai_epi16)(TN_X86(slli_epi16)((tn_x86)words, 8), 8),
                      TN_X86(srai_epi16)((tn_x86)words, 8)};
}
#elif defined(TN_SMLAD)
/* In assembly, because GCC's intrinsics cannot rotate for free. */
typedef struct {
    int32_t even, odd;
} tn_quads;
TN_INLINE tn_quads tn_to_quads(tn_ivec word) {
    tn_quads quads;
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(quads.odd) : "r"(word));
    __asm__("sxtb16 %0, %1" : "=r"(quads.even) : "r"(word));
    return quads;
}
#else
typedef struct {
    int8_t bytes[4];
} tn_quads;
TN_INLINE tn_quads tn_to_quads(tn_ivec word) {
    tn_quads quads;
    memcpy(quads.bytes, &word, 4);
    return quads;
}
#endif

TN_INLINE tn_ivec tn_gemm_bytes_multiply_add(tn_ivec sum, tn_quads a, tn_quads b) {
#if defined(TN_VNNI)
    return (tn_ivec)TN_VNNI((tn_x86)sum, (tn_x86)a, (tn_x86)b);
#elif defined(TN_NEON) && defined(__ARM_FEATURE_DOTPROD)
    return vdotq_s32(sum, (int8x16_t)a, (int8x16_t)b);
#elif defined(TN_NEON)
    const int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8((int8x16_t)a), vget_low_s8((int8x16_t)b)));
    return vaddq_s32(sum, vpaddq_s32(low, vpaddlq_s16(vmull_high_s8((int8x16_t)a, (int8x16_t)b))));
#elif defined(TN_X86)
    return tn_iadd(tn_iadd(sum, (tn_ivec)TN_X86(madd_epi16)(a.even, b.even)),
                   (tn_ivec)TN_X86(madd_epi16)(a.odd, b.odd));
#elif defined(TN_SMLAD)
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a.even), "r"(b.even));
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a.odd), "r"(b.odd));
    return sum;
#else
    const int32_t low = (int32_t)a.bytes[0] * b.bytes[0] + (int32_t)a.bytes[1] * b.bytes[1];
    return tn_iadd(sum, low + (int32_t)a.bytes[2] * b.bytes[2] + (int32_t)a.bytes[3] * b.bytes[3]);
#endif
}

typedef tn_quads tn_gemm_bytes_left, tn_gemm_bytes_right;

/* Flipping the top bit of a byte moves its level by 128, between the signed and the unsigned range. */
TN_INLINE int tn_flips(const tn_gemm *g) { return g->type != TN_BIAS(TN_I8, TN_U8); }

TN_INLINE tn_quads tn_gemm_bytes_load_left(const tn_gemm *g, const uint8_t *a) {
    int32_t word;
    memcpy(&word, a, sizeof word);
    tn_ivec words = tn_isplat(word);
#ifdef TN_VNNI
    /* Otherwise GCC flips the word before it spreads it, which takes a slow way through the integer registers. */
    __asm__("" : "+v"(words));
#endif
    return tn_to_quads(words ^ (tn_flips(g) ? ~0x7F7F7F7F : 0));
}

TN_INLINE tn_quads tn_gemm_bytes_load_right(const int32_t *b) { return tn_to_quads(tn_iload(b, TN_I32, 1, TN_LANES)); }

/* What the weights' zero point takes from each sum of a row. */
TN_INLINE tn_ivec tn_gemm_bytes_first_sum(const tn_gemm *g, const uint8_t *row) {
    uint32_t total = 0;
    if (g->weight_zero == 0) return tn_isplat(0);
    for (tn_size segment = 0; segment < g->segments; segment++) {
        const uint8_t *bytes = row + g->segment_at((size_t)segment);
        for (tn_size k = 0; k < 4 * g->depth; k++) total += (uint32_t)(bytes[k] ^ (g->type == TN_I8 ? 128 : 0));
    }
    total -= (uint32_t)(TN_BIAS(128, 0) * 4 * g->segments * g->depth);
    return tn_isplat((int32_t)(total * (uint32_t)-g->weight_zero));
}

#if TN_LANES == 1
#define TN_SUMS 4
#define TN_WIDEST 2
#elif TN_LANES == 16 || defined(TN_NEON)
#define TN_SUMS TN_BIAS(16, 24)
#define TN_WIDEST 4
#else
#define TN_SUMS TN_BIAS(8, 12)
#define TN_WIDEST 2
#endif
#define TN_NAME(name) tn_gemm_bytes_##name
#define TN_SUM tn_ivec
#define TN_LEFT uint8_t
#define TN_WORD int32_t
#define TN_FINISH tn_ifinish
#include "gemm_tiles.h"
