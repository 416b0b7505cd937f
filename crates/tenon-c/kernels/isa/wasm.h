#pragma once
/* WebAssembly with its 128-bit SIMD. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__wasm_simd128__)
#include <wasm_simd128.h>

#define TN_LANES 4
TN_VECTOR_TYPES

/* Engines map the vectors to as few as 16 registers. */
#define TN_F32_MR 4
#define TN_F32_NR 2

#define tn_at_least(x, low) (tn_vec) wasm_f32x4_pmax((v128_t)(x), (v128_t)(low))
#define tn_at_most(x, high) (tn_vec) wasm_f32x4_pmin((v128_t)(x), (v128_t)(high))
#define tn_floor(x) (tn_vec) wasm_f32x4_floor((v128_t)(x))
#define tn_sqrt(x) (tn_vec) wasm_f32x4_sqrt((v128_t)(x))
#define tn_imax(a, b) (tn_ivec) wasm_i32x4_max((v128_t)(a), (v128_t)(b))
#define tn_imin(a, b) (tn_ivec) wasm_i32x4_min((v128_t)(a), (v128_t)(b))

#define tn_try_iload tn_try_iload
TN_INLINE int tn_try_iload(tn_ivec *x, const void *data, tn_type type, int lanes) {
    if (lanes == 4 && type == TN_I8)
        *x = (tn_ivec)wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(wasm_v128_load32_zero(data)));
    else if (lanes == 4 && type == TN_U8)
        *x = (tn_ivec)wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(wasm_v128_load32_zero(data)));
    else if (lanes == 4 && type == TN_I16) *x = (tn_ivec)wasm_i32x4_load16x4(data);
    else return 0;
    return 1;
}

#define tn_try_istore tn_try_istore
TN_INLINE int tn_try_istore(void *data, tn_type type, int lanes, tn_ivec x) {
    const v128_t all = (v128_t)x;
    if (lanes == 4 && tn_bytes(type) == 1)
        wasm_v128_store32_lane(data, wasm_i8x16_shuffle(all, all, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0);
    else if (lanes == 4 && tn_bytes(type) == 2)
        wasm_v128_store64_lane(data, wasm_i16x8_shuffle(all, all, 0, 2, 4, 6, 0, 0, 0, 0), 0);
    else return 0;
    return 1;
}

/* Bits `shift` and up of each a * b + nudge. */
TN_INLINE tn_ivec tn_product_bits(tn_ivec a, tn_ivec b, int32_t nudge, uint32_t shift) {
    const v128_t low = wasm_i64x2_add(wasm_i64x2_extmul_low_i32x4((v128_t)a, (v128_t)b), wasm_i64x2_splat(nudge));
    const v128_t high = wasm_i64x2_add(wasm_i64x2_extmul_high_i32x4((v128_t)a, (v128_t)b), wasm_i64x2_splat(nudge));
    return (tn_ivec)wasm_i32x4_shuffle(wasm_u64x2_shr(low, shift), wasm_u64x2_shr(high, shift), 0, 2, 4, 6);
}

#define tn_high_product(a, b) tn_product_bits(a, b, 1 << 30, 31)

#define tn_even_bytes(words) (tn_ivec) wasm_i16x8_shr(wasm_i16x8_shl((v128_t)(words), 8), 8)
#define tn_odd_bytes(words) (tn_ivec) wasm_i16x8_shr((v128_t)(words), 8)
#define tn_dot_pairs(sum, a, b) (tn_ivec) wasm_i32x4_add((v128_t)(sum), wasm_i32x4_dot_i16x8((v128_t)(a), (v128_t)(b)))
#endif
