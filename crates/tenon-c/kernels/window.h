#pragma once
/* A window that slides over a channels-last image. Fewer than three axes are filled up in front with axes of size 1. */

#include "base.h"

typedef struct {
    tn_size input, output, taps, stride, dilation, before;
} tn_axis;

typedef struct {
    tn_axis depth, height, width;
    tn_size channels;
} tn_window;

/* How many positions so many neighbouring windows cover. */
TN_INLINE tn_size tn_span(const tn_axis *axis, tn_size windows) {
    return (windows - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

TN_INLINE int tn_is_padded(const tn_axis *axis) {
    return axis->before > 0 || tn_span(axis, axis->output) > axis->input;
}

/* The input positions `first`, `first + dilation`, .. below `end` that lie under the window at one place. */
typedef struct {
    tn_size first, end, count;
} tn_reach;

TN_INLINE tn_reach tn_reach_at(const tn_axis *axis, tn_size place) {
    const tn_size start = place * axis->stride - axis->before;
    tn_reach reach = {start, start + tn_span(axis, 1), axis->taps};
    if (!tn_is_padded(axis)) return reach;
    reach.first = start >= 0 ? start : start + tn_parts(-start, axis->dilation) * axis->dilation;
    reach.end = tn_least(reach.end, axis->input);
    reach.count = tn_parts(tn_most(reach.end - reach.first, 0), axis->dilation);
    return reach;
}

/* Copies `rows` rows of an image from row `top` on, with a border of bytes `fill`, into rows of `width` pixels. */
TN_INLINE void tn_pad_rows(const tn_window *w, void *band, const void *image, tn_size top, tn_size rows, tn_size width,
                           tn_size pixel_bytes, int fill) {
    const tn_size left = tn_least(w->width.before, width), inside = tn_least(w->width.input, width - left);
    for (tn_size y = top; y < top + rows; y++) {
        char *const to = (char *)band + (y - top) * width * pixel_bytes;
        if (y < 0 || y >= w->height.input) {
            tn_fill(to, fill, (size_t)(width * pixel_bytes));
            continue;
        }
        tn_fill(to, fill, (size_t)(left * pixel_bytes));
        tn_copy(to + left * pixel_bytes, (const char *)image + y * w->width.input * pixel_bytes,
                (size_t)(inside * pixel_bytes));
        tn_fill(to + (left + inside) * pixel_bytes, fill, (size_t)((width - left - inside) * pixel_bytes));
    }
}
