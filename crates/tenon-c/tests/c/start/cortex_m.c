/* Starts any Cortex-M under qemu, and hands over to the C library, which calls main. */

extern void _start(void), _exit(int status);
extern char __stack[];

static void reset(void) {
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20; /* Turns on the floating-point unit and Helium. */
#endif
#ifndef __ARM_FEATURE_UNALIGNED
    *(volatile unsigned *)0xE000ED14 |= 8; /* An M3 stands in for the M0+, and must fault where that would. */
#endif
    __asm__ volatile("dsb; isb");
    _start();
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {__stack, {reset, fault, fault}};

/* The heap follows the program. The C library would ask qemu, which on some boards names another memory. */
void *_sbrk(int bytes) {
    extern char end[];
    static char *top = end;
    return (top += bytes) - bytes;
}
