#pragma once
/* Convolutions with one filter for each channel. The weights are [taps, channels]. */

#include "epilogue.h"
#include "window.h"

typedef struct {
    tn_window window;
    tn_size ring_rows; /* Unless 0, the image holds only so many rows, each at its number modulo that. */
    tn_type type, weight_type;
    int32_t zero, weight_zero;
} tn_depthwise;
