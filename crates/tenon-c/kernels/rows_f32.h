#pragma once
/* Ops that scale a row of floats by something of the whole row. The result may be written over the operand. */

#include "reduce.h"

/* Each pass over a row waits for the one before, so a few rows go through each pass together. */
#define TN_ROWS 8

/* The softmax of `beta * x`. */
TN_INLINE void tn_softmax(tn_size rows, tn_size count, float beta, const float *x, float *y) {
    float of_row[TN_ROWS];
    for (tn_size row = 0; row < rows; row++)
        of_row[row] = beta * tn_join_row(beta < 0 ? TN_MIN_OF : TN_MAX_OF, x + row * count, count, 0);
    for (tn_size row = 0; row < rows; row++) {
        const float peak = of_row[row];
        tn_vec sums = tn_splat(0);
        TN_EACH_VECTOR(count, {
            const tn_vec exps = tn_exp(tn_load(x + row * count + column, 1, lanes) * beta - peak);
            tn_store(y + row * count + column, 1, lanes, exps);
            sums += tn_select(tn_lane_numbers() < lanes, exps, tn_splat(0));
        });
        of_row[row] = 1 / tn_join_lanes(TN_SUM_OF, sums);
    }
    for (tn_size row = 0; row < rows; row++) {
        const float gain = of_row[row];
        TN_EACH_VECTOR(
            count, tn_store(y + row * count + column, 1, lanes, tn_load(y + row * count + column, 1, lanes) * gain));
    }
}

TN_INLINE void tn_log_softmax(tn_size count, const float *x, float *y) {
    const float peak = tn_join_row(TN_MAX_OF, x, count, 0);
    tn_vec sums = tn_splat(0);
    TN_EACH_VECTOR(
        count, sums += tn_select(tn_lane_numbers() < lanes, tn_exp(tn_load(x + column, 1, lanes) - peak), tn_splat(0)));
    const float log_sum = logf(tn_join_lanes(TN_SUM_OF, sums));
    TN_EACH_VECTOR(count, tn_store(y + column, 1, lanes, tn_load(x + column, 1, lanes) - peak - log_sum));
}

typedef enum { TN_NORM_STANDARDIZE, TN_NORM_RMS, TN_NORM_L2 } tn_norm;

TN_INLINE void tn_normalize(tn_norm kind, float epsilon, tn_size first, tn_size rows, tn_size count, const float *x,
                            tn_epilogue epilogue, const tn_tensors *tensors) {
    float means[TN_ROWS], gains[TN_ROWS];
    x += first * count;
    for (tn_size row = 0; row < rows; row++)
        means[row] = kind == TN_NORM_STANDARDIZE ? tn_join_row(TN_SUM_OF, x + row * count, count, 0) / (float)count : 0;
    for (tn_size row = 0; row < rows; row++) {
        const float squares = tn_join_row(TN_SQUARES_OF, x + row * count, count, means[row]);
        gains[row] =
            1 / (kind == TN_NORM_L2 ? fmaxf(sqrtf(squares), epsilon) : sqrtf(squares / (float)count + epsilon));
    }
    for (tn_size row = 0; row < rows; row++) {
        const float mean = means[row], gain = gains[row];
        TN_EACH_VECTOR(count, epilogue(tensors, (tn_load(x + row * count + column, 1, lanes) - mean) * gain,
                                       (size_t)(first + row), column, lanes));
    }
}

/* This one needs a result of its own. */
TN_INLINE void tn_lrn(tn_size count, tn_size radius, float bias, float alpha, float beta, const float *x, float *y) {
    for (tn_size i = 0; i < count; i++) {
        float squares = 0;
        for (tn_size near = tn_most(i - radius, 0); near <= tn_least(i + radius, count - 1); near++)
            squares += x[near] * x[near];
        y[i] = x[i] * powf(bias + alpha * squares, -beta);
    }
}
