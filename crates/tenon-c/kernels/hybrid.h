#pragma once
/* A layer with quantized weights quantizes its float input to 8 bits at run time, as LiteRT does. */

#include "reduce.h"
#include "requantize.h"

/* One part of the input, which gets a scale and a zero point of its own. As 16-bit numbers, the values are
   stored less the zero point. */
TN_INLINE void tn_quantize_part(tn_size count, int asymmetric, const float *x, void *values, tn_type type, float *scale,
                                int32_t *zero) {
    const float low = fminf(tn_join_row(TN_MIN_OF, x, count, 0), 0),
                high = fmaxf(tn_join_row(TN_MAX_OF, x, count, 0), 0);
    const double wide_scale = ((double)high - low) / 255;
    const float magnitude = fmaxf(high, -low);
    *scale = low == high ? 1 : asymmetric ? (float)wide_scale : magnitude / 127;
    *zero = asymmetric && low != high ? (int32_t)tn_truncated(round(-128 - low / wide_scale), -128, 127) : 0;
    const float inverse = low == high ? 0 : asymmetric ? 1 / *scale : 127 / magnitude, offset = (float)*zero;
    TN_EACH_VECTOR(count, {
        const tn_ivec nearest = tn_nearest(tn_rounded_product(tn_load(x + column, 1, lanes), inverse) + offset);
        const tn_ivec held = tn_iclamp(nearest, asymmetric ? -128 : -127, 127);
        tn_istore((char *)values + column * tn_bytes(type), type, 1, lanes, type == TN_I16 ? held - *zero : held);
    });
}
