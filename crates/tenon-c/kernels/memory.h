#pragma once
/* Loads and stores of the first `lanes` lanes of a vector, from elements that lie `stride` apart. */

#include "vector.h"

TN_INLINE tn_vec tn_load(const float *data, tn_size stride, int lanes) {
    tn_vec x = tn_splat(0);
    if (stride == 0 || TN_LANES == 1) return tn_splat(*data);
    if (stride == 1 && lanes == TN_LANES) return *(const tn_unaligned *)data;
    if (stride == 1 && tn_try_load(&x, data, lanes)) return x;
    for (int lane = 0; lane < lanes; lane++) TN_LANE(x, lane) = data[lane * stride];
    return x;
}

TN_INLINE void tn_store(float *data, tn_size stride, int lanes, tn_vec x) {
    if (TN_LANES == 1 || (stride == 1 && lanes == TN_LANES)) *(tn_unaligned *)data = x;
    else if (stride != 1 || !tn_try_store(data, lanes, x))
        for (int lane = 0; lane < lanes; lane++) data[lane * stride] = TN_LANE(x, lane);
}

/* Widens integers of up to 32 bits. */
TN_INLINE tn_ivec tn_iload(const void *data, tn_type type, tn_size stride, int lanes) {
    tn_ivec x = tn_isplat(0);
    if (stride == 0 || TN_LANES == 1) return tn_isplat((int32_t)tn_get(data, type, 0));
    if (stride == 1 && lanes == TN_LANES && type == TN_I32) return *(const tn_iunaligned *)data;
    if (stride == 1 && tn_try_iload(&x, data, type, lanes)) return x;
    for (int lane = 0; lane < lanes; lane++) TN_LANE(x, lane) = (int32_t)tn_get(data, type, lane * stride);
    return x;
}

/* Neighbouring integers that never change. */
TN_INLINE tn_ivec tn_iload_constant(const void *data, tn_type type, int lanes) {
    tn_ivec x = tn_isplat(0);
    return tn_try_iload_constant(&x, data, type, lanes) ? x : tn_iload(data, type, 1, lanes);
}

/* Keeps the low bits of each lane. */
TN_INLINE void tn_istore(void *data, tn_type type, tn_size stride, int lanes, tn_ivec x) {
    if (stride == 1 && tn_try_istore(data, type, lanes, x)) return;
    for (int lane = 0; lane < (TN_LANES == 1 ? 1 : lanes); lane++) tn_put(data, type, lane * stride, TN_LANE(x, lane));
}
