#!/bin/sh
# Checks the GPU targets without a GPU: on PoCL, under Oclgrind, and as far as nvcc goes.
# With "all" it takes every case, and the zoo.
set -eu
python=build/venv/conformance/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GPU_ENGINE=opencl POCL_KERNEL_CACHE=0

build/tests/gpu
build/tests/random --filter random/gpu
build/tests/quantized --filter blocks/on_a_gpu
build/tests/cli --filter caches/run_on_each_engine
build/tests/cli --filter stream/on_a_gpu
build/samples/digits_opencl samples/digits/images.txt | grep '^357 of 360'

# It reports on standard error, and leaves the status alone.
oclgrind --data-races --uniform-writes --check-api build/tests/gpu --filter 'routines/*' \
    2>"$scratch/log" || { cat "$scratch/log" && exit 1; }
if grep -v -e '^\[====\]' -e 'warnings* generated' "$scratch/log"; then exit 1; fi

tests/gpu/mock/nvcc -Ibuild/samples -x cu samples/gpu/main.cu build/samples/digits_cuda.cu \
    -o "$scratch/digits"
"$scratch/digits" samples/digits/images.txt | grep '^357 of 360'

if [ "${1-}" != all ]; then
    $python tests/conformance/conformance.py --gpu opencl --every 37
    for case in tests/cases/onnx/genai_decoder_layer tests/cases/onnx/two_stage_detector_pastes_masks; do
        tests/gpu/nvcc.sh "$case/model.onnx $(cat "$case/options")"
    done
    exit
fi
for area in ops tile onnx tflite; do build/tests/$area --filter '*/on_a_gpu'; done
$python tests/conformance/conformance.py --gpu opencl
$python tests/conformance/random_sizes.py 1..100 --engine opencl
$python tests/conformance/random_streams.py 1..100 --engine opencl
for model in build/zoo/*/model.onnx; do
    build/graphcc verify --engine opencl "$(dirname "$model")"
done
tests/gpu/nvcc.sh build/zoo/*/model.onnx
tests/random/campaign.sh opencl 5000
