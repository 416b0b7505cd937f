#pragma once
/* Exact depthwise convolutions of 8-bit values. */

#include "depthwise.h"

TN_INLINE tn_ivec tn_depthwise_i8_load_weight(const tn_depthwise *d, const uint8_t *weight, int lanes) {
    return tn_iload(weight, d->weight_type, 1, lanes) - d->weight_zero;
}

TN_INLINE tn_ivec tn_depthwise_i8_multiply_add(const tn_depthwise *d, tn_ivec sum, const uint8_t *x, tn_ivec weight,
                                               int lanes) {
    const tn_ivec steps = tn_iload(x, d->type, 1, lanes) - d->zero;
    return tn_multiply_add_i16(sum, steps, weight);
}

#define TN_NAME(name) tn_depthwise_i8_##name
#define TN_SUM tn_ivec
#define TN_ELEMENT uint8_t
#define TN_EPILOGUE tn_iepilogue
#define TN_PLACES TN_I8_STRIP
#include "depthwise_strips.h"
