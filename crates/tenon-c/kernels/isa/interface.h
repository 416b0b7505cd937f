#pragma once
/* What an instruction set's header builds on.

   A header applies if TN_LANES is not yet defined and the compiler targets its instructions. It then defines TN_LANES,
   expands TN_VECTOR_TYPES or TN_SCALAR_TYPES, and defines primitives. Defining a primitive's name as a macro tells
   portable.h to leave it out. */

#include "../element.h"

#define TN_VECTOR_TYPES                                                                \
    typedef float tn_vec __attribute__((vector_size(4 * TN_LANES)));                   \
    typedef int32_t tn_ivec __attribute__((vector_size(4 * TN_LANES)));                \
    typedef uint32_t tn_uvec __attribute__((vector_size(4 * TN_LANES)));               \
    typedef float tn_unaligned __attribute__((vector_size(4 * TN_LANES), aligned(4))); \
    typedef int32_t tn_iunaligned __attribute__((vector_size(4 * TN_LANES), aligned(4), may_alias));

#define TN_SCALAR_TYPES                     \
    typedef float tn_vec, tn_unaligned;     \
    typedef int32_t tn_ivec, tn_iunaligned; \
    typedef uint32_t tn_uvec;

/* Plain C, for other compilers and for those who ask for it. */
#if defined(TN_SCALAR) || !defined(__GNUC__)
#define TN_LANES 1
TN_SCALAR_TYPES
#endif

/* How tn_scale_down rounds. */
typedef enum {
    TN_ONCE,           /* To the nearest, with ties upward. */
    TN_TWICE,          /* As LiteRT: the high product with ties upward, and then the shift with ties away from zero. */
    TN_TWICE_FROM_ZERO /* The same, before a ReLU: a result below `zero` may be any number up to `zero`. */
} tn_rounding;

/* Weights lie in panels of so many columns, and the last panel may be narrower. A panel holds one 32-bit word for each
   column and each step of depth, which is one float or four bytes. */
#define TN_PANEL 16

/* A panel of bytes. Up to three columns past its width may be read, and their sums written. */
typedef struct {
    const int32_t *weights;
    int32_t steps, width;
} tn_panel;

/* The operands of one tile of an 8-bit product: rows that are read in segments, and vectors of columns. */
typedef struct {
    int rows, vectors;
    tn_size segments, steps;
    tn_index segment_at;
    const uint8_t *starts[8];
    const int32_t *columns[4];
    tn_size strides[4]; /* The words from one step of a column to the next. */
} tn_tile_operands;

/* The four bytes at any address. */
TN_INLINE int32_t tn_word_at(const void *data) {
    int32_t word;
    tn_copy(&word, data, sizeof word);
    return word;
}

/* Flipping the top bit of a byte moves its value by 128, between the signed and the unsigned range. */
#define TN_TOP_BITS (~0x7F7F7F7F)

/* What makes a word of this type's elements signed, by exclusive or. */
TN_INLINE int32_t tn_sign_flip(tn_type type) { return type == TN_U8 ? TN_TOP_BITS : 0; }

/* An element of a left operand, in the signed range. */
TN_INLINE int32_t tn_signed_at(const void *data, tn_type type, tn_size at) {
    return (int32_t)tn_get(data, type, at) - (type == TN_U8 ? 128 : 0);
}

#ifdef __GNUC__
typedef int32_t tn_aliased_word __attribute__((may_alias));
#else
typedef int32_t tn_aliased_word;
#endif

/* Copies the elements of `steps` steps of depth, and makes them signed. */
TN_INLINE void tn_copy_signed(void *to, const uint8_t *from, tn_size steps, tn_type type) {
    const tn_size words = steps * tn_bytes(type);
    if (words <= 3) {
        TN_UNROLL
        for (tn_size word = 0; word < words; word++)
            ((tn_aliased_word *)to)[word] = tn_word_at(from + 4 * word) ^ tn_sign_flip(type);
        return;
    }
    tn_copy(to, from, (size_t)(4 * words));
    if (type == TN_U8)
        for (tn_size word = 0; word < words; word++) ((tn_aliased_word *)to)[word] ^= TN_TOP_BITS;
}

/* Interleaves runs of several rows as signed 16-bit numbers. */
TN_INLINE void tn_interleave_rows(int16_t *to, const uint8_t *const *runs, int rows, tn_size steps, tn_type type) {
    for (tn_size at = 0; at < 4 * steps; at++) {
        TN_UNROLL
        for (int row = 0; row < rows; row++) *to++ = (int16_t)tn_signed_at(runs[row], type, at);
    }
}

#ifdef __GNUC__
TN_INLINE tn_size tn_hidden_in_register(tn_size x) {
    __asm__ volatile("" : "+r"(x));
    return x;
}
#endif

/* A function whose body is assembly, with its own entry and return. It keeps its speed under any compiler flags. */
#if defined(__clang__) || __GNUC__ >= 11
#define TN_ASSEMBLY static __attribute__((naked, noinline, unused, no_instrument_function, no_stack_protector))
#else
#define TN_ASSEMBLY \
    static __attribute__((naked, noinline, unused, no_instrument_function, optimize("no-stack-protector")))
#endif

/* Defines a product's micro-kernel in assembly. Its arguments arrive in the first three registers. */
#define TN_MICRO_KERNEL(name, code)                                                                               \
    TN_ASSEMBLY void name(int32_t *sums TN_UNUSED, const void *left TN_UNUSED, const tn_panel *panel TN_UNUSED) { \
        __asm__(".syntax unified\n" code);                                                                        \
    }
