#!/bin/sh
# Many random graphs through one engine, shared between the processors.
# usage: campaign.sh tcc|gcc|clang COUNT [FIRST_SEED [JOBS]]
set -eu
engine=$1 count=$2 first=${3:-100000} jobs=${4:-$(nproc)}

# The generated code runs under ASan and UBSan. Their library goes into the tests, but not into the
# compilers that those start.
sanitize='-fsanitize=address,undefined -fno-sanitize-recover=all'
case $engine in
tcc) test=tcc preload= ;;
gcc) test=cc preload=$(gcc -print-file-name=libasan.so) ;;
clang)
    test=cc preload=$(clang -print-file-name="libclang_rt.asan-$(uname -m).so")
    sanitize="$sanitize -shared-libasan"
    ;;
*) echo "usage: $0 tcc|gcc|clang COUNT [FIRST_SEED [JOBS]]" >&2 && exit 2 ;;
esac

cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
share=$(((count + jobs - 1) / jobs))
seq "$first" "$share" $((first + count - 1)) | xargs -P "$jobs" -I SEED_HERE \
    env RANDOM_SEED=SEED_HERE RANDOM_COUNT="$share" XDG_CACHE_HOME="$cache" LD_PRELOAD="$preload" \
    ASAN_OPTIONS=detect_leaks=0 CC="env -u LD_PRELOAD $engine $sanitize" \
    build/tests/random --filter "random/$test"
