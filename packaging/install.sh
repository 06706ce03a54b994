#!/bin/sh
# Installs graphcc under $DESTDIR and the prefix that is given.
set -eu
umask 022

prefix=$1
root=${DESTDIR-}$prefix
version=$(build/graphcc --version | cut -d' ' -f2)

install -D -t "$root/bin" build/graphcc
install -D tools/graphcc_export.py "$root/bin/graphcc-export"
install -D -m 644 -t "$root/share/graphcc/chat" samples/chat/*.[ch]
install -D -m 644 -t "$root/include" include/graphcc.h
install -D -m 644 -t "$root/lib" build/libgraphcc.a build/libgraphcc.so.0
ln -sf libgraphcc.so.0 "$root/lib/libgraphcc.so"
install -D -m 644 packaging/completion.bash "$root/share/bash-completion/completions/graphcc"
install -D -m 644 -t "$root/share/doc/graphcc" LICENSE docs/*
for page in build/man/*.[1-8]; do
    install -D -m 644 -t "$root/share/man/man${page##*.}" "$page"
done

install -D -m 644 -t "$root/lib/cmake/graphcc" packaging/graphcc-config.cmake
sed "s/@VERSION@/$version/" packaging/graphcc-config-version.cmake \
    >"$root/lib/cmake/graphcc/graphcc-config-version.cmake"

# describe NAME REQUIRES LIBS
describe() {
    install -d "$root/lib/pkgconfig"
    cat >"$root/lib/pkgconfig/$1.pc" <<EOF
prefix=$prefix

Name: $1
Description: Compiles neural networks to C, ahead of time or in process
Version: $version
Requires: $2
Cflags: -I"\${prefix}/include"
Libs: -L"\${prefix}/lib" $3
EOF
}

describe graphcc jansson '-l:libgraphcc.a -lm -ldl -pthread'
describe graphcc-shared '' -lgraphcc
