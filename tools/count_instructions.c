/* Runs a model once on a Cortex-M under qemu, and counts its instructions. count_instructions.py writes "ports.h".

   With -icount, the clock advances by instructions, so SysTick counts them. The file "inputs" holds the inputs one after
   another. "results" gets the instructions and the bytes of stack, as two 64-bit numbers, and then the outputs. */

#include <stdint.h>

#include "model.h"
#include "ports.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
enum { STACK_WORDS = 8192, PAINT = 0x5AC3A53C, CALIBRATION_ITERATIONS = 1000000 };
enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x20, READ_BINARY = 1, WRITE_BINARY = 5 };

static uint32_t stack[STACK_WORDS] __attribute__((aligned(8)));
static uint8_t arena[MODEL_ARENA_BYTES + 64] __attribute__((aligned(64)));
static volatile uint32_t wraps;

/* A semihosting request. */
static uint32_t host(uint32_t request, uint32_t a, uint32_t b, uint32_t c) {
    const uint32_t block[3] = {a, b, c};
    register uint32_t r0 __asm__("r0") = request;
    register const uint32_t *r1 __asm__("r1") = block;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static void leave(uint32_t status) { host(EXIT, 0x20026, status, 0); }
static void fault(void) { leave(99); }
static void wrap(void) { wraps++; }
static uint32_t ticks(void) { return (wraps << 24) + (-REGISTER(0xE000E018) & 0xFFFFFF); }

static __attribute__((noinline)) void measure(void) {
    const uint32_t inputs = host(OPEN, (uint32_t) "inputs", READ_BINARY, 6);
    for (int port = 0; port < MODEL_INPUT_COUNT; port++) host(READ, inputs, (uint32_t)ports[port], port_bytes[port]);
    for (uint32_t at = 0; at < sizeof arena; at++) arena[at] = 0xA5;
    RESET_MODEL();

    /* Boards differ in their clock, so a loop of two instructions finds what a tick is worth. */
    uint32_t iterations = CALIBRATION_ITERATIONS, start = ticks();
    __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(iterations) : : "cc");
    const uint32_t calibration = ticks() - start;

    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = stack; word < top; word++) *word = PAINT;
    start = ticks();
    if (RUN_MODEL(arena) != 0) leave(2);
    const uint64_t elapsed = ticks() - start;
    for (word = stack; *word == PAINT;) word++;
    for (uint32_t at = MODEL_ARENA_BYTES; at < sizeof arena; at++)
        if (arena[at] != 0xA5) leave(3);

    const uint64_t counts[2] = {elapsed * 2 * CALIBRATION_ITERATIONS / calibration, 4 * (uint32_t)(top - word)};
    const uint32_t results = host(OPEN, (uint32_t) "results", WRITE_BINARY, 7);
    host(WRITE, results, (uint32_t)counts, sizeof counts);
    for (int port = MODEL_INPUT_COUNT; port < MODEL_INPUT_COUNT + MODEL_OUTPUT_COUNT; port++)
        host(WRITE, results, (uint32_t)ports[port], port_bytes[port]);
}

void reset(void) {
#ifdef __ARM_FP
    REGISTER(0xE000ED88) |= 0xFu << 20; /* Turns on the floating-point unit, and with it Helium. */
#endif
#ifndef __ARM_FEATURE_UNALIGNED
    REGISTER(0xE000ED14) |= 8; /* An M3 stands in for the M0+, and must fault where that would. */
#endif
    __asm__ volatile("dsb\nisb");
    REGISTER(0xE000E014) = 0xFFFFFF; /* SysTick: the longest period, on the core's clock, with its interrupt. */
    REGISTER(0xE000E010) = 7;
    measure();
    leave(0);
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack + STACK_WORDS, {reset, fault, fault, [14] = wrap}};
