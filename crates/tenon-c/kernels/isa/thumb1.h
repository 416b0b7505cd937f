#pragma once
/* The Cortex-M0, M0+ and M23: eight registers that most instructions can name, and only the low word of a product. */

#include "interface.h"

#if !defined(TN_LANES) && __ARM_ARCH_PROFILE == 'M' && __ARM_ARCH_ISA_THUMB == 1
#define TN_LANES 1
TN_SCALAR_TYPES

#define TN_I8_STRIP 3
#define TN_UNROLLED_TAPS 9
#define TN_STAGED_ROWS 4
#define TN_UNSIGNED_LEFT 1

#define tn_opaque tn_hidden_in_register
#define tn_keep_order(sum) __asm__ volatile("" : "+r"(sum) : : "memory")

/* (x * mantissa + nudge * 2^16) / 2^(30 + bits), rounded down, from the four products of 16-bit halves. */
TN_OUTLINED int32_t tn_scaled_halves(int32_t x, int32_t mantissa, int32_t bits, int32_t nudge) {
    const int32_t x_low = (uint16_t)x, x_high = x >> 16, low = (uint16_t)mantissa, high = mantissa >> 16;
    const int32_t middle = nudge + (int32_t)((uint32_t)x_low * (uint32_t)low >> 16) + x_low * high;
    const int32_t other_middle = x_high * low + (uint16_t)middle;
    return (x_high * high + (middle >> 16) + (other_middle >> 16)) >> (bits - 2);
}

#define tn_scale_down tn_scale_down
TN_INLINE int32_t tn_scale_down(int32_t x, int32_t mantissa, int32_t bits, tn_rounding rounding, int32_t zero) {
    if (rounding == TN_TWICE_FROM_ZERO && x <= 0) return zero;
    const int32_t nudge = rounding == TN_ONCE ? 0 : x < 0 ? -(1 << 14) : 1 << 14;
    return (tn_scaled_halves(x, mantissa, bits, nudge) + 1 + 2 * zero) >> 1;
}

/* A product of two unsigned bytes fits 16 bits. So with two rows' elements in the halves of a word, one MULS by a
   weight plus 128 gives both products. One sum takes the whole word, and wraps, and another takes its upper half. The
   first less the second, shifted back, is the lower row's sum.

   The stage starts with those two sums for both pairs of rows, set to cancel the 128. The rows follow, interleaved. */
TN_OUTLINED void tn_stage_bytes(uint32_t *start, uint16_t *to, const uint8_t *from, const uint8_t *end, uint32_t flip) {
    uint32_t total = 0;
    do {
        TN_UNROLL
        for (int byte = 0; byte < 4; byte++) {
            const uint32_t element = from[byte] ^ flip;
            to[4 * byte] = (uint16_t)element;
            total += element;
        }
        to += 16;
    } while ((from += 4) != end);
    *start -= 128 * total;
}

#define tn_stage tn_stage
TN_INLINE void tn_stage(void *stage, tn_size depth, tn_size at, const uint8_t *const *runs, tn_size steps,
                        tn_type type) {
    uint32_t *const starts = (uint32_t *)stage;
    uint16_t *const to = (uint16_t *)(starts + 4) + 16 * at;
    if (at == 0) starts[0] = starts[1] = starts[2] = starts[3] = 0;
    if (type == TN_I16) {
        tn_interleave_rows((int16_t *)to, runs, 4, steps, type);
        return;
    }
    for (int row = 0; row < 4; row++)
        tn_stage_bytes(starts + row, to + row, runs[row], runs[row] + 4 * steps, type == TN_I8 ? 128 : 0);
    if (at + steps == depth) {
        starts[0] += starts[1] << 16;
        starts[2] += starts[3] << 16;
    }
}

/* clang-format off */

#define TN_THUMB1_ENTER "push {r4-r7, lr}\nmov r4, r8\nmov r5, r9\nmov r6, r10\nmov r7, r11\npush {r4-r7}\n"
#define TN_THUMB1_LEAVE "pop {r4-r7}\nmov r8, r4\nmov r9, r5\nmov r10, r6\nmov r11, r7\npop {r4-r7, pc}\n"

/* Multiplies the stage by one column after another. r0 and r1 point to the stage and to the weights. The sums are in
   r8, r6, r9 and r7, and `unpair` may still change their copies in r2, r3, r4 and r7. */
#define TN_THUMB1_ROWS(name, element, unpair) TN_MICRO_KERNEL(name,                                                    \
    TN_THUMB1_ENTER                                                                                                    \
    "mov r12, r0\n"                                                                                                    \
    "ldm r2, {r2, r3, r4}\n"                      /* weights, steps, width */                                          \
    "lsls r3, #5\n"                                                                                                    \
    "adds r3, #16\n"                                                                                                   \
    "adds r3, r1\n"                                                                                                    \
    "mov r10, r3\n"                               /* The end of the stage. */                                          \
    "lsls r4, #2\n"                                                                                                    \
    "mov r11, r4\n"                               /* The bytes from one step of weights to the next. */                \
    "adds r4, r2\n"                                                                                                    \
    "push {r1, r4}\n"                             /* stage, end of the columns */                                      \
    "movs r1, r2\n"                                                                                                    \
    "movs r5, #128\n"                                                                                                  \
 "1: mov lr, r1\n"                                                                                                     \
    "ldr r0, [sp]\n"                                                                                                   \
    "ldm r0!, {r2, r3, r4, r7}\n"                                                                                      \
    "mov r8, r2\n"                                                                                                     \
    "movs r6, r3\n"                                                                                                    \
    "mov r9, r4\n"                                                                                                     \
 "2:" element(0) element(1) element(2) element(3)                                                                      \
    "add r1, r11\n"                                                                                                    \
    "cmp r0, r10\n"                                                                                                    \
    "bne 2b\n"                                                                                                         \
    "mov r2, r8\n"                                                                                                     \
    "movs r3, r6\n"                                                                                                    \
    "mov r4, r9\n"                                                                                                     \
    unpair                                                                                                             \
    "mov r0, r12\n"                                                                                                    \
    "stm r0!, {r2, r3, r4, r7}\n"                                                                                      \
    "mov r12, r0\n"                                                                                                    \
    "movs r1, #4\n"                                                                                                    \
    "add r1, lr\n"                                                                                                     \
    "ldr r0, [sp, #4]\n"                                                                                               \
    "cmp r1, r0\n"                                                                                                     \
    "bne 1b\n"                                                                                                         \
    "add sp, #8\n"                                                                                                     \
    TN_THUMB1_LEAVE)

#define TN_THUMB1_PAIR(pair, whole, upper) \
    "muls " #pair ", r2\nadd " #whole ", " #pair "\nlsrs " #pair ", #16\nadds " #upper ", " #pair "\n"
#define TN_THUMB1_WEIGHT(byte) "ldrb r2, [r1, #" #byte "]\neors r2, r5\n"
#define TN_THUMB1_4_I8(byte) \
    TN_THUMB1_WEIGHT(byte) "ldm r0!, {r3, r4}\n" TN_THUMB1_PAIR(r3, r8, r6) TN_THUMB1_PAIR(r4, r9, r7)
#define TN_THUMB1_2_I8(byte) \
    TN_THUMB1_WEIGHT(byte) "ldr r3, [r0, #8 * " #byte "]\n" TN_THUMB1_PAIR(r3, r8, r6) \
    ".if " #byte " == 3\nadds r0, #32\n.endif\n"
#define TN_THUMB1_UNPAIR "lsls r0, r3, #16\nsubs r2, r0\nlsls r0, r7, #16\nsubs r4, r0\n"

#define TN_THUMB1_HALVES(pair, lower, upper) \
    "sxth r5, " #pair "\nmuls r5, r2\nadd " #lower ", r5\nasrs " #pair ", #16\nmuls " #pair ", r2\nadds " #upper ", " #pair "\n"
#define TN_THUMB1_4_I16(byte) \
    "ldrb r2, [r1, #" #byte "]\nsxtb r2, r2\nldm r0!, {r3, r4}\n" TN_THUMB1_HALVES(r3, r8, r6) TN_THUMB1_HALVES(r4, r9, r7)

/* Multiplies one row by four columns at a time, into r8 to r11. LDRSB takes its offset only from a register, so r0 to
   r3 hold the columns' offsets. They start at 128, with which r0 also makes a byte unsigned. r4 points 128 bytes
   before the weights, and r5 to the row, where a step takes 2^`shift` bytes. */
#define TN_THUMB1_ROW(name, load, shift) TN_MICRO_KERNEL(name,                                                         \
    TN_THUMB1_ENTER                                                                                                    \
    "ldm r2, {r2, r3, r5}\n"                      /* weights, steps, width */                                          \
    "lsls r3, #" #shift "\n"                                                                                           \
    "adds r3, r1\n"                                                                                                    \
    "mov lr, r3\n"                                /* The end of the row. */                                            \
    "subs r2, #128\n"                                                                                                  \
    "lsls r5, #2\n"                                                                                                    \
    "adds r3, r2, r5\n"                                                                                                \
    "push {r0-r3}\n"                              /* sums, row, weights, end of the columns */                         \
    "subs r5, #3\n"                                                                                                    \
    "mov r12, r5\n"                               /* The bytes from a step's last weight to the next step. */          \
    "movs r4, r2\n"                                                                                                    \
 "1: movs r0, #0\nmov r8, r0\nmov r9, r0\nmov r10, r0\nmov r11, r0\n"                                                  \
    "movs r0, #128\nmovs r1, #132\nmovs r2, #136\nmovs r3, #140\n"                                                     \
    "ldr r5, [sp, #4]\n"                                                                                               \
 "2:" load(0) TN_THUMB1_COLUMNS "adds r4, #1\n"                                                                        \
    load(1) TN_THUMB1_COLUMNS "adds r4, #1\n"                                                                          \
    load(2) TN_THUMB1_COLUMNS "adds r4, #1\n"                                                                          \
    load(3) TN_THUMB1_COLUMNS "add r4, r12\n"                                                                          \
    "adds r5, #1 << " #shift "\n"                                                                                      \
    "cmp r5, lr\n"                                                                                                     \
    "bne 2b\n"                                                                                                         \
    "mov r0, r8\nmov r1, r9\nmov r2, r10\nmov r3, r11\n"                                                               \
    "ldr r4, [sp]\n"                                                                                                   \
    "stm r4!, {r0-r3}\n"                                                                                               \
    "str r4, [sp]\n"                                                                                                   \
    "ldr r4, [sp, #8]\n"                                                                                               \
    "adds r4, #16\n"                                                                                                   \
    "str r4, [sp, #8]\n"                                                                                               \
    "ldr r0, [sp, #12]\n"                                                                                              \
    "cmp r4, r0\n"                                                                                                     \
    "blo 1b\n"                                                                                                         \
    "add sp, #16\n"                                                                                                    \
    TN_THUMB1_LEAVE)

#define TN_THUMB1_COLUMN(offset, sum) "ldrsb r7, [r4, " #offset "]\nmuls r7, r6\nadd " #sum ", r7\n"
#define TN_THUMB1_COLUMNS \
    TN_THUMB1_COLUMN(r0, r8) TN_THUMB1_COLUMN(r1, r9) TN_THUMB1_COLUMN(r2, r10) TN_THUMB1_COLUMN(r3, r11)
#define TN_THUMB1_LOAD_I8(at) "ldrb r6, [r5, #" #at "]\neors r6, r0\n"
#define TN_THUMB1_LOAD_I16(at) "ldrh r6, [r5, #2 * " #at "]\nsxth r6, r6\n"

TN_THUMB1_ROWS(tn_thumb1_4x1_i8, TN_THUMB1_4_I8, TN_THUMB1_UNPAIR)
TN_THUMB1_ROWS(tn_thumb1_2x1_i8, TN_THUMB1_2_I8, TN_THUMB1_UNPAIR)
TN_THUMB1_ROWS(tn_thumb1_4x1_i16, TN_THUMB1_4_I16, "")
TN_THUMB1_ROW(tn_thumb1_1x4_i8, TN_THUMB1_LOAD_I8, 2)
TN_THUMB1_ROW(tn_thumb1_1x4_i16, TN_THUMB1_LOAD_I16, 3)

/* clang-format on */

TN_INLINE void tn_multiply_rows(int32_t *sums, const void *stage, const tn_panel *panel, int rows, tn_type type) {
    (type == TN_I16 ? tn_thumb1_4x1_i16 : rows == 2 ? tn_thumb1_2x1_i8 : tn_thumb1_4x1_i8)(sums, stage, panel);
}

TN_INLINE void tn_multiply_row(int32_t *sums, const void *row, const tn_panel *panel, tn_type type) {
    (type == TN_I16 ? tn_thumb1_1x4_i16 : tn_thumb1_1x4_i8)(sums, row, panel);
}
#endif
