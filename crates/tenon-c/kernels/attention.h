#pragma once
/* Causal attention over the filled part of a cache. The keys pass in runs, and the softmax is kept up to date as they
   do (https://arxiv.org/abs/1805.02867), so that no memory grows with the cache. */

#include "reduce.h"

typedef struct {
    tn_size batches, count, heads, width; /* Of the queries, and of the results. */
    tn_size cached_heads, capacity, window;
    float scale;
} tn_attention;

/* One head of one batch item. Its queries and results lie heads * width apart. */
typedef struct {
    const float *queries, *keys, *values;
    float *results;
} tn_head;

#define TN_MAX_HEAD_WIDTH 256
#define TN_KEY_RUN 48
#define TN_QUERY_TILE (2 * TN_LANES)

/* A single query: vectors lie along the head. */
TN_INLINE void tn_attend_once(const tn_attention *g, tn_head head, tn_size position) {
    float weights[TN_KEY_RUN], peak = -FLT_MAX;
    tn_vec sums[TN_MAX_HEAD_WIDTH / TN_LANES], totals = tn_splat(0);
    const tn_size vectors = tn_parts(g->width, TN_LANES);
    TN_UNROLL
    for (tn_size v = 0; v < vectors; v++) sums[v] = tn_splat(0);
    for (tn_size first = tn_most(position + 1 - g->window, 0); first <= position; first += TN_KEY_RUN) {
        const tn_size keys = tn_least(TN_KEY_RUN, position + 1 - first);
        const float earlier_peak = peak;
        for (tn_size key = 0; key < keys; key++) {
            tn_vec products = tn_splat(0);
            TN_UNROLL
            for (tn_size at = 0; at < g->width; at += TN_LANES) {
                const int lanes = (int)tn_least(TN_LANES, g->width - at);
                tn_prefetch(head.values + (first + key) * g->width + at);
                products = tn_fma(tn_load(head.queries + at, 1, lanes),
                                  tn_load(head.keys + (first + key) * g->width + at, 1, lanes), products);
            }
            weights[key] = tn_join_lanes(TN_SUM_OF, products) * g->scale;
            peak = weights[key] > peak ? weights[key] : peak;
        }
        for (tn_size key = keys; key < TN_KEY_RUN; key++) weights[key] = -FLT_MAX;

        const tn_vec decay = tn_exp(tn_splat(earlier_peak - peak));
        totals *= decay;
        for (tn_size key = 0; key < TN_KEY_RUN; key += TN_LANES) {
            const tn_vec exps = tn_exp(tn_load(weights + key, 1, TN_LANES) - peak);
            tn_store(weights + key, 1, TN_LANES, exps);
            totals += exps;
        }
        TN_UNROLL
        for (tn_size v = 0; v < vectors; v++) sums[v] *= decay;
        for (tn_size key = 0; key < keys; key++) TN_UNROLL
        for (tn_size v = 0; v < vectors; v++) {
            const int lanes = (int)tn_least(TN_LANES, g->width - v * TN_LANES);
            const tn_vec value = tn_load(head.values + (first + key) * g->width + v * TN_LANES, 1, lanes);
            sums[v] = tn_fma(tn_splat(weights[key]), value, sums[v]);
        }
    }
    const float gain = 1 / tn_join_lanes(TN_SUM_OF, totals);
    TN_UNROLL
    for (tn_size v = 0; v < vectors; v++)
        tn_store(head.results + v * TN_LANES, 1, (int)tn_least(TN_LANES, g->width - v * TN_LANES), sums[v] * gain);
}

/* One number for each query of a tile. */
typedef struct {
    tn_vec half[2];
} tn_by_query;

/* Adds to each of four sums the products of `count` vectors with scalars, which lie `step` apart from its own start. */
TN_INLINE void tn_add_four(tn_by_query *sums, const float *const *scalars, tn_size step, const tn_by_query *vectors,
                           tn_size count) {
    tn_vec kept[8];
    TN_UNROLL
    for (int at = 0; at < 8; at++) kept[at] = sums[at / 2].half[at % 2];
    for (tn_size i = 0; i < count; i++) TN_UNROLL
    for (int at = 0; at < 8; at++)
        kept[at] = tn_fma(tn_splat(scalars[at / 2][i * step]), vectors[i].half[at % 2], kept[at]);
    TN_UNROLL
    for (int at = 0; at < 8; at++) sums[at / 2].half[at % 2] = kept[at];
}

/* A tile of neighbouring queries: each has a lane, so the cache is read as it lies, and nothing is summed across
   lanes. The width is a multiple of four. */
TN_INLINE void tn_attend_tile(const tn_attention *g, tn_head head, tn_size position, tn_size count) {
    tn_by_query queries[TN_MAX_HEAD_WIDTH], sums[TN_MAX_HEAD_WIDTH], weights[TN_KEY_RUN], peaks, totals;
    const tn_size stride = g->heads * g->width, last = position + count - 1;
    for (int half = 0; half < 2; half++) {
        TN_EACH_LANE(lane) {
            const float *query = head.queries + tn_least(half * TN_LANES + lane, count - 1) * stride;
            for (tn_size at = 0; at < g->width; at++) TN_LANE(queries[at].half[half], lane) = query[at] * g->scale;
        }
        for (tn_size at = 0; at < g->width; at++) sums[at].half[half] = tn_splat(0);
        peaks.half[half] = tn_splat(-FLT_MAX), totals.half[half] = tn_splat(0);
    }
    for (tn_size first = tn_most(position + 1 - g->window, 0); first <= last; first += TN_KEY_RUN) {
        const tn_size keys = tn_least(TN_KEY_RUN, last + 1 - first);
        tn_fill(weights, 0, sizeof weights);
        for (tn_size key = 0; key < keys; key += 4) {
            const float *rows[4];
            TN_UNROLL
            for (int i = 0; i < 4; i++) rows[i] = head.keys + tn_least(first + key + i, last) * g->width;
            tn_add_four(weights + key, rows, 1, queries, g->width);
        }
        for (int half = 0; half < 2; half++) {
            const tn_ivec ages = tn_lane_numbers() + (int32_t)(position + half * TN_LANES - first);
            tn_vec peak = peaks.half[half];
            for (tn_size key = 0; key < keys; key++) {
                const tn_ivec is_seen = (tn_uvec)(ages - (int32_t)key) < (uint32_t)g->window;
                weights[key].half[half] = tn_select(is_seen, weights[key].half[half], tn_splat(-FLT_MAX));
                peak = tn_at_least(peak, weights[key].half[half]);
            }
            /* What a query sums before its first key is wiped out by the decay that this key brings. */
            const tn_vec decay = tn_exp(peaks.half[half] - peak);
            tn_vec total = totals.half[half] * decay;
            for (tn_size key = 0; key < keys; key++)
                total += weights[key].half[half] = tn_exp(weights[key].half[half] - peak);
            for (tn_size at = 0; at < g->width; at++) sums[at].half[half] *= decay;
            peaks.half[half] = peak, totals.half[half] = total;
        }
        for (tn_size at = 0; at < g->width; at += 4) {
            const float *value = head.values + first * g->width + at;
            const float *const columns[4] = {value, value + 1, value + 2, value + 3};
            tn_add_four(sums + at, columns, g->width, weights, keys);
        }
    }
    for (tn_size query = 0; query < count; query++) {
        const float gain = 1 / TN_LANE(totals.half[query / TN_LANES], query % TN_LANES);
        for (tn_size at = 0; at < g->width; at++)
            head.results[query * stride + at] = TN_LANE(sums[at].half[query / TN_LANES], query % TN_LANES) * gain;
    }
}

/* A task is one head of one batch item. */
TN_INLINE void tn_attention_task(const tn_attention *g, tn_size task, tn_size start, const float *queries,
                                 const float *keys, const float *values, float *results) {
    const tn_size cache = task / (g->heads / g->cached_heads) * g->capacity * g->width;
    const tn_size tile = 4 * g->count >= TN_QUERY_TILE && g->count > 1 && g->width % 4 == 0 ? TN_QUERY_TILE : 1;
    for (tn_size query = 0; query < g->count; query += tile) {
        const tn_size at = ((task / g->heads * g->count + query) * g->heads + task % g->heads) * g->width;
        const tn_head head = {queries + at, keys + cache, values + cache, results + at};
        if (tile == 1) tn_attend_once(g, head, start + query);
        else tn_attend_tile(g, head, start + query, tn_least(tile, g->count - query));
    }
}
