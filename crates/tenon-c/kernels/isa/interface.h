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
    TN_TWICE_FROM_ZERO /* The same, but a result below zero may be one too high. */
} tn_rounding;

/* Integer weights lie in panels of so many columns. A panel holds one 32-bit word for each column and each step of
   depth, which is one float or four bytes. */
#define TN_PANEL 16

/* The part of a panel that a micro-kernel multiplies by. */
typedef struct {
    const int32_t *weights;
    int words;   /* Of depth. */
    int columns; /* The panel's width too, unless it is padded. A kernel may compute up to three more. */
    int width;
} tn_panel;

/* The four bytes at any address. */
TN_INLINE int32_t tn_word_at(const void *data) {
    int32_t word;
    tn_copy(&word, data, sizeof word);
    return word;
}

/* Flipping the top bit of a byte moves its value by 128, between the signed and the unsigned range. */
#define TN_TOP_BITS (~0x7F7F7F7F)

/* A function whose body is assembly, with its own entry and return. It keeps its speed under any compiler flags. */
#if defined(__clang__) || __GNUC__ >= 11
#define TN_ASSEMBLY static __attribute__((naked, noinline, unused, no_instrument_function, no_stack_protector))
#else
#define TN_ASSEMBLY \
    static __attribute__((naked, noinline, unused, no_instrument_function, optimize("no-stack-protector")))
#endif
#define TN_UNUSED __attribute__((unused))
