#pragma once
/* Functions of quantized values that come from tables. */

#include "vector.h"

/* The table has an entry for each value of a byte. */
TN_INLINE tn_ivec tn_look_up(tn_ivec values, const void *table, tn_type type) {
    TN_EACH_LANE(lane) TN_LANE(values, lane) = (int32_t)tn_get(table, type, TN_LANE(values, lane) & 255);
    return values;
}

/* A function on int16, by its values at every 128th input. */
TN_INLINE int32_t tn_between_knots(int32_t value, const int16_t *knots) {
    const int16_t *knot = knots + (value >> 7) + 256;
    return (int16_t)(knot[0] + (((int16_t)(knot[1] - knot[0]) * (value & 127) + 64) >> 7));
}

TN_INLINE tn_ivec tn_interpolate(tn_ivec values, const int16_t *knots) {
    TN_EACH_LANE(lane) TN_LANE(values, lane) = tn_between_knots((int16_t)TN_LANE(values, lane), knots);
    return values;
}

/* The 16-bit sigmoid or tanh, from 256 values of the sigmoid. tanh walks them twice as fast. */
TN_INLINE tn_ivec tn_logistic(tn_ivec values, int is_tanh, int32_t multiplier, int shift, const uint16_t *knots) {
    TN_EACH_LANE(lane) {
        const int32_t x =
            (int32_t)((uint32_t)TN_LANE(values, lane) * (uint32_t)multiplier + (UINT32_C(1) << shift >> 1)) >> shift;
        const int bits = is_tanh ? 8 : 9;
        const uint32_t magnitude = x < 0 ? 0 - (uint32_t)x : (uint32_t)x, knot = magnitude >> bits;
        const int32_t between = (int32_t)(magnitude & ((1u << bits) - 1));
        const int32_t upper = knot < 255 ? ((int32_t)knots[knot] << bits) + between * (knots[knot + 1] - knots[knot])
                              : is_tanh  ? INT32_C(0xFFFF) << 8
                                         : INT32_C(0x7FFF) << 10;
        if (is_tanh) TN_LANE(values, lane) = (x >= 0 ? upper - 0x800000 + 128 : 0x800000 - upper + 127) >> 8;
        else TN_LANE(values, lane) = (x >= 0 ? upper + 512 : 0x2000000 - upper + 511) >> 10;
    }
    return values;
}
