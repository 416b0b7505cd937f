#pragma once
/* Vectors of floats and of 32-bit integers, as wide as the processor's. Without any, a vector is one number.

   The first instruction set that the compiler targets defines the primitives that it has instructions for, and
   isa/portable.h, which documents them all, supplies the rest. No file outside isa/ asks which processor it is for. */

#include "isa/interface.h"

#include "isa/avx512.h"
#include "isa/avx2.h"
#include "isa/sse2.h"
#include "isa/neon.h"
#include "isa/i8mm.h"
#include "isa/helium.h"
#include "isa/arm_dsp.h"
#include "isa/thumb1.h"
#include "isa/riscv.h"
#include "isa/wasm.h"

#include "isa/portable.h"

/* NaN if either is. */
TN_INLINE tn_vec tn_max(tn_vec a, tn_vec b) { return tn_select(tn_unequal(b, b), b, tn_at_least(a, b)); }
TN_INLINE tn_vec tn_min(tn_vec a, tn_vec b) { return tn_select(tn_unequal(b, b), b, tn_at_most(a, b)); }

/* These wrap. */
TN_INLINE tn_ivec tn_iadd(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a + (tn_uvec)b); }
TN_INLINE tn_ivec tn_isub(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a - (tn_uvec)b); }
TN_INLINE tn_ivec tn_imul(tn_ivec a, tn_ivec b) { return (tn_ivec)((tn_uvec)a * (tn_uvec)b); }
TN_INLINE tn_ivec tn_ishl(tn_ivec a, tn_ivec bits) { return (tn_ivec)((tn_uvec)a << (tn_uvec)bits); }
