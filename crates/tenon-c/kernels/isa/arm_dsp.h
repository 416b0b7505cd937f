#pragma once
/* Thumb-2 with the DSP extension, as on the Cortex-M4, M7 and M33: SMLAD adds two products of 16-bit numbers. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__thumb2__) && defined(__ARM_FEATURE_SIMD32) && defined(__ARM_FEATURE_UNALIGNED)
#define TN_LANES 1
TN_SCALAR_TYPES

#define TN_F32_MR 4
#define TN_F32_NR 4
#define TN_I8_STRIP 6
#define TN_UNROLLED_TAPS 9
#define TN_STAGED_ROWS 3

#define tn_opaque tn_hidden_in_register
#define tn_keep_order(sum) __asm__ volatile("" : "+r"(sum) : : "memory")

/* Twice the result of tn_scale_down, or one more. Twice a mantissa reads as 2^32 too little, which adding x makes up
   for, so one instruction gives the high product. */
TN_INLINE int32_t tn_scale_to_halves(int32_t x, int32_t mantissa, int32_t bits, tn_rounding rounding, int32_t zero) {
    const uint32_t doubled = (uint32_t)mantissa << 1;
    int32_t high;
    if (rounding == TN_ONCE) __asm__("smmla %0, %1, %2, %1" : "=r"(high) : "r"(x), "r"(doubled));
    else __asm__("smmlar %0, %1, %2, %1" : "=r"(high) : "r"(x), "r"(doubled));
    if (rounding == TN_TWICE) high += x >> 31;
    return (high >> (bits - 1)) + 1 + 2 * zero;
}

/* Compilers do not find SSAT reliably. It can halve its operand first. */
TN_INLINE int32_t tn_saturate_shifted(int32_t x, int halves, tn_type type) {
#define TN_SATURATE(instruction, bits)                                                  \
    if (halves) __asm__(#instruction " %0, #" #bits ", %1, asr #1" : "=r"(x) : "r"(x)); \
    else __asm__(#instruction " %0, #" #bits ", %1" : "=r"(x) : "r"(x));                \
    return x
    switch (type) {
    case TN_I8: TN_SATURATE(ssat, 8);
    case TN_U8: TN_SATURATE(usat, 8);
    case TN_I16: TN_SATURATE(ssat, 16);
    default: TN_SATURATE(usat, 16);
    }
#undef TN_SATURATE
}

#define tn_saturate(x, type) tn_saturate_shifted(x, 0, type)
#define tn_scale_down(x, mantissa, bits, rounding, zero) (tn_scale_to_halves(x, mantissa, bits, rounding, zero) >> 1)
#define tn_requantize(x, mantissa, bits, rounding, zero, type) \
    tn_saturate_shifted(tn_scale_to_halves(x, mantissa, bits, rounding, zero), 1, type)

#define tn_max_i8x4 tn_max_i8x4
TN_INLINE int32_t tn_max_i8x4(int32_t a, int32_t b) {
    int32_t larger;
    __asm__("ssub8 %0, %1, %2\nsel %0, %1, %2" : "=&r"(larger) : "r"(a), "r"(b) : "cc");
    return larger;
}

/* A step of the stage holds, for each row, the even elements as a pair and then the odd ones, as SXTB16 parts the
   weights. */
#define tn_stage tn_stage
TN_INLINE void tn_stage(void *stage, tn_size depth, tn_size at, const uint8_t *const *runs, tn_size steps,
                        tn_type type) {
    int32_t *to = (int32_t *)stage + 6 * at;
    (void)depth;
    for (tn_size step = 0; step < steps; step++) {
        TN_UNROLL
        for (int row = 0; row < 3; row++) {
            const uint8_t *const from = runs[row] + 4 * tn_bytes(type) * step;
            const int32_t word = tn_word_at(from) ^ tn_sign_flip(type);
            int32_t even, odd;
            if (type == TN_I16)
                __asm__("pkhbt %0, %2, %3, lsl #16\npkhtb %1, %3, %2, asr #16"
                        : "=&r"(even), "=r"(odd)
                        : "r"(word), "r"(tn_word_at(from + 4)));
            else __asm__("sxtb16 %0, %2\nsxtb16 %1, %2, ror #8" : "=&r"(even), "=r"(odd) : "r"(word));
            *to++ = even;
            *to++ = odd;
        }
    }
}

/* clang-format off */

/* The loops of a micro-kernel: over tiles of `columns` columns, and over depth. `step` uses every register: r12 and lr
   point to the left operand and to the weights, and the sums start at r0. So the loops keep their state on the stack.
   A tile's first step starts its sums, and a jump into the unrolled loop skips the steps that do not come out even. */
#define TN_DSP_KERNEL(name, step, argument, left_bytes, columns, sums) TN_MICRO_KERNEL(name,                           \
    "push {r4-r11, lr}\n"                                                                                              \
    "ldm r2, {r2, r3, r4}\n"                      /* weights, steps, width */                                          \
    "movs r5, #" #left_bytes "\n"                                                                                      \
    "mla r5, r3, r5, r1\n"                        /* The end of the left operand. */                                   \
    "negs r3, r3\n"                                                                                                    \
    "adds r3, #1\n"                                                                                                    \
    "and r3, r3, #3\n"                            /* The steps to skip. */                                             \
    "movw r6, #:lower16:(3f - 2f)\n"                                                                                   \
    "adr.w r7, 2f\n"                                                                                                   \
    "cbnz r3, 0f\n"                                                                                                    \
    "movs r3, #4\n"                                                                                                    \
 "0: mla r3, r3, r6, r7\n"                                                                                             \
    "orr r3, r3, #1\n"                                                                                                 \
    "lsls r4, #2\n"                               /* The bytes from one step of weights to the next. */                \
    "adds r6, r2, r4\n"                                                                                                \
    "push {r0-r3, r5, r6}\n"                      /* sums, left, weights, entry, end of left, end of weights */        \
    "mov lr, r2\n"                                                                                                     \
 "1: ldr r12, [sp, #4]\n"                                                                                              \
    step(TN_DSP_START, argument)                                                                                       \
    "ldr pc, [sp, #12]\n"                                                                                              \
    ".p2align 2\n"                                /* ADR needs its section to be aligned, which -Os leaves undone. */  \
 "2:" step(TN_DSP_ADD, argument)                                                                                       \
 "3: .rept 3\n" step(TN_DSP_ADD, argument) ".endr\n"                                                                   \
    "ldr r6, [sp, #16]\n"                                                                                              \
    "cmp r12, r6\n"                                                                                                    \
    "bne 2b\n"                                                                                                         \
    "ldr r6, [sp]\n"                                                                                                   \
    "ldr r7, [sp, #8]\n"                                                                                               \
    "stm r6!, {" sums "}\n"                                                                                            \
    "add lr, r7, #4 * " #columns "\n"                                                                                  \
    "str r6, [sp]\n"                                                                                                   \
    "str lr, [sp, #8]\n"                                                                                               \
    "ldr r6, [sp, #20]\n"                                                                                              \
    "cmp lr, r6\n"                                                                                                     \
    "blo 1b\n"                                                                                                         \
    "add sp, #24\n"                                                                                                    \
    "pop {r4-r11, pc}\n")

/* The four products of the pairs in r10 and r11 with a column's even and odd weights. */
#define TN_DSP_START(sum, even, odd) "smuad " #sum ", r10, " #even "\nsmlad " #sum ", r11, " #odd ", " #sum "\n"
#define TN_DSP_ADD(sum, even, odd) \
    "smlad " #sum ", r10, " #even ", " #sum "\nsmlad " #sum ", r11, " #odd ", " #sum "\n"
#define TN_DSP_SPLIT(odd, even) "sxtb16 " #even ", " #odd "\nsxtb16 " #odd ", " #odd ", ror #8\n"

/* Two or three rows by two columns. No register is left for the panel's width, so each width has its own kernel. */
#define TN_DSP_FIRST_ROWS(dot, width, advance)                                                                         \
    "ldrd r6, r7, [lr], #4 * " #width "\n" TN_DSP_SPLIT(r6, r8) TN_DSP_SPLIT(r7, r9)                                   \
    "ldrd r10, r11, [r12], #8\n" dot(r0, r8, r6) dot(r3, r9, r7)                                                       \
    "ldrd r10, r11, [r12], #" #advance "\n" dot(r1, r8, r6) dot(r4, r9, r7)
#define TN_DSP_2X2(dot, width) TN_DSP_FIRST_ROWS(dot, width, 16)
#define TN_DSP_3X2(dot, width) \
    TN_DSP_FIRST_ROWS(dot, width, 8) "ldrd r10, r11, [r12], #8\n" dot(r2, r8, r6) dot(r5, r9, r7)

/* One row by four columns. It widens the row as it goes. */
#define TN_DSP_ROW_I8 "ldr r11, [r12], #4\n" TN_DSP_SPLIT(r11, r10)
#define TN_DSP_ROW_I16 \
    "ldr r5, [r12], #4\nldr r11, [r12], #4\npkhbt r10, r5, r11, lsl #16\npkhtb r11, r11, r5, asr #16\n"
#define TN_DSP_1X4(dot, load_row)                                                                                      \
    load_row "ldm lr, {r6-r9}\nadd lr, r4\n"                                                                           \
    TN_DSP_SPLIT(r6, r5) dot(r0, r5, r6) TN_DSP_SPLIT(r7, r5) dot(r1, r5, r7)                                          \
    TN_DSP_SPLIT(r8, r5) dot(r2, r5, r8) TN_DSP_SPLIT(r9, r5) dot(r3, r5, r9)

#define TN_EACH_WIDTH(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)
#define TN_DSP_DEFINE(width) TN_DSP_KERNEL(tn_dsp_3x2_##width, TN_DSP_3X2, width, 24, 2, "r0-r5")
#define TN_DSP_CALL(width) case width: tn_dsp_3x2_##width(sums, stage, panel); break;

TN_EACH_WIDTH(TN_DSP_DEFINE)
TN_DSP_KERNEL(tn_dsp_2x2, TN_DSP_2X2, 16, 24, 2, "r0-r5")
TN_DSP_KERNEL(tn_dsp_1x4_i8, TN_DSP_1X4, TN_DSP_ROW_I8, 4, 4, "r0-r3")
TN_DSP_KERNEL(tn_dsp_1x4_i16, TN_DSP_1X4, TN_DSP_ROW_I16, 8, 4, "r0-r3")

TN_INLINE void tn_multiply_rows(int32_t *sums, const void *stage, const tn_panel *panel, int rows, tn_type type) {
    (void)type;
    if (rows == 2 && panel->width == TN_PANEL) tn_dsp_2x2(sums, stage, panel);
    else switch (panel->width) { TN_EACH_WIDTH(TN_DSP_CALL) }
}

/* clang-format on */

#define tn_multiply_row(sums, row, panel, type) ((type) == TN_I16 ? tn_dsp_1x4_i16 : tn_dsp_1x4_i8)(sums, row, panel)
#endif
