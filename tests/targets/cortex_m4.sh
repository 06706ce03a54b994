#!/bin/sh
# Runs float models on a bare Cortex-M4 under qemu, built for size and for speed. Each must agree
# with the host, and keep within the board's limit on the stack.
set -eu
. samples/firmware/board.sh
work=build/targets/cortex_m4
mkdir -p $work
cp tests/targets/cortex_m4.c.in $work/main.c

# check MODEL INPUT_COUNT OUTPUT_COUNT
check() {
    program="-I$board -DINPUT_COUNT=$2 -DOUTPUT_COUNT=$3 $work/main.c $work/model.c"
    build/graphcc "$1" -O0 -o $work/model.c
    cc -O1 $program $board/host.c -lm -o $work/host
    $work/host >$work/host.txt
    least=$(build/graphcc inspect "$1" -Os --max-workspace 0 2>&1 |
        sed -n 's/.*the least that works is \([0-9]*\).*/\1/p')
    for variant in "-Os:-Os" "-Os --max-workspace $least:-Os" ":-O2" ":-Os"; do
        build/graphcc "$1" ${variant%:*} -o $work/model.c
        board_cc ${variant#*:} $program -o $work/model.elf
        board_run $work/model.elf
        expect_alike $work/host.txt $work/model.elf.txt 100
        printf '%-20s graphcc %-26s gcc %s: %6d bytes of stack, %6d thousand instructions\n' \
            "${1##*/}" "${variant%:*}" "${variant#*:}" "$(board_figure $work/model.elf stack)" \
            "$(board_figure $work/model.elf instructions)"
    done
}

check samples/digits/digits.json 64 10
check build/samples/keywords_float.onnx 490 12
