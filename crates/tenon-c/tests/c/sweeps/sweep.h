#pragma once
/* What the sweeps share. They give a kernel its sizes at run time, so that one build tries every way to cut a layer
   into tiles. All numbers are small integers, whose sums floats hold exactly. */

#include <stdio.h>
#include <stdlib.h>

#include "epilogue.h"

enum { MAX_RESULTS = 4096, UNWRITTEN = 1 << 30 };

static int32_t results[MAX_RESULTS];
static tn_size result_columns;

static int next_number(int lowest, int highest) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return lowest + (int)((state >> 8) % (uint32_t)(highest - lowest + 1));
}

static void expect_results(tn_size rows, tn_size columns) {
    result_columns = columns;
    for (tn_size at = 0; at < rows * columns; at++) results[at] = UNWRITTEN;
}

/* A result that comes twice, or lies past its row, is spoiled. */
static void keep(const tn_tensors *tensors TN_UNUSED, tn_ivec x, size_t row, tn_size column, int lanes) {
    int32_t *const to = results + (tn_size)row * result_columns + column;
    for (int lane = 0; lane < lanes; lane++)
        to[lane] = to[lane] == UNWRITTEN && column + lanes <= result_columns ? TN_LANE(x, lane) : -UNWRITTEN;
}

static void keep_floats(const tn_tensors *tensors, tn_vec x, size_t row, tn_size column, int lanes) {
    keep(tensors, tn_whole(x), row, column, lanes);
}

#define CHECK(at, expected, ...)                               \
    if (results[at] != (expected)) {                           \
        fprintf(stderr, "result %d is wrong for ", (int)(at)); \
        fprintf(stderr, __VA_ARGS__);                          \
        exit(1);                                               \
    }
