#pragma once
/* Arithmetic on 64-bit integers that wraps, where C's would be undefined. No divisor is zero. */

#include "element.h"

TN_INLINE int64_t tn_int_add(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
TN_INLINE int64_t tn_int_sub(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
TN_INLINE int64_t tn_int_mul(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
TN_INLINE int64_t tn_int_min(int64_t a, int64_t b) { return a < b ? a : b; }
TN_INLINE int64_t tn_int_max(int64_t a, int64_t b) { return a > b ? a : b; }
TN_INLINE int64_t tn_int_and(int64_t a, int64_t b) { return a & b; }
TN_INLINE int64_t tn_int_or(int64_t a, int64_t b) { return a | b; }
TN_INLINE int64_t tn_int_xor(int64_t a, int64_t b) { return a ^ b; }
TN_INLINE int64_t tn_int_not(int64_t a) { return !a; }
TN_INLINE int64_t tn_int_neg(int64_t a) { return tn_int_sub(0, a); }
TN_INLINE int64_t tn_int_abs(int64_t a) { return a < 0 ? tn_int_neg(a) : a; }
TN_INLINE int64_t tn_int_sign(int64_t a) { return (a > 0) - (a < 0); }
TN_INLINE int64_t tn_int_square(int64_t a) { return tn_int_mul(a, a); }
TN_INLINE int64_t tn_int_squared_difference(int64_t a, int64_t b) { return tn_int_square(tn_int_sub(a, b)); }
TN_INLINE int64_t tn_int_prelu(int64_t a, int64_t b) { return a < 0 ? tn_int_mul(a, b) : a; }
TN_INLINE int64_t tn_int_shift_left(int64_t a, int64_t b) { return b < 0 || b > 63 ? 0 : (int64_t)((uint64_t)a << b); }
TN_INLINE int64_t tn_int_shift_right(int64_t a, int64_t b) { return a >> (b < 0 || b > 63 ? 63 : b); }
TN_INLINE int64_t tn_int_broadcast(int64_t a, int64_t b) { return a == 1 ? b : a; }
TN_INLINE int64_t tn_int_div(int64_t a, int64_t b) { return b == -1 ? tn_int_neg(a) : a / b; }

TN_INLINE int64_t tn_int_floor_div(int64_t a, int64_t b) {
    return b == -1 ? tn_int_neg(a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

TN_INLINE int64_t tn_int_floor_mod(int64_t a, int64_t b) {
    return tn_int_sub(a, tn_int_mul(tn_int_floor_div(a, b), b));
}

TN_INLINE int64_t tn_int_pow(int64_t base, int64_t exponent) {
    int64_t result = 1;
    if (exponent < 0 || exponent > UINT32_MAX) return base != 1 && base != -1 ? 0 : exponent & 1 ? base : 1;
    for (; exponent; exponent >>= 1, base = tn_int_square(base))
        if (exponent & 1) result = tn_int_mul(result, base);
    return result;
}
