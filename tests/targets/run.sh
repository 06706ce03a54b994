#!/bin/sh
# Runs main.c on each target that it has been built for.
set -eu
work=build/targets

printf 'This CPU, chosen at run time: '
$work/x86-64
printf 'x86-64 without AVX: '
qemu-x86_64 -cpu Nehalem $work/x86-64
printf 'AArch64 with NEON: '
qemu-aarch64 -L /usr/aarch64-linux-gnu $work/aarch64
printf 'AArch64 with dot products: '
aarch64-linux-gnu-objdump -d $work/aarch64-dots | grep -q sdot
qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu $work/aarch64-dots
printf 'WebAssembly: '
node --no-warnings tools/wasi.mjs $work/scalar.wasm
printf 'WebAssembly with SIMD: '
node --no-warnings tools/wasi.mjs $work/simd.wasm
