#pragma once
/* Sums of products in 64 bits, one result at a time: for the integer layers that no other kernel takes. */

#include "fixed_point.h"
#include "integer.h"
#include "window.h"

/* Integers that lie `stride` apart, less a zero point. */
typedef struct {
    const void *data;
    tn_type type;
    tn_size stride;
    int32_t zero;
} tn_steps;

TN_INLINE int64_t tn_step(tn_steps s, tn_size start, tn_size i) {
    return tn_int_sub(tn_get(s.data, s.type, start + i * s.stride), s.zero);
}

TN_INLINE int64_t tn_dot(tn_steps a, tn_size a_start, tn_steps b, tn_size b_start, tn_size count) {
    const int is_narrow = tn_bytes(a.type) + tn_bytes(b.type) <= 3;
    const tn_size blocked = is_narrow ? count / 32 * 32 : 0;
    int64_t sum = 0;
    /* A block's sum fits 32 bits, and its fixed length lets compilers use vectors. */
    for (tn_size block = 0; block < blocked; block += 32) {
        int32_t part = 0;
        for (tn_size i = 0; i < 32; i++)
            part += (int32_t)tn_step(a, a_start, block + i) * (int32_t)tn_step(b, b_start, block + i);
        sum += part;
    }
    for (tn_size i = blocked; i < count; i++)
        sum = tn_int_add(sum, tn_int_mul(tn_step(a, a_start, i), tn_step(b, b_start, i)));
    return sum;
}

/* The input position that a tap joins with an output position, or -1. */
TN_INLINE tn_size tn_source(const tn_axis *axis, int transposed, tn_size place, tn_size tap) {
    const tn_size spread = place + axis->before - tap * axis->dilation;
    const tn_size at = !transposed             ? place * axis->stride + tap * axis->dilation - axis->before
                       : spread % axis->stride ? -1
                                               : spread / axis->stride;
    return at >= 0 && at < axis->input ? at : -1;
}

/* One filter at one output pixel. It sees `depth` channels from `channel` on. */
TN_INLINE int64_t tn_window_sum(const tn_window *w, int transposed, tn_steps image, tn_steps weights, tn_size pixel,
                                tn_size filter, tn_size channel, tn_size depth) {
    const tn_size row = pixel / w->width.output, plane = row / w->height.output;
    int64_t sum = 0;
    for (tn_size i = 0; i < w->depth.taps; i++)
        for (tn_size j = 0; j < w->height.taps; j++)
            for (tn_size k = 0; k < w->width.taps; k++) {
                const tn_size z = tn_source(&w->depth, transposed, plane % w->depth.output, i);
                const tn_size y = tn_source(&w->height, transposed, row % w->height.output, j);
                const tn_size x = tn_source(&w->width, transposed, pixel % w->width.output, k);
                if (z < 0 || y < 0 || x < 0) continue;
                const tn_size from =
                    ((plane / w->depth.output * w->depth.input + z) * w->height.input + y) * w->width.input + x;
                const tn_size tap = ((filter * w->depth.taps + i) * w->height.taps + j) * w->width.taps + k;
                sum = tn_int_add(sum, tn_dot(image, from * w->channels + channel, weights, tap * depth, depth));
            }
    return sum;
}

/* The three ways from a sum to steps of the output's scale. Each takes two words. */
TN_INLINE int64_t tn_rescale_narrow(int64_t sum, const int32_t *words) {
    return tn_q_rescale((int32_t)sum, words[0], words[1]);
}

TN_INLINE int64_t tn_rescale_wide(int64_t sum, const int32_t *words) {
    const int shift = words[1] < 14 ? 15 - words[1] : 1;
    return (int32_t)(tn_int_add(tn_int_mul(sum, words[0]), INT64_C(1) << (shift - 1)) >> shift);
}

TN_INLINE int64_t tn_rescale_real(int64_t sum, const int32_t *words) {
    return tn_rounded_double_product(sum, words[0], words[1]);
}
