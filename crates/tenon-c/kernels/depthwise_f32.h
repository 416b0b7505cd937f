#pragma once
/* Depthwise convolutions of floats. */

#include "depthwise.h"

#define TN_EACH_PLACE(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define TN_START_PLACE(i) tn_vec sum##i = tn_splat(0);
#define TN_ADD_TAP(i)                                                                   \
    if (i < places) {                                                                   \
        const tn_size x = left + i * w->width.stride + tap * w->width.dilation;         \
        if (is_inside || (x >= 0 && x < w->width.input))                                \
            sum##i = tn_fma(tn_load(line + x * w->channels, 1, lanes), weight, sum##i); \
    }
#define TN_KEEP_PLACE(i) \
    if (i < places) sums[i] = sum##i;

TN_INLINE void tn_depthwise_f32_strip(const tn_window *w, int places, int is_inside, const float *image,
                                      const float *weights, tn_size row, tn_size place, tn_size column, int lanes,
                                      tn_epilogue epilogue, const tn_tensors *tensors) {
    const tn_size top = row % w->height.output * w->height.stride - w->height.before;
    const tn_size left = place * w->width.stride - w->width.before;
    tn_vec sums[8];
    TN_EACH_PLACE(TN_START_PLACE)
    for (tn_size tap_row = 0; tap_row < w->height.taps; tap_row++) {
        const tn_size y = top + tap_row * w->height.dilation;
        if (y < 0 || y >= w->height.input) continue;
        const float *const line = image + y * w->width.input * w->channels + column;
        TN_UNROLL
        for (tn_size tap = 0; tap < w->width.taps; tap++) {
            const tn_vec weight = tn_load(weights + (tap_row * w->width.taps + tap) * w->channels + column, 1, lanes);
            TN_EACH_PLACE(TN_ADD_TAP)
        }
    }
    TN_EACH_PLACE(TN_KEEP_PLACE)
    for (int i = 0; i < places; i++)
        epilogue(tensors, sums[i], (size_t)(row * w->width.output + place + i), column, lanes);
}

/* One row of results. Rows count on through the batch. */
TN_INLINE void tn_depthwise_f32_row(const tn_depthwise *d, tn_size row, const float *x, const float *weights,
                                    tn_epilogue epilogue, const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const float *const image = x + row / w->height.output * w->height.input * w->width.input * w->channels;
#define TN_STRIP(places, is_inside, place)                                                                       \
    TN_EACH_VECTOR(w->channels, tn_depthwise_f32_strip(w, places, is_inside, image, weights, row, place, column, \
                                                       lanes, epilogue, tensors))
    TN_EACH_STRIP(&w->width, TN_F32_STRIP, TN_STRIP);
#undef TN_STRIP
}
