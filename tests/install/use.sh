#!/bin/sh
# usage: use.sh PREFIX PACKAGE_PREFIX, in a folder that holds "my project". See run.sh.
set -eu
export XDG_CACHE_HOME="$PWD/cache"
cd "my project"

# expect TEXT COMMAND...
expect() {
    text=$1
    shift
    "$@" >output 2>&1 && grep -q -e "$text" output && return
    cat output
    echo "\"$*\" failed, or did not print \"$text\"" && exit 1
}

# complete WORD...: what the shell offers for the last word.
complete() {
    bash -c '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _graphcc "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"' \
        "$prefix/share/bash-completion/completions/graphcc" "$prefix/bin/graphcc" "$@"
}

flags() { PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --define-variable=prefix="$prefix" "$@"; }

for prefix; do
    expect median env PATH= "$prefix/bin/graphcc" bench digits/digits.json --engine tcc --repeat 1
    "$prefix/bin/graphcc" digits/digits.json -o digits.c
    cc -I. digits/main.c digits.c -lm -o classify
    expect '357 of 360' ./classify digits/images.txt
    rm digits.c digits.h

    cc library/main.c $(flags --cflags --libs graphcc) -o embed
    expect 0.965 ./embed
    cc library/main.c $(flags --cflags --libs graphcc-shared) -o embed
    expect 0.965 env LD_LIBRARY_PATH="$prefix/lib" ./embed

    expect '^inspect$' complete ins
    expect '^--profile$' complete bench --pro
    expect '^tcc cc opencl cuda$' complete run --engine ''
done

prefix=$1
for page in graphcc.1 libgraphcc.3 graphcc-json.5 graphcc-tile.7; do
    mandoc -Tlint "$prefix/share/man/man${page##*.}/$page"
done

for generator in Ninja 'Unix Makefiles'; do
    rm -rf built
    expect 'Build files' cmake -B built -G "$generator" -DCMAKE_PREFIX_PATH="$prefix" \
        -DCMAKE_C_FLAGS=-DGRAPHCC_NO_DISPATCH
    expect 'Compiling the model digits' cmake --build built
    expect '357 of 360' built/classify digits/images.txt
    expect 0.965 built/embed
    cmake --build built >output
    if grep Compiling output; then echo "$generator did the work again" && exit 1; fi
    touch digits/digits.safetensors
    expect 'Compiling the model digits' cmake --build built
done
