#pragma once
/* Ops that find positions. */

#include "element.h"

/* An integer in the same order as the elements. Both zeros are equal, and NaN is above all else. */
TN_INLINE int64_t tn_rank(const void *x, tn_type type, tn_size at) {
    if (type != TN_F32) return tn_get(x, type, at);
    const float real = ((const float *)x)[at], magnitude = fabsf(real);
    int32_t bits;
    tn_copy(&bits, &magnitude, sizeof bits);
    return real != real ? INT32_MAX : real < 0 ? -bits : bits;
}

/* The first extreme along the middle axis of [outer, count, inner]. */
TN_INLINE void tn_arg_reduce(int largest, tn_size outer, tn_size count, tn_size inner, const void *x, tn_type type,
                             void *y, tn_type result_type) {
    for (tn_size column = 0; column < inner; column++) {
        const tn_size start = outer * count * inner + column;
        int64_t best = tn_rank(x, type, start);
        tn_size position = 0;
        for (tn_size i = 1; i < count; i++) {
            const int64_t rank = tn_rank(x, type, start + i * inner);
            if (largest ? rank > best : rank < best) best = rank, position = i;
        }
        tn_put(y, result_type, outer * inner + column, position);
    }
}

/* Whether position `a` comes after `b`, when the largest come first and ties stay in order. */
TN_INLINE int tn_is_worse(const void *x, tn_type type, int32_t a, int32_t b) {
    const int64_t rank = tn_rank(x, type, a), other = tn_rank(x, type, b);
    return rank < other || (rank == other && a > b);
}

/* Puts a position at `hole` or below it in a heap whose root is the worst. */
TN_INLINE void tn_sift(const void *x, tn_type type, int32_t *heap, tn_size size, tn_size hole, int32_t position) {
    for (tn_size child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && tn_is_worse(x, type, heap[child + 1], heap[child]);
        if (!tn_is_worse(x, type, heap[child], position)) break;
        heap[hole] = heap[child];
    }
    heap[hole] = position;
}

/* The positions of the `k` largest, in order. */
TN_INLINE void tn_best(tn_size count, tn_size k, const void *x, tn_type type, int32_t *positions) {
    for (tn_size i = k; i-- > 0;) tn_sift(x, type, positions, k, i, (int32_t)i);
    for (tn_size i = k; i < count; i++)
        if (tn_is_worse(x, type, positions[0], (int32_t)i)) tn_sift(x, type, positions, k, 0, (int32_t)i);
    for (tn_size size = k - 1; size > 0; size--) {
        const int32_t last = positions[size];
        positions[size] = positions[0];
        tn_sift(x, type, positions, size, 0, last);
    }
}

TN_INLINE void tn_top_k(tn_size count, tn_size k, const void *x, tn_type type, void *values, int32_t *positions) {
    const tn_size bytes = tn_bytes(type);
    tn_best(count, k, x, type, positions);
    for (tn_size i = 0; i < k; i++)
        tn_copy((char *)values + i * bytes, (const char *)x + positions[i] * bytes, (size_t)bytes);
}

/* How much of one axis two boxes share. */
TN_INLINE float tn_shared_side(const float *a, const float *b) {
    return fmaxf(fminf(fmaxf(a[0], a[2]), fmaxf(b[0], b[2])) - fmaxf(fminf(a[0], a[2]), fminf(b[0], b[2])), 0);
}

TN_INLINE float tn_area(const float *box) { return tn_rounded(fabsf((box[2] - box[0]) * (box[3] - box[1]))); }

/* Intersection over union. */
TN_INLINE float tn_overlap(const float *a, const float *b) {
    const float shared = tn_rounded(tn_shared_side(a, b) * tn_shared_side(a + 1, b + 1));
    return shared > 0 ? shared / (tn_area(a) + tn_area(b) - shared) : 0;
}

/* Only boxes above the score threshold are sorted. `passed` and `order` are room for `count` of each. */
TN_INLINE int32_t tn_non_max_suppression(tn_size count, tn_size most, const float *boxes, const float *scores,
                                         float max_overlap, float min_score, int32_t *passed, float *passed_scores,
                                         int32_t *order, int32_t *picked) {
    int32_t candidates = 0, total = 0;
    for (tn_size i = 0; i < count; i++)
        if (scores[i] > min_score) passed[candidates] = (int32_t)i, passed_scores[candidates++] = scores[i];
    tn_best(candidates, candidates, passed_scores, TN_F32, order);
    for (int32_t i = 0; i < candidates && total < most; i++) {
        const tn_size box = passed[order[i]];
        int32_t other = 0;
        while (other < total && !(tn_overlap(boxes + 4 * box, boxes + 4 * (tn_size)picked[other]) > max_overlap))
            other++;
        if (other == total) picked[total++] = (int32_t)box;
    }
    for (tn_size i = total; i < most; i++) picked[i] = 0;
    return total;
}
