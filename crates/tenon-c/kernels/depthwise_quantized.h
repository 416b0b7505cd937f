#pragma once
/* Exact depthwise convolutions of 8-bit or 16-bit numbers by 8-bit weights. Padding counts as the input's zero point,
   so that the bias can cancel that for all results alike. */

#include "depthwise.h"

/* Neighbouring taps whose weights stay in registers together. */
#define TN_TAP_GROUP 3

TN_INLINE tn_ivec tn_depthwise_weight(const tn_depthwise *d, const uint8_t *weights, tn_size tap, int lanes) {
    return tn_iload(weights + tap * d->window.channels, d->weight_type, 1, lanes) - d->weight_zero;
}

/* Adds the products of a few taps in one row. They go pixel by pixel, so that each needs its register only briefly. */
TN_INLINE void tn_depthwise_taps(const tn_depthwise *d, tn_ivec *sums, int places, int is_inside, const uint8_t *line,
                                 tn_size left, const uint8_t *weights, int taps, int lanes) {
    const tn_axis *const across = &d->window.width;
    const int skew = across->stride == across->dilation;
    tn_ivec factors[TN_TAP_GROUP], pixel = tn_isplat(0);
    TN_UNROLL
    for (int tap = 0; tap < taps; tap++) factors[tap] = tn_depthwise_weight(d, weights, tap, lanes);
    TN_UNROLL
    for (int step = 0; step < places + skew * (taps - 1); step++) {
        TN_UNROLL
        for (int tap = 0; tap < taps; tap++) {
            const int place = step - skew * tap;
            if (place < 0 || place >= places) continue;
            const tn_size x = left + place * across->stride + tap * across->dilation;
            const int is_loaded = skew ? tap > 0 && step - tap + 1 < places
                                       : tap == 0 && step > 0 && across->stride == (taps - 1) * across->dilation;
            if (!is_loaded)
                pixel = is_inside || (x >= 0 && x < across->input)
                            ? tn_iload(line + x * d->window.channels * tn_bytes(d->type), d->type, 1, lanes)
                            : tn_isplat(d->zero);
            sums[place] = tn_multiply_add_i16(sums[place], pixel, factors[tap]);
            tn_keep_order(sums[place]);
        }
    }
}

/* Where a strip's window lies: the offset of its first row in elements, which may be padding, and that row's number. */
typedef struct {
    tn_size offset, top;
} tn_window_rows;

/* Adds the products of one row of taps. */
TN_INLINE void tn_depthwise_tap_row(const tn_depthwise *d, tn_ivec *sums, int places, int is_inside, const uint8_t *x,
                                    tn_window_rows rows, tn_size left, const uint8_t *weights, tn_size tap_row,
                                    int may_be_padding, int lanes) {
    const tn_window *const w = &d->window;
    const tn_size down = tap_row * w->height.dilation, taps = w->width.taps;
    weights += tap_row * taps * w->channels;
    if (!may_be_padding || (size_t)(rows.top + down) < (size_t)w->height.input) {
        const uint8_t *const line = x + (rows.offset + down * w->width.input * w->channels) * tn_bytes(d->type);
        TN_UNROLL
        for (tn_size tap = 0; tap < taps; tap += TN_TAP_GROUP)
            tn_depthwise_taps(d, sums, places, is_inside, line, left + tap * w->width.dilation,
                              weights + tap * w->channels, (int)tn_least(taps - tap, TN_TAP_GROUP), lanes);
    } else if (d->zero != 0) {
        tn_ivec total = tn_isplat(0);
        TN_UNROLL
        for (tn_size tap = 0; tap < taps; tap++) total += tn_depthwise_weight(d, weights, tap, lanes);
        TN_UNROLL
        for (int i = 0; i < places; i++) sums[i] = tn_iadd(sums[i], tn_imul(total, tn_isplat(d->zero)));
    }
}

/* One strip of one vector of channels. */
TN_INLINE void tn_depthwise_strip(const tn_depthwise *d, int places, int is_inside, const uint8_t *x,
                                  tn_window_rows rows, const uint8_t *weights, tn_size row, tn_size place,
                                  tn_size column, int lanes, tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const tn_axis *const down = &w->height;
    const tn_size left = place * w->width.stride - w->width.before, channel = tn_opaque(column);
    tn_ivec sums[8];
    rows.offset = tn_opaque(rows.offset + channel + left * w->channels) - left * w->channels;
    TN_UNROLL
    for (int i = 0; i < places; i++) sums[i] = tn_isplat(0);
    if (down->taps * w->width.taps <= TN_UNROLLED_TAPS && lanes == TN_LANES) {
        /* The middle row is seldom padding, so it starts the sums. */
        TN_UNROLL
        for (tn_size turn = 0; turn < down->taps; turn++) {
            const tn_size tap_row = (turn + down->taps / 2) % down->taps,
                          first = tap_row * down->dilation - down->before;
            const int may_be_padding = first < 0 || first + (down->output - 1) * down->stride >= down->input;
            tn_depthwise_tap_row(d, sums, places, is_inside, x, rows, left, weights + channel, tap_row, may_be_padding,
                                 lanes);
        }
    } else {
        for (tn_size tap_row = 0; tap_row < down->taps; tap_row++)
            tn_depthwise_tap_row(d, sums, places, is_inside, x, rows, left, weights + channel, tap_row,
                                 tn_is_padded(down), lanes);
    }
    const tn_size pixel = tn_opaque(row * w->width.output + place);
    TN_UNROLL
    for (int i = 0; i < places; i++) epilogue(tensors, sums[i], (size_t)(pixel + i), channel, lanes);
}

/* One row of results. Rows count on through the batch. */
TN_INLINE void tn_depthwise_quantized_row(const tn_depthwise *d, tn_size row, const void *x, const void *weights,
                                          tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const tn_size image = (tn_size)((size_t)row / (size_t)w->height.output);
    const tn_size top = (row - image * w->height.output) * w->height.stride - w->height.before;
    const tn_window_rows rows = {(image * w->height.input + top) * w->width.input * w->channels, top};
#define TN_STRIP(places, is_inside, place)                                                                           \
    TN_EACH_VECTOR(w->channels,                                                                                      \
                   tn_depthwise_strip(d, places, is_inside, (const uint8_t *)x, rows, (const uint8_t *)weights, row, \
                                      place, column, lanes, epilogue, tensors))
    TN_EACH_STRIP(&w->width, TN_I8_STRIP, TN_STRIP);
#undef TN_STRIP
}
