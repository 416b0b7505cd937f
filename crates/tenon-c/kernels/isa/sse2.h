#pragma once
/* Any x86-64. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__SSE2__)
#include <emmintrin.h>

#define TN_LANES 4
TN_VECTOR_TYPES

#define TN_F32_MR 6
#define TN_F32_NR 2
#define TN_F32_STRIP 8
#define TN_I8_STRIP 8

#define tn_prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#define tn_at_least(x, low) (tn_vec) _mm_max_ps(low, x)
#define tn_at_most(x, high) (tn_vec) _mm_min_ps(high, x)
#define tn_sqrt(x) (tn_vec) _mm_sqrt_ps(x)

#define tn_even_bytes(words) (tn_ivec) _mm_srai_epi16(_mm_slli_epi16((__m128i)(words), 8), 8)
#define tn_odd_bytes(words) (tn_ivec) _mm_srai_epi16((__m128i)(words), 8)
#define tn_dot_pairs(sum, a, b) (tn_ivec) _mm_add_epi32((__m128i)(sum), _mm_madd_epi16((__m128i)(a), (__m128i)(b)))
#endif
