/* Starts a Cortex-M4, and hands over to the C library, which calls main. */

extern void _start(void), _exit(int status);
extern char __stack[];

static void reset(void) {
    volatile unsigned *const coprocessor_access = (volatile unsigned *)0xE000ED88;
    *coprocessor_access |= 0xFu << 20; /* The floating-point unit is off after a reset. */
    __asm__ volatile("dsb; isb");
    _start();
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[3])(void);
} vectors = {__stack, {reset, fault, fault}};
