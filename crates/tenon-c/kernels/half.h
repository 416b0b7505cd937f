#pragma once
/* IEEE half precision, which is only stored. */

#include "base.h"

TN_INLINE float tn_from_half(uint16_t half) {
    const int exponent = half >> 10 & 31, fraction = half & 1023;
    const float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                            : exponent == 0 ? (float)fraction / 16777216.0f
                                            : (float)(1024 + fraction) / 33554432.0f * (float)(1L << exponent);
    return half >> 15 ? -magnitude : magnitude;
}

/* To the nearest, and ties to the even one. */
TN_INLINE uint16_t tn_to_half(float x) {
    const float magnitude = fabsf(x);
    uint32_t bits, half;
    tn_copy(&bits, &magnitude, sizeof bits);
    if (x != x) half = 0x7E00;
    else if (magnitude >= 65520.0f) half = 0x7C00;
    else if (magnitude < 1.0f / 16384) half = (uint32_t)rintf(magnitude * 16777216.0f);
    else half = (bits - (112UL << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    return (uint16_t)(half | (signbit(x) ? 0x8000 : 0));
}
