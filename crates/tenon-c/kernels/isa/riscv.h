#pragma once
/* RISC-V without vectors: the plain kernels, with tiles for its 32 registers. */

#include "interface.h"

#if !defined(TN_LANES) && defined(__riscv) && !defined(__riscv_32e)
#define TN_LANES 1
TN_SCALAR_TYPES

#define TN_I8_STRIP 8
#define TN_UNROLLED_TAPS 9
#define TN_STAGED_ROWS 4
#define TN_STAGED_COLUMNS 4

#define tn_keep_order(sum) __asm__ volatile("" : "+r"(sum))
#endif
