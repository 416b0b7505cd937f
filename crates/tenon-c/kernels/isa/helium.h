#pragma once
/* Helium, the vector extension of the Cortex-M52, M55 and M85, with or without its floats. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__ARM_FEATURE_MVE)
#include <arm_mve.h>

#define TN_LANES 4
TN_VECTOR_TYPES

/* There are eight vector registers. */
#define TN_F32_MR 3
#define TN_F32_NR 2
#define TN_F32_STRIP 4
#define TN_I8_MR 2
#define TN_I8_NR 2
#define TN_I8_STRIP 3
#define TN_UNROLLED_TAPS 9
#define TN_STAGED_ROWS 3

#define tn_opaque tn_hidden_in_register
#define tn_keep_order(sum) __asm__ volatile("" : "+w"(sum) : : "memory")

#if __ARM_FEATURE_MVE & 2
#define tn_fma(a, b, c) (tn_vec) vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b))
#define tn_fma_by(a, b, c) (tn_vec) vfmaq_n_f32((float32x4_t)(c), (float32x4_t)(b), a)
#define tn_real(x) (tn_vec) vcvtq_f32_s32((int32x4_t)(x))
#define tn_whole(x) (tn_ivec) vcvtq_s32_f32((float32x4_t)(x))
#define tn_at_least tn_at_least
TN_INLINE tn_vec tn_at_least(tn_vec x, tn_vec low) {
    return (tn_vec)vpselq_f32((float32x4_t)low, (float32x4_t)x, vcmpgtq_f32((float32x4_t)low, (float32x4_t)x));
}
TN_INLINE tn_vec tn_at_most(tn_vec x, tn_vec high) {
    return (tn_vec)vpselq_f32((float32x4_t)high, (float32x4_t)x, vcmpgtq_f32((float32x4_t)x, (float32x4_t)high));
}
#define tn_floor(x) (tn_vec) vrndmq_f32((float32x4_t)(x))
#define tn_try_load(x, data, lanes) (*(x) = (tn_vec)vldrwq_z_f32(data, vctp32q((uint32_t)(lanes))), 1)
#define tn_try_store(data, lanes, x) (vstrwq_p_f32(data, (float32x4_t)(x), vctp32q((uint32_t)(lanes))), 1)
#define TN_COMPARE(a, condition, symbol, b) \
    return (tn_ivec)vpselq_s32(vdupq_n_s32(-1), vdupq_n_s32(0), vcmp##condition##q_f32((float32x4_t)a, (float32x4_t)b))
#else
#define TN_COMPARE(a, condition, symbol, b)                                      \
    tn_ivec mask = {0};                                                          \
    for (int lane = 0; lane < 4; lane++) mask[lane] = -(a[lane] symbol b[lane]); \
    return mask
#endif

/* Where C's operators compare vectors of floats and the masks are combined, GCC 12 computes only the first lane. The
   conditions for "less" hold for a NaN, so the operands change places. */
#define tn_less tn_less
TN_INLINE tn_ivec tn_less(tn_vec a, tn_vec b) { TN_COMPARE(b, gt, >, a); }
TN_INLINE tn_ivec tn_less_equal(tn_vec a, tn_vec b) { TN_COMPARE(b, ge, >=, a); }
TN_INLINE tn_ivec tn_equal(tn_vec a, tn_vec b) { TN_COMPARE(a, eq, ==, b); }
TN_INLINE tn_ivec tn_unequal(tn_vec a, tn_vec b) { TN_COMPARE(a, ne, !=, b); }

/* GCC 12 also encodes a constant predicate wrongly, so the mask is hidden from it. */
#define tn_iselect tn_iselect
TN_INLINE tn_ivec tn_iselect(tn_ivec mask, tn_ivec a, tn_ivec b) {
    __asm__("" : "+w"(mask));
    return (mask & a) | (~mask & b);
}

#define tn_imax(a, b) (tn_ivec) vmaxq_s32((int32x4_t)(a), (int32x4_t)(b))
#define tn_imin(a, b) (tn_ivec) vminq_s32((int32x4_t)(a), (int32x4_t)(b))
#define tn_any(x, lanes) vmaxvq_u32(0, (uint32x4_t)(x))
#define tn_high_product(a, b) (tn_ivec) vqrdmulhq_s32((int32x4_t)(a), (int32x4_t)(b))

/* Shifting to the top of the lane and back needs no register for the bounds. */
#define tn_saturate tn_saturate
TN_INLINE tn_ivec tn_saturate(tn_ivec x, tn_type type) {
    if (type == TN_I8) return (tn_ivec)vshrq_n_s32(vqshlq_n_s32((int32x4_t)x, 24), 24);
    if (type == TN_U8) return (tn_ivec)vshrq_n_u32(vqshluq_n_s32((int32x4_t)x, 24), 24);
    if (type == TN_I16) return (tn_ivec)vshrq_n_s32(vqshlq_n_s32((int32x4_t)x, 16), 16);
    return (tn_ivec)vshrq_n_u32(vqshluq_n_s32((int32x4_t)x, 16), 16);
}

#define tn_try_iload tn_try_iload
TN_INLINE int tn_try_iload(tn_ivec *x, const void *data, tn_type type, int lanes) {
#define TN_LOAD(load, kind, element)                                                               \
    *x = (tn_ivec)(lanes == 4 ? load##_##kind((const element *)data)                               \
                              : load##_z_##kind((const element *)data, vctp32q((uint32_t)lanes))); \
    return 1
    switch (type) {
    case TN_I8: TN_LOAD(vldrbq, s32, int8_t);
    case TN_U8: TN_LOAD(vldrbq, u32, uint8_t);
    case TN_I16: TN_LOAD(vldrhq, s32, int16_t);
    case TN_I32: TN_LOAD(vldrwq, s32, int32_t);
    default: return 0;
    }
#undef TN_LOAD
}

#define tn_try_istore tn_try_istore
TN_INLINE int tn_try_istore(void *data, tn_type type, int lanes, tn_ivec x) {
#define TN_STORE(store, element)                                                 \
    if (lanes == 4) store##_s32((element *)data, (int32x4_t)x);                  \
    else store##_p_s32((element *)data, (int32x4_t)x, vctp32q((uint32_t)lanes)); \
    return 1
    switch (tn_bytes(type)) {
    case 1: TN_STORE(vstrbq, int8_t);
    case 2: TN_STORE(vstrhq, int16_t);
    default: TN_STORE(vstrwq, int32_t);
    }
#undef TN_STORE
}

/* GCC takes a vector store to change all of memory, and would load a constant again after each. */
#define tn_try_iload_constant tn_try_iload_constant
TN_INLINE int tn_try_iload_constant(tn_ivec *x, const void *data, tn_type type, int lanes) {
    if (lanes == 4 && type == TN_I32) __asm__("vldrw.s32 %q0, [%1]" : "=w"(*x) : "r"(data));
    else if (lanes == 4 && type == TN_I8) __asm__("vldrb.s32 %q0, [%1]" : "=w"(*x) : "l"(data));
    else return 0;
    return 1;
}

#define tn_scale_down tn_scale_down
TN_INLINE tn_ivec tn_scale_down(tn_ivec x, tn_ivec mantissa, tn_ivec bits, tn_rounding rounding, int32_t zero) {
    tn_ivec high =
        rounding == TN_ONCE ? (tn_ivec)vqdmulhq_s32((int32x4_t)x, (int32x4_t)mantissa) : tn_high_product(x, mantissa);
    if (rounding == TN_TWICE) high += x >> 31;
    const int32x4_t steps = vrshlq_s32((int32x4_t)high, (int32x4_t)-bits);
    return (tn_ivec)(zero ? vaddq_n_s32(steps, zero) : steps);
}

/* The stage holds signed rows one after another, each filled up to a multiple of four steps. */
#define tn_stage tn_stage
TN_INLINE void tn_stage(void *stage, tn_size depth, tn_size at, const uint8_t *const *runs, tn_size steps,
                        tn_type type) {
    const tn_size step_bytes = 4 * tn_bytes(type), row_bytes = 4 * tn_parts(depth, 4) * step_bytes;
    const tn_size whole = steps * step_bytes / 16 * 16, rest = steps - whole / step_bytes;
    uint8_t *const to = (uint8_t *)stage + at * step_bytes;
    for (tn_size byte = 0; byte != whole; byte += 16) {
        TN_UNROLL
        for (int row = 0; row < 3; row++)
            vstrbq_u8(to + row * row_bytes + byte, vldrbq_u8(runs[row] + byte) ^ (uint8_t)tn_sign_flip(type));
    }
    TN_UNROLL
    for (int row = 0; row < 3; row++) tn_copy_signed(to + row * row_bytes + whole, runs[row] + whole, rest, type);
}

/* clang-format off */

/* The loops of a micro-kernel: over tiles of `columns` columns, and over depth, four steps at a time. A gather brings
   a column's four words of weights into one vector, and VMLADAV adds its 16 products with a row to a sum. Depth runs
   backwards, so that the steps which do not come out even start the sums, with the missing weights masked to zero.

   The sums take the even registers. r1 points to the weights, and r5, r7 and r9 to the rows, where four steps take
   2^`shift` bytes. q4 to q7 hold the offsets of each column's words. */
#define TN_HELIUM_KERNEL(name, step, shift, columns, store) TN_MICRO_KERNEL(name,                                      \
    "push {r4-r11, lr}\n"                                                                                              \
    "vpush {d8-d15}\n"                                                                                                 \
    "mov r11, r0\n"                                                                                                    \
    "ldm r2, {r2, r4, r6}\n"                      /* weights, steps, width */                                          \
    "subs r0, r4, #1\n"                                                                                                \
    "lsr r12, r0, #2\n"                           /* The iterations after the first. */                                \
    "sub r4, r4, r12, lsl #2\n"                                                                                        \
    "vctp.32 r4\n"                                                                                                     \
    "add r5, r1, r12, lsl #" #shift "\n"                                                                               \
    "add r0, r12, #1\n"                                                                                                \
    "add r7, r5, r0, lsl #" #shift "\n"                                                                                \
    "add r9, r7, r0, lsl #" #shift "\n"                                                                                \
    "lsls r3, r6, #4\n"                           /* The bytes of four steps of weights. */                            \
    "mla r1, r12, r3, r2\n"                                                                                            \
    "add r10, r1, r6, lsl #2\n"                   /* Where r1 is after the last tile. */                               \
    "push {r1, r5, r7, r9, r10}\n"                                                                                     \
    "movs r0, #0\n"                                                                                                    \
    "vidup.u32 q4, r0, #4\n"                                                                                           \
    "vmul.i32 q4, q4, r6\n"                                                                                            \
    "movs r0, #4\n"                                                                                                    \
    "vadd.i32 q5, q4, r0\n"                                                                                            \
    ".if " #columns " == 4\n"                                                                                          \
    "vadd.i32 q6, q5, r0\n"                                                                                            \
    "vadd.i32 q7, q6, r0\n"                                                                                            \
    ".endif\n"                                                                                                         \
 "1:" step("vpst\nvldrwt.u32 ", "vmladav")                                                                             \
    "wls lr, r12, 3f\n"                                                                                                \
 "2: subs r1, r3\n"                                                                                                    \
    step("vldrw.u32 ", "vmladava")                                                                                     \
    "le lr, 2b\n"                                                                                                      \
 "3:" store                                                                                                            \
    "ldm sp, {r1, r5, r7, r9, r10}\n"                                                                                  \
    "adds r1, #4 * " #columns "\n"                                                                                     \
    "str r1, [sp]\n"                                                                                                   \
    "cmp r1, r10\n"                                                                                                    \
    "blo 1b\n"                                                                                                         \
    "add sp, #20\n"                                                                                                    \
    "vpop {d8-d15}\n"                                                                                                  \
    "pop {r4-r11, pc}\n")

/* Loads and products alternate, since the processor overlaps the two. */
#define TN_HELIUM_2X2_I8(gather, dot)                                                                                  \
    gather "q0, [r1, q4]\n"                                                                                            \
    "vldrb.u8 q2, [r5], #-16\n"    dot ".s8 r0, q0, q2\n"                                                              \
    gather "q1, [r1, q5]\n"        dot ".s8 r2, q1, q2\n"                                                              \
    "vldrb.u8 q3, [r7], #-16\n"    dot ".s8 r4, q0, q3\n"    dot ".s8 r6, q1, q3\n"
#define TN_HELIUM_3X2_I8(gather, dot)                                                                                  \
    TN_HELIUM_2X2_I8(gather, dot)                                                                                      \
    "vldrb.u8 q2, [r9], #-16\n"    dot ".s8 r8, q0, q2\n"    dot ".s8 r10, q1, q2\n"
#define TN_HELIUM_1X4_I8(gather, dot)                                                                                  \
    "vldrb.u8 q2, [r5], #-16\n"                                                                                        \
    gather "q0, [r1, q4]\n"        dot ".s8 r0, q0, q2\n"                                                              \
    gather "q1, [r1, q5]\n"        dot ".s8 r2, q1, q2\n"                                                              \
    gather "q0, [r1, q6]\n"        dot ".s8 r4, q0, q2\n"                                                              \
    gather "q1, [r1, q7]\n"        dot ".s8 r6, q1, q2\n"

/* With 16-bit rows, both operands are parted into their even and their odd elements. */
#define TN_HELIUM_COLUMN(gather, offsets, even, odd) \
    gather #odd ", [r1, " #offsets "]\nvmovlb.s8 " #even ", " #odd "\nvmovlt.s8 " #odd ", " #odd "\n"
#define TN_HELIUM_ROW(row, pair) "vld20.16 {" pair "}, [" #row "]\nvld21.16 {" pair "}, [" #row "]\nsub " #row ", #32\n"
#define TN_HELIUM_DOT(dot, sum, even, odd) dot ".s16 " #sum ", " even "\nvmladava.s16 " #sum ", " odd "\n"
#define TN_HELIUM_ROW_BY_2(dot, row, first, second)                                                                    \
    TN_HELIUM_ROW(row, "q6, q7") TN_HELIUM_DOT(dot, first, "q0, q6", "q1, q7")                                         \
    TN_HELIUM_DOT(dot, second, "q2, q6", "q3, q7")
#define TN_HELIUM_3X2_I16(gather, dot)                                                                                 \
    TN_HELIUM_COLUMN(gather, q4, q0, q1) TN_HELIUM_COLUMN(gather, q5, q2, q3)                                          \
    TN_HELIUM_ROW_BY_2(dot, r5, r0, r2) TN_HELIUM_ROW_BY_2(dot, r7, r4, r6) TN_HELIUM_ROW_BY_2(dot, r9, r8, r10)
#define TN_HELIUM_1X1(gather, dot, offsets, sum) \
    TN_HELIUM_COLUMN(gather, offsets, q0, q1) TN_HELIUM_DOT(dot, sum, "q0, q2", "q1, q3")
#define TN_HELIUM_1X4_I16(gather, dot)                                                                                 \
    TN_HELIUM_ROW(r5, "q2, q3") TN_HELIUM_1X1(gather, dot, q4, r0) TN_HELIUM_1X1(gather, dot, q5, r2)                  \
    TN_HELIUM_1X1(gather, dot, q6, r4) TN_HELIUM_1X1(gather, dot, q7, r6)

#define TN_HELIUM_STORE_2X2 "strd r4, r6, [r11, #64]\nstrd r0, r2, [r11], #8\n"
#define TN_HELIUM_STORE_3X2 "strd r8, r10, [r11, #128]\n" TN_HELIUM_STORE_2X2
#define TN_HELIUM_STORE_1X4 "stm r11!, {r0, r2, r4, r6}\n"

TN_HELIUM_KERNEL(tn_helium_3x2_i8, TN_HELIUM_3X2_I8, 4, 2, TN_HELIUM_STORE_3X2)
TN_HELIUM_KERNEL(tn_helium_2x2_i8, TN_HELIUM_2X2_I8, 4, 2, TN_HELIUM_STORE_2X2)
TN_HELIUM_KERNEL(tn_helium_1x4_i8, TN_HELIUM_1X4_I8, 4, 4, TN_HELIUM_STORE_1X4)
TN_HELIUM_KERNEL(tn_helium_3x2_i16, TN_HELIUM_3X2_I16, 5, 2, TN_HELIUM_STORE_3X2)
TN_HELIUM_KERNEL(tn_helium_1x4_i16, TN_HELIUM_1X4_I16, 5, 4, TN_HELIUM_STORE_1X4)

/* clang-format on */

TN_INLINE void tn_multiply_rows(int32_t *sums, const void *stage, const tn_panel *panel, int rows, tn_type type) {
    (type == TN_I16 ? tn_helium_3x2_i16 : rows == 2 ? tn_helium_2x2_i8 : tn_helium_3x2_i8)(sums, stage, panel);
}

TN_INLINE void tn_multiply_row(int32_t *sums, const void *row, const tn_panel *panel, tn_type type) {
    (type == TN_I16 ? tn_helium_1x4_i16 : tn_helium_1x4_i8)(sums, row, panel);
}
#endif
