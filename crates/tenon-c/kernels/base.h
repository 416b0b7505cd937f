#pragma once
/* What every kernel shares. Sizes reach a kernel as constants, and inlining specialises it to each layer. */

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if CHAR_BIT != 8 || INT_MAX < 0x7FFFFFFF
#error "this model needs 8-bit bytes and an int of 32 bits: build it for a 32-bit or 64-bit processor"
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53
#error "this model needs IEEE 754 numbers, with a 4-byte float and an 8-byte double"
#endif
#if FLT_EVAL_METHOD == 2 && (defined(__clang__) || defined(__cplusplus) || !defined(__STRICT_ANSI__))
#error "this model needs floats that are rounded to 4 bytes: build it with -msse2 -mfpmath=sse"
#endif
typedef char tn_needs_twos_complement_and_arithmetic_shifts[(-3 >> 1) == -2 && (int8_t)0xFFu == -1 ? 1 : -1];
typedef char tn_needs_pointers_of_32_bits_or_more[sizeof(ptrdiff_t) >= 4 && sizeof(size_t) >= 4 ? 1 : -1];

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define TN_INLINE static inline __attribute__((always_inline, unused))
#elif defined(__GNUC__)
#define TN_INLINE static inline __attribute__((unused))
#else
#define TN_INLINE static inline
#endif

#ifdef __GNUC__
/* A function that a kernel gets a pointer to. Forcing it inline is an error at -Og, so the layer is flattened. */
#define TN_CALLBACK static inline __attribute__((unused))
#define TN_SHARED static __attribute__((unused))
#define TN_OUTLINED static __attribute__((noinline, unused))
#define TN_LAYER static __attribute__((noinline, flatten))
#define TN_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define TN_RESTRICT __restrict__
#define TN_UNUSED __attribute__((unused))
/* Under -ffreestanding, the plain names are calls even for four bytes. */
#define tn_copy __builtin_memcpy
#define tn_fill __builtin_memset
#else
#define TN_CALLBACK static inline
#define TN_SHARED static
#define TN_OUTLINED static
#define TN_LAYER static
#define TN_ALIGNED(bytes)
#define TN_RESTRICT
#define TN_UNUSED
#define tn_copy memcpy
#define tn_fill memset
#endif

#if defined(__clang__) || __GNUC__ >= 8
#define TN_UNROLL _Pragma("GCC unroll 16")
#else
#define TN_UNROLL
#endif

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
#define TN_REASSOCIATES 1
#else
#define TN_REASSOCIATES 0
#endif

#ifdef _OPENMP
#define TN_HAS_THREADS 1
#define TN_PARALLEL _Pragma("omp parallel for schedule(static)")
#else
#define TN_HAS_THREADS 0
#define TN_PARALLEL
#endif

typedef ptrdiff_t tn_size;

/* Where the item with this number starts in a tensor. */
typedef tn_size (*tn_index)(size_t item);

/* What the run function returns. */
enum { TN_DONE, TN_BAD_INDEX, TN_DIVISION_BY_ZERO, TN_FAILED_CHECK, TN_WRONG_WEIGHTS, TN_CONTEXT_FULL };

TN_INLINE tn_size tn_least(tn_size a, tn_size b) { return a < b ? a : b; }
TN_INLINE tn_size tn_most(tn_size a, tn_size b) { return a > b ? a : b; }
TN_INLINE tn_size tn_parts(tn_size count, tn_size part) { return (count + part - 1) / part; }

/* Keeps a product from being fused with the sum that follows, where the last bit decides an integer. */
TN_INLINE float tn_rounded(float x) {
    volatile float stored = x;
    return stored;
}
