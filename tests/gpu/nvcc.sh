#!/bin/sh
# Builds each model for the oldest and a recent architecture. A warning or a spill is a failure.
# usage: nvcc.sh 'MODEL [OPTION]...'...
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for model; do
    build/graphcc $model --target cuda -o "$scratch/model.cu"
    for architecture in sm_75 sm_90; do
        start=$(date +%s)
        ${NVCC:-nvcc} -arch=$architecture -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror \
            -Xptxas -warn-spills,-Werror -c "$scratch/model.cu" -o "$scratch/model.o"
        echo "$model: $architecture in $(($(date +%s) - start)) s"
    done
done
