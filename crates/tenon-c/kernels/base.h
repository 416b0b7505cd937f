#pragma once
/* What every kernel shares. Sizes reach a kernel as constants, and inlining specialises it to each layer. */

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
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
#define TN_LAYER static __attribute__((noinline, flatten))
#define TN_ALIGNED(bytes) __attribute__((aligned(bytes)))
#else
#define TN_CALLBACK static inline
#define TN_SHARED static
#define TN_LAYER static
#define TN_ALIGNED(bytes)
#endif

#if defined(__clang__) || __GNUC__ >= 8
#define TN_UNROLL _Pragma("GCC unroll 16")
#else
#define TN_UNROLL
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
enum { TN_DONE, TN_BAD_INDEX, TN_DIVISION_BY_ZERO, TN_FAILED_CHECK };

TN_INLINE tn_size tn_least(tn_size a, tn_size b) { return a < b ? a : b; }
TN_INLINE tn_size tn_most(tn_size a, tn_size b) { return a > b ? a : b; }
TN_INLINE tn_size tn_parts(tn_size count, tn_size part) { return (count + part - 1) / part; }

/* Keeps a product from being fused with the sum that follows, where the last bit decides an integer. */
TN_INLINE float tn_rounded(float x) {
    volatile float stored = x;
    return stored;
}
