// An MPS2 board with a Cortex-M4, as qemu has it. It runs main, then reports the stack and the
// time that it took. There is no heap, and so no printf.
#include <stdint.h>

#include "board.h"

enum { SEMIHOST_WRITE = 0x04, SEMIHOST_EXIT = 0x18 };
enum { EXIT_DONE = 0x20026, EXIT_ERROR = 0x20023 };

// Under `qemu -icount shift=0` an instruction takes a nanosecond, and the timer runs at 25 MHz.
enum { INSTRUCTIONS_PER_TICK = 40, TIMER_ENABLE = 1 };

typedef struct {
    uint32_t control, value, reload;
} Timer;

// From board.ld.
extern uint32_t data_begin[], data_end[], data_in_flash[], zeros_end[], stack_begin[], stack_end[];
extern volatile Timer timer;

// For and from startup.S.
const uint32_t stack_paint = 0xa5c3961e;
void semihost(int service, uintptr_t argument);
void board_start(void);
void board_fault(void);

int main(void);

void board_print(const char *text) { semihost(SEMIHOST_WRITE, (uintptr_t)text); }

void board_print_number(long number) {
    char digits[24] = {0}, *first = digits + sizeof digits - 1;
    unsigned long rest = number < 0 ? 0 - (unsigned long)number : (unsigned long)number;
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        *--first = '-';
    board_print(first);
}

static void report(const char *name, long number) {
    board_print(name);
    board_print_number(number);
    board_print("\n");
}

static long stack_bytes_used(void) {
    const uint32_t *word = stack_begin;
    while (*word == stack_paint)
        word++;
    return (long)((uintptr_t)stack_end - (uintptr_t)word);
}

void board_fault(void) {
    board_print("the processor faulted\n");
    semihost(SEMIHOST_EXIT, EXIT_ERROR);
}

void board_start(void) {
    for (uint32_t *word = data_begin; word < zeros_end; word++)
        *word = word < data_end ? data_in_flash[word - data_begin] : 0;
    timer.reload = timer.value = UINT32_MAX;
    timer.control = TIMER_ENABLE;
    int status = main();
    uint32_t ticks = UINT32_MAX - timer.value;
    report("# thousands of instructions: ", (long)(ticks / (1000 / INSTRUCTIONS_PER_TICK)));
    report("# bytes of stack: ", stack_bytes_used());
    semihost(SEMIHOST_EXIT, status == 0 ? EXIT_DONE : EXIT_ERROR);
}
