/* Draws a cross, has the quantized example model name it, and times each layer. All memory is static. */

#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

enum { SIZE = 32, CHANNELS = 3, INSTRUCTIONS_PER_TICK = 40 };

static const char *const labels[SHAPES_OUTPUT_0_ELEMENTS] = {"circle", "square", "triangle", "cross"};
static int8_t arena[SHAPES_ARENA_BYTES] __attribute__((aligned(64)));

/* The core's 24-bit timer, which counts down. Under `qemu -icount shift=0` it counts instructions. */
static volatile struct { uint32_t control, reload, value; } *const timer = (void *)0xE000E010;
static uint32_t last_time;
static struct { const char *name; unsigned long instructions; } layers[SHAPES_LAYER_COUNT];

/* The model calls this after each layer, or each band of one. A watchdog would be fed here too. */
void after_layer(int layer, const char *name) {
    const uint32_t now = timer->value;
    layers[layer].name = name;
    layers[layer].instructions += ((last_time - now) & 0xFFFFFF) * INSTRUCTIONS_PER_TICK;
    last_time = now;
}

static int8_t quantized(float brightness) {
    return (int8_t)(brightness / SHAPES_INPUT_0_SCALE + SHAPES_INPUT_0_ZERO_POINT);
}

int main(void) {
    /* The image goes straight into the arena, as a camera's driver would write it. */
    int8_t *const image = arena + SHAPES_INPUT_0_OFFSET;
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            const int across = abs(2 * x - 31), down = abs(2 * y - 31);
            const int is_ink = (across < 4 && down < 22) || (down < 4 && across < 22);
            for (int channel = 0; channel < CHANNELS; channel++)
                image[(channel * SIZE + y) * SIZE + x] = quantized(is_ink ? 0.9f : 0.1f);
        }

    int8_t scores[SHAPES_OUTPUT_0_ELEMENTS];
    timer->reload = 0xFFFFFF, timer->control = 5;
    last_time = timer->value;
    if (shapes_run(arena, image, scores) != 0) return 1;

    unsigned long total = 0;
    for (int i = 0; i < SHAPES_LAYER_COUNT; i++) {
        printf("%9lu  %s\n", layers[i].instructions, layers[i].name);
        total += layers[i].instructions;
    }
    int best = 0;
    for (int i = 1; i < SHAPES_OUTPUT_0_ELEMENTS; i++) best = scores[i] > scores[best] ? i : best;
    printf("%s, in %lu instructions and %d bytes of arena\n", labels[best], total, SHAPES_ARENA_BYTES);
    return 0;
}
