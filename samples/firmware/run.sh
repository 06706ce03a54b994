#!/bin/sh
# Builds the firmware, checks its size, runs it under qemu and compares its answer with the host's.
set -eu
. samples/firmware/board.sh
work=build/samples
firmware=$work/firmware.elf
code_limit=16384
workspace_limit=12000

board_cc -Os -I$work '-DKEYWORDS_WEIGHTS_ATTRIBUTE=__attribute__((section(".weights")))' \
    $board/main.c $work/keywords.c -o $firmware
code=$(($(section_bytes $firmware .text) + $(section_bytes $firmware .data)))
require_at_most "the flash beside the weights" $code $code_limit
workspace=$(sed -n 's/#define KEYWORDS_WORKSPACE_BYTES //p' $work/keywords.h)
require_at_most "the workspace" "$workspace" $workspace_limit
arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Os -c $work/keywords.c -o $work/keywords.o
require_no_floats $work/keywords.o
board_run $firmware
cat $firmware.txt

# The host has the same model as it is compiled for speed. Rounding may move a score by a level.
$work/host/keywords >$work/host/keywords.txt
expect_alike $work/host/keywords.txt $firmware.txt 1

echo "# bytes of workspace: $workspace"
echo "# bytes of weights: $(section_bytes $firmware .weights)"
echo "# bytes of other flash: $code"
echo "The host agrees."
