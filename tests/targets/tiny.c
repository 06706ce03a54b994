// Runs tiny.json. The host prints a hash of the result, and an AVR checks it against HASH.
#include <stdio.h>
#include <string.h>
#ifdef __AVR__
#include <avr/io.h>
#endif

#include "tiny.h"

static uint32_t hash_of_result(void) {
    static unsigned char workspace[TINY_WORKSPACE_BYTES]
        __attribute__((aligned(TINY_WORKSPACE_ALIGN)));
    static float x[TINY_X_COUNT], y[TINY_Y_COUNT];
    for (int k = 0; k < TINY_X_COUNT; k++)
        x[k] = (float)(k * k % 509 - 254) / 256; // half of them are ties
    tiny_context context;
    uint32_t hash = 0, bits = 0;
    if (tiny_init(&context, workspace) || tiny_run(&context, x, y))
        return 0;
    for (int k = 0; k < TINY_Y_COUNT; k++) {
        memcpy(&bits, &y[k], sizeof bits);
        hash = hash * 31 + bits;
    }
    return hash;
}

int main(void) {
#ifdef __AVR__
    UCSR0B = 1 << TXEN0;
    for (const char *c = hash_of_result() == HASH ? "right\n" : "wrong\n"; *c; UDR0 = *c++)
        while (!(UCSR0A & 1 << UDRE0))
            continue;
    __asm__("cli\nsleep"); // which ends the simulation
#else
    uint32_t hash = hash_of_result();
    return !hash || printf("%luUL\n", (unsigned long)hash) < 0;
#endif
}
