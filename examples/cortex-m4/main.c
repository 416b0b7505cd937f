/* Draws a cross, and has the quantized example model name it. All memory is static. */

#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

enum { SIZE = 32, CHANNELS = 3, INSTRUCTIONS_PER_TICK = 40 };

static const char *const labels[SHAPES_OUTPUT_0_ELEMENTS] = {"circle", "square", "triangle", "cross"};
static unsigned char arena[SHAPES_ARENA_BYTES] __attribute__((aligned(64)));
static int8_t image[CHANNELS][SIZE][SIZE], scores[SHAPES_OUTPUT_0_ELEMENTS];

/* The core's 24-bit timer, which counts down. Under `qemu -icount shift=0` it counts instructions. */
static volatile struct { uint32_t control, reload, value; } *const timer = (void *)0xE000E010;

static int8_t level(float brightness) { return (int8_t)(brightness / SHAPES_INPUT_0_SCALE + SHAPES_INPUT_0_ZERO_POINT); }

int main(void) {
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            const int across = abs(2 * x - 31), down = abs(2 * y - 31);
            const int is_ink = (across < 4 && down < 22) || (down < 4 && across < 22);
            for (int channel = 0; channel < CHANNELS; channel++) image[channel][y][x] = level(is_ink ? 0.9f : 0.1f);
        }

    timer->reload = 0xFFFFFF, timer->control = 5;
    const uint32_t before = timer->value;
    if (shapes_run(arena, &image[0][0][0], scores) != 0) return 1;
    const uint32_t ticks = (before - timer->value) & 0xFFFFFF;

    int best = 0;
    for (int i = 1; i < SHAPES_OUTPUT_0_ELEMENTS; i++) best = scores[i] > scores[best] ? i : best;
    printf("%s, in %lu instructions\n", labels[best], (unsigned long)ticks * INSTRUCTIONS_PER_TICK);
    return 0;
}
