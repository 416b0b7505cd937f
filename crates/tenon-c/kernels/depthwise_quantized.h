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

/* The rows of taps that lie in the image, and the first of the image's rows under them. */
typedef struct {
    tn_size first, end;
    const uint8_t *line;
} tn_tap_rows;

/* The sums of a strip, for one vector of channels. */
TN_INLINE void tn_depthwise_sums(const tn_depthwise *d, tn_ivec *strip, int places, int is_inside, tn_tap_rows rows,
                                 tn_size left, const uint8_t *weights, tn_size column, int lanes) {
    const tn_window *const w = &d->window;
    const tn_size row_bytes = w->width.taps * w->channels;
    column = tn_opaque(column);
    const uint8_t *line = rows.line + column * tn_bytes(d->type), *const end = weights + rows.end * row_bytes + column;
    tn_ivec sums[8];
    TN_UNROLL
    for (int i = 0; i < places; i++) sums[i] = tn_isplat(0);
    for (weights += rows.first * row_bytes + column; weights != end; weights += row_bytes) {
        TN_UNROLL
        for (tn_size tap = 0; tap < w->width.taps; tap += TN_TAP_GROUP)
            tn_depthwise_taps(d, sums, places, is_inside, line, left + tap * w->width.dilation,
                              weights + tap * w->channels, (int)tn_least(w->width.taps - tap, TN_TAP_GROUP), lanes);
        line += w->height.dilation * w->width.input * w->channels * tn_bytes(d->type);
    }
    TN_UNROLL
    for (int i = 0; i < places; i++) strip[i] = sums[i];
}

/* Adds what the rows of taps above and below the image give. */
TN_INLINE void tn_depthwise_padding(const tn_depthwise *d, tn_ivec *strip, int places, tn_tap_rows rows,
                                    const uint8_t *weights, int lanes) {
    const tn_window *const w = &d->window;
    tn_ivec total = tn_isplat(0);
    for (tn_size row = 0; row < w->height.taps; row++) {
        if (row >= rows.first && row < rows.end) continue;
        TN_UNROLL
        for (tn_size tap = 0; tap < w->width.taps; tap++)
            total += tn_depthwise_weight(d, weights, row * w->width.taps + tap, lanes);
    }
    TN_UNROLL
    for (int i = 0; i < places; i++) strip[i] = tn_iadd(strip[i], tn_imul(total, tn_isplat(d->zero)));
}

TN_INLINE void tn_hand_over_strip(const tn_ivec *strip, int places, tn_size pixel, tn_size column, int lanes,
                                  tn_iepilogue epilogue, const tn_tensors *tensors) {
    column = tn_opaque(column);
    TN_UNROLL
    for (int i = 0; i < places; i++) epilogue(tensors, strip[i], (size_t)(pixel + i), column, lanes);
}

/* One strip, for a panel of channels at a time. The sums and the epilogue are loops of their own, since each needs all
   the registers. */
TN_INLINE void tn_depthwise_strip(const tn_depthwise *d, int places, int is_inside, tn_tap_rows rows,
                                  const uint8_t *weights, tn_size row, tn_size place, tn_iepilogue epilogue,
                                  const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const tn_size left = place * w->width.stride - w->width.before, pixel = row * w->width.output + place;
    const tn_size whole = w->channels / TN_LANES * TN_LANES;
    tn_ivec sums[TN_PANEL / TN_LANES * TN_I8_STRIP];
#define TN_EACH_IN_PANEL(call)                                                                     \
    do {                                                                                           \
        tn_ivec *strip = sums;                                                                     \
        tn_size column = panel;                                                                    \
        for (const int lanes = TN_LANES; column != end; column += TN_LANES, strip += places) call; \
        const int lanes = (int)(w->channels - whole);                                              \
        if (lanes && end != panel + TN_PANEL) call;                                                \
    } while (0)
    for (tn_size panel = 0; panel < w->channels; panel += TN_PANEL) {
        const tn_size end = w->channels % TN_PANEL ? tn_least(panel + TN_PANEL, whole) : panel + TN_PANEL;
        TN_EACH_IN_PANEL(tn_depthwise_sums(d, strip, places, is_inside, rows, left, weights, column, lanes));
        if (d->zero != 0 && rows.end - rows.first != w->height.taps)
            TN_EACH_IN_PANEL(tn_depthwise_padding(d, strip, places, rows, weights + column, lanes));
        TN_EACH_IN_PANEL(tn_hand_over_strip(strip, places, pixel, column, lanes, epilogue, tensors));
    }
#undef TN_EACH_IN_PANEL
}

TN_INLINE tn_tap_rows tn_tap_rows_at(const tn_depthwise *d, const void *x, tn_size row) {
    const tn_axis *const down = &d->window.height;
    const tn_size image = (tn_size)((size_t)row / (size_t)down->output);
    const tn_size top = (row - image * down->output) * down->stride - down->before;
    tn_tap_rows rows = {0, down->taps, (const uint8_t *)x};
    if (down->before > 0) rows.first = tn_least(tn_parts(tn_most(-top, 0), down->dilation), down->taps);
    if (tn_span(down, down->output) - down->before > down->input)
        rows.end = tn_most(tn_least(tn_parts(down->input - top, down->dilation), down->taps), rows.first);
    if (rows.first < rows.end)
        rows.line += (image * down->input + top + rows.first * down->dilation) * d->window.width.input *
                     d->window.channels * tn_bytes(d->type);
    return rows;
}

/* One row of results. Rows count on through the batch. */
TN_INLINE void tn_depthwise_quantized_row(const tn_depthwise *d, tn_size row, const void *x, const void *weights,
                                          tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_tap_rows rows = tn_tap_rows_at(d, x, row);
#define TN_STRIP(places, is_inside, place) \
    tn_depthwise_strip(d, places, is_inside, rows, (const uint8_t *)weights, row, place, epilogue, tensors)
    TN_EACH_STRIP(&d->window.width, TN_I8_STRIP, TN_STRIP);
#undef TN_STRIP
}
