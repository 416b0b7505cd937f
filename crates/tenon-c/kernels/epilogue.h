#pragma once
/* A kernel does not store its results. It hands each vector of them to the layer's own function, which applies the
   element-wise ops that follow and stores what comes out. The results form a matrix, whose columns are the last axis.
 */

#include "memory.h"

typedef struct {
    void *result;
    const void *operand[12];
} tn_tensors;

/* A pointer to tensors that last until the end of the statement. */
#ifdef __cplusplus
#define TN_TENSORS(result, ...) (&static_cast<const tn_tensors &>(tn_tensors{result, {__VA_ARGS__}}))
#else
#define TN_TENSORS(result, ...) (&(tn_tensors){result, {__VA_ARGS__}})
#endif

typedef void (*tn_epilogue)(const tn_tensors *tensors, tn_vec x, size_t row, tn_size column, int lanes);
typedef void (*tn_iepilogue)(const tn_tensors *tensors, tn_ivec x, size_t row, tn_size column, int lanes);

/* Runs the statement for each vector of a row, with `column` and `lanes` set. The last one may be short. */
#define TN_EACH_VECTOR(columns, ...)                                                   \
    do {                                                                               \
        for (tn_size column = 0; column + TN_LANES <= (columns); column += TN_LANES) { \
            const int lanes = TN_LANES;                                                \
            __VA_ARGS__;                                                               \
        }                                                                              \
        if ((columns) % TN_LANES) {                                                    \
            const tn_size column = (columns) / TN_LANES * TN_LANES;                    \
            const int lanes = (int)((columns) % TN_LANES);                             \
            __VA_ARGS__;                                                               \
        }                                                                              \
    } while (0)

/* A row of element-wise ops with no kernel before them. */
TN_INLINE void tn_map(tn_size row, tn_size columns, tn_epilogue epilogue, const tn_tensors *tensors) {
    TN_EACH_VECTOR(columns, epilogue(tensors, tn_splat(0), (size_t)row, column, lanes));
}
