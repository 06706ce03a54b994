#!/bin/sh
# Builds generated code as other languages, with other compilers and for other systems.
# usage: toolchains.sh languages|mingw|clang_cl|small
set -eu
work=build/targets
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
strict='-Wall -Wextra -Werror'
mingw="x86_64-w64-mingw32-gcc $strict -I$work"
newlib=/usr/include/newlib # stands in for headers that cannot be had

languages() {
    for cc in gcc clang; do
        $cc -std=c99 -pedantic $strict -march=haswell -fsyntax-only $work/*.c
    done
    for cpu in arm64 x86_64; do
        clang --target=$cpu-apple-macos11 -nostdlibinc -isystem $newlib $strict -c $work/tuned.c \
            -o "$out/mac.o"
    done
    printf '#include "%s"\n' $work/*.c tests/targets/main.c >"$out/unity.cpp"
    for cxx in 'clang++ -march=cascadelake' 'g++ -march=haswell'; do
        $cxx -std=c++11 $strict -O2 -I. -I$work -fsyntax-only "$out/unity.cpp"
    done
    g++ -std=c++17 $strict -fopenmp -I. -I$work "$out/unity.cpp" -o "$out/unity"
    "$out/unity"
}

# Links an object with main.c and the models other than $1, which stay unoptimized.
run_on_windows() {
    $mingw tests/targets/main.c $(ls $work/*.c | grep -v "/$1.c") "$out/$1.o" -o "$out/main.exe"
    WINEPREFIX="$PWD/build/wine" WINEDEBUG=-all flock build/wine.lock wine "$out/main.exe" \
        >"$out/log" 2>&1 || { cat "$out/log" >&2 && exit 1; }
    grep '^right' "$out/log"
}

mingw() {
    $mingw -O2 -c $work/integers.c -o "$out/integers.o"
    run_on_windows integers
}

# mingw's linker has no stack probes or cookies of Microsoft's.
clang_cl() {
    cl="clang --driver-mode=cl --target=x86_64-pc-windows-msvc /W4 /WX /O2 /GS- /Gs999999 /Zl
        /DHUGE_VALF=__builtin_inff() /imsvc $newlib"
    $cl /Zs $work/*.c
    $cl /c $work/stream.c "/Fo$out/stream.o"
    x86_64-w64-mingw32-objdump -d "$out/stream.o" >"$out/code"
    grep -q 'vfmadd.*ymm' "$out/code"
    grep -q ldmxcsr "$out/code"
    run_on_windows stream
}

small() {
    build/graphcc tests/targets/tiny.json -Os -o "$out/tiny.c"
    sources="-Os $strict -I$out tests/targets/tiny.c $out/tiny.c -lm -o $out/program"
    cc $sources
    hash=-DHASH=$("$out/program")
    for compiler in 'avr-gcc -std=gnu99' 'avr-g++ -std=gnu++11'; do
        $compiler -mmcu=atmega2560 "$hash" $sources
        timeout 60 simavr -m atmega2560 "$out/program" 2>&1 | grep -q right
    done
    # The ESP8266 has its floats in ROM, so this is not linked.
    xtensa-lx106-elf-gcc --specs=/usr/lib/xtensa-lx106-elf/picolibc.specs -Os $strict \
        -c "$out/tiny.c" -o "$out/tiny.o"
    echo right
}

result=$("$1")
echo "$1: $result"
