#pragma once
/* Depthwise convolutions of floats. */

#include "depthwise.h"

TN_INLINE tn_vec tn_depthwise_f32_load_weight(const tn_depthwise *d, const float *weight, int lanes) {
    return (void)d, tn_load(weight, 1, lanes);
}

TN_INLINE tn_vec tn_depthwise_f32_multiply_add(const tn_depthwise *d, tn_vec sum, const float *x, tn_vec weight,
                                               int lanes) {
    return (void)d, tn_fma(tn_load(x, 1, lanes), weight, sum);
}

#define TN_NAME(name) tn_depthwise_f32_##name
#define TN_SUM tn_vec
#define TN_ELEMENT float
#define TN_EPILOGUE tn_epilogue
#define TN_PLACES TN_F32_STRIP
#include "depthwise_strips.h"
