// The parts of starting a Cortex-M4 that C cannot say.
    .syntax unified
    .thumb

    .section .vectors, "a"
    .word stack_end
    .word reset
    .rept 14
    .word board_fault
    .endr

    .text
    .global reset
    .thumb_func
reset:
    // Give full access to the floating-point unit, which is coprocessors 10 and 11.
    ldr r0, =0xe000ed88
    ldr r1, =0x00f00000
    str r1, [r0]
    dsb
    isb
    // Paint the stack while nothing is on it.
    ldr r0, =stack_begin
    ldr r1, =stack_paint
    ldr r1, [r1]
1:  str r1, [r0], #4
    cmp sp, r0
    bhi 1b
    b board_start

// Asks the debugger, or qemu, for the service in r0 with the argument in r1.
    .global semihost
    .thumb_func
semihost:
    bkpt 0xab
    bx lr
