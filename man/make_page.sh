#!/bin/sh
# Prints the man page with the given name. Its text is a page of docs/, and what the tool's help
# and the library's header say, so that nothing is written twice.
set -eu

convert() { awk -f man/markdown.awk "$@"; }
indent() { sed 's/^./    &/'; }

# title NAME SECTION SUMMARY
title() {
    day=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}" +%F)
    printf '%s\n' "'\\\" t" # tells man that the page may have tables
    printf '.TH %s %s %s "%s"\n' "$(echo "$1" | tr a-z A-Z)" "$2" "$day" "$(build/graphcc --version)"
    printf '.nh\n.ad l\n.SH NAME\n%s \\- %s\n' "$1" "$3"
}

commands() { echo compile && build/graphcc --help | sed -n 's/^ \{7\}graphcc \([a-z]*\).*/\1/p'; }

case $1 in
graphcc.1)
    title graphcc 1 'compile a neural network into one C file'
    {
        printf '## Synopsis\n\n'
        for command in $(commands); do build/graphcc "$command" --help | sed -n 's/^usage: /    /p'; done
        cat docs/command-line.md
        printf '\n## Examples\n'
        for command in $(commands); do
            echo && build/graphcc "$command" --help | sed -n '/^Examples:/,/^$/s/^  /    /p'
        done
    } | convert
    ;;
libgraphcc.3)
    title libgraphcc 3 'compile neural networks, and run them in process'
    {
        printf '## Synopsis\n\n    #include <graphcc.h>\n\n'
        printf '    cc main.c $(pkg-config --cflags --libs graphcc)\n\n'
        cat docs/library.md
        printf '\n## Declarations\n\n'
        sed -n '/^#define GRAPHCC_VERSION/,/^#if/p' include/graphcc.h | sed '$d' | indent
    } | convert
    ;;
graphcc-json.5)
    title graphcc-json 5 'neural networks as JSON graphs'
    convert docs/json-format.md
    ;;
graphcc-tile.7)
    title graphcc-tile 7 'a language of tensor contractions'
    convert docs/tile.md
    ;;
*) echo "$0: there is no page $1" >&2 && exit 2 ;;
esac

echo '.SH SEE ALSO'
for page in graphcc.1 libgraphcc.3 graphcc-json.5 graphcc-tile.7; do
    [ "$page" = "$1" ] || echo ".BR ${page%.*} (${page##*.}),"
done
printf 'and the pages in\n.IR share/doc/graphcc ,\nunder the prefix where graphcc is installed.\n'
