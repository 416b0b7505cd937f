#pragma once
/* Exact depthwise convolutions of 8-bit levels. */

#include "depthwise.h"

TN_INLINE tn_ivec tn_depthwise_bytes_load_weight(const tn_depthwise *d, const uint8_t *weight, int lanes) {
    const tn_ivec steps = tn_iload(weight, d->weight_type, 1, lanes) - d->weight_zero;
#ifdef TN_X86
    /* With the upper half zero, a product of 16-bit pairs is that of the lanes, and is much faster. */
    return steps & 0xFFFF;
#else
    return steps;
#endif
}

TN_INLINE tn_ivec tn_depthwise_bytes_multiply_add(const tn_depthwise *d, tn_ivec sum, const uint8_t *x, tn_ivec weight,
                                                  int lanes) {
    const tn_ivec steps = tn_iload(x, d->type, 1, lanes) - d->zero;
#if TN_LANES == 16 && defined(__AVX512VNNI__)
    return (tn_ivec)_mm512_dpwssd_epi32((tn_x86)sum, (tn_x86)steps, (tn_x86)weight);
#elif defined(TN_X86)
    return tn_iadd(sum, (tn_ivec)TN_X86(madd_epi16)((tn_x86)steps, (tn_x86)weight));
#else
    return tn_iadd(sum, steps * weight);
#endif
}

#define TN_NAME(name) tn_depthwise_bytes_##name
#define TN_SUM tn_ivec
#define TN_ELEMENT uint8_t
#define TN_FINISH tn_ifinish
#define TN_PLACES (TN_LANES == 1 ? 4 : TN_LANES == 8 ? 7 : 8)
#include "depthwise_strips.h"
