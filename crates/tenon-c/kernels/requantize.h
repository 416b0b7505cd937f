#pragma once
/* Quantized arithmetic on vectors, bit for bit that of LiteRT's reference kernels. */

#include "fixed_point.h"
#include "vector.h"

/* x / 2^bits, with ties away from zero. */
TN_INLINE tn_ivec tn_rounding_shift(tn_ivec x, tn_ivec bits) {
    const tn_ivec half = (tn_ivec)((tn_uvec)tn_ishl(tn_isplat(1), bits) >> 1), sign = x >> 31;
    const tn_uvec magnitude = ((tn_uvec)tn_isub(x ^ sign, sign) + (tn_uvec)half) >> (tn_uvec)bits;
    return tn_isub((tn_ivec)magnitude ^ sign, sign);
}

/* x * mantissa * 2^(left - right - 31), rounded twice. */
TN_INLINE tn_ivec tn_multiply(tn_ivec x, tn_ivec mantissa, tn_ivec left, tn_ivec right) {
    return tn_rounding_shift(tn_high_product(tn_ishl(x, left), mantissa), right);
}

/* By a constant, so that only one of these ways remains. */
TN_INLINE tn_ivec tn_rescale(tn_ivec x, int32_t mantissa, int shift) {
    if (shift <= -2 && mantissa >= 0x40000000)
        return tn_scale_down(x, tn_isplat(mantissa), tn_isplat(-shift), TN_TWICE, 0);
    x = tn_ishl(x, tn_isplat(shift > 0 ? shift : 0));
    x = mantissa == 0x40000000 ? x - (x >> 1) : tn_high_product(x, tn_isplat(mantissa));
    return shift < -1 ? tn_rounding_shift(x, tn_isplat(-shift)) : shift < 0 ? (x + (x >> 31) + 1) >> 1 : x;
}

TN_INLINE tn_ivec tn_iclamp(tn_ivec x, int32_t low, int32_t high) {
    return tn_imin(tn_imax(x, tn_isplat(low)), tn_isplat(high));
}

/* round(x * factor) as doubles give it, held within 2^30 of zero. The factor is given as the two words of a double. It
   lies between two neighbouring 31-bit mantissas, and where those agree, as they nearly always do, so does it. */
TN_INLINE tn_ivec tn_multiply_double(tn_ivec x, tn_ivec low, tn_ivec high, int lanes) {
    const tn_ivec mantissa = 1 << 30 | (high & 0xFFFFF) << 10 | (tn_ivec)((tn_uvec)low >> 22),
                  bits = 1022 - (high >> 20);
    const tn_ivec held_mantissa = tn_imin(mantissa, tn_isplat(INT32_MAX - 1)), held_bits = tn_iclamp(bits, 2, 32);
    tn_ivec steps = tn_scale_down(x, held_mantissa, held_bits, TN_ONCE, 0);
    const tn_ivec doubt = (steps ^ tn_scale_down(x, held_mantissa + 1, held_bits, TN_ONCE, 0)) |
                          (mantissa ^ held_mantissa) | (bits ^ held_bits);
    TN_UNROLL
    for (int lane = 0; lane < lanes; lane++)
        if (TN_LANE(doubt, lane))
            TN_LANE(steps, lane) = tn_rounded_double_product(TN_LANE(x, lane), TN_LANE(low, lane), TN_LANE(high, lane));
    return steps;
}

/* The nearest whole number within 2^20 of zero, with ties away from zero. NaN gives 0. */
TN_INLINE tn_ivec tn_nearest(tn_vec x) {
    const tn_vec held =
        tn_select(tn_equal(x, x), tn_at_most(tn_at_least(x, tn_splat(-1048576.0f)), tn_splat(1048576.0f)), tn_splat(0));
    return tn_whole(held + tn_of_bits(tn_bits(tn_splat(0.49999997f)) | (tn_bits(held) & INT32_MIN)));
}

/* A product that is not fused with the sum that follows. */
TN_INLINE tn_vec tn_rounded_product(tn_vec x, float factor) {
    volatile tn_vec stored = x * factor;
    return stored;
}
