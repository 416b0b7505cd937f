#pragma once
/* The transforms of Winograd's 3x3 convolution, for tiles of 2x2 or 4x4 results.
   Between them lies one matrix product for each position in a transformed tile. */

#include "epilogue.h"
#include "window.h"

typedef struct {
    tn_window window;
    int size; /* The side of a tile of results. */
    tn_size filters;
    tn_size input_step, product_step; /* From one position's matrix to the next. */
} tn_winograd;

TN_INLINE tn_vec tn_plus_times(tn_vec a, float factor, tn_vec b) { return tn_fma(tn_splat(factor), b, a); }

/* The interpolation points are 0, infinity, and 1 and -1 for the small tile. The large one has these two and their
   negatives, which round several times less than the usual 1 and 2. */
#define TN_NEAR 0.625f
#define TN_FAR 1.5f

TN_INLINE void tn_winograd_spread(int size, const tn_vec *d, tn_vec *v) {
    if (size == 2) {
        v[0] = d[0] - d[2], v[1] = d[1] + d[2], v[2] = d[2] - d[1], v[3] = d[3] - d[1];
        return;
    }
    const float near2 = TN_NEAR * TN_NEAR, far2 = TN_FAR * TN_FAR;
    const tn_vec near_even = tn_plus_times(d[4], -far2, d[2]), near_odd = tn_plus_times(d[3], -far2, d[1]);
    const tn_vec far_even = tn_plus_times(d[4], -near2, d[2]), far_odd = tn_plus_times(d[3], -near2, d[1]);
    v[0] = tn_plus_times(far_even, -far2, tn_plus_times(d[2], -near2, d[0]));
    v[1] = tn_plus_times(near_even, TN_NEAR, near_odd), v[2] = tn_plus_times(near_even, -TN_NEAR, near_odd);
    v[3] = tn_plus_times(far_even, TN_FAR, far_odd), v[4] = tn_plus_times(far_even, -TN_FAR, far_odd);
    v[5] = tn_plus_times(tn_plus_times(d[5], -near2, d[3]), -far2, far_odd);
}

TN_INLINE void tn_winograd_gather(int size, const tn_vec *m, tn_vec *y) {
    const tn_vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
    if (size == 2) {
        y[0] = m[0] + near_even, y[1] = near_odd + m[3];
        return;
    }
    const tn_vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = tn_plus_times(near_odd * TN_NEAR, TN_FAR, far_odd);
    y[2] = tn_plus_times(near_even * (TN_NEAR * TN_NEAR), TN_FAR * TN_FAR, far_even);
    y[3] = tn_plus_times(tn_plus_times(m[5], TN_NEAR * TN_NEAR * TN_NEAR, near_odd), TN_FAR * TN_FAR * TN_FAR, far_odd);
}

/* A tile's image, and its first row and column of results. Tiles count on through the batch. */
typedef struct {
    tn_size image, y, x;
} tn_corner;

TN_INLINE tn_corner tn_winograd_corner(const tn_winograd *g, tn_size tile) {
    const tn_size across = tn_parts(g->window.width.output, g->size), down = tn_parts(g->window.height.output, g->size);
    const tn_corner at = {tile / across / down, tile / across % down * g->size, tile % across * g->size};
    return at;
}

TN_INLINE void tn_winograd_input_vector(const tn_winograd *g, tn_corner at, const float *x, float *to, int lanes) {
    const tn_window *const w = &g->window;
    const int side = g->size + 2;
    tn_vec half[6][6], d[6], v[6];
    for (int i = 0; i < side; i++) {
        const tn_size y = at.y + i - w->height.before, left = at.x - w->width.before;
        const tn_size line = (at.image * w->height.input + y) * w->width.input + left;
        TN_UNROLL
        for (int j = 0; j < side; j++) {
            const int is_inside = (size_t)y < (size_t)w->height.input && (size_t)(left + j) < (size_t)w->width.input;
            d[j] = is_inside ? tn_load(x + (line + j) * w->channels, 1, lanes) : tn_splat(0);
        }
        tn_winograd_spread(g->size, d, v);
        TN_UNROLL
        for (int j = 0; j < side; j++) half[j][i] = v[j];
    }
    for (int j = 0; j < side; j++) {
        tn_winograd_spread(g->size, half[j], v);
        TN_UNROLL
        for (int i = 0; i < side; i++) tn_store(to + (j * side + i) * g->input_step, 1, lanes, v[i]);
    }
}

TN_INLINE void tn_winograd_input(const tn_winograd *g, tn_size tile, const float *x, float *to) {
    const tn_corner at = tn_winograd_corner(g, tile);
    TN_EACH_VECTOR(g->window.channels, tn_winograd_input_vector(g, at, x + column, to + column, lanes));
}

TN_INLINE void tn_winograd_output_vector(const tn_winograd *g, tn_corner at, const float *products, tn_size column,
                                         int lanes, tn_epilogue epilogue, const tn_tensors *tensors) {
    const tn_size height = g->window.height.output, width = g->window.width.output;
    const int side = g->size + 2;
    tn_vec half[4][6], m[6], y[4];
    for (int j = 0; j < side; j++) {
        TN_UNROLL
        for (int i = 0; i < side; i++) m[i] = tn_load(products + (j * side + i) * g->product_step + column, 1, lanes);
        tn_winograd_gather(g->size, m, y);
        TN_UNROLL
        for (int i = 0; i < g->size; i++) half[i][j] = y[i];
    }
    for (int i = 0; i < g->size && at.y + i < height; i++) {
        tn_winograd_gather(g->size, half[i], y);
        TN_UNROLL
        for (int j = 0; j < g->size; j++)
            if (width % g->size == 0 || at.x + j < width)
                epilogue(tensors, y[j], (size_t)((at.image * height + at.y + i) * width + at.x + j), column, lanes);
    }
}

TN_INLINE void tn_winograd_output(const tn_winograd *g, tn_size tile, const float *products, tn_epilogue epilogue,
                                  const tn_tensors *tensors) {
    const tn_corner at = tn_winograd_corner(g, tile);
    TN_EACH_VECTOR(g->filters, tn_winograd_output_vector(g, at, products, column, lanes, epilogue, tensors));
}
