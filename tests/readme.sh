#!/bin/sh
# Runs the README's `sh` blocks in order. Those that configure run here. The others run in a scratch
# folder, which has the README's `c` block as main.c.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ln -s "$PWD/build" "$PWD/samples" "$work"

awk -v work="$work" '
    /^```/ { file = $0 == "```c" ? "main.c" : $0 == "```sh" ? sprintf("%02d.sh", ++count) : ""; next }
    file { print >(work "/" file) }' README.md

for block in "$work"/*.sh; do
    grep -q '^\./configure' "$block" && folder=. || folder=$work
    # Line by line, because `set -e` overlooks a failure before &&.
    while IFS= read -r line <&3; do
        echo "\$ $line"
        (cd "$folder" && sh -c "$line")
    done 3<"$block"
done
