#pragma once
/* Reductions and running sums along the middle axis of [outer, count, inner]. */

#include "epilogue.h"
#include "integer.h"
#include "functions_f32.h"

typedef enum { TN_SUM_OF, TN_MEAN_OF, TN_PROD_OF, TN_MIN_OF, TN_MAX_OF, TN_SQUARES_OF } tn_reduction;

TN_INLINE tn_vec tn_neutral(tn_reduction kind) {
    return tn_splat(kind == TN_PROD_OF ? 1 : kind == TN_MIN_OF ? INFINITY : kind == TN_MAX_OF ? -INFINITY : 0);
}

TN_INLINE tn_vec tn_join(tn_reduction kind, tn_vec a, tn_vec b) {
    return kind == TN_PROD_OF ? a * b : kind == TN_MIN_OF ? tn_min(a, b) : kind == TN_MAX_OF ? tn_max(a, b) : a + b;
}

/* Squares are those of the distances from `centre`. */
TN_INLINE tn_vec tn_summand(tn_reduction kind, tn_vec x, float centre) {
    return kind == TN_SQUARES_OF ? tn_square(x - centre) : x;
}

/* Joins `count` vectors that lie `step` apart. Two chains hide latency, and blocks keep a long sum accurate. */
TN_INLINE tn_vec tn_join_vectors(tn_reduction kind, const float *x, tn_size count, tn_size step, int lanes,
                                 float centre) {
    tn_vec total = tn_neutral(kind);
    for (tn_size start = 0; start < count - 1; start += 512) {
        tn_vec even = tn_neutral(kind), odd = even;
        for (tn_size i = start; i < tn_least(start + 512, count - 1); i += 2) {
            even = tn_join(kind, even, tn_summand(kind, tn_load(x + i * step, 1, lanes), centre));
            odd = tn_join(kind, odd, tn_summand(kind, tn_load(x + (i + 1) * step, 1, lanes), centre));
        }
        total = tn_join(kind, total, tn_join(kind, even, odd));
    }
    return count % 2 ? tn_join(kind, total, tn_summand(kind, tn_load(x + (count - 1) * step, 1, lanes), centre))
                     : total;
}

/* Each lane's number. */
TN_INLINE tn_ivec tn_lane_numbers(void) {
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return tn_iload(numbers, TN_I32, 1, TN_LANES);
}

/* Joins all lanes. */
TN_INLINE float tn_join_lanes(tn_reduction kind, tn_vec x) {
    TN_UNROLL
    for (int distance = TN_LANES / 2; distance > 0; distance /= 2)
        x = tn_join(kind, x, tn_shuffle(x, tn_lane_numbers() ^ distance));
    return TN_LANE(x, 0);
}

TN_INLINE float tn_join_row(tn_reduction kind, const float *x, tn_size count, float centre) {
    const int rest = (int)(count % TN_LANES);
    tn_vec joined = tn_join_vectors(kind, x, count / TN_LANES, TN_LANES, TN_LANES, centre);
    if (rest) {
        const tn_vec last = tn_summand(kind, tn_load(x + count - rest, 1, rest), centre);
        joined = tn_join(kind, joined, tn_select(tn_lane_numbers() < rest, last, tn_neutral(kind)));
    }
    return tn_join_lanes(kind, joined);
}

/* One outer position, which is one row of results. */
TN_INLINE void tn_reduce_f32(tn_reduction kind, tn_size outer, tn_size count, tn_size inner, const float *x,
                             tn_epilogue epilogue, const tn_tensors *tensors) {
    const float divisor = kind == TN_MEAN_OF ? (float)count : 1;
    x += outer * count * inner;
    if (inner == 1) epilogue(tensors, tn_splat(tn_join_row(kind, x, count, 0) / divisor), (size_t)outer, 0, 1);
    else
        TN_EACH_VECTOR(inner, epilogue(tensors, tn_join_vectors(kind, x + column, count, inner, lanes, 0) / divisor,
                                       (size_t)outer, column, lanes));
}

/* Sums of the steps above a zero point. */
TN_INLINE void tn_sum_quantized(tn_size outer, tn_size count, tn_size inner, const void *x, tn_type type, int32_t zero,
                                tn_iepilogue epilogue, const tn_tensors *tensors) {
    TN_EACH_VECTOR(inner, {
        tn_ivec sum = tn_isplat((int32_t)((uint32_t)count * (0 - (uint32_t)zero)));
        for (tn_size i = outer * count; i < (outer + 1) * count; i++)
            sum = tn_iadd(sum, tn_iload((const char *)x + (i * inner + column) * tn_bytes(type), type, 1, lanes));
        epilogue(tensors, sum, (size_t)outer, column, lanes);
    });
}

TN_INLINE void tn_reduce_integers(tn_reduction kind, int64_t neutral, tn_size outer, tn_size count, tn_size inner,
                                  const void *x, tn_type type, void *y) {
    for (tn_size column = 0; column < inner; column++) {
        int64_t joined = neutral;
        for (tn_size i = outer * count; i < (outer + 1) * count; i++) {
            const int64_t next = tn_get(x, type, i * inner + column);
            joined = kind == TN_PROD_OF  ? tn_int_mul(joined, next)
                     : kind == TN_MIN_OF ? tn_int_min(joined, next)
                     : kind == TN_MAX_OF ? tn_int_max(joined, next)
                                         : tn_int_add(joined, next);
        }
        tn_put(y, type, outer * inner + column, kind == TN_MEAN_OF ? joined / tn_most(count, 1) : joined);
    }
}

/* `y` may be `x`. */
TN_INLINE void tn_cumsum(int exclusive, int reverse, tn_size outer, tn_size count, tn_size inner, const void *x,
                         tn_type type, void *y) {
    for (tn_size column = 0; column < inner; column++) {
        float real = 0;
        int64_t integer = 0;
        for (tn_size i = 0; i < count; i++) {
            const tn_size at = (outer * count + (reverse ? count - 1 - i : i)) * inner + column;
            if (type == TN_F32) {
                const float next = real + ((const float *)x)[at];
                ((float *)y)[at] = exclusive ? real : next;
                real = next;
            } else {
                const int64_t next = tn_int_add(integer, tn_get(x, type, at));
                tn_put(y, type, at, exclusive ? integer : next);
                integer = next;
            }
        }
    }
}
