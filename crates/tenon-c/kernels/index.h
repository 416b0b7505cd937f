#pragma once
/* Reading and writing at positions that a tensor gives. An index outside its axis ends the run. */

#include "integer.h"

/* From [batches, outer, length, slice] by indices [batches, count]. A slice is so many bytes. */
TN_INLINE int tn_gather(tn_size batches, tn_size outer, tn_size length, tn_size count, tn_size slice, const void *x,
                        const void *indices, tn_type index_type, void *y) {
    for (tn_size row = 0; row < batches * outer; row++)
        for (tn_size i = 0; i < count; i++) {
            const int64_t index = tn_get(indices, index_type, row / outer * count + i);
            if (index < 0 || index >= length) return TN_BAD_INDEX;
            tn_copy((char *)y + (row * count + i) * slice, (const char *)x + (row * length + (tn_size)index) * slice,
                    (size_t)slice);
        }
    return TN_DONE;
}

/* The number of the slice that one row of indices names, or -1. */
TN_INLINE tn_size tn_slice_number(const void *indices, tn_type index_type, tn_size row, int depth,
                                  const tn_size *lengths) {
    tn_size number = 0;
    for (int axis = 0; axis < depth; axis++) {
        const int64_t index = tn_get(indices, index_type, row * depth + axis);
        if (index < 0 || index >= lengths[axis]) return -1;
        number = number * lengths[axis] + (tn_size)index;
    }
    return number;
}

TN_INLINE int tn_gather_nd(tn_size rows, int depth, const tn_size *lengths, tn_size slice, const void *x,
                           const void *indices, tn_type index_type, void *y) {
    for (tn_size row = 0; row < rows; row++) {
        const tn_size number = tn_slice_number(indices, index_type, row, depth, lengths);
        if (number < 0) return TN_BAD_INDEX;
        tn_copy((char *)y + row * slice, (const char *)x + number * slice, (size_t)slice);
    }
    return TN_DONE;
}

typedef enum { TN_COMBINE_REPLACE, TN_COMBINE_ADD, TN_COMBINE_MUL, TN_COMBINE_MIN, TN_COMBINE_MAX } tn_combine;

TN_INLINE void tn_combine_element(tn_combine kind, tn_type type, void *y, tn_size to, const void *updates,
                                  tn_size from) {
    if (type == TN_F32) {
        const float old = ((float *)y)[to], update = ((const float *)updates)[from];
        const int keeps = old != old || (kind == TN_COMBINE_MIN ? old < update : old > update);
        ((float *)y)[to] = kind == TN_COMBINE_ADD   ? old + update
                           : kind == TN_COMBINE_MUL ? old * update
                           : keeps                  ? old
                                                    : update;
        return;
    }
    const int64_t old = tn_get(y, type, to), update = tn_get(updates, type, from);
    tn_put(y, type, to,
           kind == TN_COMBINE_ADD   ? tn_int_add(old, update)
           : kind == TN_COMBINE_MUL ? tn_int_mul(old, update)
           : kind == TN_COMBINE_MIN ? tn_int_min(old, update)
                                    : tn_int_max(old, update));
}

/* Changes `y` in place. A slice is so many elements. */
TN_INLINE int tn_scatter_nd(tn_combine kind, tn_size rows, int depth, const tn_size *lengths, tn_size slice,
                            const void *updates, tn_type type, const void *indices, tn_type index_type, void *y) {
    const tn_size bytes = slice * tn_bytes(type);
    for (tn_size row = 0; row < rows; row++) {
        const tn_size number = tn_slice_number(indices, index_type, row, depth, lengths);
        if (number < 0) return TN_BAD_INDEX;
        if (kind == TN_COMBINE_REPLACE)
            tn_copy((char *)y + number * bytes, (const char *)updates + row * bytes, (size_t)bytes);
        else
            for (tn_size i = 0; i < slice; i++)
                tn_combine_element(kind, type, y, number * slice + i, updates, row * slice + i);
    }
    return TN_DONE;
}
