#pragma once
/* Single elements of any type. The type is a constant, so each switch folds away. */

#include "base.h"

typedef enum { TN_BOOL, TN_I8, TN_U8, TN_I16, TN_U16, TN_I32, TN_U32, TN_I64, TN_F16, TN_F32 } tn_type;

TN_INLINE tn_size tn_bytes(tn_type type) {
    return type <= TN_U8 ? 1 : type <= TN_U16 || type == TN_F16 ? 2 : type == TN_I64 ? 8 : 4;
}

/* The range of an 8-bit or 16-bit integer. */
TN_INLINE int32_t tn_lowest(tn_type type) { return type == TN_I8 ? INT8_MIN : type == TN_I16 ? INT16_MIN : 0; }
TN_INLINE int32_t tn_highest(tn_type type) { return tn_lowest(type) + (tn_bytes(type) == 1 ? UINT8_MAX : UINT16_MAX); }

TN_INLINE int64_t tn_get(const void *data, tn_type type, tn_size at) {
    switch (type) {
    case TN_I8: return ((const int8_t *)data)[at];
    case TN_I16: return ((const int16_t *)data)[at];
    case TN_U16: return ((const uint16_t *)data)[at];
    case TN_I32: return ((const int32_t *)data)[at];
    case TN_U32: return ((const uint32_t *)data)[at];
    case TN_I64: return ((const int64_t *)data)[at];
    default: return ((const uint8_t *)data)[at];
    }
}

/* Wraps what does not fit. */
TN_INLINE void tn_put(void *data, tn_type type, tn_size at, int64_t value) {
    switch (tn_bytes(type)) {
    case 1: ((uint8_t *)data)[at] = (uint8_t)value; break;
    case 2: ((uint16_t *)data)[at] = (uint16_t)value; break;
    case 4: ((uint32_t *)data)[at] = (uint32_t)value; break;
    default: ((int64_t *)data)[at] = value;
    }
}

TN_INLINE int64_t tn_bounded(int64_t x, int64_t low, int64_t high) { return x < low ? low : x > high ? high : x; }

/* Towards zero and saturating. NaN gives 0. */
TN_INLINE int64_t tn_truncated(double x, int64_t low, int64_t high) {
    return x != x ? 0 : x <= (double)low ? low : x >= (double)high ? high : (int64_t)x;
}
