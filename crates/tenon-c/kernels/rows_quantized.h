#pragma once
/* Softmax and the L2 norm of a quantized row, bit for bit as in LiteRT. The result may be written over the operand. */

#include "curve.h"
#include "fixed_point.h"

typedef struct {
    tn_size count;
    tn_type type, result_type;
    int32_t zero, result_zero, lowest, highest;
} tn_row;

TN_INLINE int32_t tn_element(const tn_row *r, const void *x, tn_size at) { return (int32_t)tn_get(x, r->type, at); }

TN_INLINE void tn_put_steps(const tn_row *r, void *y, tn_size at, int64_t steps) {
    tn_put(y, r->result_type, at, tn_bounded(steps + r->result_zero, r->lowest, r->highest));
}

TN_INLINE int32_t tn_peak(const tn_row *r, const void *x) {
    int32_t peak = INT32_MIN;
    for (tn_size i = 0; i < r->count; i++) peak = tn_element(r, x, i) > peak ? tn_element(r, x, i) : peak;
    return peak;
}

/* In Q12.19. `exps` and `logits` are indexed by how far a value lies below the peak. */
TN_INLINE int32_t tn_sum_exps(const tn_row *r, const void *x, int32_t peak, const int32_t *exps) {
    int64_t sum = 0;
    for (tn_size i = 0; i < r->count; i++) sum += tn_q_right(exps[peak - tn_element(r, x, i)], 12);
    return tn_saturated(sum);
}

TN_INLINE void tn_softmax8(const tn_row *r, const void *x, void *y, const int32_t *exps) {
    const int32_t peak = tn_peak(r, x), sum = tn_sum_exps(r, x, peak, exps);
    const int headroom = tn_leading_zeros(sum),
              shift = 43 - (int)tn_least(headroom, 12) - (r->result_type == TN_I16 ? 16 : 8);
    const int32_t reciprocal = tn_q_one_over_one_plus((int32_t)((uint32_t)sum << (headroom & 31) & INT32_MAX));
    for (tn_size i = 0; i < r->count; i++)
        tn_put_steps(r, y, i,
                     tn_q_right(tn_q_mul(reciprocal, exps[peak - tn_element(r, x, i)]), shift) + r->lowest -
                         r->result_zero);
}

TN_INLINE void tn_log_softmax8(const tn_row *r, const void *x, void *y, const int32_t *exps, const int32_t *logits) {
    const int32_t peak = tn_peak(r, x), sum = tn_sum_exps(r, x, peak, exps),
                  log_sum = tn_q_log(sum > 0x80000 ? sum : 0x80000);
    for (tn_size i = 0; i < r->count; i++)
        tn_put_steps(r, y, i, tn_q_right(tn_saturated((int64_t)logits[peak - tn_element(r, x, i)] - log_sum), 22));
}

TN_INLINE void tn_softmax16(const tn_row *r, const void *x, int16_t *y, int32_t mantissa, int shift,
                            const int16_t *exp_knots, const int16_t *reciprocal_knots) {
    const int32_t peak = tn_peak(r, x);
    int64_t sum = 0;
    for (tn_size i = 0; i < r->count; i++)
        sum += y[i] = (int16_t)tn_between_knots(
            tn_short((int64_t)tn_q_rescale(tn_element(r, x, i) - peak, mantissa, shift) + 32767), exp_knots);
    sum = tn_bounded(sum, 2, INT32_MAX);
    const int headroom = tn_leading_zeros((int32_t)sum);
    const int64_t reciprocal =
        tn_between_knots(tn_short((((sum << (headroom - 1)) + 0x2000) >> 14) - 0x18000), reciprocal_knots);
    for (tn_size i = 0; i < r->count; i++)
        y[i] =
            (int16_t)tn_bounded((y[i] * reciprocal + (INT64_C(1) << (30 - headroom))) >> (31 - headroom), 0, INT16_MAX);
}

TN_INLINE void tn_l2_normalize8(const tn_row *r, const void *x, void *y) {
    int64_t squares = 0;
    int shift;
    for (tn_size i = 0; i < r->count; i++) squares += (tn_element(r, x, i) - r->zero) * (tn_element(r, x, i) - r->zero);
    const int32_t mantissa = tn_q_inverse_sqrt(tn_saturated(squares), &shift);
    for (tn_size i = 0; i < r->count; i++) {
        const int32_t steps = tn_element(r, x, i) - r->zero;
        tn_put_steps(r, y, i,
                     r->type == TN_U8 ? tn_q_rescale(steps * 128, mantissa, shift)
                                      : tn_q_rescale(steps, mantissa, shift + 7));
    }
}
