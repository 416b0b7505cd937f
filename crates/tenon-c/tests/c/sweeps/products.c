/* Matrix products of every number of columns up to nine panels, by the rows and the depths at which tiles change. */

#include "gemm_f32.h"
#include "gemm_i16.h"
#include "gemm_i8.h"
#include "sweep.h"

enum { MAX_ROWS = 19, MAX_COLUMNS = 9 * TN_PANEL, MAX_STEPS = 21, MAX_DEPTH = 4 * MAX_STEPS };

static int8_t left[MAX_ROWS][MAX_DEPTH], right[MAX_COLUMNS][MAX_DEPTH];
static int16_t left_shorts[MAX_ROWS][MAX_DEPTH];
static float left_floats[MAX_ROWS][MAX_DEPTH], float_panels[(MAX_COLUMNS + 1) * MAX_STEPS + TN_PANEL];
static int32_t byte_panels[(MAX_COLUMNS + 1) * MAX_STEPS + TN_PANEL], stage[8 * (MAX_STEPS + 2)] TN_ALIGNED(8);

static tn_size at_start(size_t item TN_UNUSED) { return 0; }
static tn_size at_row(size_t row) { return (tn_size)row * MAX_DEPTH; }

/* The last panel is as narrow as its columns. */
static void pack(int columns, int steps) {
    for (int column = 0; column < columns; column++)
        for (int step = 0; step < steps; step++) {
            const tn_size panel = column / TN_PANEL * TN_PANEL;
            const tn_size at = panel * steps + step * tn_least(columns - panel, TN_PANEL) + column - panel;
            float_panels[at] = right[column][step];
            byte_panels[at] = tn_word_at(&right[column][4 * step]);
        }
}

static void check(tn_type type, int rows, int columns, int steps) {
    const tn_gemm g = {
        1, rows, columns, 1,        steps, at_start, at_row, at_start, rows, at_start, (columns - 1) % TN_PANEL + 1,
        0, 0,    12,      rows > 8, type,  0,        0};
    expect_results(rows, columns);
    if (type == TN_F32)
        for (tn_size task = 0; task < tn_gemm_f32_tasks(&g); task++)
            tn_gemm_f32_task(&g, task, left_floats, float_panels, stage, 0, keep_floats, NULL);
    else if (type == TN_I16)
        for (tn_size task = 0; task < tn_gemm_i16_tasks(&g); task++)
            tn_gemm_i16_task(&g, task, left_shorts, byte_panels, stage, 0, keep, NULL);
    else
        for (tn_size task = 0; task < tn_gemm_i8_tasks(&g); task++)
            tn_gemm_i8_task(&g, task, left, byte_panels, stage, 0, keep, NULL);

    const int offset = type == TN_I8 ? TN_BIAS(0, 128) : 0;
    for (int at = 0; at < rows * columns; at++) {
        int32_t sum = 0;
        for (int k = 0; k < (type == TN_F32 ? steps : 4 * steps); k++)
            sum += (left[at / columns][k] + offset) * right[at % columns][k];
        CHECK(at, sum, "type %d, %d rows, %d columns and %d steps\n", (int)type, rows, columns, steps)
    }
}

int main(void) {
    static const int row_counts[] = {1, 2, 3, 4, 5, 6, 7, 9, 13, MAX_ROWS};
    for (int k = 0; k < MAX_DEPTH; k++) {
        for (int row = 0; row < MAX_ROWS; row++)
            left_floats[row][k] = left_shorts[row][k] = left[row][k] = (int8_t)next_number(-128, 127);
        for (int column = 0; column < MAX_COLUMNS; column++) right[column][k] = (int8_t)next_number(-128, 127);
    }
    for (int columns = 1; columns <= MAX_COLUMNS; columns++)
        for (size_t i = 0; i < sizeof row_counts / sizeof *row_counts; i++) {
            const int steps = next_number(0, 3) ? next_number(1, 5) : next_number(6, MAX_STEPS);
            pack(columns, steps);
            check(TN_F32, row_counts[i], columns, steps);
            check(TN_I8, row_counts[i], columns, steps);
            check(TN_I16, row_counts[i], columns, steps);
        }
    return 0;
}
