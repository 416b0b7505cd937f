#pragma once
/* NEON on aarch64 and on ARMv7, with the 8-bit dot product if it has that. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__ARM_NEON)
#include <arm_neon.h>

#define TN_LANES 4
TN_VECTOR_TYPES

#ifdef __aarch64__
#define TN_F32_MR 6
#define TN_F32_NR 4
#define TN_F32_STRIP 8
#define TN_I8_MR 4
#define TN_I8_NR 4
#define TN_I8_STRIP 8
#define tn_floor(x) (tn_vec) vrndmq_f32((float32x4_t)(x))
#define tn_sqrt(x) (tn_vec) vsqrtq_f32((float32x4_t)(x))
#else
#define TN_F32_MR 4
#define TN_F32_NR 2
#endif

#define tn_prefetch(address) __builtin_prefetch((const void *)(address), 0, 2)
#ifdef __ARM_FEATURE_FMA
#define tn_fma(a, b, c) (tn_vec) vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b))
#else
#define tn_fma(a, b, c) (tn_vec) vmlaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b))
#endif
#define tn_imax(a, b) (tn_ivec) vmaxq_s32((int32x4_t)(a), (int32x4_t)(b))
#define tn_imin(a, b) (tn_ivec) vminq_s32((int32x4_t)(a), (int32x4_t)(b))
#define tn_high_product(a, b) (tn_ivec) vqrdmulhq_s32((int32x4_t)(a), (int32x4_t)(b))

#define tn_try_iload tn_try_iload
TN_INLINE int tn_try_iload(tn_ivec *x, const void *data, tn_type type, int lanes) {
    if (lanes == 4 && tn_bytes(type) == 1) {
        const int32x2_t word = vdup_n_s32(tn_word_at(data));
        if (type == TN_I8) *x = (tn_ivec)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(word))));
        else *x = (tn_ivec)vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_s32(word))));
    } else if (lanes == 4 && type == TN_I16) *x = (tn_ivec)vmovl_s16(vld1_s16((const int16_t *)data));
    else return 0;
    return 1;
}

#define tn_try_istore tn_try_istore
TN_INLINE int tn_try_istore(void *data, tn_type type, int lanes, tn_ivec x) {
    const int16x4_t halves = vmovn_s32((int32x4_t)x);
    if (lanes == 4 && tn_bytes(type) == 1) {
        const int32_t word = vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
        tn_copy(data, &word, sizeof word);
    } else if (lanes == 4 && tn_bytes(type) == 2) vst1_s16((int16_t *)data, halves);
    else return 0;
    return 1;
}

#define tn_scale_down tn_scale_down
TN_INLINE tn_ivec tn_scale_down(tn_ivec x, tn_ivec mantissa, tn_ivec bits, tn_rounding rounding, int32_t zero) {
    tn_ivec high =
        rounding == TN_ONCE ? (tn_ivec)vqdmulhq_s32((int32x4_t)x, (int32x4_t)mantissa) : tn_high_product(x, mantissa);
    if (rounding == TN_TWICE) high += x >> 31;
    return (tn_ivec)vrshlq_s32((int32x4_t)high, (int32x4_t)-bits) + zero;
}

#define tn_dot_i8 tn_dot_i8
TN_INLINE tn_ivec tn_dot_i8(tn_ivec sum, tn_ivec left, tn_ivec weights) {
#ifdef __ARM_FEATURE_DOTPROD
    return (tn_ivec)vdotq_s32((int32x4_t)sum, (int8x16_t)left, (int8x16_t)weights);
#else
    /* The first two bytes of each lane, and then the last two. */
    const int16x8_t low = vmull_s8((int8x8_t)vmovn_s32((int32x4_t)left), (int8x8_t)vmovn_s32((int32x4_t)weights));
    const int16x8_t high =
        vmull_s8((int8x8_t)vshrn_n_s32((int32x4_t)left, 16), (int8x8_t)vshrn_n_s32((int32x4_t)weights, 16));
    return (tn_ivec)vpadalq_s16(vpadalq_s16((int32x4_t)sum, low), high);
#endif
}
#endif
