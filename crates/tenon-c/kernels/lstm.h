#pragma once
/* The LSTM with 8-bit inputs and weights and a 16-bit cell, bit for bit as in LiteRT. */

#include "reference.h"

TN_INLINE int32_t tn_short_mul(int32_t a, int32_t b) { return tn_short((a * b + 0x4000) >> 15); }
#define TN_SHORT(real, whole) tn_q_right(TN_FIXED(real, whole), 16)

/* e^x for x <= 0 with `whole` integer bits: a series for the part above -1/4, and a factor for each bit of the rest. */
TN_SHARED int32_t tn_short_exp(int32_t x, int whole) {
    static const int16_t factors[7] = {25520, 19875, 12055, 4435, 600, 11, 0}; /* e^-(1/4), e^-(1/2), .. e^-16 */
    const int fraction = 15 - whole;
    const int32_t quarter = INT32_C(1) << (fraction - 2), near = (x & (quarter - 1)) - quarter;
    if (x == 0) return INT16_MAX;
    if (x < -(INT32_C(32) << fraction)) return 0;
    const int32_t t = tn_short(near * (INT32_C(1) << whole)) + 4096, square = tn_short_mul(t, t);
    const int32_t high = tn_q_right(tn_short_mul(square, square), 2) + tn_short_mul(square, t);
    const int32_t series = t + tn_q_right(tn_short_mul(high, TN_SHORT(1.0 / 3, 0)) + square, 1);
    const int32_t centre = TN_SHORT(0.88249690258459540, 0); /* e^-(1/8) */
    int32_t result = tn_short(centre + tn_short_mul(centre, series));
    for (int bit = -2; bit < whole && bit < 5; bit++)
        if ((near - x) >> (fraction + bit) & 1) result = tn_short_mul(result, factors[bit + 2]);
    return result;
}

/* 2 / (1 + e^-|x|), with two integer bits. */
TN_SHARED int32_t tn_short_rise(int32_t x, int whole) {
    const int32_t half = tn_q_half_sum(tn_short_exp(x < 0 ? x : -x, whole), INT16_MAX);
    int32_t y = TN_SHORT(48.0 / 17, 2) + tn_short_mul(half, TN_SHORT(-32.0 / 17, 2));
    for (int step = 0; step < 3; step++) y += tn_short(tn_short_mul(y, 8192 - tn_short_mul(half, y)) * 4);
    return y;
}

TN_INLINE int32_t tn_short_sigmoid(int32_t x) {
    const int32_t upper = tn_short(tn_short_rise(x, 3) * 2);
    return x == 0 ? 0x4000 : x > 0 ? upper : INT16_MAX - upper;
}

TN_INLINE int32_t tn_short_tanh(int32_t x, int whole) {
    return tn_short((tn_short_rise(x, whole + 1) - 8192) * 4) * ((x > 0) - (x < 0));
}

typedef struct {
    tn_size batch, time, inputs, units;
    int32_t input_zero, hidden_zero;
    int32_t from_input[4][2], from_hidden[4][2], to_hidden[2]; /* Mantissas and shifts. */
    int cell_bits;
    int32_t lowest_cell, highest_cell;
} tn_lstm;

/* Changes `hidden` and `cell` in place. */
TN_INLINE void tn_lstm_quantized(const tn_lstm *l, const int8_t *x, const int8_t *w, const int8_t *r,
                                 const int32_t *bias, int8_t *hidden, int16_t *cell, int8_t *y) {
    const tn_steps inputs = {x, TN_I8, 1, l->input_zero}, states = {hidden, TN_I8, 1, l->hidden_zero};
    const tn_steps weights = {w, TN_I8, 1, 0}, recurrent = {r, TN_I8, 1, 0};
    for (tn_size step = 0; step < l->batch * l->time; step++) {
        const tn_size state = step / l->time * l->units;
        for (tn_size unit = 0; unit < l->units; unit++) {
            int32_t gates[4];
            for (int gate = 0; gate < 4; gate++) {
                const tn_size row = gate * l->units + unit;
                const int64_t of_input =
                    tn_dot(inputs, step * l->inputs, weights, row * l->inputs, l->inputs) + bias[row];
                const int64_t of_hidden = tn_dot(states, state, recurrent, row * l->units, l->units);
                gates[gate] = tn_short(tn_short(tn_rescale_narrow(of_input, l->from_input[gate])) +
                                       tn_rescale_narrow(of_hidden, l->from_hidden[gate]));
            }
            const int32_t kept = tn_q_right(tn_short_sigmoid(gates[1]) * cell[state + unit], 15);
            const int32_t added =
                tn_q_right(tn_short_sigmoid(gates[0]) * tn_short_tanh(gates[2], 3), 15 + l->cell_bits);
            cell[state + unit] = (int16_t)tn_bounded(kept + added, l->lowest_cell, l->highest_cell);
            const int32_t shown = tn_short_sigmoid(gates[3]) * tn_short_tanh(cell[state + unit], l->cell_bits);
            y[step * l->units + unit] =
                (int8_t)tn_bounded(tn_rescale_narrow(shown, l->to_hidden) + l->hidden_zero, INT8_MIN, INT8_MAX);
        }
        tn_copy(hidden + state, y + step * l->units, (size_t)l->units);
    }
}
