#pragma once
/* Loads and stores of the first `lanes` lanes of a vector, from elements that lie `stride` apart. */

#include "vector.h"

#if TN_LANES == 16
TN_INLINE __mmask16 tn_first(int lanes) { return (__mmask16)((1u << lanes) - 1); }
#elif TN_LANES == 8
TN_INLINE __m256i tn_first(int lanes) { return (__m256i)((tn_ivec){0, 1, 2, 3, 4, 5, 6, 7} < lanes); }
#endif

#if TN_LANES > 1
typedef float tn_unaligned __attribute__((vector_size(4 * TN_LANES), aligned(4)));
#else
typedef float tn_unaligned;
#endif

TN_INLINE tn_vec tn_load(const float *data, tn_size stride, int lanes) {
    tn_vec x = tn_splat(0);
    if (stride == 0 || TN_LANES == 1) return tn_splat(*data);
    if (stride == 1 && lanes == TN_LANES) return *(const tn_unaligned *)data;
#if TN_LANES == 16
    if (stride == 1) return _mm512_maskz_loadu_ps(tn_first(lanes), data);
#elif TN_LANES == 8
    if (stride == 1) return _mm256_maskload_ps(data, tn_first(lanes));
#endif
    for (int lane = 0; lane < lanes; lane++) TN_LANE(x, lane) = data[lane * stride];
    return x;
}

TN_INLINE void tn_store(float *data, tn_size stride, int lanes, tn_vec x) {
    if (TN_LANES == 1 || (stride == 1 && lanes == TN_LANES)) *(tn_unaligned *)data = x;
#if TN_LANES == 16
    else if (stride == 1) _mm512_mask_storeu_ps(data, tn_first(lanes), x);
#endif
    else
        for (int lane = 0; lane < lanes; lane++) data[lane * stride] = TN_LANE(x, lane);
}

/* Widens integers of up to 32 bits. */
TN_INLINE tn_ivec tn_iload(const void *data, tn_type type, tn_size stride, int lanes) {
    tn_ivec x = tn_isplat(0);
    if (stride == 0 || TN_LANES == 1) return tn_isplat((int32_t)tn_get(data, type, 0));
    if (stride == 1 && lanes == TN_LANES && type == TN_I32) return memcpy(&x, data, sizeof x), x;
#if TN_LANES == 16
    if (stride == 1 && type == TN_I32) return (tn_ivec)_mm512_maskz_loadu_epi32(tn_first(lanes), data);
    if (stride == 1 && type == TN_I16)
        return (tn_ivec)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(tn_first(lanes), data));
    if (stride == 1 && tn_bytes(type) == 1) {
        const __m128i bytes =
            lanes == 16 ? _mm_loadu_si128((const __m128i *)data) : _mm_maskz_loadu_epi8(tn_first(lanes), data);
        return (tn_ivec)(type == TN_I8 ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
    }
#elif TN_LANES == 8
    if (stride == 1 && lanes == 8 && tn_bytes(type) == 1) {
        const __m128i bytes = _mm_loadl_epi64((const __m128i *)data);
        return (tn_ivec)(type == TN_I8 ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
    }
#elif defined(TN_NEON)
    if (stride == 1 && lanes == 4 && tn_bytes(type) == 1) {
        uint32_t word;
        memcpy(&word, data, 4);
        if (type == TN_I8) return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(word))));
        return (tn_ivec)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(word))));
    }
#endif
    for (int lane = 0; lane < lanes; lane++) TN_LANE(x, lane) = (int32_t)tn_get(data, type, lane * stride);
    return x;
}

/* Keeps the low bits of each lane. */
TN_INLINE void tn_istore(void *data, tn_type type, tn_size stride, int lanes, tn_ivec x) {
#if TN_LANES == 16
    if (stride == 1 && tn_bytes(type) == 1) {
        const __m128i bytes = _mm512_cvtepi32_epi8((__m512i)x);
        if (lanes == 16 || lanes == 8) memcpy(data, &bytes, (size_t)lanes);
        else _mm_mask_storeu_epi8(data, tn_first(lanes), bytes);
        return;
    }
    if (stride == 1 && tn_bytes(type) == 2) {
        _mm256_mask_storeu_epi16(data, tn_first(lanes), _mm512_cvtepi32_epi16((__m512i)x));
        return;
    }
#elif TN_LANES == 8
    if (stride == 1 && lanes == 8 && tn_bytes(type) == 1) {
        const __m256i quads = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0C080400));
        const __m128i bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1));
        memcpy(data, &bytes, 8);
        return;
    }
#elif defined(TN_NEON)
    if (stride == 1 && lanes == 4 && tn_bytes(type) == 1) {
        const int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vdup_n_s16(0)));
        memcpy(data, &bytes, 4);
        return;
    }
#endif
    for (int lane = 0; lane < (TN_LANES == 1 ? 1 : lanes); lane++) tn_put(data, type, lane * stride, TN_LANE(x, lane));
}
