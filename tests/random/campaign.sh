#!/bin/sh
# Many random graphs through one engine, shared between the processors.
# usage: campaign.sh tcc|limited|opencl|cuda|cc|gcc|clang COUNT [FIRST_SEED [JOBS]]
set -eu
engine=$1 count=$2 first=${3:-100000} jobs=${4:-$(nproc)}

# `limited` is the tcc engine with a --max-workspace for every graph.
# With gcc or clang, the generated code runs under ASan and UBSan, at -O0 so that no access escapes
# them. Their library goes into the tests, but not into the compilers that those start.
sanitized() {
    test=cc
    compiler="env -u LD_PRELOAD sh -c 'exec $* -fsanitize=address,undefined \
        -fno-sanitize-recover=all \"\$@\" -O0' sh"
}

test=$engine compiler=${CC:-cc} preload=
case $engine in
tcc | limited | cc) ;;
opencl | cuda) test=gpu && export GPU_ENGINE="$engine" ;;
gcc) sanitized gcc && preload=$(gcc -print-file-name=libasan.so) ;;
clang)
    sanitized clang -shared-libasan
    preload=$(clang -print-file-name="libclang_rt.asan-$(uname -m).so")
    ;;
*) echo "usage: $0 tcc|limited|opencl|cuda|cc|gcc|clang COUNT [FIRST_SEED [JOBS]]" >&2 && exit 2 ;;
esac

cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
share=$(((count + jobs - 1) / jobs))
seq "$first" "$share" $((first + count - 1)) | xargs -P "$jobs" -I SEED_HERE \
    env RANDOM_SEED=SEED_HERE RANDOM_COUNT="$share" XDG_CACHE_HOME="$cache" LD_PRELOAD="$preload" \
    ASAN_OPTIONS=detect_leaks=0 CC="$compiler" build/tests/random --filter "random/$test"
