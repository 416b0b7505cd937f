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

/* An average's ties go away from 0, and not from the zero point. */
TN_INLINE tn_ivec tn_pool_quantized_vector(const tn_window *w, tn_pool_kind kind, tn_patch p, const char *x,
                                           tn_type type, int32_t lowest, int lanes) {
    const int32_t count = (int32_t)tn_most(p.count, 1);
    tn_ivec joined = tn_isplat(kind == TN_POOL_MAX ? lowest : 0);
    TN_EACH_PIXEL(w, p) {
        const tn_ivec next = tn_iload(x + at * tn_bytes(type), type, 1, lanes);
        joined = kind == TN_POOL_MAX ? tn_imax(joined, next) : joined + next;
    }
    return kind == TN_POOL_MAX ? joined : tn_iselect(joined < 0, joined - count / 2, joined + count / 2) / count;
}

TN_INLINE void tn_pool_quantized(const tn_window *w, tn_pool_kind kind, tn_size pixel, const void *x, tn_type type,
                                 int32_t lowest, tn_iepilogue epilogue, const tn_tensors *tensors) {
    const tn_patch p = tn_patch_at(w, pixel);
    TN_EACH_VECTOR(w->channels, {
        const char *const channel = (const char *)x + column * tn_bytes(type);
        epilogue(tensors, tn_pool_quantized_vector(w, kind, p, channel, type, lowest, lanes), (size_t)pixel, column,
                 lanes);
    });
}
