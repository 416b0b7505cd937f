#pragma once
/* Stands in for the compiler's header, so that the kernels for AVX-512 and for VNNI run on any processor. SIMDe
   computes the instructions in plain C. Those that its release 0.7.4 lacks are written here from Intel's intrinsics
   guide. */

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* The kernels' empty statements name registers that may not be there. */
#define __asm__(...) (void)0

#define __mmask16 simde__mmask16
#define _MM_PERM_DDBB 0xF5
#undef _mm512_madd_epi16 /* Its alias has the wrong parameters. */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32

/* Defines an intrinsic that sets each element `i` of its result, which is a `vector` of `element`s. */
#define BY_ELEMENT(vector, element, signature, value)                                                \
    static inline vector signature {                                                                 \
        element results[sizeof(vector) / sizeof(element)];                                           \
        vector result;                                                                               \
        for (size_t i = 0; i < sizeof results / sizeof *results; i++) results[i] = (element)(value); \
        return memcpy(&result, results, sizeof result), result;                                      \
    }
#define BYTES(x) simde__m128i_to_private(x)
#define HALF(x) simde__m256i_to_private(x)
#define WHOLE(x) simde__m512i_to_private(x)

BY_ELEMENT(__m512i, int32_t, _mm512_cvtepi8_epi32(__m128i x), BYTES(x).i8[i])
BY_ELEMENT(__m512i, int32_t, _mm512_cvtepu8_epi32(__m128i x), BYTES(x).u8[i])
BY_ELEMENT(__m512i, int32_t, _mm512_cvtepi16_epi32(__m256i x), HALF(x).i16[i])
BY_ELEMENT(__m128i, int8_t, _mm512_cvtepi32_epi8(__m512i x), WHOLE(x).i32[i])
BY_ELEMENT(__m256i, int16_t, _mm512_cvtepi32_epi16(__m512i x), WHOLE(x).i32[i])
BY_ELEMENT(__m512i, int32_t, _mm512_mask_shuffle_epi32(__m512i others, __mmask16 mask, __m512i x, int order),
           mask >> i & 1 ? WHOLE(x).i32[i / 4 * 4 + (order >> i % 4 * 2 & 3)] : WHOLE(others).i32[i])

/* Elements outside the mask are not touched. */
#define MASKED_LOAD(vector, element, name)                                 \
    static inline element name##_at(const void *data, size_t i) {          \
        element x;                                                         \
        return memcpy(&x, (const char *)data + i * sizeof x, sizeof x), x; \
    }                                                                      \
    BY_ELEMENT(vector, element, name(__mmask16 mask, const void *data), mask >> i & 1 ? name##_at(data, i) : 0)
#define MASKED_STORE(vector, element, name)                                                    \
    static inline void name(void *data, __mmask16 mask, vector x) {                            \
        for (size_t at = 0; at < sizeof x; at++)                                               \
            if (mask >> at / sizeof(element) & 1) ((char *)data)[at] = ((const char *)&x)[at]; \
    }

MASKED_LOAD(__m128i, int8_t, _mm_maskz_loadu_epi8)
MASKED_LOAD(__m256i, int16_t, _mm256_maskz_loadu_epi16)
MASKED_LOAD(__m512i, int32_t, _mm512_maskz_loadu_epi32)
MASKED_LOAD(__m512, float, _mm512_maskz_loadu_ps)
MASKED_STORE(__m128i, int8_t, _mm_mask_storeu_epi8)
MASKED_STORE(__m256i, int16_t, _mm256_mask_storeu_epi16)
MASKED_STORE(__m512, float, _mm512_mask_storeu_ps)

static inline simde__mmask8 _mm512_cmplt_epi64_mask(__m512i a, __m512i b) { return simde_mm512_cmpgt_epi64_mask(b, a); }
