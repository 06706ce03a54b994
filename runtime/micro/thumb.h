// The inner loops of micro/plain.h for Cortex-M. They take every register, so they are whole
// functions in assembly, and the compiler's options cannot change them.
#ifndef GRAPHCC_RUNTIME_MICRO_THUMB_H
#define GRAPHCC_RUNTIME_MICRO_THUMB_H

#include "runtime/micro/plain.h"

// GK_THUMB is 1 for a Cortex-M0 or M23, 2 for an M3, 3 with the DSP extension and 4 with Helium.
#ifndef GK_THUMB
#if !GK_GNU || !defined(__thumb__) || !defined(__ARMEL__) || __ARM_ARCH < 6 || defined(__APPLE__)
#define GK_THUMB 0
#elif !defined(__thumb2__)
#define GK_THUMB (__ARM_ARCH_PROFILE == 'M')
#elif !defined(__ARM_FEATURE_SIMD32)
#define GK_THUMB 2
#elif !defined(__ARM_FEATURE_MVE)
#define GK_THUMB 3
#else
#define GK_THUMB 4
#endif
#endif

// clang-format off
// A gk_dots has its rows in r0, its weights in r1, its quads in r2 and its sums in r3.
#define GK_NAKED_DOTS(name, code) \
    static __attribute__((naked, unused)) void name( \
        __attribute__((unused)) const void *const *rows, \
        __attribute__((unused)) const int8_t *weights, __attribute__((unused)) ptrdiff_t quads, \
        __attribute__((unused)) int32_t *sums) { \
        __asm__(".syntax unified\n" code); \
    }

// Runs `step` as often as `count` says, two at a time.
#define GK_THUMB_LOOP(count, step) \
    "adds " count ", #1; lsrs " count ", " count ", #1; bcc 2f\n" \
    "1:" step "2:" step "subs " count ", #1; bne 1b\n"

// A Cortex-M0 sums in its high registers. `load` brings a row's level into a register, from the
// pointer in another and an offset in bytes.
#if GK_THUMB == 1
#define GK_M0_BYTE(to, from, at) "ldrb " to ", [" from ", #" at "]; sxtb " to ", " to "\n"
#define GK_M0_WORD(to, from, at) "ldrh " to ", [" from ", #2 * " at "]; sxth " to ", " to "\n"
#define GK_M0_ENTER \
    "push {r4-r7, lr}; mov r4, r8; mov r5, r9; mov r6, r10; mov r7, r11\n" \
    "lsls r2, r2, #4; adds r2, r1; push {r2-r7}\n" \
    "movs r7, #0; mov r8, r7; mov r9, r7; mov r10, r7; mov r11, r7\n"
#define GK_M0_LEAVE \
    "mov r4, r8; mov r5, r9; mov r6, r10; mov r7, r11; stm r0!, {r4-r7}\n" \
    "pop {r2-r7}; mov r8, r4; mov r9, r5; mov r10, r6; mov r11, r7; pop {r4-r7, pc}\n"
#define GK_M0_ONE(column, sum) \
    GK_M0_BYTE("r5", "r1", "(\\k + " column ")") "muls r5, r4, r5; add " sum ", r5\n"
#define GK_M0_ROW(load, size) GK_M0_ENTER "ldr r0, [r0]\n" \
    "1:\n.irp k, 0, 1, 2, 3\n" load("r4", "r0", "\\k") \
    GK_M0_ONE("0", "r8") GK_M0_ONE("4", "r9") GK_M0_ONE("8", "r10") GK_M0_ONE("12", "r11") \
    ".endr\n" "adds r0, #4 * " size "; adds r1, #16; cmp r1, r2; bne 1b\n" \
    "movs r0, r3\n" GK_M0_LEAVE
// No register is left for the second row, so its distance from the first is on the stack.
#define GK_M0_TWO(column, upper, lower) \
    "ldrb r7, [r1, #\\k + " column "]; sxtb r6, r7; sxtb r7, r7\n" \
    "muls r6, r4, r6; add " upper ", r6; muls r7, r5, r7; add " lower ", r7\n"
#define GK_M0_PAIR(load, signed_load, size) GK_M0_ENTER \
    "mov r12, r7; mov lr, r7; movs r2, #0; movs r3, #0\n" \
    "ldr r5, [r0, #4]; ldr r0, [r0]; subs r5, r0; push {r5}\n" \
    "1:\n.irp k, 0, 1, 2, 3\n" \
    load("r4", "r0", "0") "ldr r6, [sp]; " signed_load " r5, [r0, r6]; adds r0, #" size "\n" \
    GK_M0_TWO("0", "r8", "r2") GK_M0_TWO("4", "r9", "r3") \
    GK_M0_TWO("8", "r10", "r12") GK_M0_TWO("12", "r11", "lr") \
    ".endr\n" "adds r1, #16; ldr r6, [sp, #4]; cmp r1, r6; beq 2f; b 1b\n" \
    "2: pop {r0}; ldr r0, [sp, #4]; movs r1, r0; adds r1, #128\n" \
    "mov r4, r12; mov r5, lr; stm r1!, {r2-r5}\n" GK_M0_LEAVE
GK_NAKED_DOTS(gk_m0_row_of_bytes, GK_M0_ROW(GK_M0_BYTE, "1"))
GK_NAKED_DOTS(gk_m0_row_of_words, GK_M0_ROW(GK_M0_WORD, "2"))
GK_NAKED_DOTS(gk_m0_pair_of_bytes, GK_M0_PAIR(GK_M0_BYTE, "ldrsb", "1"))
GK_NAKED_DOTS(gk_m0_pair_of_words, GK_M0_PAIR(GK_M0_WORD, "ldrsh", "2"))
#endif

// A Cortex-M3 has a multiply-add for each term.
#if GK_THUMB == 2 || GK_THUMB == 3
#define GK_M3_ONE(column, sum) \
    "ldrsb r8, [r1, #\\k + " column "]; mla " sum ", r8, r12, " sum "\n"
#define GK_M3_QUAD(load, size) \
    ".irp k, 0, 1, 2, 3\n" load " r12, [r0], #" size "\n" \
    GK_M3_ONE("0", "r4") GK_M3_ONE("4", "r5") GK_M3_ONE("8", "r6") GK_M3_ONE("12", "r7") \
    ".endr\n" "adds r1, #16\n"
#define GK_M3_ROW(load, size) \
    "push {r4-r8, lr}; ldr r0, [r0]; movs r4, #0; movs r5, #0; movs r6, #0; movs r7, #0\n" \
    GK_THUMB_LOOP("r2", GK_M3_QUAD(load, size)) "stm r3!, {r4-r7}; pop {r4-r8, pc}\n"
#define GK_M3_TWO(column, upper, lower) \
    "ldrsb r2, [r1, #\\k + " column "]\n" \
    "mla " upper ", r2, r12, " upper "; mla " lower ", r2, lr, " lower "\n"
#define GK_M3_PAIR(load, size) \
    "add r2, r1, r2, lsl #4; push {r2-r11, lr}; ldm r0, {r0, r3}\n" \
    ".irp sum, r4, r5, r6, r7, r8, r9, r10, r11\n mov \\sum, #0\n.endr\n" \
    "1:\n.irp k, 0, 1, 2, 3\n" load " r12, [r0], #" size "; " load " lr, [r3], #" size "\n" \
    GK_M3_TWO("0", "r4", "r8") GK_M3_TWO("4", "r5", "r9") \
    GK_M3_TWO("8", "r6", "r10") GK_M3_TWO("12", "r7", "r11") \
    ".endr\n" "ldr r2, [sp]; adds r1, #16; cmp r1, r2; bne 1b\n" \
    "ldr r3, [sp, #4]; stm r3, {r4-r7}; adds r3, #128; stm r3, {r8-r11}; pop {r2-r11, pc}\n"
GK_NAKED_DOTS(gk_m3_row_of_bytes, GK_M3_ROW("ldrsb", "1"))
GK_NAKED_DOTS(gk_m3_row_of_words, GK_M3_ROW("ldrsh", "2"))
GK_NAKED_DOTS(gk_m3_pair_of_bytes, GK_M3_PAIR("ldrsb", "1"))
GK_NAKED_DOTS(gk_m3_pair_of_words, GK_M3_PAIR("ldrsh", "2"))
#endif

// The DSP extension multiplies two pairs of words at once. A quad of bytes widens to its even terms
// and its odd ones. A pair of rows is in that form already, a quad of each in turn, at rows[0].
#if GK_THUMB == 3
#define GK_DSP_ONE(weights, sum) \
    "sxtb16 r3, " weights "; smlad " sum ", r8, r3, " sum "\n" \
    "sxtb16 r3, " weights ", ror #8; smlad " sum ", r9, r3, " sum "\n"
#define GK_DSP_ROW(load) \
    "push {r3-r11, lr}; ldr r0, [r0]; movs r4, #0; movs r5, #0; movs r6, #0; movs r7, #0\n" \
    GK_THUMB_LOOP("r2", "ldr r8, [r0], #4\n" load "ldm r1!, {r10-r12, lr}\n" \
                  GK_DSP_ONE("r10", "r4") GK_DSP_ONE("r11", "r5") \
                  GK_DSP_ONE("r12", "r6") GK_DSP_ONE("lr", "r7")) \
    "ldr r3, [sp]; stm r3!, {r4-r7}; pop {r3-r11, pc}\n"
#define GK_DSP_TWO(weights, upper, lower) \
    "sxtb16 r12, " weights "; sxtb16 " weights ", " weights ", ror #8\n" \
    "smlad " upper ", r6, r12, " upper "; smlad " upper ", r7, " weights ", " upper "\n" \
    "smlad " lower ", r8, r12, " lower "; smlad " lower ", r9, " weights ", " lower "\n"
#define GK_DSP_HALF(at) \
    "movs r2, #0; movs r3, #0; movs r4, #0; movs r5, #0\n" \
    GK_THUMB_LOOP("lr", "ldm r0!, {r6-r9}; ldrd r10, r11, [r1], #16\n" \
                  GK_DSP_TWO("r10", "r2", "r4") GK_DSP_TWO("r11", "r3", "r5")) \
    "ldr r0, [sp, #12]; strd r2, r3, [r0, #" at "]; strd r4, r5, [r0, #128 + " at "]\n"
GK_NAKED_DOTS(gk_dsp_row_of_bytes, GK_DSP_ROW("sxtb16 r9, r8, ror #8; sxtb16 r8, r8\n"))
GK_NAKED_DOTS(gk_dsp_row_of_words, GK_DSP_ROW(
    "ldr r3, [r0], #4; pkhtb r9, r3, r8, asr #16; pkhbt r8, r8, r3, lsl #16\n"))
GK_NAKED_DOTS(gk_dsp_pair,
    "ldr r0, [r0]; push {r0-r11, lr}; mov lr, r2\n" GK_DSP_HALF("0")
    "ldm sp, {r0, r1, lr}; adds r1, #8\n" GK_DSP_HALF("8") "add sp, #16; pop {r4-r11, pc}\n")
#endif

// Helium takes 16 bytes at once, and parts the columns as it loads them. Words, and the last bytes,
// go by quads. Its sums must be in even registers. `second` keeps or drops the second row's code.
#if GK_THUMB == 4
#define GK_HELIUM_KEEP(code) code
#define GK_HELIUM_DROP(code)
#define GK_HELIUM_SIXTEEN(row, a, b, c, d) \
    "vldrb.u8 q4, [" row "], #16; vmlava.s8 " a ", q4, q0; vmlava.s8 " b ", q4, q1\n" \
    "vmlava.s8 " c ", q4, q2; vmlava.s8 " d ", q4, q3\n"
#define GK_HELIUM_FOUR(second, upper, lower) \
    "vldrb.s32 q2, [r1], #4; vmlava.s32 " upper ", q0, q2\n" \
    second("vmlava.s32 " lower ", q1, q2\n")
#define GK_HELIUM_BYTES(second) \
    "lsrs r7, r9, #2; and r9, #3; beq 2f\n" \
    "1: vld40.32 {q0, q1, q2, q3}, [r1]; vld41.32 {q0, q1, q2, q3}, [r1]\n" \
    "vld42.32 {q0, q1, q2, q3}, [r1]; vld43.32 {q0, q1, q2, q3}, [r1]!\n" \
    GK_HELIUM_SIXTEEN("r3", "r0", "r2", "r4", "r6") \
    second(GK_HELIUM_SIXTEEN("r5", "r8", "r10", "r12", "lr")) "subs r7, #1; bne 1b\n" \
    "2: cmp r9, #0; beq 4f\n"
#define GK_HELIUM_DOTS(second, sixteens, load, size) \
    "push {r4-r11, lr}; vpush {d8-d9}; mov r11, r3; ldm r0, {r3, r5}; mov r9, r2\n" \
    "movs r0, #0; movs r2, #0; movs r4, #0; movs r6, #0\n" \
    second("mov r8, r0; mov r10, r0; mov r12, r0; mov lr, r0\n") sixteens \
    "3:" load " q0, [r3], #4 * " size "\n" second(load " q1, [r5], #4 * " size "\n") \
    GK_HELIUM_FOUR(second, "r0", "r8") GK_HELIUM_FOUR(second, "r2", "r10") \
    GK_HELIUM_FOUR(second, "r4", "r12") GK_HELIUM_FOUR(second, "r6", "lr") \
    "subs r9, #1; bne 3b\n" \
    "4: stm r11, {r0, r2, r4, r6}\n" second("add r11, #128; stm r11, {r8, r10, r12, lr}\n") \
    "vpop {d8-d9}; pop {r4-r11, pc}\n"
GK_NAKED_DOTS(gk_helium_row_of_bytes,
              GK_HELIUM_DOTS(GK_HELIUM_DROP, GK_HELIUM_BYTES(GK_HELIUM_DROP), "vldrb.s32", "1"))
GK_NAKED_DOTS(gk_helium_pair_of_bytes,
              GK_HELIUM_DOTS(GK_HELIUM_KEEP, GK_HELIUM_BYTES(GK_HELIUM_KEEP), "vldrb.s32", "1"))
GK_NAKED_DOTS(gk_helium_row_of_words, GK_HELIUM_DOTS(GK_HELIUM_DROP, "", "vldrh.s32", "2"))
GK_NAKED_DOTS(gk_helium_pair_of_words, GK_HELIUM_DOTS(GK_HELIUM_KEEP, "", "vldrh.s32", "2"))
#endif

// A gk_tap_sums has its first address in r0, its offsets in r1, its taps in r2 and its weights in r3.
#define GK_NAKED_TAPS(name, code) \
    static __attribute__((naked, unused)) void name( \
        __attribute__((unused)) uintptr_t first, __attribute__((unused)) const uintptr_t *offsets, \
        __attribute__((unused)) ptrdiff_t taps, __attribute__((unused)) const int8_t *weights, \
        __attribute__((unused)) int32_t *sums, __attribute__((unused)) ptrdiff_t count) { \
        __asm__(".syntax unified\n" code); \
    }

// Four channels at a time, with the sums in r4 to r7. `tap` has its offset in r8.
#if GK_THUMB == 2 || GK_THUMB == 3
#define GK_THUMB_TAPS(tap, size) \
    "push {r1, r2, r4-r11, lr}; ldrd r11, lr, [sp, #44]\n" \
    "3: movs r4, #0; movs r5, #0; movs r6, #0; movs r7, #0\n" \
    GK_THUMB_LOOP("r2", "ldr r8, [r1], #4\n" tap) \
    "stm r11!, {r4-r7}; ldrd r1, r2, [sp]; adds r0, #4 * " size "\n" \
    "sub r3, r3, r2, lsl #4; adds r3, #4; subs lr, #4; bne 3b; pop {r1, r2, r4-r11, pc}\n"
#define GK_M3_CHANNEL(load, size, k, sum) \
    load " r9, [r8, #" size " * " k "]; ldrsb r10, [r3, #" k "]; mla " sum ", r9, r10, " sum "\n"
#define GK_M3_TAPS(load, size) GK_THUMB_TAPS("add r8, r0\n" \
    GK_M3_CHANNEL(load, size, "1", "r5") GK_M3_CHANNEL(load, size, "2", "r6") \
    GK_M3_CHANNEL(load, size, "3", "r7") \
    load " r9, [r8]; ldrsb r10, [r3], #16; mla r4, r9, r10, r4\n", size)
#define GK_DSP_TAPS(widen) GK_THUMB_TAPS( \
    "ldr r8, [r0, r8]; ldr r9, [r3], #16\n" widen " r10, r8; sxtb16 r12, r9\n" \
    "smlabb r4, r10, r12, r4; smlatt r6, r10, r12, r6\n" \
    widen " r10, r8, ror #8; sxtb16 r12, r9, ror #8\n" \
    "smlabb r5, r10, r12, r5; smlatt r7, r10, r12, r7\n", "1")
#endif

// Helium takes a whole panel at once, and otherwise four channels.
#if GK_THUMB == 4
#define GK_HELIUM_ROUND(load, size, vectors) \
    ".irp k, " vectors "\n vmov.i32 q\\k, #0\n.endr\n mov r6, r1; mov r7, r3; mov r12, r2\n" \
    "1: ldr r5, [r6], #4; add r5, r0\n.irp k, " vectors "\n" \
    load " q4, [r5, #4 * " size " * \\k]; vldrb.s32 q5, [r7, #4 * \\k]\n" \
    "vmul.i32 q4, q4, q5; vadd.i32 q\\k, q\\k, q4\n.endr\n" \
    "adds r7, #16; subs r12, #1; bne 1b\n" \
    ".irp k, " vectors "\n vstrw.32 q\\k, [r4], #16\n.endr\n"
#define GK_HELIUM_TAPS(load, size) \
    "push {r4-r7, lr}; ldrd r4, lr, [sp, #20]; vpush {d8-d11}; cmp lr, #16; bne 2f\n" \
    GK_HELIUM_ROUND(load, size, "0, 1, 2, 3") "b 3f\n2:\n" GK_HELIUM_ROUND(load, size, "0") \
    "adds r0, #4 * " size "; adds r3, #4; subs lr, #4; bne 2b\n" \
    "3: vpop {d8-d11}; pop {r4-r7, pc}\n"
#endif

#if GK_THUMB == 2 || GK_THUMB == 3
GK_NAKED_TAPS(gk_thumb_taps_of_int8, GK_M3_TAPS("ldrsb", "1"))
GK_NAKED_TAPS(gk_thumb_taps_of_uint8, GK_M3_TAPS("ldrb", "1"))
GK_NAKED_TAPS(gk_thumb_taps_of_int16, GK_M3_TAPS("ldrsh", "2"))
#elif GK_THUMB == 4
GK_NAKED_TAPS(gk_thumb_taps_of_int8, GK_HELIUM_TAPS("vldrb.s32", "1"))
GK_NAKED_TAPS(gk_thumb_taps_of_uint8, GK_HELIUM_TAPS("vldrb.u32", "1"))
GK_NAKED_TAPS(gk_thumb_taps_of_int16, GK_HELIUM_TAPS("vldrh.s32", "2"))
#endif
#if GK_THUMB == 3
GK_NAKED_TAPS(gk_dsp_taps_of_int8, GK_DSP_TAPS("sxtb16"))
GK_NAKED_TAPS(gk_dsp_taps_of_uint8, GK_DSP_TAPS("uxtb16"))
#endif

// Puts a row in the form that gk_dsp_pair reads. This has a row in r0, the place of its first quad
// in r1, and its quads in r2.
#if GK_THUMB == 3
#define GK_DSP_WIDEN(name, load) \
    static __attribute__((naked, unused)) void name(__attribute__((unused)) const void *row, \
        __attribute__((unused)) char *to, __attribute__((unused)) ptrdiff_t quads) { \
        __asm__(".syntax unified\n push {r4, lr}\n" \
                GK_THUMB_LOOP("r2", "ldr r3, [r0], #4\n" load "strd r3, r12, [r1], #16\n") \
                "pop {r4, pc}\n"); \
    }
GK_DSP_WIDEN(gk_dsp_widen_bytes, "sxtb16 r12, r3, ror #8; sxtb16 r3, r3\n")
GK_DSP_WIDEN(gk_dsp_widen_words,
    "ldr r4, [r0], #4; pkhtb r12, r4, r3, asr #16; pkhbt r3, r3, r4, lsl #16\n")
#endif
// clang-format on

#endif
