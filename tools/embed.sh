#!/bin/sh
# Prints the C file that defines runtime_files[] from the files given.
set -eu

printf '#include "emit/runtime_files.h"\n\n#include <stddef.h>\n\n'
echo 'const RuntimeFile runtime_files[] = {'
for file; do
    printf '    {"%s",\n' "$file"
    sed -e 's/[\\"?]/\\&/g' -e 's/.*/     "&\\n"/' "$file"
    echo '    },'
done
printf '    {NULL, NULL},\n};\n'
