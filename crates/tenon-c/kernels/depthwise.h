#pragma once
/* Convolutions with one filter for each channel. The weights are [taps, channels].
   A strip of neighbouring results stays in registers, so that each pixel is loaded once for all of them. */

#include "epilogue.h"
#include "window.h"

typedef struct {
    tn_window window;
    tn_type type, weight_type;
    int32_t zero, weight_zero;
} tn_depthwise;

/* Cuts a row of results into strips of at most `longest`, and calls `strip(places, is_inside, place)` for each. The
   strips at the ends know their padding as constants. Without any, they are like the others, and share their code. */
#define TN_EACH_STRIP(across, longest, strip)                                                            \
    do {                                                                                                 \
        const tn_axis *const axis = (across);                                                            \
        const int places = (int)tn_parts(axis->output, tn_parts(axis->output, longest));                 \
        const tn_size last = (axis->output - 1) / places * places;                                       \
        const int is_padded_after = tn_span(axis, axis->output) - axis->before > axis->input;            \
        const tn_size first = axis->before > 0 && last > 0 ? places : 0;                                 \
        const tn_size end = last == 0 || is_padded_after || axis->output % places ? last : axis->output; \
        const int is_inside =                                                                            \
            first * axis->stride >= axis->before && tn_span(axis, end) - axis->before <= axis->input;    \
        if (first > 0) strip(places, 0, 0);                                                              \
        for (tn_size place = first; place < end; place += places) strip(places, is_inside, place);       \
        if (end == last) strip((int)(axis->output - last), 0, last);                                     \
    } while (0)
