#pragma once
/* Resizing. A table for each axis gives each new position three words: the two pixels that it lies between, and the
   weight of the second. The weight is a float's bits, or for signed values a number of 1024ths. */

#include "epilogue.h"

typedef struct {
    tn_size height, width, new_height, new_width, channels;
    tn_type type;
} tn_resize;

/* Where a new pixel's neighbours start: top left, bottom left, top right and bottom right. */
typedef struct {
    tn_size at[4];
    int32_t down, right;
} tn_neighbours;

TN_INLINE tn_neighbours tn_neighbours_of(const tn_resize *r, tn_size pixel, const int32_t *rows,
                                         const int32_t *columns) {
    const tn_size row = pixel / r->new_width, top = row / r->new_height * r->height;
    const int32_t *const y = rows + 3 * (row % r->new_height), *const x = columns + 3 * (pixel % r->new_width);
    tn_neighbours n = {{0}, y[2], x[2]};
    TN_UNROLL
    for (int corner = 0; corner < 4; corner++)
        n.at[corner] = ((top + y[corner & 1]) * r->width + x[corner >> 1]) * r->channels;
    return n;
}

TN_INLINE void tn_resize_f32(const tn_resize *r, int blends, tn_size pixel, const float *x, const int32_t *rows,
                             const int32_t *columns, tn_epilogue epilogue, const tn_tensors *tensors) {
    const tn_neighbours n = tn_neighbours_of(r, pixel, rows, columns);
    const tn_vec down = tn_of_bits(tn_isplat(n.down)), right = tn_of_bits(tn_isplat(n.right));
    const tn_vec up = 1.0f - down, left = 1.0f - right;
    const tn_vec weights[4] = {up * left, down * left, up * right, down * right};
    TN_EACH_VECTOR(r->channels, {
        tn_vec sum = tn_load(x + n.at[0] + column, 1, lanes);
        if (blends) {
            sum *= weights[0];
            TN_UNROLL
            for (int corner = 1; corner < 4; corner++)
                sum = tn_fma(tn_load(x + n.at[corner] + column, 1, lanes), weights[corner], sum);
        }
        epilogue(tensors, sum, (size_t)pixel, column, lanes);
    });
}

TN_INLINE void tn_resize_nearest(const tn_resize *r, tn_size pixel, const void *x, const int32_t *rows,
                                 const int32_t *columns, void *y) {
    const tn_size bytes = tn_bytes(r->type), from = tn_neighbours_of(r, pixel, rows, columns).at[0];
    tn_copy((char *)y + pixel * r->channels * bytes, (const char *)x + from * bytes, (size_t)(r->channels * bytes));
}

/* LiteRT blends uint8 in floats, and signed values in fixed point. */
TN_INLINE void tn_resize_quantized(const tn_resize *r, tn_size pixel, const void *x, const int32_t *rows,
                                   const int32_t *columns, void *y) {
    const tn_neighbours n = tn_neighbours_of(r, pixel, rows, columns);
    float down, right;
    tn_copy(&down, &n.down, sizeof down);
    tn_copy(&right, &n.right, sizeof right);
    for (tn_size channel = 0; channel < r->channels; channel++) {
        float real = 0;
        int64_t fixed = 0;
        TN_UNROLL
        for (int corner = 0; corner < 4; corner++) {
            const int64_t value = tn_get(x, r->type, n.at[corner] + channel);
            if (r->type == TN_U8)
                real += tn_rounded((float)value * (corner & 1 ? down : 1 - down) * (corner >> 1 ? right : 1 - right));
            else fixed += value * (corner & 1 ? n.down : 1024 - n.down) * (corner >> 1 ? n.right : 1024 - n.right);
        }
        tn_put(y, r->type, pixel * r->channels + channel,
               r->type == TN_U8 ? tn_truncated(real + 0.5f, 0, 255)
                                : (fixed + (fixed < 0 ? -0x80000 : 0x80000)) / 0x100000);
    }
}
