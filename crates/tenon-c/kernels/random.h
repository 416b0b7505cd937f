#pragma once
/* Random numbers, as a hash of the seed and of a counter in the model's state. */

#include "base.h"

/* SplitMix64's mixing function. */
TN_INLINE uint64_t tn_mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

TN_INLINE void tn_random(int normal, uint64_t seed, tn_size count, int64_t *counter, float *y) {
    for (tn_size i = 0; i < count; i++) {
        const uint64_t bits = tn_mix(tn_mix(seed) + (uint64_t)++*counter * UINT64_C(0x9E3779B97F4A7C15));
        const float u = (float)(bits >> 40) / 16777216.0f, v = (float)(bits & 0xFFFFFF) / 16777216.0f;
        /* The Box-Muller transform. */
        y[i] = normal ? sqrtf(-2 * logf(1 - u)) * cosf(6.28318531f * v) : u;
    }
}
