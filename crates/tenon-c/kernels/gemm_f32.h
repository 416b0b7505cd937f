#pragma once
/* Matrix products of floats. */

#include "gemm.h"

typedef float tn_gemm_f32_left;
typedef tn_vec tn_gemm_f32_right;

#define tn_gemm_f32_first_sum(g, row) tn_splat(0)
#define tn_gemm_f32_load_left(g, a) *(a)
#define tn_gemm_f32_load_right(b) tn_load(b, 1, TN_LANES)
#define tn_gemm_f32_multiply_add(sum, a, b) tn_fma_by(a, b, sum)

#define TN_SUMS (TN_F32_MR * TN_F32_NR)
#define TN_WIDEST TN_F32_NR
#define TN_NAME(name) tn_gemm_f32_##name
#define TN_SUM tn_vec
#define TN_LEFT float
#define TN_STEP 1
#define TN_WORD float
#define TN_EPILOGUE tn_epilogue
#include "gemm_tiles.h"
