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
#ifndef tn_real
TN_INLINE tn_vec tn_real(tn_ivec x) { return __builtin_convertvector(x, tn_vec); }
TN_INLINE tn_ivec tn_whole(tn_vec x) { return __builtin_convertvector(x, tn_ivec); }
#endif
#ifndef tn_iselect
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) { return (mask & a) | (~mask & b); }
#endif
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

/* Vectors of floats are compared only through these, and never by C's operators: see helium.h. */
#ifndef tn_less
TN_INLINE tn_ivec tn_less(tn_vec a, tn_vec b) { return a < b; }
TN_INLINE tn_ivec tn_less_equal(tn_vec a, tn_vec b) { return a <= b; }
TN_INLINE tn_ivec tn_equal(tn_vec a, tn_vec b) { return a == b; }
TN_INLINE tn_ivec tn_unequal(tn_vec a, tn_vec b) { return a != b; }
#endif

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

/* A quantized depthwise window with up to so many taps is straight-line code. */
#ifndef TN_UNROLLED_TAPS
#define TN_UNROLLED_TAPS 0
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
#ifndef tn_try_iload_constant
#define tn_try_iload_constant(x, data, type, lanes) 0
#endif
#ifndef tn_try_istore
#define tn_try_istore(data, type, lanes, x) 0
#endif

/* Asks for the memory at an address, which need not be valid. */
#ifndef tn_prefetch
#define tn_prefetch(address) (void)(address)
#endif

/* Keeps the compiler from loading far ahead of this sum's last product, for which it would lack the registers. */
#ifndef tn_keep_order
#define tn_keep_order(sum) (void)0
#endif

/* An index that the compiler cannot follow. It would otherwise step a pointer of its own for every address. */
#ifndef tn_opaque
#define tn_opaque(index) (index)
#endif

/* a * b + c. It is written out because strict C99 never fuses the two. */
#ifndef tn_fma
#if TN_LANES == 1 && defined(__FP_FAST_FMAF)
#define tn_fma __builtin_fmaf
#else
TN_INLINE tn_vec tn_fma(tn_vec a, tn_vec b, tn_vec c) { return a * b + c; }
#endif
#endif

/* The same, where `a` is one number. */
#ifndef tn_fma_by
#define tn_fma_by(a, b, c) tn_fma(tn_splat(a), b, c)
#endif

/* Bounds `x` from one side, and keeps a NaN in it. */
#ifndef tn_at_least
TN_INLINE tn_vec tn_at_least(tn_vec x, tn_vec low) { return tn_select(tn_less(x, low), low, x); }
TN_INLINE tn_vec tn_at_most(tn_vec x, tn_vec high) { return tn_select(tn_less(high, x), high, x); }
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

/* Not 0 if any of the first `lanes` lanes is not. It may look at the others too. */
#ifndef tn_any
TN_INLINE int32_t tn_any(tn_ivec x, int lanes) {
    int32_t bits = 0;
    TN_UNROLL
    for (int lane = 0; lane < lanes; lane++) bits |= TN_LANE(x, lane);
    return bits;
}
#endif

/* A processor without vectors may define tn_max_i8x4(a, b): the larger of each of the four signed bytes. */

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

/* The nearest number that an 8-bit or 16-bit type holds. */
#ifndef tn_saturate
TN_INLINE tn_ivec tn_saturate(tn_ivec x, tn_type type) {
    return tn_imin(tn_imax(x, tn_isplat(tn_lowest(type))), tn_isplat(tn_highest(type)));
}
#endif

/* From sums to the results of a quantized layer. */
#ifndef tn_requantize
#define tn_requantize(x, mantissa, bits, rounding, zero, type) \
    tn_saturate(tn_scale_down(x, mantissa, bits, rounding, zero), type)
#endif

/* A processor that multiplies pairs of 16-bit numbers defines tn_dot_pairs(sum, a, b), which adds both products of a
   lane to it, and tn_even_bytes and tn_odd_bytes, which widen two bytes of each lane to such a pair. */
#ifdef tn_dot_pairs
#define tn_multiply_add_i16(sum, a, b) tn_dot_pairs(sum, a, (b) & 0xFFFF)
#ifndef tn_dot_i8
TN_INLINE tn_ivec tn_dot_bytes_as_pairs(tn_ivec sum, tn_ivec left, tn_ivec weights) {
    sum = tn_dot_pairs(sum, tn_even_bytes(left), tn_even_bytes(weights));
    return tn_dot_pairs(sum, tn_odd_bytes(left), tn_odd_bytes(weights));
}
#define tn_dot_i8 tn_dot_bytes_as_pairs

/* The steps that are widened at a time. */
#define TN_WIDENED_STEPS 64

/* A tile widens its rows ahead, a vector at a time, so that its inner loop only loads and spreads their pairs. */
TN_INLINE void tn_multiply_widened(const tn_tile_operands *t, int32_t flip, tn_ivec sums[8][4], tn_size at,
                                   tn_size first, tn_size steps) {
    int32_t pairs[8][2][TN_WIDENED_STEPS] TN_ALIGNED(4 * TN_LANES);
    for (tn_size next = 0; next < steps; next += TN_LANES) {
        const tn_size step = tn_least(next, steps - TN_LANES);
        TN_UNROLL
        for (int i = 0; i < t->rows; i++) {
            tn_ivec words;
            tn_copy(&words, t->starts[i] + at + 4 * step, sizeof words);
            *(tn_iunaligned *)&pairs[i][0][step] = tn_even_bytes(words ^ flip);
            *(tn_iunaligned *)&pairs[i][1][step] = tn_odd_bytes(words ^ flip);
        }
    }
    for (tn_size step = 0; step < steps; step++) {
        TN_UNROLL
        for (int odd = 0; odd < 2; odd++) {
            tn_ivec weights[4];
            TN_UNROLL
            for (int j = 0; j < t->vectors; j++) {
                const tn_ivec words = *(const tn_iunaligned *)(t->columns[j] + (first + step) * t->strides[j]);
                weights[j] = odd ? tn_odd_bytes(words) : tn_even_bytes(words);
            }
            TN_UNROLL
            for (int i = 0; i < t->rows; i++) {
                TN_UNROLL
                for (int j = 0; j < t->vectors; j++) {
                    sums[i][j] = tn_dot_pairs(sums[i][j], tn_isplat(pairs[i][odd][step]), weights[j]);
                    tn_keep_order(sums[i][j]);
                }
            }
        }
    }
}

/* Adds a tile's products to its sums, unless it says that the plain loops suit this tile better. */
#define tn_multiply_tile tn_multiply_tile
TN_INLINE int tn_multiply_tile(const tn_tile_operands *t, int32_t flip, tn_ivec sums[8][4]) {
    const tn_size parts = tn_parts(t->steps, TN_WIDENED_STEPS), even = t->steps / parts;
    if (t->steps < TN_LANES) return 0;
    for (tn_size segment = 0; segment < t->segments; segment++)
        for (tn_size part = 0, step = 0; part < parts; part++) {
            const tn_size steps = even + (part < t->steps % parts);
            tn_multiply_widened(t, flip, sums, t->segment_at((size_t)segment) + 4 * step, segment * t->steps + step,
                                steps);
            step += steps;
        }
    return 1;
}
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

/* Whether products take the left operand's bytes as unsigned. */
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

/* The same for four neighbouring 16-bit numbers at `left`. */
#ifndef tn_dot_i16
TN_INLINE tn_ivec tn_dot_i16(tn_ivec sum, const int16_t *left, tn_ivec weights) {
#ifdef tn_dot_pairs
    const tn_uvec even = (tn_uvec)tn_even_bytes(weights), odd = (tn_uvec)tn_odd_bytes(weights);
    sum = tn_dot_pairs(sum, tn_isplat(tn_word_at(left)), (tn_ivec)((even & 0xFFFF) | odd << 16));
    return tn_dot_pairs(sum, tn_isplat(tn_word_at(left + 2)), (tn_ivec)(even >> 16 | (odd & 0xFFFF0000)));
#else
    TN_UNROLL
    for (int byte = 0; byte < 4; byte++)
        sum = tn_multiply_add_i16(sum, tn_isplat(left[byte]), tn_byte_of(weights, byte));
    return sum;
#endif
}
#endif

/* A processor with few registers multiplies integers in micro-kernels that all layers share. Its header defines
   TN_STAGED_ROWS, which is 3 or 4, and these three functions. Here they are in plain C.

   tn_stage          copies one run of `steps` steps from each of TN_STAGED_ROWS rows to step `at` of the stage, in the
                     form that suits the processor. The stage has 32 bytes for each of `depth` + 2 steps.
   tn_multiply_rows  multiplies the stage's first `rows` rows, at least two, by a panel. See tn_sum_at for the order.
   tn_multiply_row   multiplies one row of signed elements by a panel. It may read up to a multiple of four steps. */
#if TN_LANES == 1 && !defined(tn_stage)
#ifndef TN_STAGED_ROWS
#define TN_STAGED_ROWS 3
#define TN_STAGED_COLUMNS 2
#endif

TN_INLINE void tn_stage(void *stage, tn_size depth, tn_size at, const uint8_t *const *runs, tn_size steps,
                        tn_type type) {
    (void)depth, tn_interleave_rows((int16_t *)stage + 4 * TN_STAGED_ROWS * at, runs, TN_STAGED_ROWS, steps, type);
}

TN_INLINE void tn_plain_tiles(int32_t *sums, const void *left, const tn_panel *panel, int rows, int columns,
                              tn_type type) {
    for (int column = 0; column < panel->width; column += columns) {
        const int8_t *weights = (const int8_t *)(panel->weights + column);
        const char *x = (const char *)left, *const end = x + 4 * rows * tn_bytes(type) * panel->steps;
        int32_t tile[16] = {0};
        do {
            TN_UNROLL
            for (int byte = 0; byte < 4; byte++) {
                TN_UNROLL
                for (int at = 0; at < rows * columns; at++) {
                    const int32_t element = (int32_t)tn_get(x, type, byte * rows + at % rows);
                    tile[at] = tn_multiply_add_i16(tile[at], element, weights[at / rows * 4 + byte]);
                    tn_keep_order(tile[at]);
                }
            }
            x += 4 * rows * tn_bytes(type);
            weights += 4 * panel->width;
        } while (x != end);
        TN_UNROLL
        for (int at = 0; at < rows * columns; at++) *sums++ = tile[at];
    }
}

TN_OUTLINED void tn_plain_rows(int32_t *sums, const void *stage, const tn_panel *panel) {
    tn_plain_tiles(sums, stage, panel, TN_STAGED_ROWS, TN_STAGED_COLUMNS, TN_I16);
}
TN_OUTLINED void tn_plain_row_i8(int32_t *sums, const void *row, const tn_panel *panel) {
    tn_plain_tiles(sums, row, panel, 1, 4, TN_I8);
}
TN_OUTLINED void tn_plain_row_i16(int32_t *sums, const void *row, const tn_panel *panel) {
    tn_plain_tiles(sums, row, panel, 1, 4, TN_I16);
}

#define tn_multiply_rows(sums, stage, panel, rows, type) ((void)(rows), tn_plain_rows(sums, stage, panel))
#define tn_multiply_row(sums, row, panel, type) \
    ((type) == TN_I16 ? tn_plain_row_i16 : tn_plain_row_i8)(sums, row, panel)
#endif

#ifdef TN_STAGED_ROWS
/* Where tn_multiply_rows puts a sum: a vector's lanes lie together, and else a column's rows do. */
TN_INLINE int tn_sum_at(int row, int column) {
    return TN_LANES > 1 ? row * TN_PANEL + column : column * TN_STAGED_ROWS + row;
}
#endif

/* A processor that is faster at sums of 16 bits defines these. tn_dot_short adds the products of two unsigned bytes of
   `left` with two of `right` to each half of a lane, and tn_add_short adds both halves to a sum of 32 bits. */
#ifndef TN_SHORT_SUMS
#define TN_SHORT_SUMS 0
#define tn_dot_short tn_dot_i8
#define tn_add_short(sums, short_sums) ((sums) + (short_sums))
#endif
