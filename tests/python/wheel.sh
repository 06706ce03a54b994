#!/bin/sh
# Installs a wheel, tests it, and uses it away from the checkout with no compiler on the PATH.
# The wheel holds this build. With "all", pip builds one from a git URL, and PyTorch is tested too.
set -eu
tools=$PWD/build/venv/python/bin
root=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ "${1-}" = all ]; then
    export EVERY=1
    "$tools/pip" wheel --quiet --no-deps --wheel-dir "$work" "git+file://$root"
    "$tools/auditwheel" show "$work"/*.whl | tr '\n' ' ' | grep -o 'platform tag: *"manylinux[^"]*"'
else
    "$tools/python" packaging/wheel_backend.py build "$work"
fi
[ "$(wc -c "$work"/*.whl | cut -d' ' -f1)" -lt 10000000 ]
"$tools/pip" install --quiet --no-deps --force-reinstall "$work"/*.whl

cd "$work"
PATH=$tools graphcc "$root/samples/digits/digits.json" -o tool.c
PATH=$tools python - "$root/samples/digits/digits.json" <<'END'
import sys
import graphcc
import numpy

model = graphcc.load(sys.argv[1])
image = numpy.zeros(model.inputs[0].shape)
image.reshape(8, 8)[:, 3:5] = 16
assert model(image).argmax() == 1
model.emit("model.c")
END
cc -fsyntax-only tool.c model.c

cd "$root"
"$tools/python" -m pytest -q -p no:cacheprovider tests/python
if [ "${1-}" = all ]; then
    "$tools/pip" install --quiet --no-deps --target "$work/site" "$work"/*.whl
    "$tools/pip" install --quiet --target "$work/site" -c tests/python/requirements.txt pytest
    PYTHONPATH=$work/site build/venv/bench/bin/python -m pytest -q -p no:cacheprovider \
        tests/python/test_torch.py
fi
