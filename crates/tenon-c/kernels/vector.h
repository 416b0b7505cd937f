#pragma once
/* Vectors of floats and of 32-bit integers, as wide as the processor's. Without any, a vector is one number. */

#include "element.h"

#if defined(TN_SCALAR) || !defined(__GNUC__)
#define TN_LANES 1
#elif defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define TN_LANES 16
#include <immintrin.h>
#elif defined(__AVX2__) && defined(__FMA__)
#define TN_LANES 8
#include <immintrin.h>
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define TN_LANES 4
#define TN_NEON
#include <arm_neon.h>
#elif defined(__SSE2__)
#define TN_LANES 4
#define TN_SSE
#include <emmintrin.h>
#else
#define TN_LANES 1
#endif

#if TN_LANES > 1
typedef float tn_vec __attribute__((vector_size(4 * TN_LANES)));
typedef int32_t tn_ivec __attribute__((vector_size(4 * TN_LANES)));
typedef uint32_t tn_uvec __attribute__((vector_size(4 * TN_LANES)));
#define TN_LANE(vector, lane) (vector)[lane]
TN_INLINE tn_vec tn_splat(float x) { return x - (tn_vec){0}; }
TN_INLINE tn_ivec tn_isplat(int32_t x) { return x + (tn_ivec){0}; }
TN_INLINE tn_ivec tn_bits(tn_vec x) { return (tn_ivec)x; }
TN_INLINE tn_vec tn_of_bits(tn_ivec x) { return (tn_vec)x; }
TN_INLINE tn_vec tn_real(tn_ivec x) { return __builtin_convertvector(x, tn_vec); }
TN_INLINE tn_ivec tn_whole(tn_vec x) { return __builtin_convertvector(x, tn_ivec); }
/* A mask is what a comparison gives. */
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) { return (mask & a) | (~mask & b); }
TN_INLINE tn_vec tn_select(tn_ivec mask, tn_vec a, tn_vec b) {
    return (tn_vec)tn_iselect(mask, (tn_ivec)a, (tn_ivec)b);
}
#else
typedef float tn_vec;
typedef int32_t tn_ivec;
typedef uint32_t tn_uvec;
#define TN_LANE(vector, lane) (vector)
TN_INLINE tn_vec tn_splat(float x) { return x; }
TN_INLINE tn_ivec tn_isplat(int32_t x) { return x; }
TN_INLINE tn_ivec tn_bits(tn_vec x) {
    return (union {
               float real;
               int32_t bits;
           }){.real = x}
        .bits;
}
TN_INLINE tn_vec tn_of_bits(tn_ivec x) {
    return (union {
               float real;
               int32_t bits;
           }){.bits = x}
        .real;
}
TN_INLINE tn_vec tn_real(tn_ivec x) { return (float)x; }
TN_INLINE tn_ivec tn_whole(tn_vec x) { return (int32_t)x; }
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) { return mask ? a : b; }
TN_INLINE tn_vec tn_select(tn_ivec mask, tn_vec a, tn_vec b) { return mask ? a : b; }
#endif

/* The x86 intrinsic of this name for the vectors' width, and its integer type. */
#if TN_LANES == 16
#define TN_X86(name) _mm512_##name
typedef __m512i tn_x86;
#elif TN_LANES == 8
#define TN_X86(name) _mm256_##name
typedef __m256i tn_x86;
#elif defined(TN_SSE)
#define TN_X86(name) _mm_##name
typedef __m128i tn_x86;
#endif

#define TN_EACH_LANE(lane) for (int lane = 0; lane < TN_LANES; lane++)

/* a * b + c. It is spelled out because strict C99 never fuses the two. */
TN_INLINE tn_vec tn_fma(tn_vec a, tn_vec b, tn_vec c) {
#if TN_LANES >= 8
    return TN_X86(fmadd_ps)(a, b, c);
#elif defined(TN_NEON)
    return vfmaq_f32(c, a, b);
#elif TN_LANES == 1 && defined(__FP_FAST_FMAF)
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* Bounds `x` from one side, and keeps a NaN in it. */
#ifdef TN_X86
TN_INLINE tn_vec tn_at_least(tn_vec x, tn_vec low) { return TN_X86(max_ps)(low, x); }
TN_INLINE tn_vec tn_at_most(tn_vec x, tn_vec high) { return TN_X86(min_ps)(high, x); }
#else
TN_INLINE tn_vec tn_at_least(tn_vec x, tn_vec low) { return tn_select(x < low, low, x); }
TN_INLINE tn_vec tn_at_most(tn_vec x, tn_vec high) { return tn_select(x > high, high, x); }
#endif

/* NaN if either is. */
TN_INLINE tn_vec tn_max(tn_vec a, tn_vec b) { return tn_select(b != b, b, tn_at_least(a, b)); }
TN_INLINE tn_vec tn_min(tn_vec a, tn_vec b) { return tn_select(b != b, b, tn_at_most(a, b)); }

#if TN_LANES >= 8
TN_INLINE tn_ivec tn_imax(tn_ivec a, tn_ivec b) { return (tn_ivec)TN_X86(max_epi32)((tn_x86)a, (tn_x86)b); }
TN_INLINE tn_ivec tn_imin(tn_ivec a, tn_ivec b) { return (tn_ivec)TN_X86(min_epi32)((tn_x86)a, (tn_x86)b); }
#else
TN_INLINE tn_ivec tn_imax(tn_ivec a, tn_ivec b) { return tn_iselect(a > b, a, b); }
TN_INLINE tn_ivec tn_imin(tn_ivec a, tn_ivec b) { return tn_iselect(a < b, a, b); }
#endif

/* These wrap. */
TN_INLINE tn_ivec tn_iadd(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a + (tn_uvec)b); }
TN_INLINE tn_ivec tn_isub(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a - (tn_uvec)b); }
TN_INLINE tn_ivec tn_imul(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a * (tn_uvec)b); }
TN_INLINE tn_ivec tn_ishl(tn_ivec a, tn_ivec bits) { return (tn_ivec)((tn_uvec)a << (tn_uvec)bits); }
