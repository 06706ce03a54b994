# Shell functions that build for the board and run on it. Source this from the root of the tree.
# They need Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
board=samples/firmware
stack_limit=2048

# board_cc FLAGS_AND_SOURCES...
board_cc() {
    arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
        -Wall -Wextra -Werror -Wdouble-promotion -ffunction-sections -Wl,--gc-sections \
        -nostartfiles --specs=nano.specs -T $board/board.ld -I$board \
        $board/startup.S $board/board.c "$@" -lm
}

# section_bytes PROGRAM SECTION
section_bytes() {
    arm-none-eabi-size -A "$1" | awk -v name="$2" '$1 == name { n = $2 } END { print n + 0 }'
}

# require_at_most WHAT BYTES LIMIT
require_at_most() {
    [ "$2" -le "$3" ] || { echo "$1 takes $2 bytes, more than $3" >&2; exit 1; }
}

# board_run PROGRAM: leaves what it prints in PROGRAM.txt. Fails if it does, or needs a deep stack.
board_run() {
    timeout 300 qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=0 \
        -kernel "$1" </dev/null >"$1.txt" 2>&1 || { cat "$1.txt" >&2; exit 1; }
    require_at_most "the stack" "$(board_figure "$1" stack)" $((stack_limit - 1))
}

# board_figure PROGRAM stack|instructions
board_figure() {
    sed -n "s/^# .* of $2: //p" "$1.txt"
}

# expect_alike FILE FILE TOLERANCE: the words must be equal, and the numbers close.
expect_alike() {
    awk -v tolerance="$3" '
        /^#/ { next }
        FILENAME == ARGV[1] { for (k = 1; k <= NF; k++) word[++known] = $k; next }
        {
            for (k = 1; k <= NF; k++) {
                other = word[++seen]
                if ($k ~ /^-?[0-9]+$/ ? ($k - other) ^ 2 > tolerance ^ 2 : $k != other) wrong = 1
            }
        }
        END { exit wrong || seen != known || !known }' "$1" "$2" ||
        { echo "$1 and $2 differ" >&2; exit 1; }
}

# require_no_floats OBJECT: all that it may call is the string functions and arithmetic of integers.
require_no_floats() {
    calls=$(readelf -sW "$1" | awk '$7 == "UND" { print $8 }')
    ! echo "$calls" | grep -Ev '^$|mem(set|cpy|move|clr)|^__aeabi_u?([il]div|lmul|l[al]s[lr]|unwind)|^__.*[sd]i[23]$' ||
        { echo "$1 calls those functions" >&2; exit 1; }
}
