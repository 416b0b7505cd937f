#pragma once
/* Exact matrix products of 16-bit numbers by 8-bit weights, which lie as for gemm_i8.h. */

#include "gemm_staged.h"

#if TN_IS_STAGED
#define tn_gemm_i16_tasks tn_gemm_staged_tasks
#define tn_gemm_i16_task tn_gemm_staged_task
#else
typedef const int16_t *tn_gemm_i16_left;
typedef tn_ivec tn_gemm_i16_right;

#define tn_gemm_i16_first_sum(g, row) tn_isplat(0)
#define tn_gemm_i16_load_left(g, a) (a)
#define tn_gemm_i16_load_right(b) tn_iload(b, TN_I32, 1, TN_LANES)
#define tn_gemm_i16_multiply_add tn_dot_i16

#define TN_SUMS (4 * TN_I8_NR)
#define TN_WIDEST TN_I8_NR
#define TN_NAME(name) tn_gemm_i16_##name
#define TN_SUM tn_ivec
#define TN_LEFT int16_t
#define TN_STEP 4
#define TN_WORD int32_t
#define TN_EPILOGUE tn_iepilogue
#include "gemm_tiles.h"
#endif
