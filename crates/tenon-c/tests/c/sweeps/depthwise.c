/* Depthwise convolutions of every window and padding along the width, where strips are cut. */

#include "depthwise_f32.h"
#include "depthwise_quantized.h"
#include "sweep.h"

enum { HEIGHT = 3, MAX_WIDTH = 19, MAX_TAPS = 5, MAX_CHANNELS = TN_LANES + 1, ZERO = -7 };

static int8_t image[HEIGHT * MAX_WIDTH * MAX_CHANNELS], weights[HEIGHT * MAX_TAPS * MAX_CHANNELS];
static float float_image[sizeof image], float_weights[sizeof weights];

static int32_t sum_at(const tn_window *w, tn_size at, int padding) {
    const tn_size channel = at % w->channels, pixel = at / w->channels;
    int32_t sum = 0;
    for (tn_size tap = 0; tap < w->height.taps * w->width.taps; tap++) {
        const tn_size y = pixel / w->width.output + tap / w->width.taps - w->height.before;
        const tn_size x =
            pixel % w->width.output * w->width.stride + tap % w->width.taps * w->width.dilation - w->width.before;
        const int is_inside = y >= 0 && y < HEIGHT && x >= 0 && x < w->width.input;
        sum += (is_inside ? image[(y * w->width.input + x) * w->channels + channel] : padding) *
               weights[tap * w->channels + channel];
    }
    return sum;
}

static void check(tn_type type, tn_axis across) {
    const tn_size rows = 2, channels = next_number(0, 3) ? TN_LANES : MAX_CHANNELS;
    const tn_depthwise d = {
        {{1, 1, 1, 1, 1, 0}, {HEIGHT, rows, 3, 1, 1, 1}, across, channels}, type, type, type == TN_I8 ? ZERO : 0, 0};
    expect_results(rows * across.output, channels);
    for (tn_size row = 0; row < rows; row++)
        if (type == TN_F32) tn_depthwise_f32_row(&d, row, float_image, float_weights, keep_floats, NULL);
        else tn_depthwise_quantized_row(&d, row, image, weights, keep, NULL);
    for (tn_size at = 0; at < rows * across.output * channels; at++)
        CHECK(at, sum_at(&d.window, at, d.zero),
              "type %d, from %d to %d by %d taps, stride %d, dilation %d and padding %d\n", (int)type,
              (int)across.input, (int)across.output, (int)across.taps, (int)across.stride, (int)across.dilation,
              (int)across.before)
}

int main(void) {
    for (size_t at = 0; at < sizeof image; at++) float_image[at] = image[at] = (int8_t)next_number(-128, 127);
    for (size_t at = 0; at < sizeof weights; at++) float_weights[at] = weights[at] = (int8_t)next_number(-128, 127);
    for (int window = 0; window < MAX_TAPS * 3 * 3; window++) {
        const int taps = 1 + window / 9, stride = 1 + window / 3 % 3, dilation = 1 + window % 3;
        const int span = (taps - 1) * dilation + 1;
        for (int input = 1; input <= MAX_WIDTH; input++)
            for (int before = 0; before <= span; before += 1 + before / 2) {
                const int room = input + before + next_number(0, span) - span;
                const tn_axis across = {input, room / stride + 1, taps, stride, dilation, before};
                if (room < 0) continue;
                check(TN_F32, across);
                check(TN_I8, across);
            }
    }
    return 0;
}
