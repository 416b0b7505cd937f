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

/* round(x * factor) as doubles give it, held within 2^30 of zero. Each factor is the two words of a double. */
TN_INLINE tn_ivec tn_multiply_double(tn_ivec x, const int32_t *factors, tn_size stride, int lanes) {
    for (int lane = 0; lane < lanes; lane++)
        TN_LANE(x, lane) =
            tn_rounded_double_product(TN_LANE(x, lane), factors[lane * stride], factors[lane * stride + 1]);
    return x;
}

/* The same for a factor between those of `mantissa` and the next one. Where they agree, as they nearly always do, so
   does it. */
TN_INLINE tn_ivec tn_multiply_between(tn_ivec x, tn_ivec mantissa, tn_ivec bits, const int32_t *factors, tn_size stride,
                                      int lanes) {
    const tn_ivec steps = tn_scale_down(x, mantissa, bits, TN_ONCE, 0);
    return tn_any(steps ^ tn_scale_down(x, mantissa + 1, bits, TN_ONCE, 0), lanes)
               ? tn_multiply_double(x, factors, stride, lanes)
               : steps;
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
