#pragma once
/* Functions of floats, on vectors. The polynomials are minimax fits, with errors of about 2e-7. */

#include "vector.h"

TN_BY_LANE(tn_log, logf)
TN_BY_LANE(tn_sin, sinf)
TN_BY_LANE(tn_cos, cosf)
TN_BY_LANE(tn_round, rintf)

TN_INLINE tn_vec tn_abs(tn_vec x) { return tn_of_bits(tn_bits(x) & INT32_MAX); }
TN_INLINE tn_vec tn_with_sign(tn_vec magnitude, tn_vec sign) {
    return tn_of_bits(tn_bits(magnitude) | (tn_bits(sign) & INT32_MIN));
}
TN_INLINE tn_vec tn_neg(tn_vec x) { return -x; }
TN_INLINE tn_vec tn_square(tn_vec x) { return x * x; }
TN_INLINE tn_vec tn_ceil(tn_vec x) { return -tn_floor(-x); }
TN_INLINE tn_vec tn_rsqrt(tn_vec x) { return 1.0f / tn_sqrt(x); }
TN_INLINE tn_vec tn_sign(tn_vec x) {
    return tn_select(tn_less(tn_splat(0), x), tn_splat(1), tn_select(tn_less(x, tn_splat(0)), tn_splat(-1), x));
}
TN_INLINE tn_vec tn_clamp(tn_vec x, float low, float high) {
    return tn_at_most(tn_at_least(x, tn_splat(low)), tn_splat(high));
}
TN_INLINE tn_vec tn_hard_swish(tn_vec x) { return x * tn_clamp(tn_fma(x, tn_splat(1.0f / 6), tn_splat(0.5f)), 0, 1); }

TN_INLINE tn_vec tn_add(tn_vec a, tn_vec b) { return a + b; }
TN_INLINE tn_vec tn_sub(tn_vec a, tn_vec b) { return a - b; }
TN_INLINE tn_vec tn_mul(tn_vec a, tn_vec b) { return a * b; }
TN_INLINE tn_vec tn_div(tn_vec a, tn_vec b) { return a / b; }
TN_INLINE tn_vec tn_floor_div(tn_vec a, tn_vec b) { return tn_floor(a / b); }
TN_INLINE tn_vec tn_squared_difference(tn_vec a, tn_vec b) { return tn_square(a - b); }
TN_INLINE tn_vec tn_prelu(tn_vec x, tn_vec slope) { return tn_select(tn_less(x, tn_splat(0)), x * slope, x); }

TN_INLINE tn_vec tn_pow(tn_vec a, tn_vec b) {
    TN_EACH_LANE(lane) TN_LANE(a, lane) = powf(TN_LANE(a, lane), TN_LANE(b, lane));
    return a;
}

TN_INLINE tn_vec tn_atan2(tn_vec y, tn_vec x) {
    TN_EACH_LANE(lane) TN_LANE(y, lane) = atan2f(TN_LANE(y, lane), TN_LANE(x, lane));
    return y;
}

TN_INLINE tn_vec tn_floor_mod(tn_vec a, tn_vec b) {
    TN_EACH_LANE(lane) TN_LANE(a, lane) = fmodf(TN_LANE(a, lane), TN_LANE(b, lane));
    return tn_select(tn_unequal(a, tn_splat(0)) & (tn_less(a, tn_splat(0)) ^ tn_less(b, tn_splat(0))), a + b, a);
}

/* One step of Horner's rule. */
TN_INLINE tn_vec tn_term(tn_vec higher, tn_vec x, float coefficient) {
    return tn_fma(higher, x, tn_splat(coefficient));
}

/* Adding this rounds a small float to a whole number, and leaves that in the low bits. */
#define TN_ROUNDER 12582912.0f

/* Takes TN_ROUNDER off again. Where a compiler may cancel the two, it goes through the bits. */
TN_INLINE tn_vec tn_unrounded(tn_vec rounded) {
    if (TN_LANES > 1 && !TN_REASSOCIATES) return rounded - TN_ROUNDER;
    return tn_real(tn_isub(tn_bits(rounded), tn_bits(tn_splat(TN_ROUNDER))));
}

/* x * 2^n, given n + TN_ROUNDER. The result must be a normal number. */
TN_INLINE tn_vec tn_scaled(tn_vec x, tn_vec rounded) { return tn_ldexp(x, tn_unrounded(rounded), tn_bits(rounded)); }

/* 2^x, for x within 126 of zero. */
TN_INLINE tn_vec tn_exp2(tn_vec x) {
    const tn_vec rounded = x + TN_ROUNDER, r = x - tn_unrounded(rounded);
    const tn_vec high = tn_term(tn_term(tn_splat(0.00132647269f), r, 0.00967151266f), r, 0.0555073374f);
    return tn_scaled(tn_term(tn_term(tn_term(high, r, 0.240222421f), r, 0.693146978f), r, 1), rounded);
}

/* Results below 3e-38 are 0, since subnormal numbers are slow. */
TN_INLINE tn_vec tn_exp(tn_vec x) {
    const tn_vec bounded = tn_clamp(x, -86.5f, 89.0f);
    const tn_vec rounded = tn_term(bounded, tn_splat(1.44269504f), TN_ROUNDER), n = tn_unrounded(rounded);
    /* ln 2 in two parts, so that the first product is exact. */
    const tn_vec r = tn_fma(n, tn_splat(2.12194440e-4f), tn_fma(n, tn_splat(-0.693359375f), bounded));
    const tn_vec high = tn_term(tn_term(tn_splat(0.00829030804f), r, 0.0418979645f), r, 0.166676365f);
    const tn_vec half =
        tn_scaled(tn_term(tn_term(tn_term(high, r, 0.499991493f), r, 0.999999707f), r, 1), rounded - 1.0f);
    return tn_select(tn_less(x, tn_splat(-86.5f)), tn_splat(0), half + half);
}

/* 1 + e^-x, held finite. */
TN_INLINE tn_vec tn_sigmoid_divisor(tn_vec x) { return tn_exp2(tn_clamp(x * -1.44269504f, -125, 125)) + 1.0f; }
TN_INLINE tn_vec tn_sigmoid(tn_vec x) {
    return tn_select(tn_less(x, tn_splat(-86.5f)), tn_splat(0), 1.0f / tn_sigmoid_divisor(x));
}
TN_INLINE tn_vec tn_silu(tn_vec x) { return tn_at_least(x, tn_splat(-87)) / tn_sigmoid_divisor(x); }

TN_INLINE tn_vec tn_gelu_tanh(tn_vec x) {
    return tn_at_least(x, tn_splat(-87)) / tn_sigmoid_divisor(x * tn_term(x * x, tn_splat(0.0713548163f), 1.59576912f));
}

/* The next three use Taylor's series near zero, where their formulas would cancel. */
TN_INLINE tn_vec tn_tanh(tn_vec x) {
    const tn_vec s = x * x,
                 series = tn_term(tn_term(tn_term(tn_splat(-17.0f / 315), s, 2.0f / 15), s, -1.0f / 3), s, 1);
    return tn_select(tn_less(s, tn_splat(0.0625f)), x * series, 1.0f - 2.0f / tn_sigmoid_divisor(x * -2.0f));
}

TN_INLINE tn_vec tn_elu(tn_vec x) {
    const tn_vec series = tn_term(tn_term(tn_term(tn_splat(1.0f / 24), x, 1.0f / 6), x, 0.5f), x, 1);
    return tn_select(tn_less(tn_splat(0), x), x, tn_select(tn_less(tn_splat(-0.1f), x), x * series, tn_exp(x) - 1.0f));
}

/* The chance that a standard normal number is above x, for x from 0 to 6.5. */
TN_INLINE tn_vec tn_normal_tail(tn_vec x) {
    const tn_vec high = tn_term(tn_term(tn_splat(2.07024278e-05f), x, -0.00066553044f), x, 0.00776189032f);
    return tn_exp2(
        tn_term(tn_term(tn_term(tn_term(high, x, -0.0529612641f), x, -0.459069858f), x, -1.1511183f), x, -1));
}

TN_INLINE tn_vec tn_erf(tn_vec x) {
    const tn_vec s = x * x, series = tn_term(tn_term(tn_term(tn_splat(-1.0f / 42), s, 0.1f), s, -1.0f / 3), s, 1);
    const tn_vec tail = tn_normal_tail(tn_at_most(tn_abs(x) * 1.41421356f, tn_splat(6.5f)));
    return tn_select(tn_less(s, tn_splat(0.0625f)), x * 1.12837917f * series,
                     tn_with_sign(tn_term(tail, tn_splat(-2), 1), x));
}

TN_INLINE tn_vec tn_gelu(tn_vec x) {
    const tn_vec distance = tn_at_most(tn_abs(x), tn_splat(6.5f));
    return tn_fma(-distance, tn_normal_tail(distance), tn_at_least(x, tn_splat(0)));
}
