#pragma once
/* Pooling. Padding takes no part. */

#include "epilogue.h"
#include "functions_f32.h"
#include "window.h"

typedef enum { TN_POOL_MAX, TN_POOL_AVERAGE, TN_POOL_L2 } tn_pool_kind;

/* The pixels under one window. */
typedef struct {
    tn_size image, count;
    tn_reach z, y, x;
} tn_patch;

TN_INLINE tn_patch tn_patch_at(const tn_window *w, tn_size pixel) {
    const tn_size row = pixel / w->width.output, plane = row / w->height.output;
    tn_patch p;
    p.image = plane / w->depth.output;
    p.z = tn_reach_at(&w->depth, plane % w->depth.output);
    p.y = tn_reach_at(&w->height, row % w->height.output);
    p.x = tn_reach_at(&w->width, pixel % w->width.output);
    p.count = p.z.count * p.y.count * p.x.count;
    return p;
}

/* Runs the statement that follows with `at` as the offset of each pixel in a patch. */
#define TN_EACH_PIXEL(w, p)                                                                              \
    for (tn_size z = p.z.first; z < p.z.end; z += w->depth.dilation)                                     \
        for (tn_size y = p.y.first; y < p.y.end; y += w->height.dilation)                                \
            for (tn_size line = ((p.image * w->depth.input + z) * w->height.input + y) * w->width.input, \
                         at = (line + p.x.first) * w->channels;                                          \
                 at < (line + p.x.end) * w->channels; at += w->width.dilation * w->channels)

TN_INLINE tn_vec tn_pool_f32_vector(const tn_window *w, tn_pool_kind kind, tn_patch p, const float *x, int lanes) {
    tn_vec joined = tn_splat(kind == TN_POOL_MAX ? -INFINITY : 0);
    TN_EACH_PIXEL(w, p) {
        const tn_vec next = tn_load(x + at, 1, lanes);
        joined = kind == TN_POOL_MAX ? tn_max(joined, next) : joined + (kind == TN_POOL_L2 ? next * next : next);
    }
    if (kind != TN_POOL_MAX) joined /= (float)tn_most(p.count, 1);
    return kind == TN_POOL_L2 ? tn_sqrt(joined) : joined;
}

TN_INLINE void tn_pool_f32(const tn_window *w, tn_pool_kind kind, tn_size pixel, const float *x, tn_epilogue epilogue,
                           const tn_tensors *tensors) {
    const tn_patch p = tn_patch_at(w, pixel);
    TN_EACH_VECTOR(w->channels,
                   epilogue(tensors, tn_pool_f32_vector(w, kind, p, x + column, lanes), (size_t)pixel, column, lanes));
}

/* Joins one more pixel. With `is_packed`, each lane holds four signed bytes. */
TN_INLINE tn_ivec tn_join_pixel(tn_pool_kind kind, tn_ivec joined, const char *x, tn_type type, int is_packed,
                                int lanes) {
#ifdef tn_max_i8x4
    if (is_packed) return tn_max_i8x4(joined, tn_word_at(x));
#endif
    const tn_ivec next = tn_iload(x, type, 1, lanes);
    return (void)is_packed, kind == TN_POOL_MAX ? tn_imax(joined, next) : joined + next;
}

TN_INLINE tn_ivec tn_join_patch(const tn_window *w, tn_pool_kind kind, tn_patch p, const char *x, tn_type type,
                                int32_t start, int is_packed, int lanes) {
    const tn_size pixel_bytes = w->channels * tn_bytes(type), line_bytes = w->width.input * pixel_bytes;
    const tn_size taps = w->height.taps * w->width.taps;
    tn_ivec joined = tn_isplat(start);
    if (w->depth.input > 1 || tn_is_padded(&w->depth) || tn_is_padded(&w->height) || tn_is_padded(&w->width)) {
        TN_EACH_PIXEL(w, p) joined = tn_join_pixel(kind, joined, x + at * tn_bytes(type), type, is_packed, lanes);
        return joined;
    }
    /* Without padding the loops have fixed lengths: a small window is straight-line code, and a large one's rows are.
     */
    const tn_size run = taps <= 9 ? taps : w->width.taps <= 16 ? w->width.taps : 1;
    x += (p.image * w->height.input + p.y.first) * line_bytes + p.x.first * pixel_bytes;
    for (tn_size row = 0; row < w->height.taps; row += tn_parts(run, w->width.taps))
        for (tn_size column = 0; column < w->width.taps; column += run) {
            TN_UNROLL
            for (tn_size tap = 0; tap < run; tap++) {
                const char *const pixel = x + (row + tap / w->width.taps) * w->height.dilation * line_bytes +
                                          (column + tap % w->width.taps) * w->width.dilation * pixel_bytes;
                joined = tn_join_pixel(kind, joined, pixel, type, is_packed, lanes);
            }
        }
    return joined;
}

/* An average's ties go away from 0, and not from the zero point. */
TN_INLINE tn_ivec tn_pool_quantized_vector(const tn_window *w, tn_pool_kind kind, tn_patch p, const char *x,
                                           tn_type type, int32_t lowest, int lanes) {
    const int32_t count = (int32_t)tn_most(p.count, 1);
    const tn_ivec joined = tn_join_patch(w, kind, p, x, type, kind == TN_POOL_MAX ? lowest : 0, 0, lanes);
    return kind == TN_POOL_MAX ? joined : tn_iselect(joined < 0, joined - count / 2, joined + count / 2) / count;
}

TN_INLINE void tn_pool_quantized(const tn_window *w, tn_pool_kind kind, tn_size pixel, const void *x, tn_type type,
                                 int32_t lowest, tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_patch p = tn_patch_at(w, pixel);
    tn_size first = 0;
#ifdef tn_max_i8x4
    if (kind == TN_POOL_MAX && type == TN_I8) first = w->channels / 4 * 4;
    for (tn_size column = 0; column < first; column += 4) {
        const tn_ivec four = tn_join_patch(w, kind, p, (const char *)x + column, type, TN_TOP_BITS, 1, 1);
        TN_UNROLL
        for (int byte = 0; byte < 4; byte++) epilogue(tensors, tn_byte_of(four, byte), (size_t)pixel, column + byte, 1);
    }
#endif
    TN_EACH_VECTOR(w->channels - first, {
        const char *const channel = (const char *)x + (first + column) * tn_bytes(type);
        epilogue(tensors, tn_pool_quantized_vector(w, kind, p, channel, type, lowest, lanes), (size_t)pixel,
                 first + column, lanes);
    });
}
