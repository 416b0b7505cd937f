/* The loops of a depthwise convolution, for the arithmetic that the including file has defined.
   A strip of neighbouring results stays in registers, so that each pixel is loaded once for all of them. */

#define TN_EACH_PLACE(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define TN_START_PLACE(i) TN_SUM sum##i = {0};
#define TN_ADD_TAP(i)                                                                         \
    if (i < places) {                                                                         \
        const tn_size x = left + i * w->width.stride + tap * w->width.dilation;               \
        if (is_inside || (x >= 0 && x < w->width.input))                                      \
            sum##i = TN_NAME(multiply_add)(d, sum##i, line + x * w->channels, weight, lanes); \
    }
#define TN_KEEP_PLACE(i) \
    if (i < places) sums[i] = sum##i;

TN_INLINE void TN_NAME(strip)(const tn_depthwise *d, int places, int is_inside, const TN_ELEMENT *image,
                              const TN_ELEMENT *weights, tn_size row, tn_size place, tn_size column, int lanes,
                              TN_EPILOGUE epilogue, const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const tn_size top = row % w->height.output * w->height.stride - w->height.before;
    const tn_size left = place * w->width.stride - w->width.before;
    TN_SUM sums[8];
    TN_EACH_PLACE(TN_START_PLACE)
    for (tn_size tap_row = 0; tap_row < w->height.taps; tap_row++) {
        const tn_size y = top + tap_row * w->height.dilation;
        if (y < 0 || y >= w->height.input) continue;
        const TN_ELEMENT *const line =
            image + (d->ring_rows ? y % tn_most(d->ring_rows, 1) : y) * w->width.input * w->channels + column;
        TN_UNROLL
        for (tn_size tap = 0; tap < w->width.taps; tap++) {
            const TN_SUM weight =
                TN_NAME(load_weight)(d, weights + (tap_row * w->width.taps + tap) * w->channels + column, lanes);
            TN_EACH_PLACE(TN_ADD_TAP)
        }
    }
    TN_EACH_PLACE(TN_KEEP_PLACE)
    for (int i = 0; i < places; i++)
        epilogue(tensors, sums[i], (size_t)(row * w->width.output + place + i), column, lanes);
}

/* One row of results. Rows count on through the batch. The strips at both ends know their padding as constants. */
TN_INLINE void TN_NAME(row)(const tn_depthwise *d, tn_size row, const void *x, const void *weights,
                            TN_EPILOGUE epilogue, const tn_tensors *tensors) {
    const tn_window *const w = &d->window;
    const tn_axis *const across = &w->width;
    const TN_ELEMENT *const image =
        (const TN_ELEMENT *)x + row / w->height.output * w->height.input * across->input * w->channels;
    const tn_size strips = tn_parts(across->output, TN_PLACES), places = tn_parts(across->output, strips);
    const tn_size last = (strips - 1) * places;
    const int is_inside =
        places * across->stride >= across->before &&
        (last - 1) * across->stride + (across->taps - 1) * across->dilation - across->before < across->input;
#define TN_STRIP(places, is_inside, place)                                                                           \
    TN_EACH_VECTOR(w->channels, TN_NAME(strip)(d, (int)(places), is_inside, image, (const TN_ELEMENT *)weights, row, \
                                               place, column, lanes, epilogue, tensors))
    if (strips > 1) TN_STRIP(places, 0, 0);
    for (tn_size place = places; place < last; place += places) TN_STRIP(places, is_inside, place);
    TN_STRIP(across->output - last, 0, last);
#undef TN_STRIP
}

#undef TN_NAME
#undef TN_SUM
#undef TN_ELEMENT
#undef TN_EPILOGUE
#undef TN_PLACES
