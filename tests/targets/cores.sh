#!/bin/sh
# Runs integer layers on microcontrollers under qemu. Each must give the bits that unoptimized code
# gives on the host, and link no floating-point routine.
set -eu
. samples/firmware/board.sh
work=build/targets/cores
mkdir -p $work
cp tests/targets/core.h.in $work/core.h
python3 tests/targets/layers.py $work
strict="-Wall -Wextra -pedantic -Werror -ffunction-sections -c $work/model.c -o $work/model.o"

build/graphcc $work/layers.json -O0 -o $work/model.c
cc -DGRAPHCC_NO_DISPATCH $work/layers_main.c $work/model.c -lm -o $work/host
$work/host >$work/host.txt
build/graphcc $work/layers.json -Os -o $work/model.c

# compare NAME COMMAND...
compare() {
    name=$1 && shift
    require_no_floats $work/model.o
    timeout 60 "$@" $work/program </dev/null >$work/core.txt 2>&1 || { echo "$name failed" >&2; exit 1; }
    diff $work/host.txt $work/core.txt | cut -c1-100 | grep . >&2 && { echo "$name differs" >&2; exit 1; }
    echo "$name agrees"
}

# arm CORE FLOAT_ABI BOARD KERNEL COMPILER...
arm() {
    flags="-mthumb -mcpu=cortex-$1 -mfloat-abi=$2" core=$1 machine=$3 kernel=$4 && shift 4
    for compiler in "$@"; do
        case $compiler in
        g*) arm-none-eabi-$compiler $flags $strict ;;
        *) $compiler --target=arm-none-eabi -isystem /usr/include/newlib -fshort-enums $flags $strict ;;
        esac
        arm-none-eabi-gcc $flags $(echo $compiler | grep -o -e -mno.*) -O1 -nostartfiles --specs=nano.specs -T $board/board.ld \
            -Wl,-z,noexecstack $work/layers_main.c $work/model.o -o $work/program
        arm-none-eabi-nm $work/model.o | grep -q $kernel || { echo "$kernel is not used" >&2; exit 1; }
        compare "Cortex-$core, $compiler" qemu-system-arm -M $machine -nographic -semihosting -kernel
    done
}

arm m0 soft "microbit -global nrf51-soc.sram-size=65536" gk_m0_pair "gcc -Os" "clang -O2"
arm m3 soft mps2-an385 gk_m3_pair "gcc -Os"
arm m4 hard mps2-an386 gk_dsp_pair "gcc -Os" "g++ -O0 -fno-exceptions" \
    "gcc -O2 -mno-unaligned-access" "clang -Oz"
arm m55 hard mps3-an547 gk_helium_pair "gcc -Os" "g++ -O2 -fno-exceptions" "clang -O2"

riscv="riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 -isystem /usr/include/newlib -Os"
$riscv $strict
$riscv -nostdlib -Wl,-e,reset,--no-relax $work/layers_main.c $work/model.o -lgcc -o $work/program
compare "RV32, gcc -Os" qemu-riscv32
