#pragma once
/* What aarch64's 8-bit matrix multiplication adds to NEON: SMMLA multiplies two rows by two columns, eight deep. */

#include "neon.h"

#if defined(__ARM_FEATURE_MATMUL_INT8) && defined(__aarch64__) && TN_LANES == 4
#undef TN_I8_MR
#undef TN_I8_NR
#define TN_I8_MR 8
#define TN_I8_NR 2

/* A row's next two steps of depth, or its last one and a step that meets weights of zero. */
TN_INLINE int32x2_t tn_two_steps(const uint8_t *row, int is_last) {
    return is_last ? vdup_n_s32(tn_word_at(row)) : vreinterpret_s32_u8(vld1_u8(row));
}

/* blocks[i][2 * j + k] holds the sums of rows 2i and 2i + 1 with columns 2k and 2k + 1 of vector j. */
TN_INLINE void tn_multiply_blocks(const tn_tile_operands *t, int32_t flip, int32x4_t blocks[4][8], tn_size at,
                                  tn_size step, int is_last) {
    TN_UNROLL
    for (int j = 0; j < t->vectors; j++) {
        const int32x4_t first = vld1q_s32(t->columns[j] + step * t->strides[j]);
        const int32x4_t second = is_last ? vdupq_n_s32(0) : vld1q_s32(t->columns[j] + (step + 1) * t->strides[j]);
        TN_UNROLL
        for (int i = 0; i < t->rows; i += 2) {
            const int32x2_t upper = tn_two_steps(t->starts[i] + at, is_last);
            const int32x2_t lower = i + 1 < t->rows ? tn_two_steps(t->starts[i + 1] + at, is_last) : upper;
            const int8x16_t left = (int8x16_t)(vcombine_s32(upper, lower) ^ flip);
            blocks[i / 2][2 * j] = vmmlaq_s32(blocks[i / 2][2 * j], left, (int8x16_t)vzip1q_s32(first, second));
            blocks[i / 2][2 * j + 1] = vmmlaq_s32(blocks[i / 2][2 * j + 1], left, (int8x16_t)vzip2q_s32(first, second));
        }
    }
}

#define tn_multiply_tile tn_multiply_tile
TN_INLINE int tn_multiply_tile(const tn_tile_operands *t, int32_t flip, tn_ivec sums[8][4]) {
    int32x4_t blocks[4][8];
    if (t->rows < 2 || t->steps < 2) return 0;
    TN_UNROLL
    for (int i = 0; i < 4; i++) {
        TN_UNROLL
        for (int j = 0; j < 8; j++) blocks[i][j] = vdupq_n_s32(0);
    }
    for (tn_size segment = 0; segment < t->segments; segment++) {
        const tn_size start = t->segment_at((size_t)segment), first = segment * t->steps;
        for (tn_size step = 0; step < t->steps - 1; step += 2)
            tn_multiply_blocks(t, flip, blocks, start + 4 * step, first + step, 0);
        if (t->steps % 2) tn_multiply_blocks(t, flip, blocks, start + 4 * (t->steps - 1), first + t->steps - 1, 1);
    }
    TN_UNROLL
    for (int i = 0; i < t->rows; i++) {
        TN_UNROLL
        for (int j = 0; j < t->vectors; j++) {
            const int64x2_t left = (int64x2_t)blocks[i / 2][2 * j], right = (int64x2_t)blocks[i / 2][2 * j + 1];
            const int64x2_t row = i % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right);
            sums[i][j] = (tn_ivec)vaddq_s32((int32x4_t)sums[i][j], (int32x4_t)row);
        }
    }
    return 1;
}
#endif
