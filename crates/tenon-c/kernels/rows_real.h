#pragma once
/* Ops that scale a row of floats by something of the whole row. The result may be written over the operand. */

#include "reduce.h"

/* The softmax of `beta * x`. */
TN_INLINE void tn_softmax(tn_size count, float beta, const float *x, float *y) {
    const float peak = beta * tn_join_row(beta < 0 ? TN_MIN_OF : TN_MAX_OF, x, count, 0);
    TN_EACH_VECTOR(count, tn_store(y + column, 1, lanes, tn_exp(tn_load(x + column, 1, lanes) * beta - peak)));
    const float gain = 1 / tn_join_row(TN_SUM_OF, y, count, 0);
    TN_EACH_VECTOR(count, tn_store(y + column, 1, lanes, tn_load(y + column, 1, lanes) * gain));
}

TN_INLINE void tn_log_softmax(tn_size count, const float *x, float *y) {
    const float peak = tn_join_row(TN_MAX_OF, x, count, 0);
    tn_vec sums = tn_splat(0);
    TN_EACH_VECTOR(count, sums += tn_select(tn_lane_numbers() < lanes, tn_exp(tn_load(x + column, 1, lanes) - peak), tn_splat(0)));
    const float log_sum = logf(tn_join_lanes(TN_SUM_OF, sums));
    TN_EACH_VECTOR(count, tn_store(y + column, 1, lanes, tn_load(x + column, 1, lanes) - peak - log_sum));
}

typedef enum { TN_NORM_STANDARDIZE, TN_NORM_RMS, TN_NORM_L2 } tn_norm;

TN_INLINE void tn_normalize(tn_norm kind, float epsilon, tn_size row, tn_size count, const float *rows, tn_finish finish,
                            const tn_tensors *tensors) {
    const float *const x = rows + row * count;
    const float mean = kind == TN_NORM_STANDARDIZE ? tn_join_row(TN_SUM_OF, x, count, 0) / (float)count : 0;
    const float squares = tn_join_row(TN_SQUARES_OF, x, count, mean);
    const float gain = 1 / (kind == TN_NORM_L2 ? fmaxf(sqrtf(squares), epsilon) : sqrtf(squares / (float)count + epsilon));
    TN_EACH_VECTOR(count, finish(tensors, (tn_load(x + column, 1, lanes) - mean) * gain, (size_t)row, column, lanes));
}

/* This one needs a result of its own. */
TN_INLINE void tn_lrn(tn_size count, tn_size radius, float bias, float alpha, float beta, const float *x, float *y) {
    for (tn_size i = 0; i < count; i++) {
        float squares = 0;
        for (tn_size near = tn_most(i - radius, 0); near <= tn_least(i + radius, count - 1); near++) squares += x[near] * x[near];
        y[i] = x[i] * powf(bias + alpha * squares, -beta);
    }
}
