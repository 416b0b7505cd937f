#pragma once
/* Fixed-point functions of single numbers, with gemmlowp's series and roundings. */

#include "element.h"

/* A real number in a word with so many integer bits. */
#define TN_FIXED(real, whole) ((int32_t)((real) * (double)(UINT32_C(1) << (31 - (whole))) + ((real) < 0 ? -0.5 : 0.5)))
#define TN_SQRT_HALF TN_FIXED(0.70710678118654752, 0)

TN_INLINE int32_t tn_saturated(int64_t x) { return (int32_t)tn_bounded(x, INT32_MIN, INT32_MAX); }
TN_INLINE int32_t tn_short(int64_t x) { return (int32_t)tn_bounded(x, INT16_MIN, INT16_MAX); }
TN_INLINE int32_t tn_q_mul(int32_t a, int32_t b) { return tn_saturated(((int64_t)a * b + (INT32_C(1) << 30)) >> 31); }
TN_INLINE int32_t tn_q_left(int32_t x, int bits) { return tn_saturated(x * (INT64_C(1) << bits)); }
TN_INLINE int32_t tn_q_right(int32_t x, int bits) {
    return (int32_t)((x + (INT64_C(1) << bits >> 1) - (x < 0 && bits > 0)) >> bits);
}

TN_INLINE int32_t tn_q_rescale(int32_t x, int32_t mantissa, int shift) {
    return tn_q_right(tn_q_mul((int32_t)((uint32_t)x << (shift > 0 ? shift : 0)), mantissa), shift < 0 ? -shift : 0);
}

TN_INLINE int32_t tn_q_half_sum(int32_t a, int32_t b) {
    const int64_t sum = (int64_t)a + b;
    return (int32_t)((sum + (sum < 0 ? -1 : 1)) / 2);
}

TN_INLINE int tn_leading_zeros(int32_t x) {
    int count = 32;
    for (uint32_t rest = (uint32_t)x; rest; rest >>= 1) count--;
    return count;
}

/* The upper half of a 128-bit product. */
TN_INLINE uint64_t tn_upper_product(uint64_t a, uint64_t b) {
    const uint64_t middle = (a >> 32) * (uint32_t)b + ((uint64_t)(uint32_t)a * (uint32_t)b >> 32);
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((uint32_t)a * (b >> 32) + (uint32_t)middle) >> 32);
}

/* round((double)x * factor), held within 2^30 of zero, in integers alone. The factor is the positive double with these
   two words. Both factors get their top bit at 63, and each rounding to 53 bits adds half of the last bit's place. */
TN_OUTLINED int32_t tn_rounded_double_product(int64_t x, int32_t low, int32_t high) {
    const uint64_t top = UINT64_C(1) << 63, factor = top | (uint64_t)high << 43 | (uint64_t)(uint32_t)low << 11;
    uint64_t magnitude = x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
    int shift = 1022 - (high >> 20);
    if (x == 0) return 0;
    for (int bits = 32; bits > 0; bits /= 2)
        if (magnitude >> (64 - bits) == 0) magnitude <<= bits, shift += bits;
    magnitude = (magnitude + 0x3FF + (magnitude >> 11 & 1)) & ~UINT64_C(0x7FF);
    if (magnitude == 0) magnitude = top, shift--;
    const uint64_t product = tn_upper_product(magnitude, factor);
    const uint64_t half_product = (product >> 1) + (product < top ? 0x100 : 0x200);
    const int64_t rounded = shift > 64 ? 0 : shift < 32 ? INT32_MAX : (int64_t)((half_product >> (shift - 2)) + 1) >> 1;
    return (int32_t)tn_bounded(x < 0 ? -rounded : rounded, -(1 << 30), 1 << 30);
}

/* 1 / (1 + x) for x in [0, 1], by three Newton steps. */
TN_SHARED int32_t tn_q_one_over_one_plus(int32_t x) {
    const int32_t half = tn_q_half_sum(x, INT32_MAX);
    int32_t y = TN_FIXED(48.0 / 17, 2) + tn_q_mul(half, TN_FIXED(-32.0 / 17, 2));
    for (int step = 0; step < 3; step++) y += tn_q_left(tn_q_mul(y, (INT32_C(1) << 29) - tn_q_mul(half, y)), 2);
    return tn_q_left(y, 1);
}

/* ln x for x >= 1, from Q12.19 to Q5.26. */
TN_SHARED int32_t tn_q_log(int32_t x) {
    const double root = 1.1892071150027210; /* of 2, the fourth */
    const int plain = tn_leading_zeros(x) - 1, damped = tn_leading_zeros(tn_q_mul(x, TN_SQRT_HALF)) - 1;
    const int32_t first = tn_q_left(tn_q_mul(tn_q_left(x, plain), TN_SQRT_HALF), 1), second = tn_q_left(x, damped);
    const int32_t rest = first < second ? first : second, centre = TN_FIXED(1 / root, 0);
    const int32_t quarter_octaves = (int32_t)tn_most(4 * (11 - plain) + 1, 4 * (12 - damped) - 1);
    const int32_t offset = 2 * (rest - centre), square = tn_q_mul(offset, offset);
    const int32_t numerator =
        tn_q_mul(offset, rest) + tn_q_mul(tn_q_mul(offset, square), TN_FIXED(11.0 / 240 * root, 0));
    const int32_t bend = TN_FIXED(2 / root - root, 0) + offset + tn_q_mul(TN_FIXED(root / 20, 0), square);
    const int32_t denominator = tn_q_mul(tn_q_half_sum(rest, centre), bend) + tn_q_mul(TN_FIXED(root / 4, 0), offset);
    const int32_t of_rest = tn_q_mul(tn_q_right(numerator, 6), tn_q_one_over_one_plus(denominator));
    return tn_q_left(tn_q_mul(quarter_octaves * (INT32_C(1) << 23), TN_FIXED(0.69314718055994531, 0)) + of_rest, 1);
}

/* 1 / sqrt(x) as a mantissa and a shift, by five Newton steps. Zero is treated as one. */
TN_SHARED int32_t tn_q_inverse_sqrt(int32_t x, int *shift) {
    *shift = 0;
    if (x <= 1) return INT32_MAX;
    const int pairs = (tn_leading_zeros(x) - 1) / 2 - 1;
    const int32_t half = tn_q_right((pairs < 0 ? x >> 2 : x << 2 * pairs) >> 1, 1);
    int32_t root = INT32_C(1) << 28;
    for (int step = 0; step < 5; step++) {
        const int32_t cube = tn_q_left(tn_q_mul(tn_q_mul(root, root), root), 6);
        root = tn_q_left(tn_q_mul(INT32_C(3) << 27, root) - tn_q_mul(half, cube), 3);
    }
    *shift = pairs < 11 ? pairs - 11 : 0;
    return (int32_t)((uint32_t)tn_q_mul(root, TN_SQRT_HALF) << (pairs > 11 ? pairs - 11 : 0));
}
