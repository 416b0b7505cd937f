#pragma once
/* Every primitive, in the form that any processor has. An instruction set's header replaces those that it can. */

#include "interface.h"

#ifndef TN_LANES
#define TN_LANES 1
TN_SCALAR_TYPES
#endif

/* A mask is what a comparison gives. */
#if TN_LANES > 1
#define TN_LANE(vector, lane) (vector)[lane]
TN_INLINE tn_vec tn_splat(float x) {
    const tn_vec zeros = {0};
    return x - zeros;
}
TN_INLINE tn_ivec tn_isplat(int32_t x) {
    const tn_ivec zeros = {0};
    return x + zeros;
}
TN_INLINE tn_ivec tn_bits(tn_vec x) { return (tn_ivec)x; }
TN_INLINE tn_vec tn_of_bits(tn_ivec x) { return (tn_vec)x; }
TN_INLINE tn_vec tn_real(tn_ivec x) { return __builtin_convertvector(x, tn_vec); }
TN_INLINE tn_ivec tn_whole(tn_vec x) { return __builtin_convertvector(x, tn_ivec); }
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) { return (mask & a) | (~mask & b); }
TN_INLINE tn_vec tn_select(tn_ivec mask, tn_vec a, tn_vec b) {
    return tn_of_bits(tn_iselect(mask, tn_bits(a), tn_bits(b)));
}
#else
#define TN_LANE(vector, lane) (vector)
TN_INLINE tn_vec tn_splat(float x) { return x; }
TN_INLINE tn_ivec tn_isplat(int32_t x) { return x; }
TN_INLINE tn_ivec tn_bits(tn_vec x) { return tn_word_at(&x); }
TN_INLINE tn_vec tn_of_bits(tn_ivec bits) {
    float x;
    tn_copy(&x, &bits, sizeof x);
    return x;
}
TN_INLINE tn_vec tn_real(tn_ivec x) { return (float)x; }
TN_INLINE tn_ivec tn_whole(tn_vec x) { return (int32_t)x; }
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) { return mask ? a : b; }
TN_INLINE tn_vec tn_select(tn_ivec mask, tn_vec a, tn_vec b) { return mask ? a : b; }
#endif

#define TN_EACH_LANE(lane) for (int lane = 0; lane < TN_LANES; lane++)
#define TN_BY_LANE(name, function)                                        \
    TN_INLINE tn_vec name(tn_vec x) {                                     \
        TN_EACH_LANE(lane) TN_LANE(x, lane) = function(TN_LANE(x, lane)); \
        return x;                                                         \
    }

/* Each lane of the result is the lane of `x` that `sources` names. */
TN_INLINE tn_vec tn_shuffle(tn_vec x, tn_ivec sources) {
#if TN_LANES > 1 && !defined(__clang__)
    return __builtin_shuffle(x, sources);
#else
    tn_vec shuffled = x;
    TN_EACH_LANE(lane) TN_LANE(shuffled, lane) = TN_LANE(x, TN_LANE(sources, lane));
    return (void)sources, shuffled;
#endif
}

/* The tiles that fit the registers: rows by vectors of a product, and the neighbouring results of a depthwise strip. */
#ifndef TN_F32_MR
#define TN_F32_MR 4
#define TN_F32_NR 4
#endif
#ifndef TN_F32_STRIP
#define TN_F32_STRIP 7
#endif
#ifndef TN_I8_MR
#define TN_I8_MR 4
#define TN_I8_NR 2
#endif
#ifndef TN_I8_STRIP
#define TN_I8_STRIP 6
#endif

/* Memory. These move the first `lanes` lanes from or to neighbouring elements, and say whether they could. */
#ifndef tn_try_load
#define tn_try_load(x, data, lanes) 0
#endif
#ifndef tn_try_store
#define tn_try_store(data, lanes, x) 0
#endif
#ifndef tn_try_iload
#define tn_try_iload(x, data, type, lanes) 0
#endif
#ifndef tn_try_istore
#define tn_try_istore(data, type, lanes, x) 0
#endif

/* Asks for the memory at an address, which need not be valid. */
#ifndef tn_prefetch
#define tn_prefetch(address) (void)(address)
#endif

/* a * b + c. It is spelled out because strict C99 never fuses the two. */
#ifndef tn_fma
#if TN_LANES == 1 && defined(__FP_FAST_FMAF)
#define tn_fma __builtin_fmaf
#else
TN_INLINE tn_vec tn_fma(tn_vec a, tn_vec b, tn_vec c) { return a * b + c; }
#endif
#endif

/* Bounds `x` from one side, and keeps a NaN in it. */
#ifndef tn_at_least
TN_INLINE tn_vec tn_at_least(tn_vec x, tn_vec low) { return tn_select(x < low, low, x); }
TN_INLINE tn_vec tn_at_most(tn_vec x, tn_vec high) { return tn_select(x > high, high, x); }
#endif

#ifndef tn_floor
TN_BY_LANE(tn_floor, floorf)
#endif
#ifndef tn_sqrt
TN_BY_LANE(tn_sqrt, sqrtf)
#endif

/* x * 2^n, where the result is a normal number. The whole number n is given as a float and in an integer's low bits. */
#ifndef tn_ldexp
TN_INLINE tn_vec tn_ldexp(tn_vec x, tn_vec n, tn_ivec low_bits) {
    return (void)n, x * tn_of_bits((tn_ivec)(((tn_uvec)low_bits + 127) << 23));
}
#endif

#ifndef tn_imax
TN_INLINE tn_ivec tn_imax(tn_ivec a, tn_ivec b) { return tn_iselect(a > b, a, b); }
TN_INLINE tn_ivec tn_imin(tn_ivec a, tn_ivec b) { return tn_iselect(a < b, a, b); }
#endif

/* a * b / 2^31, with ties upward. `b` is not negative. */
#ifndef tn_high_product
TN_INLINE tn_ivec tn_high_product(tn_ivec a, tn_ivec b) {
    TN_EACH_LANE(lane) TN_LANE(a, lane) = (int32_t)(((int64_t)TN_LANE(a, lane) * TN_LANE(b, lane) + (1 << 30)) >> 31);
    return a;
}
#endif

/* x * mantissa / 2^(31 + bits) + zero, for a mantissa of at least 2^30, from 2 to 32 bits, and a 16-bit zero.
   The first of two roundings is a nudge of the 64-bit product. */
#ifndef tn_scale_down
TN_INLINE tn_ivec tn_scale_down(tn_ivec x, tn_ivec mantissa, tn_ivec bits, tn_rounding rounding, int32_t zero) {
    TN_EACH_LANE(lane) {
        const int32_t nudge = rounding == TN_ONCE                            ? 0
                              : rounding == TN_TWICE && TN_LANE(x, lane) < 0 ? -(1 << 30)
                                                                             : 1 << 30;
        const int32_t high = (int32_t)(((int64_t)TN_LANE(x, lane) * TN_LANE(mantissa, lane) + nudge) >> 32);
        TN_LANE(x, lane) = ((high >> (TN_LANE(bits, lane) - 2)) + 1 + 2 * zero) >> 1;
    }
    return x;
}
#endif

/* A processor that multiplies pairs of 16-bit numbers defines tn_dot_pairs(sum, a, b), which adds both products of a
   lane to it, and tn_even_bytes and tn_odd_bytes, which widen two bytes of each lane to such a pair. */
#ifdef tn_dot_pairs
#define tn_multiply_add_i16(sum, a, b) tn_dot_pairs(sum, a, (b)&0xFFFF)
#ifndef tn_dot_i8
TN_INLINE tn_ivec tn_dot_bytes_as_pairs(tn_ivec sum, tn_ivec left, tn_ivec weights) {
    sum = tn_dot_pairs(sum, tn_even_bytes(left), tn_even_bytes(weights));
    return tn_dot_pairs(sum, tn_odd_bytes(left), tn_odd_bytes(weights));
}
#define tn_dot_i8 tn_dot_bytes_as_pairs
#endif
#endif

/* sum + a * b, where both factors fit 16 bits. It wraps, as all sums of products do. */
#ifndef tn_multiply_add_i16
TN_INLINE tn_ivec tn_multiply_add_i16(tn_ivec sum, tn_ivec a, tn_ivec b) {
    return (tn_ivec)((tn_uvec)sum + (tn_uvec)(a * b));
}
#endif

/* One signed byte of each lane. */
TN_INLINE tn_ivec tn_byte_of(tn_ivec words, int byte) { return (tn_ivec)((tn_uvec)words << (24 - 8 * byte)) >> 24; }

/* Whether tn_dot_i8 takes the left operand's bytes as unsigned. */
#ifndef TN_UNSIGNED_LEFT
#define TN_UNSIGNED_LEFT 0
#endif

/* A word of the left operand in every lane. */
#ifndef tn_spread_word
#define tn_spread_word tn_isplat
#endif

/* Adds to each lane the four products of its bytes in `left` and in `weights`. A tile calls it with each operand
   several times, and compilers do what depends on only one of them once. */
#ifndef tn_dot_i8
TN_INLINE tn_ivec tn_dot_i8(tn_ivec sum, tn_ivec left, tn_ivec weights) {
    TN_UNROLL
    for (int byte = 0; byte < 4; byte++)
        sum = tn_multiply_add_i16(sum, tn_byte_of(left, byte), tn_byte_of(weights, byte));
    return sum;
}
#endif
